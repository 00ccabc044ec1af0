"""Genes: a term is a postfix row of them. A leaf's gene is also its operand in an instruction."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from madgp.formulas.expression import Constant, Expression, Variable, call, raised
from madgp.numerics import portable
from madgp.numerics.compiled import shared
from madgp_golden.operators import Op
from madgp_golden.program import (
    CONSTANT,
    DEST,
    EMIT,
    LEFT,
    OP,
    REGISTER,
    RIGHT,
    VARIABLE,
    Program,
    constant,
    kind_of,
    operand,
    payload_of,
)

Genes = NDArray[np.int64]

# Two more kinds: an operator, and raising to a whole power, which takes one subtree and not two.
OPERATOR, POWER = REGISTER + 1, REGISTER + 2
MAX_POWER = 8

ADD, SUB, MUL, DIV, AQ, SIN, COS, EXP, LOG, SQRT, TANH, ABS = (operand(OPERATOR, op) for op in Op)
ZERO, ONE = constant(0.0), constant(1.0)


@shared
def constant_gene(number: float) -> int:
    number = 0.0 if not abs(number) >= 2.0**-125 else min(max(number, -3e38), 3e38)
    return operand(CONSTANT, int(np.int64(np.float32(number).view(np.uint32))))


@shared
def constant_of(gene: int) -> float:
    return np.float64(np.uint32(gene).view(np.float32))


@shared
def power_gene(exponent: int) -> int:
    return operand(POWER, exponent + MAX_POWER)


@shared
def exponent_of(gene: int) -> int:
    return payload_of(gene) - MAX_POWER


@shared
def arity(gene: int) -> int:
    if gene < ADD:
        return 0
    return 2 if gene <= AQ else 1


@shared
def subtree_start(genes: Genes, root: int) -> int:
    missing = arity(genes[root])
    while missing:
        root -= 1
        missing += arity(genes[root]) - 1
    return root


@shared
def parent_of(genes: Genes, child: int, length: int) -> int:
    """The place of the gene that takes this one as an argument, or `length` for the root."""
    parent, depth = child + 1, 0
    while parent < length and arity(genes[parent]) <= depth:
        depth += 1 - arity(genes[parent])
        parent += 1
    return parent


@shared
def whole_power(x: float, exponent: int) -> float:
    product = 1.0
    for _ in range(abs(exponent)):
        product *= x
    return product if exponent >= 0 else apply_division(1.0, product)


@shared
def apply_division(a: float, b: float) -> float:
    return a / b if b != 0 else 1.0


@shared
def apply(gene: int, a: float, b: float) -> float:
    """An operator or a power in float64, with the primitives' special values."""
    if gene == ADD:
        return a + b
    if gene == SUB:
        return a - b
    if gene == MUL:
        return a * b
    if gene == DIV:
        return apply_division(a, b)
    if gene == AQ:
        return a / math.sqrt(1.0 + b * b)
    if gene == SIN:
        return portable.sin(a)
    if gene == COS:
        return portable.cos(a)
    if gene == EXP:
        return portable.exp(a)
    if gene == LOG:
        return portable.log(a) if a > 0 else a
    if gene == SQRT:
        return math.sqrt(abs(a))
    if gene == TANH:
        return portable.tanh(a)
    if gene == ABS:
        return abs(a)
    return whole_power(a, exponent_of(gene))


@shared
def write_line(line: Program, gene: int, register: int, left: int, right: int, emit: int) -> None:
    """Fill in the instruction of an operator's gene."""
    line[OP], line[DEST], line[EMIT] = payload_of(gene), register, emit
    line[LEFT], line[RIGHT] = left, right


def decode(genes: Iterable[int]) -> Expression:
    """The expression of one term."""
    stack: list[Expression] = []
    for gene in map(int, genes):
        if kind_of(gene) == CONSTANT:
            stack.append(Constant(float(constant_of(gene))))
        elif kind_of(gene) == VARIABLE:
            stack.append(Variable(payload_of(gene)))
        elif kind_of(gene) == POWER:
            stack.append(raised(stack.pop(), exponent_of(gene)))
        else:
            args = [stack.pop() for _ in range(arity(gene))]
            stack.append(call(Op(payload_of(gene)), *reversed(args)))
    (term,) = stack
    return term
