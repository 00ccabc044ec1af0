"""Compiles expressions to a program that has one column for each."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from madgp.errors import MadgpError
from madgp.formulas.expression import Call, Constant, Expression, Variable, call
from madgp_golden.operators import Op
from madgp_golden.program import (
    CENTRED,
    EMIT,
    FIELDS,
    KEEP,
    REGISTER,
    REGISTERS,
    VARIABLE,
    Program,
    constant,
    operand,
)


def assemble(expressions: Sequence[Expression], emit: int = CENTRED) -> Program:
    code: list[list[int]] = []

    @cache
    def registers_needed(node: Expression) -> int:
        if not isinstance(node, Call):
            return 0
        needs = [registers_needed(arg) for arg in set(node.args)]
        return max(*needs, min(needs) + len(needs) - 1, 1)

    def place(node: Expression, free: int) -> int:
        """The operand that holds `node`, computed in registers from `free` upwards."""
        if isinstance(node, Variable):
            return operand(VARIABLE, node.index)
        if isinstance(node, Constant):
            return constant(node.value)
        if free >= REGISTERS:
            raise MadgpError(f"a formula needs over {REGISTERS} registers: split it into parts")
        # The hungrier argument goes first, while more registers are free.
        distinct = sorted(dict.fromkeys(node.args), key=registers_needed, reverse=True)
        sources = {arg: place(arg, free + i) for i, arg in enumerate(distinct)}
        code.append([node.op, free, sources[node.args[0]], sources[node.args[-1]], KEEP])
        return operand(REGISTER, free)

    for expression in expressions:
        is_leaf = not isinstance(expression, Call)
        place(call(Op.ADD, expression, Constant(0.0)) if is_leaf else expression, 0)
        code[-1][EMIT] = emit
    return np.array(code, np.int64).reshape(-1, FIELDS)


def each_operator() -> Program:
    """A column for each operator, in the order of their opcodes, on variables 0 and 1."""
    return assemble([call(op, *map(Variable, range(op.arity))) for op in Op])
