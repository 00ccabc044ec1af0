"""Writes the normal form back as expressions, and counts the nodes that it prints as."""

from functools import reduce

from madgp.formulas.expression import Constant, Expression, Variable, call, raised
from madgp.formulas.simple_numbers import SIMPLE_NUMBERS
from madgp.search.finish.algebra import Factor, Function, Product, Sum, add, normalise
from madgp_golden.operators import Op


def _times(factors: list[Expression]) -> Expression:
    return reduce(lambda a, b: call(Op.MUL, a, b), factors) if factors else Constant(1.0)


def _write_factor(factor: Factor) -> Expression:
    if isinstance(factor, Function):
        first = [Constant(1.0)] if factor.op is Op.AQ else []
        return call(factor.op, *first, write_sum(factor.argument))
    return factor if isinstance(factor, Variable) else write_sum(factor)


def _upright(power: tuple[Factor, float]) -> tuple[Factor, float]:
    """√(b/a) rather than 1/√(a/b)."""
    factor, exponent = power
    if exponent < 0 and isinstance(factor, Sum) and factor.is_product:
        ((product, coefficient),) = factor.terms
        if any(inner < 0 for _, inner in product):
            inverse = tuple((base, -inner) for base, inner in product)
            return Sum(((inverse, 1 / coefficient),), 0.0), -exponent
    return power


def write_product(product: Product, coefficient: float = 1.0) -> Expression:
    above: list[Expression] = [] if coefficient == 1 else [Constant(coefficient)]
    beneath: list[Expression] = []
    softeners = []
    for factor, exponent in map(_upright, product):
        if isinstance(factor, Function) and factor.op is Op.AQ and exponent == 1:
            softeners.append(write_sum(factor.argument))
            continue
        base, side = _write_factor(factor), above if exponent > 0 else beneath
        if not (2 * exponent).is_integer() or abs(exponent) > 16:
            above.append(call(Op.EXP, call(Op.MUL, Constant(exponent), call(Op.LOG, base))))
        elif exponent.is_integer():
            side.append(raised(base, int(abs(exponent))))
        else:
            side.append(raised(call(Op.SQRT, base), int(abs(2 * exponent))))
    written = call(Op.DIV, _times(above), _times(beneath)) if beneath else _times(above)
    return reduce(lambda a, b: call(Op.AQ, a, b), softeners, written)


def write_sum(x: Sum) -> Expression:
    parts = [*x.terms, ((), x.constant)] if x.constant or not x.terms else list(x.terms)
    # Leading with a positive part saves a product by −1.
    first, *rest = sorted(parts, key=lambda part: part[1] < 0)
    written = write_product(*first)
    for product, coefficient in rest:
        op = Op.SUB if coefficient < 0 else Op.ADD
        written = call(op, written, write_product(product, abs(coefficient)))
    return written


def outer_sum(expression: Expression) -> Sum:
    """The normal form, whose terms and coefficients are those of the linear model."""
    return add(normalise(expression))


def simplify(expression: Expression) -> Expression:
    return write_sum(outer_sum(expression))


def _number_size(value: float, is_factor: bool) -> int:
    simple = SIMPLE_NUMBERS.get(abs(value))
    if simple is None or simple.pi_power == 0:
        return int(value != 1 or not is_factor)
    has_fraction = simple.fraction != 1 or value < 0
    return (1 if simple.pi_power == 1 else 3) + has_fraction * (2 - is_factor)


def _product_size(product: Product, coefficient: float) -> int:
    size = _number_size(coefficient, is_factor=True) + (len(product) > 1 or coefficient != 1)
    for factor, exponent in product:
        if isinstance(factor, Function) and factor.op is Op.AQ:
            size += 6 + printed_size(factor.argument)
            continue
        if isinstance(factor, Function):
            size += 1 + printed_size(factor.argument)
        else:
            size += 1 if isinstance(factor, Variable) else printed_size(factor)
        size += 2 * (exponent != 1)
    return size


def printed_size(x: Sum) -> int:
    """The nodes of SymPy's tree, but for what SymPy rewrites on its own."""
    has_constant = x.constant != 0 or not x.terms
    size = sum(_product_size(*term) for term in x.terms) + (len(x.terms) + has_constant > 1)
    return size + (_number_size(x.constant, is_factor=False) if has_constant else 0)
