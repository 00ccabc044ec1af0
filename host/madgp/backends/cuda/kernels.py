"""The kernels that measure jobs. Each takes one tuple.

On a small table a block of `evaluate` does all of one job, whose columns stay in shared memory
if they fit. On a large one it writes them to a scratch array, which `multiply` then reads.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cuda, types

from madgp.backends.base import EVERYTHING, MOMENTS, RANGES, Batch, choose_column_scale
from madgp.backends.cuda.bundles import (
    BUNDLE,
    QUAD,
    Bundle,
    level,
    load,
    operator_function,
    repeat,
    store,
    widen,
)
from madgp.backends.cuda.engine import Kernel
from madgp.backends.cuda.packing import (
    COLUMN,
    COLUMNS,
    EMIT_AT,
    HEAD,
    KINDS_AT,
    LATEST,
    LEFT_PAYLOAD,
    RIGHT_PAYLOAD,
    SLOT_AT,
    SLOTS,
    Packed,
)
from madgp.backends.cuda.warp import ALL_LANES, WARP
from madgp.backends.engine import DeviceArray
from madgp.backends.lowering import primitives_key
from madgp.formulas.primitives import Primitives
from madgp.numerics.compiled import name_for_cache
from madgp.numerics.team import spread, teamwork
from madgp_golden.floats import BIAS, FRACTION_BITS
from madgp_golden.moments import GROUPS, pair_index
from madgp_golden.program import KEEP, REGISTER, VARIABLE

WARP_ROWS = WARP * BUNDLE  # a *tile*
LANES = max(WARP, GROUPS)  # a multiple of GROUPS, so that each lane's rows are in one group
PANEL = 4  # a thread keeps the sums of a square of this many columns in its registers
CHUNK = 4096  # rows whose products a warp adds up before it turns to atomics
VALUES = 4  # besides RANGES and MOMENTS, what a launch may be asked for

_GAP = WARP * QUAD
_BOTH_PANELS = 2 * PANEL
# Under other names these keep the GPU's own instructions, which are right for values.
_least, _greatest = min, max
_index: Any = np.uint32  # unsigned, to spare the test for a negative one


class Part(NamedTuple):
    """The jobs and rows of one launch."""

    first_job: int
    start: int
    stop: int
    stride: int  # between a job's columns in the scratch array. Its slots follow them.
    tiles: int  # of a block of `evaluate`


class Rows(NamedTuple):
    """Row r of the k-th column or slot is at k × stride + r."""

    values: DeviceArray
    stride: int


def _fetch(kind: int, payload: int, latest: Bundle, table: Rows, slots: Rows) -> Bundle:
    if kind == LATEST:
        return latest
    if kind == REGISTER:
        return load(slots.values, payload * slots.stride, _GAP)
    if kind == VARIABLE:
        return load(table.values, payload * table.stride, _GAP)
    return repeat(payload)


def _widen_range(batch: Batch, job: int, column: int, values: Bundle) -> None:
    low = high = values[0]
    for value in values:
        low, high = _least(low, value), _greatest(high, value)
    for distance in (16, 8, 4, 2, 1):
        if distance < WARP:
            low = _least(low, cuda.shfl_xor_sync(ALL_LANES, low, distance))
            high = _greatest(high, cuda.shfl_xor_sync(ALL_LANES, high, distance))
    if cuda.threadIdx.x == 0:
        widen(batch.lows[job], batch.highs[job], column, low, high)


def _choose_scale(batch: Batch, job: int, line: DeviceArray) -> None:
    emit = line[HEAD] >> EMIT_AT & 0xFF
    if emit != KEEP:
        choose_column_scale(batch, job, line[COLUMN], emit)


@teamwork
def choose_scales(index: int, first_job: int, batch: Batch, packed: Packed) -> None:
    job = first_job + index
    for line in spread(0, batch.lengths[job]):
        _choose_scale(batch, job, packed.lines[job, line])


def _multiply_panels(
    batch: Batch, job: int, count: int, columns: Rows, p: int, q: int, start: int, stop: int
) -> None:
    """Add the products of panels p ≥ q, over every LANES-th row from `start`, to the moments."""
    places = cuda.local.array(_BOTH_PANELS, np.uint32)
    factors = cuda.local.array(_BOTH_PANELS, np.float32)
    offsets = cuda.local.array(_BOTH_PANELS, np.int32)
    levels = cuda.local.array(_BOTH_PANELS, np.int64)
    sums = cuda.local.array((PANEL, PANEL), np.int64)
    for i in range(_BOTH_PANELS):
        # A panel that passes the last column repeats it, and those sums are dropped.
        column = _least(_index((p if i < PANEL else q) * PANEL + i % PANEL), _index(count - 1))
        places[i] = column * columns.stride
        factors[i] = np.int32((batch.shifts[job, column] + BIAS) << FRACTION_BITS).view(np.float32)
        offsets[i] = batch.offsets[job, column]
    for i in range(PANEL):
        for j in range(PANEL):
            sums[i, j] = 0
    row = np.int32(start)
    while row < np.int32(stop):
        for i in range(_BOTH_PANELS):
            levels[i] = level(columns.values, places[i], row, factors[i], offsets[i])
        for i in range(PANEL):
            for j in range(PANEL):
                sums[i, j] += levels[i] * levels[PANEL + j]
        row = np.int32(row + LANES)
    for i in range(PANEL):
        for j in range(PANEL):
            if q * PANEL + j <= p * PANEL + i < count:
                pair = _index(pair_index(p * PANEL + i, q * PANEL) + j)
                cuda.atomic.add(batch.moments, (job, pair, _index(start % GROUPS)), sums[i, j])


def _multiply_pairs(
    batch: Batch, job: int, count: int, columns: Rows, pairs: tuple[int, int], start: int, stop: int
) -> None:
    """Take the pairs of panels from the first number on, in steps of the second."""
    p, q = 0, pairs[0]
    while True:
        while q > p:
            p, q = p + 1, q - p - 1
        if p * PANEL >= count:
            return
        for turn in range(LANES // WARP):
            first = start + turn * WARP + cuda.threadIdx.x
            _multiply_panels(batch, job, count, columns, p, q, first, stop)
        q += pairs[1]


def multiply(args: tuple[Batch, Packed, DeviceArray, Part]) -> None:
    """The grid is pairs of panels × chunks of rows × jobs, and a warp takes one pair at a time."""
    batch, packed, scratch, part = args
    job, start = _index(part.first_job + cuda.blockIdx.z), cuda.blockIdx.y * CHUNK
    stop = _least(start + CHUNK, part.stop - part.start)
    warps = cuda.blockDim.y
    pairs = cuda.blockIdx.x * warps + cuda.threadIdx.y, cuda.gridDim.x * warps
    columns = Rows(scratch[cuda.blockIdx.z], part.stride)
    _multiply_pairs(batch, job, packed.tallies[job, COLUMNS], columns, pairs, start, stop)


@cache
def evaluator(primitives: Primitives) -> Kernel:
    """The grid is jobs × blocks of tiles, so blocks that run together read the same rows."""
    apply = operator_function(primitives)

    def run_program(
        batch: Batch,
        job: int,
        lines: DeviceArray,
        table: Rows,
        slots: Rows,
        columns: Rows,
        wanted: int,
    ) -> None:
        """Each of the three arrays starts at this thread's rows."""
        values = repeat(0)
        for index in range(batch.lengths[job]):
            line = lines[_index(index)]
            head = line[HEAD]
            left = _fetch(head >> KINDS_AT & 0xF, line[LEFT_PAYLOAD], values, table, slots)
            right = _fetch(head >> KINDS_AT + 4 & 0xF, line[RIGHT_PAYLOAD], values, table, slots)
            values = apply(head & 0xFF, left, right)
            if head >> SLOT_AT:
                store(slots.values, ((head >> SLOT_AT) - 1) * slots.stride, _GAP, values)
            if head >> EMIT_AT & 0xFF != KEEP:
                if wanted & VALUES:
                    store(columns.values, line[COLUMN] * columns.stride, _GAP, values)
                if wanted & RANGES:
                    _widen_range(batch, job, _index(line[COLUMN]), values)

    def evaluate(args: tuple[Batch, Packed, Rows, DeviceArray, Part, int]) -> None:
        """If MOMENTS are wanted, the block has all rows."""
        batch, packed, table, scratch, part, wanted = args
        job, own = _index(part.first_job + cuda.blockIdx.x), scratch[cuda.blockIdx.x]
        chip, span = cuda.shared.array(0, types.float32), part.tiles * WARP_ROWS
        count, slot_count = packed.tallies[job, COLUMNS], packed.tallies[job, SLOTS]
        first, lane = cuda.blockIdx.y * span, cuda.threadIdx.y * WARP_ROWS + cuda.threadIdx.x * QUAD
        slots, columns = Rows(chip[lane:], span), Rows(own[:], part.stride)
        if slot_count * span > len(chip):
            slots = Rows(own[batch.lows.shape[1] * part.stride + first + lane :], part.stride)
        if wanted & MOMENTS and (slot_count + count) * span <= len(chip):
            columns = Rows(chip[slot_count * span :], span)
        tile = first + cuda.threadIdx.y * WARP_ROWS
        if cuda.threadIdx.y < part.tiles and part.start + tile < part.stop:
            source = Rows(table.values[part.start + first + lane :], table.stride)
            to = Rows(columns.values[first + lane :], columns.stride)
            run_program(batch, job, packed.lines[job], source, slots, to, wanted)
        if not wanted & MOMENTS:
            return
        cuda.syncthreads()
        thread, warps = cuda.threadIdx.y * WARP + cuda.threadIdx.x, cuda.blockDim.y
        length = batch.lengths[job] if wanted & EVERYTHING == EVERYTHING else 0
        for line in range(thread, length, WARP * warps):
            _choose_scale(batch, job, packed.lines[job, line])
        cuda.syncthreads()
        _multiply_pairs(batch, job, count, columns, (cuda.threadIdx.y, warps), 0, part.stop)

    return name_for_cache(evaluate, evaluator, primitives_key(primitives))
