"""Steps a search until its budget is spent, its time is up or the user presses Ctrl-C."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, Self

from madgp.data.rows import BLOCK_ROWS, ArrayRows, Block, Places, Result
from madgp.data.sampling import sample_order
from madgp.search.base import Progress, Search

CHECKPOINT_SECONDS = 30.0
SLOW_CHECKPOINT_SECONDS = 3.0  # one that takes so long comes half as often
RESPONSE_SECONDS = 0.05  # of generations queued at once, for which Ctrl-C and the display wait
UNTIL_STOPPED = 2**31 - 1  # generations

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

    def take(self, indices: Places) -> Block:
        return self._rows.take(indices)

    def map_blocks(self, function: Callable[[Block], Result]) -> list[Result]:
        if self.is_hurried and len(self) > BLOCK_ROWS:
            return [function(self.take(sample_order(len(self), BLOCK_ROWS, 0)))]
        return self._rows.map_blocks(function)

    def without(self, places: Places) -> Self:
        return type(self)(self._rows.without(places))


class Clock:
    """The time that a fit has left. Ctrl-C waits for the generation to end, unless there is no
    model yet or it comes twice."""

    def __init__(self, max_time: float | None) -> None:
        self.started = time.monotonic()
        self.deadline = self.started + (max_time or math.inf)
        self.has_model = self.is_interrupted = False

    def _handle(self, *_: object) -> None:
        if self.is_interrupted or not self.has_model:
            raise KeyboardInterrupt
        self.is_interrupted = True

    @contextmanager
    def deferring_interrupts(self) -> Iterator[None]:
        is_ours = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if is_ours:
            signal.signal(signal.SIGINT, self._handle)
        try:
            yield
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
    must_stop: Callable[[], Stop | None] = lambda: None,
    report: Report | None = None,
    save: Callable[[], None] | None = None,
) -> Stop:
    """One generation is run whatever `must_stop` says."""
    next_save, at_once = time.monotonic() + CHECKPOINT_SECONDS, 1
    while search.generation < (planned := generations or search.default_generations):
        if search.converged:
            return "converged"
        if search.generation and (reason := must_stop()):
            return reason
        if save and (started := time.monotonic()) >= next_save and search.generation:
            save()
            took = time.monotonic() - started
            next_save = started + CHECKPOINT_SECONDS * (1 + took / SLOW_CHECKPOINT_SECONDS)
        started = time.perf_counter()
        made = search.advance(min(at_once, planned - search.generation))
        at_once = 1 + int(len(made) * RESPONSE_SECONDS / (time.perf_counter() - started))
        for progress in made:
            _record(history, progress)
        if report:
            report(history[-1], planned)
    return "generations"
