"""The `cuda` back end."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from madgp.backends.base import EVERYTHING, MOMENTS, RANGES, Backend, Batch, column_count
from madgp.backends.cuda import kernels
from madgp.backends.cuda.engine import CudaEngine, Geometry
from madgp.backends.cuda.kernels import CHUNK, VALUES, WARP_ROWS, Part, Rows
from madgp.backends.cuda.packing import TALLY, Packed, pack
from madgp.backends.cuda.warp import WARP
from madgp.backends.engine import DeviceArray
from madgp.formulas.primitives import Primitives
from madgp_golden.moments import pair_index
from madgp_golden.program import REGISTERS, Program

# Warps in a block of each kernel. The simulator is quickest with the fewest.
EVALUATING_WARPS, MULTIPLYING_WARPS, PAIR_BLOCKS = (1, 1, 2) if WARP == 1 else (4, 8, 16)
SMALL_TILES = 4  # a table of no more is measured by one block for each job
# Shared memory for each tile, in columns and slots. On sm_90, 8 tiles of a small table then fit in
# a multiprocessor, each with a second warp for its products, or 16 of a large one.
SMALL_TABLE_SLOTS, LARGE_TABLE_SLOTS = 27, 8
LARGEST_GRID = 65_535  # in the second and third dimensions
_TILE_BYTES = 4 * WARP_ROWS


def _ceiling(count: int, unit: int) -> int:
    return -(-count // unit)


class CudaBackend(Backend):
    engine: CudaEngine

    def __init__(self, primitives: Primitives, engine: CudaEngine) -> None:
        self.engine = engine
        self._evaluator = kernels.evaluator(primitives)
        self._release()

    def load(self, table: NDArray[np.float32]) -> None:
        self._release()
        self._rows, self._tiles = table.shape[1], _ceiling(table.shape[1], WARP_ROWS)
        # A repeated row changes no range, and products stop at the last true one.
        padded = np.pad(table, ((0, 0), (0, -self._rows % WARP_ROWS)), "edge")
        self._table = Rows(self.engine.upload(padded.ravel()), padded.shape[1])
        self._room = self.engine.room()

    def values(self, program: Program) -> NDArray[np.float32]:
        batch, count = self._alone(program), column_count(program)
        packed, (scratch, stride) = self._pack(batch, VALUES), self._scratch_for(batch)
        columns = np.empty((count, self._rows), np.float32)
        for part in self._parts(0, stride):
            self._evaluate(batch, packed, scratch[:1], part, VALUES)
            found = self.engine.download(scratch[:1]).reshape(-1, stride)
            columns[:, part.start : part.stop] = found[:count, : part.stop - part.start]
        return columns

    def device_values(self, program: Program) -> Any:
        batch, count, stride = self._alone(program), column_count(program), self._table.stride
        scratch = self.engine.zeros((1, (count + REGISTERS) * stride), np.float32)
        (part,) = self._parts(0, stride)
        self._evaluate(batch, self._pack(batch, VALUES), scratch, part, VALUES)
        return self.engine.lend(scratch).reshape(-1, stride)[:count, : self._rows]

    def measure(self, batch: Batch, wanted: int = EVERYTHING) -> None:
        packed, (whole, stride) = self._pack(batch, wanted), self._scratch_for(batch)
        for first in range(0, len(batch.lengths), len(whole)):
            scratch, parts = whole[: len(batch.lengths) - first], list(self._parts(first, stride))
            if self._tiles <= SMALL_TILES and wanted & MOMENTS:
                self._measure_small(batch, packed, scratch, parts[0], wanted)
                continue
            keeps_values = wanted == EVERYTHING and len(parts) == 1
            for part in parts if wanted & RANGES else []:
                self._evaluate(batch, packed, scratch, part, RANGES | VALUES * keeps_values)
            if wanted == EVERYTHING:
                self.engine.run(kernels.choose_scales, len(scratch), first, batch, packed)
            for part in parts if wanted & MOMENTS else []:
                if not keeps_values:
                    self._evaluate(batch, packed, scratch, part, VALUES)
                self._multiply(batch, packed, scratch, part)

    def close(self) -> None:
        self._release()
        super().close()

    def _release(self) -> None:
        self._table = Rows(None, 0)
        self._kept: dict[str, DeviceArray] = {}

    def _reused(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        """An array with at least so many jobs, which outlives the batch to serve the next."""
        kept = self._kept.get(name)
        if kept is None or len(kept) < shape[0] or kept.shape[1:] != shape[1:]:
            kept = self._kept[name] = None  # to free its memory first
            kept = self._kept[name] = self.engine.zeros(shape, dtype)
        return kept

    def _alone(self, program: Program) -> Batch:
        """A batch that is only to be evaluated, and so needs no room for moments."""
        batch = Batch.empty(self.engine, 1, 0, 0)
        return batch._replace(
            code=self.engine.upload(np.array(program, np.int64)[None]),
            lengths=self.engine.upload(np.array([len(program)], np.int32)),
            lows=self.engine.zeros((1, column_count(program)), np.float32),
        )

    def _pack(self, batch: Batch, wanted: int) -> Packed:
        jobs, instructions, _ = batch.code.shape
        lines = self._reused("lines", (jobs, instructions, 4), np.int32)
        packed = Packed(lines, self._reused("tallies", (jobs, TALLY), np.int32))
        self.engine.run(pack, jobs, batch, packed, wanted)
        return packed

    def _scratch_for(self, batch: Batch) -> tuple[DeviceArray, int]:
        """With its stride: all rows if one job's fit, and then as many jobs as do."""
        jobs, depth = len(batch.lengths), batch.lows.shape[1] + REGISTERS
        room = self._room // (depth * _TILE_BYTES)
        tiles = min(max(room, SMALL_TILES), self._tiles, LARGEST_GRID)
        shape = max(min(room // tiles, jobs, LARGEST_GRID), 1), depth * tiles * WARP_ROWS
        return self._reused("scratch", shape, np.float32), tiles * WARP_ROWS

    def _parts(self, first_job: int, stride: int) -> Iterator[Part]:
        for start in range(0, self._rows, stride):
            yield Part(first_job, start, min(start + stride, self._rows), stride, EVALUATING_WARPS)

    def _measure_small(
        self, batch: Batch, packed: Packed, scratch: DeviceArray, part: Part, wanted: int
    ) -> None:
        shared = min(SMALL_TABLE_SLOTS * self._tiles * _TILE_BYTES, self.engine.shared_bytes)
        geometry = Geometry((len(scratch), 1), (WARP, 2 * self._tiles), shared)
        args = batch, packed, self._table, scratch, part._replace(tiles=self._tiles)
        self.engine.launch(self._evaluator, geometry, *args, wanted | VALUES)

    def _evaluate(
        self, batch: Batch, packed: Packed, scratch: DeviceArray, part: Part, wanted: int
    ) -> None:
        grid = len(scratch), _ceiling(part.stop - part.start, part.tiles * WARP_ROWS)
        geometry = Geometry(grid, (WARP, part.tiles), LARGE_TABLE_SLOTS * part.tiles * _TILE_BYTES)
        self.engine.launch(
            self._evaluator, geometry, batch, packed, self._table, scratch, part, wanted
        )

    def _multiply(self, batch: Batch, packed: Packed, scratch: DeviceArray, part: Part) -> None:
        pairs = pair_index(_ceiling(max(batch.lows.shape[1], 1), kernels.PANEL), 0)
        blocks = min(_ceiling(pairs, MULTIPLYING_WARPS), PAIR_BLOCKS)
        grid = blocks, _ceiling(part.stop - part.start, CHUNK), len(scratch)
        geometry = Geometry(grid, (WARP, MULTIPLYING_WARPS))
        self.engine.launch(kernels.multiply, geometry, batch, packed, scratch, part)
