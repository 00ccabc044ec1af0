"""Parts of a program, for when the whole needs more words, registers or rows than a chip has."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from madgp_golden.operators import Op
from madgp_golden.program import (
    CENTRED,
    DEST,
    EMIT,
    KEEP,
    LEFT,
    OP,
    REGISTER,
    RIGHT,
    VARIABLE,
    Program,
    kind_of,
    operand,
    payload_of,
    sources,
)

_SOURCES = [LEFT, RIGHT]
_UNARY = [op for op in Op if op.arity == 1]


def tidied(program: Program) -> Program:
    """A copy in which the operand that a unary operator ignores is the one that it reads."""
    copy = np.array(program)
    is_unary = np.isin(copy[:, OP], _UNARY)
    copy[is_unary, RIGHT] = copy[is_unary, LEFT]
    return copy


def variables(program: Program) -> set[int]:
    kinds, payloads = sources(program)
    return set(payloads[kinds == VARIABLE].tolist())


class Excerpts:
    """Cuts a `tidied` program. An excerpt reads each line that it leaves out as a variable."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.column_lines: list[int] = np.flatnonzero(program[:, EMIT] != KEEP).tolist()

    @cached_property
    def _producers(self) -> list[dict[int, int]]:
        """For each line and each of its operands that is a register, the line that wrote it."""
        writers: dict[int, int] = {}
        producers = []
        for line, fields in enumerate(self.program.tolist()):
            registers = (side for side in _SOURCES if kind_of(fields[side]) == REGISTER)
            producers.append({side: writers[payload_of(fields[side])] for side in registers})
            writers[fields[DEST]] = line
        return producers

    @cached_property
    def _first_spare_variable(self) -> int:
        return max(variables(self.program), default=0) + 1

    def variable_for(self, line: int) -> int:
        return self._first_spare_variable + line

    def inputs(self, lines: Collection[int]) -> set[int]:
        """The other lines whose results these read."""
        return {p for line in lines for p in self._producers[line].values()} - set(lines)

    def needed_for(self, lines: Collection[int]) -> list[int]:
        """These lines and all that they depend on, in order."""
        needed = set(lines)
        for line in range(max(needed, default=0), 0, -1):
            if line in needed:
                needed.update(self._producers[line].values())
        return sorted(needed)

    def cut(self, lines: Sequence[int], emitted: Collection[int]) -> Program:
        """A program of these lines, with a column for each of those `emitted`."""
        excerpt, kept = self.program[list(lines)], set(lines)
        emits = np.where(excerpt[:, EMIT] == KEEP, CENTRED, excerpt[:, EMIT])
        excerpt[:, EMIT] = np.where(np.isin(lines, list(emitted)), emits, KEEP)
        for fields, line in zip(excerpt, lines, strict=True):
            for side, producer in self._producers[line].items():
                if producer not in kept:
                    fields[side] = operand(VARIABLE, self.variable_for(producer))
        return excerpt
