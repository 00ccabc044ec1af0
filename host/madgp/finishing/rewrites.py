"""Other ways to write a formula, in which constants that cancel can vanish.

They take bases to be positive, so each is only a guess, to be polished and judged afresh.
"""

import itertools
from collections.abc import Iterator

from madgp.formulas.algebra import add, multiply, raise_number, terms_of
from madgp.formulas.nodes import Factors, Node, Product, Sum, children

MOST_EXPANDED = 6  # terms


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
