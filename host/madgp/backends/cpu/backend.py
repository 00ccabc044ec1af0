"""The `cpu` back end."""

import threading
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.backends.base import EVERYTHING, Backend, Batch, column_count
from madgp.backends.cpu import kernels
from madgp.backends.cpu.kernels import Scratch, aligned
from madgp.backends.cpu.operators import operator_function
from madgp.backends.cpu.vectors import LANES, TILE
from madgp.backends.engine import HostEngine
from madgp.formulas.primitives import Primitives
from madgp.numerics.compiled import Stage, cpu_loop, on_cpu
from madgp_golden.program import Program


class CpuBackend(Backend):
    engine: HostEngine

    def __init__(self, primitives: Primitives, threads: int = 1) -> None:
        self.engine = HostEngine(threads)
        self._function = operator_function(primitives).address
        self._local = threading.local()

    def load(self, table: NDArray[np.float32]) -> None:
        self._rows = table.shape[1]
        # An odd count of vectors keeps the columns out of each other's cache sets.
        padded = (-(-self._rows // LANES) | 1) * LANES
        self._table = aligned((len(table), padded), np.float32)
        self._table[:, : self._rows] = table
        self._table[:, self._rows :] = table[:, -1:]  # a repeated row changes no range

    def values(self, program: Program) -> NDArray[np.float32]:
        columns = aligned((column_count(program), self._table.shape[1]), np.float32, np.empty)
        code = np.array(program, np.int64, order="C")

        def evaluate(first_tile: int, last_tile: int) -> None:
            start, stop = first_tile * TILE, min(last_tile * TILE, self._rows)
            on_cpu(kernels.evaluate_rows)(
                self._function, code, self._table, start, stop, columns[:, start:], self._scratch(0)
            )

        self.engine.split(-(-self._rows // TILE), evaluate)
        return columns[:, : self._rows]

    def measure(self, batch: Batch, wanted: int = EVERYTHING) -> None:
        self.engine.split(len(batch.lengths), partial(self._survey, batch, wanted))

    def run_jobs(
        self, count: int, prepare: Stage, batch: Batch, conclude: Stage, *args: Any
    ) -> None:
        loop, taken = kernels.job_loop(prepare, conclude), np.zeros(1, np.int64)

        def work(place: int, _: int) -> None:
            rows = self._function, self._table, self._rows, self._scratch(batch.lows.shape[1])
            loop(place, count, taken, *rows, batch, *args)

        self.engine.split(min(self.engine.threads, len(batch.lengths)), work)

    def _survey(self, batch: Batch, wanted: int, start: int, stop: int) -> None:
        scratch = self._scratch(batch.lows.shape[1])
        survey = cpu_loop(kernels.survey)
        survey(start, stop, batch, wanted, self._function, self._table, self._rows, scratch)

    def _scratch(self, columns: int) -> Scratch:
        """The calling thread's own."""
        scratch: Scratch | None = getattr(self._local, "scratch", None)
        if scratch is None or len(scratch.columns) < columns:
            scratch = self._local.scratch = Scratch.for_columns(columns)
        return scratch
