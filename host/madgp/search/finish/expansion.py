"""Multiplies a formula out, which lets constants that cancel vanish.

It takes bases to be positive, so the result is only a guess, to be polished and judged afresh.
"""

import itertools

from madgp.search.finish.algebra import (
    Product,
    Sum,
    add,
    multiply,
    number,
    raise_number,
)

MOST_EXPANDED = 6  # terms


def _summands(x: Sum) -> list[Sum]:
    return [number(x.constant), *(Sum((term,), 0.0) for term in x.terms[: 2 * MOST_EXPANDED])]


def _expanded_product(product: Product, coefficient: float) -> Sum:
    result = number(coefficient)
    for factor, exponent in product:
        base, times = Sum(((((factor, exponent),), 1.0),), 0.0), 1
        if isinstance(factor, Sum) and factor.is_product:
            ((inner, lead),) = factor.terms
            powers = tuple((each, power * exponent) for each, power in inner)
            base = _expanded_product(powers, raise_number(abs(lead), exponent))
        elif isinstance(factor, Sum) and exponent in (1, 2):
            base, times = factor, int(exponent)
        for _ in range(times):
            pairs = itertools.product(_summands(result), _summands(base))
            result = add(*(multiply((a, 1.0), (b, 1.0)) for a, b in pairs))
    return result


def expanded(x: Sum) -> Sum | None:
    """With sums multiplied out and powers spread over products, if that differs and is short."""
    result = add(number(x.constant), *(_expanded_product(*term) for term in x.terms))
    is_new = [p for p, _ in result.terms] != [p for p, _ in x.terms]
    return result if is_new and len(result.terms) <= MOST_EXPANDED else None
