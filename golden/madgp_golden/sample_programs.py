"""Random programs, for tests and for the self-tests of devices."""

import numpy as np

from madgp_golden.operands import SPECIAL_VALUES
from madgp_golden.operators import Op
from madgp_golden.program import (
    CENTRED,
    EMIT,
    KEEP,
    REGISTER,
    REGISTERS,
    UNCENTRED,
    VARIABLE,
    Program,
    constant,
    operand,
)


def sample_program(rng: np.random.Generator, lines: int, columns: int, variables: int) -> Program:
    """Any operators on any operands, often the result of the line before. The last is a column."""
    code: list[list[int]] = []
    written: list[int] = []

    def source() -> int:
        choice = rng.random()
        if written and choice < 0.5:
            return operand(REGISTER, written[-1 if choice < 0.3 else rng.integers(len(written))])
        if choice < 0.85:
            return operand(VARIABLE, int(rng.integers(variables)))
        return constant(rng.choice(SPECIAL_VALUES) if choice < 0.9 else rng.normal())

    for _ in range(lines):
        dest = int(rng.integers(REGISTERS))
        code.append([int(rng.choice(list(Op))), dest, source(), source(), KEEP])
        written.append(dest)
    program = np.array(code, np.int64)
    emitted = [*rng.choice(lines - 1, columns - 1, replace=False), lines - 1]
    program[emitted, EMIT] = rng.choice([CENTRED, UNCENTRED], columns)
    return program
