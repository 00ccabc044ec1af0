"""Rewrites each job's program so that a warp spends few instructions and registers on a line.

A result that only the next line reads stays in the thread's own registers. Any other takes the
lowest slot of shared memory that is free.
"""

import math
from typing import NamedTuple

import numpy as np

from madgp.backends.base import MOMENTS, RANGES, Batch
from madgp.backends.engine import DeviceArray
from madgp.numerics.bits import lowest_clear
from madgp.numerics.team import alone, spread, teamwork
from madgp_golden.moments import GROUPS, pair_index
from madgp_golden.operators import Op
from madgp_golden.program import (
    DEST,
    EMIT,
    KEEP,
    LEFT,
    OP,
    REGISTER,
    REGISTERS,
    RIGHT,
    kind_of,
    payload_of,
)

# A packed line is four int32s. The first has a byte each for these: the opcode, the operands'
# kinds in a nibble each, EMIT, and one more than the slot to store in, or 0.
HEAD, LEFT_PAYLOAD, RIGHT_PAYLOAD, COLUMN = range(4)
KINDS_AT, EMIT_AT, SLOT_AT = 8, 16, 24
LATEST = REGISTER + 1  # a further kind of operand: the last line's result
COLUMNS, SLOTS = range(2)  # the counts in a tally, after which stands each register's slot
TALLY = 2 + REGISTERS

_BINARY = sum(1 << op for op in Op if op.arity == 2)


class Packed(NamedTuple):
    lines: DeviceArray  # int32, jobs × instructions × 4
    tallies: DeviceArray  # int32, jobs × TALLY


@alone
def _pack(code: DeviceArray, lines: DeviceArray, tally: DeviceArray) -> None:
    """Backwards, so that a result's last use is met first."""
    slots, column, live, taken, most = tally[2:], 0, 0, 0, 0
    for index in range(len(code)):
        column += int(code[index, EMIT] != KEEP)
    tally[COLUMNS] = column
    for index in range(len(code) - 1, -1, -1):
        line, to = code[index], lines[index]
        column -= int(line[EMIT] != KEEP)
        head = line[OP] | line[EMIT] << EMIT_AT
        if live >> line[DEST] & 1:
            head |= (int(slots[line[DEST]]) + 1) << SLOT_AT
            live, taken = live ^ 1 << line[DEST], taken ^ 1 << int(slots[line[DEST]])
        for side in range(2):
            source = line[RIGHT if side else LEFT]
            kind, payload = kind_of(source), payload_of(source)
            is_latest = kind == REGISTER and payload == code[index - 1, DEST]
            if is_latest or (side and not _BINARY >> line[OP] & 1):
                kind = LATEST
            elif kind == REGISTER:
                if not live >> payload & 1:
                    slots[payload] = slot = lowest_clear(taken)
                    live, taken, most = live | 1 << payload, taken | 1 << slot, max(most, slot + 1)
                payload = slots[payload]
            head |= kind << (KINDS_AT + 4 * side)
            to[LEFT_PAYLOAD + side] = np.int32(np.uint32(payload))
        to[HEAD], to[COLUMN] = head, column
    tally[SLOTS] = most


@teamwork
def pack(job: int, batch: Batch, packed: Packed, wanted: int) -> None:
    """This also empties the answers that are wanted."""
    _pack(batch.code[job, : batch.lengths[job]], packed.lines[job], packed.tallies[job])
    count = packed.tallies[job, COLUMNS]
    for column in spread(0, count if wanted & RANGES else 0):
        batch.lows[job, column], batch.highs[job, column] = math.inf, -math.inf
    for entry in spread(0, pair_index(count, 0) * GROUPS if wanted & MOMENTS else 0):
        batch.moments[job, entry // GROUPS, entry % GROUPS] = 0
