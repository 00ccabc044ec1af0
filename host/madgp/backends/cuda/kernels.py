"""The kernels. Each takes one tuple, and its threads share nothing but atomics and a warp's lanes.

`evaluate` writes programs' columns to a scratch array and widens their ranges. `multiply` then
reads that array, so a job can have any number of columns, and is evaluated once.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from madgp.backends.base import MOMENTS, RANGES, Batch, choose_scales
from madgp.backends.cuda import is_simulated
from madgp.backends.cuda.bundles import (
    BUNDLE,
    QUAD,
    Bundle,
    level,
    load,
    operator_function,
    register_file,
    repeat,
    store,
)
from madgp.backends.engine import DeviceArray
from madgp.backends.lowering import primitives_key
from madgp.formulas.primitives import Primitives
from madgp.numerics.compiled import Stage, name_for_cache, source_stamp
from madgp_golden.floats import BIAS, FRACTION_BITS
from madgp_golden.moments import GROUPS, pair_index
from madgp_golden.operators import Op
from madgp_golden.program import (
    DEST,
    EMIT,
    KEEP,
    LEFT,
    OP,
    REGISTER,
    RIGHT,
    VARIABLE,
    kind_of,
    payload_of,
)

Kernel = Callable[[Any], None]

# The simulator has no warps, and starts a Python thread for each thread.
WARP = 1 if is_simulated() else 32
WARP_ROWS = WARP * BUNDLE
LANES = max(WARP, GROUPS)  # a multiple of GROUPS, so that each lane's rows are in one group
PANEL = 4  # a thread keeps the sums of a square of this many columns in its registers
CHUNK = 4096  # rows whose products a warp adds up before it turns to atomics
VALUES = 4  # besides RANGES and MOMENTS, what a launch may be asked for

_GAP = WARP * QUAD
_BOTH_PANELS = 2 * PANEL
_BINARY = np.uint64(sum(1 << op for op in Op if op.arity == 2))
_ALL_LANES = 0xFFFF_FFFF
# Under other names these keep the GPU's own instructions, which are right for values.
_least, _greatest = min, max


class Part(NamedTuple):
    """The jobs and rows that are in the scratch array at once."""

    first_job: int
    start: int
    stop: int


@cache
def stage_kernel(stage: Stage) -> Kernel:
    """A block for each index. Stages branch too much for the threads of a warp to keep in step."""

    def run_stage(args: Any) -> None:
        stage(np.int64(cuda.blockIdx.x), *args)

    run_stage.__name__ = stage.__name__
    return name_for_cache(run_stage, stage, source_stamp(__name__))


def choose_scales_from(index: int, batch: Batch, first_job: int) -> None:
    choose_scales(first_job + index, batch)


def clear(args: tuple[Batch, DeviceArray, int]) -> None:
    """A block for each job counts its columns and empties the answers that are wanted."""
    batch, counts, wanted = args
    job, first, step = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
    count = 0
    for line in range(batch.lengths[job]):
        count += int(batch.code[job, line, EMIT] != KEEP)
    if first == 0:
        counts[job] = count
    for column in range(first, count if wanted & RANGES else 0, step):
        batch.lows[job, column], batch.highs[job, column] = math.inf, -math.inf
    for entry in range(first, pair_index(count, 0) * GROUPS if wanted & MOMENTS else 0, step):
        batch.moments[job, entry // GROUPS, entry % GROUPS] = 0


def _fetch(source: int, table: DeviceArray, row: int, registers: DeviceArray) -> Bundle:
    if kind_of(source) == REGISTER:
        return load(registers, payload_of(source) * BUNDLE, QUAD)
    if kind_of(source) == VARIABLE:
        return load(table[payload_of(source)], row, _GAP)
    return repeat(payload_of(source))


def _widen_range(batch: Batch, job: int, column: int, values: Bundle) -> None:
    low = high = values[0]
    for value in values:
        low, high = _least(low, value), _greatest(high, value)
    for distance in (16, 8, 4, 2, 1):
        if distance < WARP:
            low = _least(low, cuda.shfl_xor_sync(_ALL_LANES, low, distance))
            high = _greatest(high, cuda.shfl_xor_sync(_ALL_LANES, high, distance))
    if cuda.threadIdx.x == 0:
        cuda.atomic.min(batch.lows, (job, column), low)
        cuda.atomic.max(batch.highs, (job, column), high)


@cache
def evaluator(primitives: Primitives) -> Kernel:
    """The grid is jobs × tiles of rows, so blocks that run together read the same rows."""
    apply = operator_function(primitives)

    def evaluate(args: tuple[Batch, DeviceArray, DeviceArray, Part, int]) -> None:
        batch, table, scratch, part, wanted = args
        slot, job = cuda.blockIdx.x, part.first_job + cuda.blockIdx.x
        place = (cuda.blockIdx.y * cuda.blockDim.y + cuda.threadIdx.y) * WARP_ROWS
        if part.start + place >= part.stop:
            return
        place += cuda.threadIdx.x * QUAD
        registers = register_file()
        code, row, column = batch.code[job], part.start + place, 0
        for index in range(batch.lengths[job]):
            line = code[np.uint32(index)]  # unsigned, to spare the test for a negative index
            left = right = _fetch(line[LEFT], table, row, registers)
            if _BINARY >> np.uint64(line[OP]) & np.uint64(1):
                right = _fetch(line[RIGHT], table, row, registers)
            values = apply(line[OP], left, right)
            store(registers, line[DEST] * BUNDLE, QUAD, values)
            if line[EMIT] != KEEP:
                if wanted & VALUES:
                    store(scratch[slot, column], place, _GAP, values)
                if wanted & RANGES:
                    _widen_range(batch, job, column, values)
                column += 1

    return name_for_cache(evaluate, evaluator, primitives_key(primitives))


def _multiply_panels(
    batch: Batch, job: int, count: int, columns: DeviceArray, p: int, q: int, start: int, stop: int
) -> None:
    """Add the products of panels p ≥ q, over every LANES-th row from `start`, to the moments."""
    places = cuda.local.array(_BOTH_PANELS, np.uint32)
    factors = cuda.local.array(_BOTH_PANELS, np.float32)
    offsets = cuda.local.array(_BOTH_PANELS, np.int32)
    levels = cuda.local.array(_BOTH_PANELS, np.int64)
    sums = cuda.local.array((PANEL, PANEL), np.int64)
    for i in range(_BOTH_PANELS):
        # A panel that passes the last column repeats it, and those sums are dropped.
        column = places[i] = _least((p if i < PANEL else q) * PANEL + i % PANEL, count - 1)
        factors[i] = np.int32((batch.shifts[job, column] + BIAS) << FRACTION_BITS).view(np.float32)
        offsets[i] = batch.offsets[job, column]
    for i in range(PANEL):
        for j in range(PANEL):
            sums[i, j] = 0
    for row in range(start, stop, LANES):
        for i in range(_BOTH_PANELS):
            levels[i] = level(columns[places[i], np.uint64(row)], factors[i], offsets[i])
        for i in range(PANEL):
            for j in range(PANEL):
                sums[i, j] += levels[i] * levels[PANEL + j]
    for i in range(PANEL):
        for j in range(PANEL):
            if q * PANEL + j <= p * PANEL + i < count:
                entry = (job, pair_index(p * PANEL + i, q * PANEL + j), start % GROUPS)
                cuda.atomic.add(batch.moments, entry, sums[i, j])


def multiply(args: tuple[Batch, DeviceArray, DeviceArray, Part]) -> None:
    """The grid is pairs of panels × chunks of rows × jobs, and a warp takes one pair at a time."""
    batch, counts, scratch, part = args
    slot, job = cuda.blockIdx.z, part.first_job + cuda.blockIdx.z
    start = cuda.blockIdx.y * CHUNK + cuda.threadIdx.x
    stop = _least((cuda.blockIdx.y + 1) * CHUNK, part.stop - part.start)
    if start >= stop:
        return
    pairs = pair_index((counts[job] + PANEL - 1) // PANEL, 0)
    first = cuda.blockIdx.x * cuda.blockDim.y + cuda.threadIdx.y
    p = 0
    for pair in range(first, pairs, cuda.gridDim.x * cuda.blockDim.y):
        while pair_index(p + 1, 0) <= pair:
            p += 1
        q = pair - pair_index(p, 0)
        _multiply_panels(batch, job, counts[job], scratch[slot], p, q, start, stop)
