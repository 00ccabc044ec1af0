"""Multiplies sums out, and divides one by another. Bases of powers are taken to be positive."""

import itertools
import math
from collections.abc import Iterator

from madgp.formulas.algebra import add, multiply, printed_size, raise_number, scaled, term, terms_of
from madgp.formulas.nodes import Factors, Node, Product, Sum, children

MOST_EXPANDED = 10  # terms
_CANCELLED = 1e-7  # what fitted constants leave of a term that should vanish


def _summands(x: Node) -> tuple[Node, ...]:
    return children(x)[-2 * MOST_EXPANDED :] if isinstance(x, Sum) else (x,)


def _spread(factors: Factors) -> Iterator[tuple[Node, float]]:
    for base, exponent in factors:
        if isinstance(base, Product):
            yield raise_number(abs(base.coefficient), exponent), 1.0
            yield from _spread(tuple((inner, power * exponent) for inner, power in base.factors))
        else:
            yield base, exponent


def _expanded_product(factors: Factors, coefficient: float) -> Node:
    spread = list(_spread(factors))
    sums = [(base, power) for base, power in spread if isinstance(base, Sum) and power in (1, 2, 3)]
    result = multiply((coefficient, 1.0), *(each for each in spread if each not in sums))
    for base in (base for base, power in sums for _ in range(int(power))):
        pairs = itertools.product(_summands(result), _summands(base))
        result = add(*(multiply((a, 1.0), (b, 1.0)) for a, b in pairs))
    return result


def expanded(x: Node) -> Node | None:
    """With sums multiplied out and powers spread over products, if that differs and is short."""
    terms, constant = terms_of(x)
    result = add(constant, *(_expanded_product(*each) for each in terms))
    new = [factors for factors, _ in terms_of(result)[0]]
    return (
        result if new != [factors for factors, _ in terms] and len(new) <= MOST_EXPANDED else None
    )


def _degree(factors: Factors) -> float:
    return math.fsum(power for _, power in factors)


def _polynomial(x: Node) -> dict[Factors, float]:
    terms, constant = terms_of(expanded(x) or x)
    return dict(terms) | ({(): constant} if constant else {})


def divided(x: Node) -> Node | None:
    """A quotient of two sums after long division, if that is shorter."""
    if not isinstance(x, Product) or len(x.factors) != 2:
        return None
    (below, down), (above, up) = sorted(x.factors, key=lambda factor: factor[1])
    if (down, up) != (-1, 1) or not isinstance(above, Sum) or not isinstance(below, Sum):
        return None
    rest, divisor, quotient = _polynomial(above), _polynomial(below), []
    lead = max(divisor, key=_degree)
    for _ in range(MOST_EXPANDED):
        multiples = [f for f in rest if all(dict(f).get(base, 0) >= p > 0 for base, p in lead)]
        if not multiples:
            break
        top = max(multiples, key=_degree)
        quotient.append(multiply((term(top, rest[top]), 1.0), (term(lead, divisor[lead]), -1.0)))
        for part in divisor.items():
            for factors, c in _polynomial(
                multiply((quotient[-1], 1.0), (term(*part), 1.0))
            ).items():
                left = rest.pop(factors, 0.0) - c
                rest |= {factors: left} if abs(left) > _CANCELLED * abs(c) else {}
    remainder = multiply((add(*(term(*each) for each in rest.items())), 1.0), (below, -1.0))
    result = add(*(scaled(part, x.coefficient) for part in (*quotient, remainder)))
    return result if printed_size(result) < printed_size(x) else None
