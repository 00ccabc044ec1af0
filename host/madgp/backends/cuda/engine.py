"""What a GPU and its simulator have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from madgp.backends.cuda.warp import WARP
from madgp.backends.engine import DeviceArray, Engine
from madgp.numerics.compiled import Stage, name_for_cache, source_stamp

Kernel = Callable[[Any], None]
"""It takes one tuple. An argument is an int, a device array or a tuple of arguments."""

Shape = tuple[int, ...]


class Geometry(NamedTuple):
    grid: Shape
    block: Shape
    shared_bytes: int = 0


@cache
def stage_kernel(stage: Stage) -> Kernel:
    """A block for each index. Jobs branch too much for several to keep in step in one warp."""

    def run_stage(args: Any) -> None:
        stage(np.int64(cuda.blockIdx.x), *args)

    run_stage.__name__ = stage.__name__
    vars(stage)["is_stage"] = True
    return name_for_cache(run_stage, stage, source_stamp(__name__))


class CudaEngine(Engine, ABC):
    name: str
    shared_bytes: int  # the most that a block can have

    @abstractmethod
    def launch(self, kernel: Kernel, geometry: Geometry, *args: Any) -> None:
        """Queue `kernel(args)`."""

    @abstractmethod
    def lend(self, array: DeviceArray) -> Any:
        """The same memory as an array that other libraries can use."""

    def run(self, stage: Stage, count: int, *args: Any) -> None:
        lanes = WARP if "is_teamwork" in vars(stage) else 1
        if count:
            self.launch(stage_kernel(stage), Geometry((count,), (lanes,)), *args)
