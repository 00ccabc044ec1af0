"""The operators that have an opcode, and so a recipe in every primitive set."""

from enum import IntEnum
from typing import Self

OPCODE_BITS = 6


class Op(IntEnum):
    """Each has its opcode on every device, which may be any free one, and its count of operands."""

    arity: int

    def __new__(cls, opcode: int, arity: int = 1) -> Self:
        member = int.__new__(cls, opcode)
        member._value_, member.arity = opcode, arity
        return member

    ADD = 0, 2
    SUB = 1, 2
    MUL = 2, 2
    DIV = 3, 2
    AQ = 4, 2
    SIN = 5, 1
    COS = 6, 1
    EXP = 7, 1
    LOG = 8, 1
    SQRT = 9, 1
    TANH = 10, 1
    ABS = 11, 1
    MIN = 12, 2
    MAX = 13, 2
    STEP = 14, 1

    @property
    def label(self) -> str:
        """The name that users write."""
        return self.name.lower()


BY_LABEL = {op.label: op for op in Op}
