"""Compiles programs into the lines that cores run. No bit of any column changes.

Equal steps are done once, unused ones are dropped, pairs of arithmetic steps are fused into one
line, and registers are given out anew.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from madgp.numerics.bits import lowest_clear
from madgp.numerics.compiled import on_cpu, shared
from madgp_golden import program, wire
from madgp_golden.floats import Words
from madgp_golden.fused import COMMUTATIVE, fused_opcodes
from madgp_golden.operators import OPCODE_BITS, Op
from madgp_golden.program import (
    CONSTANT,
    DEST,
    EMIT,
    KEEP,
    LEFT,
    OP,
    REGISTER,
    RIGHT,
    VARIABLE,
    kind_of,
    operand,
    payload_of,
)
from madgp_golden.recipe import PrimitiveSet

Integers = NDArray[np.int64]

# A *piece* of a job is its columns from START to STOP, and from LATER_START to LATER_STOP.
JOB, START, STOP, LATER_START, LATER_STOP = range(5)

# A step has a line's number, and its operands of the kind REGISTER name other steps.
_FIRST, _SECOND, _THIRD, _OP, _EMIT, _USES, _REGISTER = range(7)
_NOTHING = -1
_DEST_UNIT, _EMIT_UNIT, _SOURCE_UNIT = (
    wire.unit(wire.INSTRUCTION, name) for name in ("dest", "emit", "sources")
)
_REGISTER_UNIT = wire.unit(wire.SOURCE, "register")
_SOURCE_BITS, _OPERANDS, _REGISTERS = wire.SOURCE_BITS, wire.OPERANDS, wire.REGISTERS


class Packed(NamedTuple):
    """The lines of pieces. One that needs more registers than a core has gets no words."""

    words: Words
    is_variable: NDArray[np.bool_]  # the word is its number, which must become its address
    starts: Integers  # of each piece's words, and the end of the last
    lines: Integers

    def variables(self, piece: int) -> set[int]:
        place = slice(self.starts[piece], self.starts[piece + 1])
        return set(self.words[place][self.is_variable[place]].tolist())


class _Rules(NamedTuple):
    arities: Integers
    commutes: NDArray[np.bool_]
    fused: Integers  # the opcode, by first and second operator


class _Work(NamedTuple):
    steps: Integers
    writers: Integers  # the step whose result each of the program's registers holds
    seen: Integers  # a hash table of steps


@cache
def _rules(primitives: PrimitiveSet) -> _Rules:
    count = 1 << OPCODE_BITS
    rules = _Rules(
        np.zeros(count, np.int64), np.zeros(count, bool), np.full((count, count), _NOTHING)
    )
    rules.arities[list(Op)] = [op.arity for op in Op]
    for (first, second), opcode in fused_opcodes(primitives).items():
        rules.fused[first, second] = opcode
        rules.commutes[second] = second in COMMUTATIVE
    return rules


def pack(
    primitives: PrimitiveSet, code: Integers, lengths: NDArray[np.int32], pieces: Integers
) -> Packed:
    """`code` and `lengths` are as in a `Batch`."""
    sizes = lengths[pieces[:, JOB]]
    longest, words = int(sizes.max(initial=0)), int(sizes.sum()) * _OPERANDS
    work = _Work(
        np.empty((longest, _REGISTER + 1), np.int64),
        np.zeros(program.REGISTERS, np.int64),
        np.empty(4 * longest + 1, np.int64),
    )
    counts = np.zeros(len(pieces) + 1, np.int64), np.zeros(len(pieces), np.int64)
    packed = Packed(np.empty(words, np.uint32), np.empty(words, bool), *counts)
    on_cpu(_pack_all)(code, lengths, pieces, _rules(primitives), work, packed)
    end = packed.starts[-1]
    return Packed(packed.words[:end], packed.is_variable[:end], *counts)


@shared
def _pack_all(
    code: Integers, lengths: Integers, pieces: Integers, rules: _Rules, work: _Work, packed: Packed
) -> None:
    for index in range(len(pieces)):
        piece = pieces[index]
        lines, steps = code[piece[JOB], : lengths[piece[JOB]]], work.steps[: lengths[piece[JOB]]]
        # Sharing and fusing keep results for longer, so without them fewer registers may do.
        for improves in (True, False):
            _trace(lines, piece, rules, work, improves)
            _count_uses(steps)
            if improves:
                _fuse(steps, rules)
            if _write(steps, packed, index):
                break


@shared
def _trace(lines: Integers, piece: Integers, rules: _Rules, work: _Work, shares: bool) -> None:
    """Make a step of each line. Later ones read an earlier step in place of one that equals it."""
    steps, seen, column = work.steps, work.seen[: 4 * len(lines) + 1], 0
    for place in range(len(seen)):
        seen[place] = _NOTHING
    for i in range(len(lines)):
        op, emit = lines[i, OP], lines[i, EMIT]
        first, second = _resolved(lines[i, LEFT], work.writers), _NOTHING
        if rules.arities[op] == 2:
            second = _resolved(lines[i, RIGHT], work.writers)
        if rules.commutes[op] and first > second:
            first, second = second, first
        if emit != KEEP:
            is_early = piece[START] <= column < piece[STOP]
            emit = emit if is_early or piece[LATER_START] <= column < piece[LATER_STOP] else KEEP
            column += 1
        step = steps[i]
        step[_FIRST], step[_SECOND], step[_THIRD] = first, second, _NOTHING
        step[_OP], step[_EMIT], step[_USES] = op, emit, 0

        place = ((first * 8191 + second) * 127 + op) % len(seen)
        while seen[place] != _NOTHING:
            other = steps[seen[place]]
            if other[_OP] == op and other[_FIRST] == first and other[_SECOND] == second:
                break
            place = (place + 1) % len(seen)
        if seen[place] == _NOTHING or not shares:
            seen[place] = i
        work.writers[lines[i, DEST]] = seen[place]


@shared
def _resolved(source: int, writers: Integers) -> int:
    return operand(REGISTER, writers[payload_of(source)]) if kind_of(source) == REGISTER else source


@shared
def _is_needed(step: Integers) -> bool:
    return bool(step[_USES] or step[_EMIT] != KEEP)


@shared
def _count_uses(steps: Integers) -> None:
    for i in range(len(steps) - 1, -1, -1):
        for side in range(2 if _is_needed(steps[i]) else 0):
            if kind_of(steps[i, side]) == REGISTER:
                steps[payload_of(steps[i, side]), _USES] += 1


@shared
def _share_ports(first: int, third: int) -> bool:
    return kind_of(first) != kind_of(third) or kind_of(third) == CONSTANT or first == third


@shared
def _fuse(steps: Integers, rules: _Rules) -> None:
    """Let each step take in an earlier one that nothing else needs."""
    for step in steps:
        for side in range(2 if _is_needed(step) else 0):
            if kind_of(step[side]) != REGISTER:
                continue
            inner, third = steps[payload_of(step[side])], step[1 - side]
            opcode = rules.fused[inner[_OP], step[_OP]]
            first, second = inner[_FIRST], inner[_SECOND]
            if rules.commutes[inner[_OP]] and not _share_ports(first, third):
                first, second = second, first
            is_private = inner[_USES] == 1 and inner[_EMIT] == KEEP
            if opcode != _NOTHING and is_private and _share_ports(first, third):
                step[_FIRST], step[_SECOND], step[_THIRD], step[_OP] = first, second, third, opcode
                inner[_USES] = 0
                break


@shared
def _write(steps: Integers, packed: Packed, index: int) -> bool:
    """False if the registers run out."""
    packed.starts[index + 1] = end = packed.starts[index]
    taken = lines = 0
    for step in steps:
        if not _is_needed(step):
            continue
        head, instruction = end, step[_OP] + step[_EMIT] * _EMIT_UNIT
        packed.is_variable[head] = False
        end += 1
        for side in range(_OPERANDS):
            kind, payload = kind_of(step[side]), payload_of(step[side])
            if step[side] == _NOTHING:
                kind = REGISTER
            elif kind == REGISTER:
                producer = steps[payload]
                kind += producer[_REGISTER] * _REGISTER_UNIT
                producer[_USES] -= 1
                if not producer[_USES]:
                    taken &= ~(1 << producer[_REGISTER])
            else:
                packed.words[end], packed.is_variable[end] = payload, kind == VARIABLE
                end += 1
            instruction += kind * _SOURCE_UNIT << side * _SOURCE_BITS
        free = lowest_clear(taken)
        if free == _REGISTERS:
            return False
        step[_REGISTER] = free
        taken |= (step[_USES] > 0) << free
        packed.words[head] = instruction + free * _DEST_UNIT
        lines += 1
    packed.starts[index + 1], packed.lines[index] = end, lines
    return True
