"""Steps a search until its budget is spent, its time is up or the user presses Ctrl-C."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from madgp.rows import BLOCK_ROWS, ArrayRows, Block, Result
from madgp.search.base import Progress, Search
from madgp.search.sampling import sample_order

CHECKPOINT_SECONDS = 30.0

Stop = Literal["generations", "converged", "max_time", "interrupt"]
Report = Callable[[Progress, int], None]
"""Takes the progress and the planned count of generations."""


class HurriedRows:
    """Rows in memory that, once `is_hurried` is set, let one block's sample stand for them all.

    After Ctrl-C nobody wants to wait for a refit on millions of rows.
    """

    def __init__(self, rows: ArrayRows) -> None:
        self._rows = rows
        self.is_hurried = False

    def __len__(self) -> int:
        return len(self._rows)

    def take(self, indices: NDArray[np.int64]) -> Block:
        return self._rows.take(indices)

    def map_blocks(self, function: Callable[[Block], Result]) -> list[Result]:
        if self.is_hurried and len(self) > BLOCK_ROWS:
            return [function(self.take(sample_order(len(self), BLOCK_ROWS, 0)))]
        return self._rows.map_blocks(function)


@contextmanager
def _deferred_interrupt(search: Search) -> Iterator[list[bool]]:
    """Ctrl-C waits for the generation to end, unless there is no model yet or it comes twice."""
    pressed: list[bool] = []

    def handle(*_: object) -> None:
        if pressed or search.generation == 0:
            raise KeyboardInterrupt
        pressed.append(True)

    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if is_ours:
        signal.signal(signal.SIGINT, handle)
    try:
        yield pressed
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _record(history: list[Progress], progress: Progress) -> None:
    """Keep the first and last generation of each best model, so that memory stays flat."""
    if len(history) > 1 and history[-2][1:3] == history[-1][1:3] == progress[1:3]:
        history.pop()
    history.append(progress)


def run(
    search: Search,
    history: list[Progress],
    generations: int | None,
    deadline: float,
    report: Report | None,
    save: Callable[[], None] | None,
) -> Stop:
    """`deadline` is by `time.monotonic`. One generation is run whatever it says."""
    next_save = time.monotonic() + CHECKPOINT_SECONDS
    with _deferred_interrupt(search) as pressed:
        while search.generation < (planned := generations or search.default_generations):
            now = time.monotonic()
            if search.converged:
                return "converged"
            if pressed:
                return "interrupt"
            if now >= deadline and search.generation:
                return "max_time"
            if save and now >= next_save and search.generation:
                save()
                next_save = time.monotonic() + CHECKPOINT_SECONDS
            _record(history, search.step())
            if report:
                report(history[-1], planned)
    return "generations"
