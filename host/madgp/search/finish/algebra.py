"""A normal form, in which constants fold, factors cancel and like terms merge.

Its identities hold wherever the expression is defined without the rules for special values.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from madgp.formulas.expression import Constant, Expression, Variable
from madgp.formulas.simple_numbers import is_simple
from madgp.numerics.compiled import on_cpu
from madgp.search import genes
from madgp_golden.operators import Op
from madgp_golden.program import operand


class Function(NamedTuple):
    """`Op.AQ` stands for aq(1, argument)."""

    op: Op
    argument: Sum


class Sum(NamedTuple):
    terms: tuple[tuple[Product, float], ...]  # with their coefficients
    constant: float

    @property
    def is_product(self) -> bool:
        return len(self.terms) == 1 and self.constant == 0


Factor = Variable | Function | Sum
Product = tuple[tuple[Factor, float], ...]  # with their exponents


def _order(item: tuple[object, float]) -> tuple[int, str]:
    text = repr(item[0])
    return text.count("("), text


def _collect(items: list[tuple[object, float]]) -> tuple:  # type: ignore[type-arg]
    totals: dict[object, float] = {}
    for key, amount in items:
        totals[key] = totals.get(key, 0.0) + amount
    kept = [item for item in totals.items() if item[1] != 0]
    return tuple(sorted(kept, key=_order) if len(kept) > 1 else kept)


def _apply(op: Op, x: float) -> float:
    a, b = (1.0, x) if op is Op.AQ else (x, 0.0)
    return float(on_cpu(genes.apply)(operand(genes.OPERATOR, op), float(a), float(b)))


def raise_number(x: float, exponent: float) -> float:
    if exponent.is_integer() and abs(exponent) <= 64:
        return genes.whole_power(x, int(exponent))
    if (2 * exponent).is_integer() and abs(exponent) <= 32:
        return raise_number(math.sqrt(abs(x)), 2 * exponent)
    return _apply(Op.EXP, exponent * _apply(Op.LOG, abs(x)))


def number(value: float) -> Sum:
    return Sum((), value)


def _scaled(x: Sum, factor: float) -> Sum:
    terms = tuple((product, c * factor) for product, c in x.terms if factor != 0)
    return Sum(terms, x.constant * factor)


def _opened(x: Sum) -> Sum:
    """c·(a + b) as c·a + c·b, unless that would turn one constant into several."""
    if x.is_product:
        ((product, coefficient),) = x.terms
        if len(product) == 1 and isinstance(inner := product[0][0], Sum) and product[0][1] == 1:
            is_plain = inner.constant == 0 and all(abs(c) == 1 for _, c in inner.terms)
            if abs(coefficient) == 1 or not is_plain or len(inner.terms) == 1:
                return _scaled(inner, coefficient)
    return x


def add(*parts: Sum) -> Sum:
    opened = [_opened(part) for part in parts]
    terms = _collect([term for part in opened for term in part.terms])
    return Sum(terms, math.fsum(part.constant for part in opened))


def _factored(x: Sum, exponent: float) -> tuple[Product, float]:
    """x**exponent as factors and a coefficient. A sum gives up its scale to the coefficient."""
    if not x.terms:
        return (), raise_number(x.constant, exponent)
    product, lead = x.terms[0]
    if x.is_product:
        # Only an even power hides its base's sign.
        is_plain = len(product) == 1 and product[0][1] % 2 != 0 and lead > 0
        if exponent.is_integer() or is_plain:
            powers = tuple((factor, power * exponent) for factor, power in product)
            return powers, raise_number(lead, exponent)
    elif is_simple(x.constant) and all(is_simple(c) for _, c in x.terms):
        lead = 1.0
    scale = lead if exponent.is_integer() else abs(lead)
    unit = Sum(tuple((p, c / scale) for p, c in x.terms), x.constant / scale)
    return ((unit, exponent),), raise_number(scale, exponent)


def multiply(*powers: tuple[Sum, float]) -> Sum:
    """The product of bases raised to exponents."""
    factors: list[tuple[object, float]] = []
    coefficient = 1.0
    for base, exponent in powers:
        product, scale = _factored(base, exponent)
        factors += product
        coefficient *= scale
    product = _collect(factors)
    if not product or coefficient == 0:
        return number(coefficient)
    return Sum(((product, coefficient),), 0.0)


def _bare(op: Op, x: Sum) -> Sum:
    if not x.terms:
        return number(_apply(op, x.constant))
    return Sum(((((Function(op, x), 1.0),), 1.0),), 0.0)


def _argument_of(product: Product, op: Op) -> Sum | None:
    ((factor, power), *others) = product
    is_match = not others and power == 1 and isinstance(factor, Function) and factor.op is op
    return factor.argument if is_match else None  # type: ignore[union-attr]


def _exp(x: Sum) -> Sum:
    """Logarithms in the exponent become powers, and a constant becomes a factor."""
    powers, rest = [(number(_apply(Op.EXP, x.constant)), 1.0)], []
    for product, coefficient in x.terms:
        if base := _argument_of(product, Op.LOG):
            powers.append((base, coefficient))
        else:
            rest.append((product, coefficient))
    if not 1e-30 < powers[0][0].constant < 1e30:
        return _bare(Op.EXP, x)
    return multiply(*powers, (_bare(Op.EXP, Sum(tuple(rest), 0.0)), 1.0))


def _wave(op: Op, x: Sum) -> Sum:
    """A phase of whole quarter turns goes into the choice of function and sign."""
    quarters = round(x.constant / (math.pi / 2))
    if x.constant != quarters * (math.pi / 2):
        return _bare(op, Sum(x.terms, math.remainder(x.constant, math.tau)))
    quarters += op is Op.COS
    wave = _bare(Op.COS if quarters % 2 else Op.SIN, Sum(x.terms, 0.0))
    return _scaled(wave, -1.0 if quarters % 4 >= 2 else 1.0)


def _function(op: Op, x: Sum) -> Sum:
    if not x.terms:
        return _bare(op, x)
    if op is Op.SQRT:
        return multiply((x, 0.5))
    if op is Op.EXP:
        return _exp(_opened(x))
    if op is Op.LOG and x.is_product and (inner := _argument_of(x.terms[0][0], Op.EXP)):
        return add(inner, number(_apply(op, abs(x.terms[0][1]))))
    if op is Op.LOG:
        lead = abs(x.terms[0][1])
        unit = Sum(tuple((p, c / lead) for p, c in x.terms), x.constant / lead)
        return add(_bare(op, _opened(unit)), number(_apply(op, lead)))
    if x.terms[0][1] < 0:
        mirrored = _function(op, _scaled(x, -1.0))
        return _scaled(mirrored, -1.0 if op in (Op.SIN, Op.TANH) else 1.0)
    return _wave(op, _opened(x)) if op in (Op.SIN, Op.COS) else _bare(op, _opened(x))


def normalise(expression: Expression) -> Sum:
    if isinstance(expression, Constant):
        return number(expression.value)
    if isinstance(expression, Variable):
        return Sum(((((expression, 1.0),), 1.0),), 0.0)
    a, *rest = map(normalise, expression.args)
    match expression.op:
        case Op.ADD:
            return add(a, rest[0])
        case Op.SUB:
            return add(a, _scaled(rest[0], -1.0))
        case Op.MUL:
            return multiply((a, 1.0), (rest[0], 1.0))
        case Op.DIV:
            return multiply((a, 1.0), (rest[0], -1.0))
        case Op.AQ:
            return multiply((a, 1.0), (_function(Op.AQ, rest[0]), 1.0))
    return _function(expression.op, a)
