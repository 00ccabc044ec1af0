"""The `cuda` back end."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.backends.base import EVERYTHING, MOMENTS, RANGES, Backend, Batch, column_count
from madgp.backends.cuda import kernels
from madgp.backends.cuda.engine import CudaEngine
from madgp.backends.cuda.kernels import CHUNK, LANES, VALUES, WARP, WARP_ROWS, Part
from madgp.backends.engine import DeviceArray
from madgp.formulas.primitives import Primitives
from madgp_golden.moments import pair_index
from madgp_golden.program import Program

# Warps in a block of each kernel. The simulator is quickest with the fewest.
EVALUATING_WARPS, MULTIPLYING_WARPS, PAIR_BLOCKS = (1, 1, 2) if WARP == 1 else (4, 8, 16)
LARGEST_SCRATCH = 2**32  # bytes; a launch on as many already fills any GPU
LARGEST_GRID = 65_535  # in the second and third dimensions


def _ceiling(count: int, unit: int) -> int:
    return -(-count // unit)


class CudaBackend(Backend):
    engine: CudaEngine
    _table: DeviceArray
    _scratch: DeviceArray
    _counts: DeviceArray
    _served: tuple[int, int]  # the jobs and columns for which the scratch array was made

    def __init__(self, primitives: Primitives, engine: CudaEngine) -> None:
        self.engine = engine
        self._evaluator = kernels.evaluator(primitives)
        self._release()

    def load(self, table: NDArray[np.float32]) -> None:
        self._release()
        self._rows = table.shape[1]
        # A repeated row changes no range, and `multiply` stops at the last true one.
        self._table = self.engine.upload(
            np.pad(table, ((0, 0), (0, -self._rows % WARP_ROWS)), "edge")
        )

    def values(self, program: Program) -> NDArray[np.float32]:
        batch = self._alone(program)
        columns = np.empty((column_count(program), self._rows), np.float32)
        scratch = self._scratch_for(batch)
        for part in self._parts(0, scratch):
            self._evaluate(batch, 1, scratch, part, VALUES)
            found = self.engine.download(scratch)[0]
            columns[:, part.start : part.stop] = found[:, : part.stop - part.start]
        return columns

    def device_values(self, program: Program) -> Any:
        shape = 1, column_count(program), _ceiling(self._rows, WARP_ROWS) * WARP_ROWS
        batch, columns = self._alone(program), self.engine.zeros(shape, np.float32)
        self._evaluate(batch, 1, columns, Part(0, 0, self._rows), VALUES)
        return self.engine.lend(columns)[0, :, : self._rows]

    def measure(self, batch: Batch, wanted: int = EVERYTHING) -> None:
        scratch, total = self._scratch_for(batch), len(batch.lengths)
        block = (EVALUATING_WARPS * WARP,)
        self.engine.launch(kernels.clear, (total,), block, batch, self._counts, wanted)
        for first in range(0, total, len(scratch)):
            jobs, parts = min(len(scratch), total - first), list(self._parts(first, scratch))
            keeps_values = wanted == EVERYTHING and len(parts) == 1
            for part in parts if wanted & RANGES else []:
                self._evaluate(batch, jobs, scratch, part, RANGES | VALUES * keeps_values)
            if wanted == EVERYTHING:
                self.engine.run(kernels.choose_scales_from, jobs, batch, first)
            for part in parts if wanted & MOMENTS else []:
                if not keeps_values:
                    self._evaluate(batch, jobs, scratch, part, VALUES)
                self._multiply(batch, jobs, scratch, part)

    def close(self) -> None:
        self._release()
        super().close()

    def _release(self) -> None:
        self._table = self._scratch = self._counts = None
        self._served = 0, 0

    def _alone(self, program: Program) -> Batch:
        """A batch that is only to be evaluated, and so needs no room for moments."""
        batch = Batch.empty(self.engine, 1, 0, 0)
        return batch._replace(
            code=self.engine.upload(np.array(program, np.int64)[None]),
            lengths=self.engine.upload(np.array([len(program)], np.int32)),
            lows=self.engine.zeros((1, column_count(program)), np.float32),
        )

    def _scratch_for(self, batch: Batch) -> DeviceArray:
        """Jobs × columns × rows: all rows if one job's fit, and then as many jobs as do."""
        if self._served != batch.lows.shape:
            self._scratch = None
            jobs, columns = self._served = batch.lows.shape
            warps = min(self.engine.room(), LARGEST_SCRATCH) // (4 * max(columns, 1) * WARP_ROWS)
            span = max(min(warps, _ceiling(self._rows, WARP_ROWS), LARGEST_GRID), 1)
            shape = max(min(warps // span, jobs, LARGEST_GRID), 1), columns, span * WARP_ROWS
            self._scratch = self.engine.zeros(shape, np.float32)
            self._counts = self.engine.zeros((jobs,), np.int64)
        return self._scratch

    def _parts(self, first_job: int, scratch: DeviceArray) -> Iterator[Part]:
        for start in range(0, self._rows, scratch.shape[2]):
            yield Part(first_job, start, min(start + scratch.shape[2], self._rows))

    def _evaluate(
        self, batch: Batch, jobs: int, scratch: DeviceArray, part: Part, wanted: int
    ) -> None:
        grid = jobs, _ceiling(part.stop - part.start, EVALUATING_WARPS * WARP_ROWS)
        block = WARP, EVALUATING_WARPS
        self.engine.launch(self._evaluator, grid, block, batch, self._table, scratch, part, wanted)

    def _multiply(self, batch: Batch, jobs: int, scratch: DeviceArray, part: Part) -> None:
        pairs = pair_index(_ceiling(max(scratch.shape[1], 1), kernels.PANEL), 0)
        blocks = min(_ceiling(pairs, MULTIPLYING_WARPS), PAIR_BLOCKS)
        grid = blocks, _ceiling(part.stop - part.start, CHUNK), jobs
        block = LANES, MULTIPLYING_WARPS
        self.engine.launch(kernels.multiply, grid, block, batch, self._counts, scratch, part)
