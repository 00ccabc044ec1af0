"""Genes: a term is a postfix row of them. A leaf's gene is also its operand in an instruction."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from madgp.formulas.nodes import Column, Function, Node, Product, Sum, call, raised
from madgp.formulas.operators import INDEX, OPERATORS, SEARCHABLE, Operator, interval_of, value_of
from madgp.numerics import intervals
from madgp.numerics.compiled import shared
from madgp.numerics.portable import whole_power
from madgp_golden.program import (
    CONSTANT,
    REGISTER,
    VARIABLE,
    constant,
    kind_of,
    operand,
    payload_of,
)

Genes = NDArray[np.int64]

# Two more kinds: an operator, and raising to a whole power, which takes one subtree and not two.
OPERATOR, POWER = REGISTER + 1, REGISTER + 2
MAX_POWER = 8
# After the table's operators come so many of the user's of one operand, and as many of two.
MOST_DEFINED = 4
FIRST_DEFINED, OPERATOR_COUNT = len(SEARCHABLE), len(SEARCHABLE) + 2 * MOST_DEFINED
_UNARY_DEFINED = (1 << MOST_DEFINED) - 1 << FIRST_DEFINED
DEFINED = _UNARY_DEFINED | _UNARY_DEFINED << MOST_DEFINED
LARGEST_BOUND = 1e30  # well within float32


def gene_of(name: str) -> int:
    return operand(OPERATOR, INDEX[name])


def those(test: Callable[[Operator], object]) -> int:
    """A set of operators, as a bit for each."""
    bits = sum(1 << index for index, operator in enumerate(SEARCHABLE) if test(operator))
    return int(np.uint64(bits).view(np.int64))


def _needs_positive(operator: Operator) -> bool:
    assert operator.interval
    return operator.interval(-1.0, 1.0, 1.0, 1.0) == intervals.UNSAFE


ADD, SUB, MUL, DIV, AQ = map(gene_of, ("add", "sub", "mul", "div", "aq"))
EXP, LOG, SQRT, POW, ABS = map(gene_of, ("exp", "log", "sqrt", "pow", "abs"))
ZERO, ONE = constant(0.0), constant(1.0)
BINARY = those(lambda operator: operator.arity == 2) | DEFINED ^ _UNARY_DEFINED
PERIODIC = those(lambda operator: operator.period)
NEEDS_POSITIVE = those(_needs_positive)
JUMPS = those(lambda operator: operator.degree == 0)
# These bend where their argument is about 1.
HAS_SCALE = those(lambda each: each.arity == 1 and each.degree is None) & ~NEEDS_POSITIVE
HAS_SCALE |= _UNARY_DEFINED


@shared
def is_among(gene: int, operators: int) -> bool:
    return kind_of(gene) == OPERATOR and operators >> payload_of(gene) & 1 == 1


@shared
def is_sum(gene: int) -> bool:
    return gene == ADD or gene == SUB  # noqa: SIM109


@shared
def is_product(gene: int) -> bool:
    return gene == MUL or gene == DIV  # noqa: SIM109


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
    return 0 if kind_of(gene) < OPERATOR else 1 + is_among(gene, BINARY)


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
def apply(gene: int, a: float, b: float) -> float:
    """An operator or a power in float64, with the primitives' special values."""
    if kind_of(gene) == POWER:
        return whole_power(a, exponent_of(gene))
    return float(value_of(payload_of(gene), a, b))


@shared
def bound(gene: int, low: float, high: float, b_low: float, b_high: float) -> intervals.Interval:
    """The range of an operator or a power. It is empty, low > high, where that is not safe."""
    if kind_of(gene) == POWER:
        least, most = intervals.whole_power(low, high, exponent_of(gene))
    else:
        least, most = interval_of(payload_of(gene), low, high, b_low, b_high)
    return (least, most) if least > -LARGEST_BOUND and most < LARGEST_BOUND else (1.0, -1.0)


def operator_names(operators: Iterable[str] = ()) -> dict[int, str]:
    """For the gene of each of the table's operators, and of the user's among these."""
    names = {gene_of(name): name for name in INDEX}
    for operands in (1, 2):
        own = sorted(n for n in operators if n not in INDEX and OPERATORS[n].arity == operands)
        first = operand(OPERATOR, FIRST_DEFINED + MOST_DEFINED * (operands - 1))
        names |= dict(enumerate(own, first))
    return names


def encode(node: Node, names: Mapping[int, str]) -> list[int]:
    """A formula of the variables. A KeyError names an operator that has no gene."""
    match node:
        case Column(position):
            return [operand(VARIABLE, position)]
        case Sum((*others, last)) if others:
            return [*encode(Sum(tuple(others)), names), *encode(last, names), ADD]
        case Sum((only,)):
            return encode(only, names)
        case Product(coefficient, factors):
            genes = []
            for place, (base, power) in enumerate(factors):
                is_whole = (2 * power).is_integer() and 0 < abs(power) <= MAX_POWER / 2
                root, whole = ([SQRT], int(2 * power)) if power % 1 else ([], int(power))
                raising = [*root, power_gene(whole)] if is_whole else [constant(power), POW]
                genes += encode(base, names) + raising * (power != 1) + [MUL] * (place > 0)
            return genes + [constant(coefficient), MUL] * (coefficient != 1)
        case Function(name, args):
            gene = {name: gene for gene, name in names.items()}[name]
            return [*(each for arg in args for each in encode(arg, names)), gene]
    assert isinstance(node, float)
    return [constant(node)]


def decode(
    genes: Iterable[int],
    variable: Callable[[int], Node] = Column,
    names: Mapping[int, str] = operator_names(),  # noqa: B008
) -> Node:
    """The formula of one term."""
    stack: list[Node] = []
    for gene in map(int, genes):
        if kind_of(gene) == CONSTANT:
            stack.append(float(constant_of(gene)))
        elif kind_of(gene) == VARIABLE:
            stack.append(variable(payload_of(gene)))
        elif kind_of(gene) == POWER:
            stack.append(raised(stack.pop(), float(exponent_of(gene))))
        else:
            args = [stack.pop() for _ in range(arity(gene))]
            stack.append(call(names[gene], *reversed(args)))
    (term,) = stack
    return term


def spelling(gene: int) -> str:
    """How a file names a gene: `x0`, `2.5`, `^2`, `sin`, or `f0` for one of the user's."""
    if kind_of(gene) == CONSTANT:
        return repr(float(constant_of(gene)))
    if is_among(gene, DEFINED):
        return f"f{payload_of(gene) - FIRST_DEFINED}"
    if kind_of(gene) == POWER:
        return f"^{exponent_of(gene)}"
    return (
        f"x{payload_of(gene)}" if kind_of(gene) == VARIABLE else SEARCHABLE[payload_of(gene)].name
    )


def spelt(word: str) -> int:
    if word in INDEX:
        return gene_of(word)
    if word[0] == "f":
        return operand(OPERATOR, FIRST_DEFINED + int(word[1:]))
    if word[0] in "x^":
        return operand(VARIABLE, int(word[1:])) if word[0] == "x" else power_gene(int(word[1:]))
    return constant(float(word))
