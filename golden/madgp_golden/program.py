"""Instructions: a program is a straight line of them that computes columns from a table.

A program is an int64 array with one row of `FIELDS` numbers per instruction. An instruction applies
OP to its LEFT and RIGHT operands (a unary operator ignores RIGHT) and writes register DEST, which
may be one that it reads. Unless EMIT is `KEEP`, the result is also the program's next column.
A program writes each register before it reads it.

The scalar functions here are plain enough for Numba, so that compiled code uses these very ones.
"""

import numpy as np
from numpy.typing import NDArray

from madgp_golden.floats import to_values
from madgp_golden.interpreter import apply
from madgp_golden.operators import Op
from madgp_golden.recipe import PrimitiveSet

Program = NDArray[np.int64]

OP, DEST, LEFT, RIGHT, EMIT = range(5)
FIELDS = 5
REGISTERS = 32

# EMIT: no column; a column to be centred before its moments are taken; one that keeps its zero.
KEEP, CENTRED, UNCENTRED = range(3)

# An operand is a kind above a 32-bit payload: a value's bits, a table column or a register.
CONSTANT, VARIABLE, REGISTER = range(3)


def operand(kind: int, payload: int) -> int:
    return (kind << 32) | payload


def kind_of(operand: int) -> int:
    return operand >> 32


def payload_of(operand: int) -> int:
    return operand & 0xFFFF_FFFF


def sources(program: Program) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The kinds and the payloads of all operands, each instructions × (left, right)."""
    return np.divmod(program[:, [LEFT, RIGHT]], operand(1, 0))


def constant(number: float) -> int:
    """The operand for the value nearest to `number`."""
    return operand(CONSTANT, int(to_values(number).view(np.uint32)))


def run(
    primitives: PrimitiveSet, program: Program, table: NDArray[np.float32]
) -> NDArray[np.float32]:
    """The program's columns. They and `table` are arrays of values, columns × rows."""
    rows = table.shape[1]
    registers: dict[int, NDArray[np.float32]] = {}

    def read(source: int) -> NDArray[np.float32]:
        payload = payload_of(source)
        if kind_of(source) == CONSTANT:
            return np.full(rows, payload, dtype=np.uint32).view(np.float32)
        return table[payload] if kind_of(source) == VARIABLE else registers[payload]

    columns = []
    for instruction in program.tolist():
        op = Op(instruction[OP])
        operands = (instruction[LEFT], instruction[RIGHT])[: op.arity]
        registers[instruction[DEST]] = apply(primitives.recipes[op], *map(read, operands))
        if instruction[EMIT] != KEEP:
            columns.append(registers[instruction[DEST]])
    return np.array(columns, dtype=np.float32).reshape(len(columns), rows)
