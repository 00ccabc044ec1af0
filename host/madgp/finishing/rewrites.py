"""Other ways to write a formula, in which constants that cancel can vanish.

They take bases to be positive, so each is only a guess, to be polished and judged afresh.
"""

from collections.abc import Iterator

import numpy as np

from madgp.formulas.algebra import (
    add,
    multiply,
    scaled,
    simplify,
    term,
    terms_of,
)
from madgp.formulas.nodes import (
    Column,
    Function,
    Node,
    Product,
    Sum,
    call,
    children,
    columns_of,
    map_columns,
    map_numbers,
    negated,
    raised,
    replaced,
    rewrite,
    walk,
)
from madgp.formulas.operators import OPERATORS
from madgp.formulas.parsing import applied
from madgp.formulas.simple_numbers import is_simple
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.search.problem import Problem

_KINKS = {
    "abs": "2*max(a, 0) - a",
    "max": "(a + b + abs(a - b))/2",
    "min": "(a + b - abs(a - b))/2",
}


def _common_factors(node: Node) -> Node:
    if not isinstance(node, Sum):
        return node
    terms, constant = terms_of(node)
    powers = [dict(factors) for factors, _ in terms]
    ranges = {base: sorted(own.get(base, 0.0) for own in powers) for base in powers[0]}
    common = [(base, min(own, key=abs)) for base, own in ranges.items() if own[0] * own[-1] > 0]
    if not common or len(terms) < 2:
        return node
    inverse = [(base, -power) for base, power in common]
    rest = add(*(multiply((term(*each), 1.0), *inverse) for each in terms))
    return add(multiply((rest, 1.0), *common), constant)


def factored(x: Node) -> Node:
    """With what all terms of a sum share taken out of it."""
    # Parts that were fitted apart agree only in their first digits.
    x = map_numbers(x, lambda number: number if is_simple(number) else float(f"{number:.8g}"))
    return simplify(rewrite(x, lambda node: _common_factors(simplify(node))))


def unfolded(x: Node, X: Array) -> Node:
    """Without abs, min or max where one side serves every row, and without powers of a flag."""
    flags = {Column(j) for j in columns_of([x]) if np.isin(X[:, j], (0, 1)).all()}

    def rule(node: Node) -> Node:
        if isinstance(node, Product):
            factors = ((base, 1.0 if base in flags and p > 0 else p) for base, p in node.factors)
            return Product(node.coefficient, tuple(factors))
        if not isinstance(node, Function) or OPERATORS[node.name].degree != 1:
            return node
        sides = (*node.args, raised(node.args[0], 1.0, -1.0))[:2]
        whole, *columns = Tape([node, *sides]).columns(X)
        return next(
            (s for s, own in zip(sides, columns, strict=True) if (own == whole).all()), node
        )

    return simplify(rewrite(simplify(x), rule))


def respelt(x: Node) -> Iterator[Node]:
    """With one kink written in the other way, or one inner sum over one of its parts."""
    for node in dict.fromkeys(walk(x)):
        if isinstance(node, Function) and node.name in _KINKS:
            yield simplify(replaced(x, node, applied(_KINKS[node.name], node.args)))
        for part in node.parts if isinstance(node, Sum) and node != x else ():
            unit = scaled(part, -1.0) if negated(part) else part
            rest = add(*(multiply((each, 1.0), (unit, -1.0)) for each in children(node)))
            yield simplify(replaced(x, node, call("mul", unit, rest)))


def with_offset_columns(x: Node, problem: Problem) -> Node | None:
    """Times a slight power of each column that the search saw only less its offset."""
    shifted = np.flatnonzero(problem.conditioning.shifts > 0).tolist()
    if not 0 < len(shifted) <= 3 or isinstance(x, float):
        return None
    middle = problem.sample.X[0].tolist()
    still = map_columns(x, lambda c: middle[c.position] - c.shift if c.position in shifted else c)
    powers = ((raised(Column(j), 1.0, 1 / middle[j]), 1e-3 * (2 + j)) for j in shifted)
    return multiply((simplify(still), 1.0), *powers)
