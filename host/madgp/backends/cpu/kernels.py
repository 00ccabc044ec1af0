"""Runs programs over spans of rows, and takes the ranges and moments of their columns."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from madgp.backends.base import EVERYTHING, MOMENTS, RANGES, Batch, choose_scales
from madgp.backends.cpu.operators import call_operator
from madgp.backends.cpu.vectors import (
    LANES,
    PANEL,
    TILE,
    add_sums,
    extremes,
    multiply_panels,
    quantise,
    square_panel,
)
from madgp.numerics.compiled import Stage, jit, name_for_cache, shared, source_stamp
from madgp.numerics.portable import power_of_two
from madgp.numerics.team import atomic_add
from madgp_golden.moments import GROUPS, pair_index
from madgp_golden.program import (
    DEST,
    EMIT,
    KEEP,
    LEFT,
    OP,
    REGISTER,
    REGISTERS,
    RIGHT,
    VARIABLE,
    Program,
    kind_of,
    payload_of,
)

SPAN = 4096  # rows whose columns are kept, so that ranges and moments share one evaluation
STRIP = 128  # rows whose levels are multiplied at a time


def aligned(shape: tuple[int, ...], dtype: type, allocate: Any = np.zeros) -> NDArray[Any]:
    """An array that starts on a cache line, since a vector across two loads at half speed."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw: NDArray[np.uint8] = allocate(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


class Scratch(NamedTuple):
    """One thread's memory. Rows are padded so that columns do not share cache sets."""

    registers: NDArray[np.float32]
    holders: NDArray[np.intp]  # where each register's latest result is
    constants: NDArray[np.uint32]
    columns: NDArray[np.float32]
    levels: NDArray[np.float64]
    sums: NDArray[np.float64]
    no_sums: NDArray[np.float64]  # zeros, for the first strip to start from

    @classmethod
    def for_columns(cls, count: int) -> "Scratch":
        panels = -(-count // PANEL)
        return cls(
            aligned((REGISTERS, TILE + LANES), np.float32),
            np.zeros(REGISTERS, np.intp),
            aligned((2, LANES), np.uint32),
            aligned((count, SPAN + LANES), np.float32),
            aligned((panels * PANEL, STRIP + GROUPS), np.float64),
            aligned((pair_index(panels, 0), PANEL, PANEL, GROUPS), np.float64),
            aligned((PANEL, PANEL, GROUPS), np.float64),
        )


@shared
def _address(array: NDArray[Any], row: int, column: int) -> int:
    return int(np.intp(array.ctypes.data) + row * array.strides[0] + column * array.itemsize)


@shared
def evaluate_rows(
    function: int,
    program: Program,
    table: NDArray[np.float32],
    start: int,
    stop: int,
    columns: NDArray[np.float32],
    scratch: Scratch,
) -> int:
    """Write the columns for rows start to stop at the start of `columns`, and count them."""
    holders, constants = scratch.holders, scratch.constants
    count = 0
    for tile in range(start, stop, TILE):
        vectors = (min(TILE, stop - tile) + LANES - 1) // LANES
        count = 0
        for line in range(len(program)):
            address = step = left = left_step = 0
            for side in range(2):
                left, left_step = address, step
                operand = program[line, RIGHT if side else LEFT]
                if kind_of(operand) == REGISTER:
                    address, step = holders[payload_of(operand)], 1
                elif kind_of(operand) == VARIABLE:
                    address, step = _address(table, payload_of(operand), tile), 1
                else:
                    for lane in range(LANES):
                        constants[side, lane] = payload_of(operand)
                    address, step = _address(constants, side, 0), 0
            if program[line, EMIT] == KEEP:
                out = _address(scratch.registers, program[line, DEST], 0)
            else:
                out = _address(columns, count, tile - start)
                count += 1
            holders[program[line, DEST]] = out
            op = program[line, OP]
            call_operator((function, op, out, left, left_step, address, step, vectors))
    return count


@shared
def _widen_ranges(batch: Batch, job: int, count: int, rows: int, first: bool, s: Scratch) -> None:
    for column in range(count):
        low, high = extremes((_address(s.columns, column, 0), (rows + LANES - 1) // LANES))
        batch.lows[job, column] = low if first else min(low, batch.lows[job, column])
        batch.highs[job, column] = high if first else max(high, batch.highs[job, column])


@shared
def _add_moments(batch: Batch, job: int, count: int, rows: int, first: bool, s: Scratch) -> None:
    levels, sums = s.levels, s.sums
    panels = (count + PANEL - 1) // PANEL
    for strip in range(0, rows, STRIP):
        used = min(STRIP, rows - strip)
        steps = (used + GROUPS - 1) // GROUPS
        for column in range(count):
            factor = power_of_two(batch.shifts[job, column])
            offset = np.float64(batch.offsets[job, column])
            source = _address(s.columns, column, strip)
            quantise((_address(levels, column, 0), source, steps, factor, offset))
            for padding in range(used, steps * GROUPS):
                levels[column, padding] = 0.0
        for p in range(panels):
            for q in range(p + 1):
                left, right = _address(levels, p * PANEL, 0), _address(levels, q * PANEL, 0)
                block = _address(sums, pair_index(p, q), 0)
                earlier = block if strip else _address(s.no_sums, 0, 0)
                if p == q:
                    square_panel((block, earlier, left, left, levels.strides[0], steps))
                else:
                    multiply_panels((block, earlier, left, right, levels.strides[0], steps))
    for i in range(count):
        for j in range(i + 1):
            within = ((i % PANEL) * PANEL + j % PANEL) * GROUPS
            found = _address(sums, pair_index(i // PANEL, j // PANEL), within)
            add_sums((_address(batch.moments, job, pair_index(i, j) * GROUPS), found, first))


@shared
def survey(
    job: int,
    batch: Batch,
    wanted: int,
    function: int,
    table: NDArray[np.float32],
    rows: int,
    scratch: Scratch,
) -> None:
    """The stage that answers for one job."""
    program = batch.code[job, : batch.lengths[job]]
    count = 0
    for request in (RANGES, MOMENTS):
        if not wanted & request:
            continue
        if request == MOMENTS and wanted == EVERYTHING:
            choose_scales(job, batch)
        for start in range(0, rows, SPAN):
            stop = min(start + SPAN, rows)
            if count == 0 or rows > SPAN:
                count = evaluate_rows(
                    function, program, table, start, stop, scratch.columns, scratch
                )
            if request == RANGES:
                _widen_ranges(batch, job, count, stop - start, start == 0, scratch)
            else:
                _add_moments(batch, job, count, stop - start, start == 0, scratch)


@cache
def job_loop(prepare: Stage, conclude: Stage) -> Callable[..., None]:
    """A thread takes the next job whenever it is free. Its one place stays in its cache."""

    def loop(
        place: int,
        count: int,
        taken: NDArray[np.int64],
        function: int,
        table: NDArray[np.float32],
        rows: int,
        scratch: Scratch,
        batch: Batch,
        *args: Any,
    ) -> None:
        while True:
            job = atomic_add(taken, 0, 1)
            if job >= count:
                return
            prepare(place, job - place, batch, *args)
            survey(place, batch, EVERYTHING, function, table, rows, scratch)
            conclude(place, job - place, batch, *args)

    return jit(name_for_cache(loop, prepare, conclude.__name__ + source_stamp(__name__)))
