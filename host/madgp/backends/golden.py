"""The `golden` back end: the NumPy definition itself. Slow, and right by definition."""

import numpy as np
from numpy.typing import NDArray

from madgp.backends.base import Backend, Batch
from madgp.backends.engine import HostEngine
from madgp.formulas.primitives import Primitives, require_recipes
from madgp_golden import moments
from madgp_golden.program import Program, run


class GoldenBackend(Backend):
    def __init__(self, primitives: Primitives) -> None:
        self.engine = HostEngine()
        self._primitives = require_recipes(primitives, "golden")

    def load(self, table: NDArray[np.float32]) -> None:
        self._table = table

    def values(self, program: Program) -> NDArray[np.float32]:
        return run(self._primitives, program, self._table)

    def ranges(self, batch: Batch) -> None:
        for job, program in batch.programs():
            lows, highs = moments.ranges(self.values(program))
            batch.lows[job, : len(lows)] = lows
            batch.highs[job, : len(highs)] = highs

    def moments(self, batch: Batch) -> None:
        for job, program in batch.programs():
            columns = self.values(program)
            used = np.s_[job, : len(columns)]
            levels = moments.quantise(columns, batch.shifts[used], batch.offsets[used])
            sums = moments.moments(levels)
            batch.moments[job, : len(sums)] = sums
