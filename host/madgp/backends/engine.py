"""Engines hold a search's arrays and run its stages."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from madgp.numerics.compiled import Stage, cpu_loop

FEWEST_TO_SPLIT = 256  # a stage with fewer indices is over before another thread wakes
HOST_ROOM = 2**28

DeviceArray = Any
"""An array wherever its engine keeps it: NumPy's for a `HostEngine`. The host may slice it."""


class Engine(Protocol):
    threads: int  # of the host, for the work that follows a search

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray: ...

    def upload(self, array: NDArray[Any]) -> DeviceArray:
        """A copy that stages can use."""

    def download(self, array: DeviceArray) -> NDArray[Any]:
        """A copy in NumPy. Only this waits for the stages that are queued."""

    def room(self) -> int:
        """The bytes that a search may take for one batch of jobs."""

    def run(self, stage: Stage, count: int, *args: Any) -> None:
        """Queue `stage(index, *args)` for each index below `count`, in any order."""

    def close(self) -> None: ...


class HostEngine:
    """Runs stages on the CPU's threads."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(max(threads - 1, 1), thread_name_prefix="madgp")

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        return np.zeros(shape, dtype)

    def upload(self, array: NDArray[Any]) -> NDArray[Any]:
        return np.array(array, order="C")

    def download(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.copy()

    def room(self) -> int:
        return HOST_ROOM

    def run(self, stage: Stage, count: int, *args: Any) -> None:
        loop = cpu_loop(stage)
        if count < FEWEST_TO_SPLIT:
            loop(0, count, *args)
        else:
            self.split(count, lambda start, stop: loop(start, stop, *args))

    def split(self, count: int, work: Callable[[int, int], None]) -> None:
        """Call `work(start, stop)` on one share of range(count) in each thread."""
        shares = max(min(self.threads, count), 1)
        own, *others = pairwise(count * share // shares for share in range(shares + 1))
        futures = [self._pool.submit(work, *share) for share in others]
        try:
            work(*own)
        finally:
            for future in futures:
                future.result()

    def close(self) -> None:
        self._pool.shutdown()
