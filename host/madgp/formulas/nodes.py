"""The one form of a formula, and its true values.

Any tree of these nodes is a formula. `algebra.simplify` gives its normal form, which is what is
printed, saved and exported, and what `predict` computes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from madgp.formulas.operators import OPERATORS
from madgp.numerics.arrays import Array


class Column(NamedTuple):
    """The column less its shift, which stays exact so that timestamps keep their digits."""

    position: int
    shift: float = 0.0


class Sum(NamedTuple):
    parts: tuple[Node, ...]


class Product(NamedTuple):
    coefficient: float
    factors: Factors


class Function(NamedTuple):
    name: str  # of an operator
    args: tuple[Node, ...]


Node = float | Column | Sum | Product | Function
Factors = tuple[tuple[Node, float], ...]  # with their exponents


def call(name: str, *args: Node) -> Function:
    return Function(name, args)


def raised(base: Node, exponent: float, coefficient: float = 1.0) -> Product:
    return Product(coefficient, ((base, exponent),))


def linear(powers: Iterable[tuple[Node, float]], weights: Iterable[float], constant: float) -> Node:
    """A weighted sum in the order given, without the parts that are zero."""
    parts = [raised(*power, w) for power, w in zip(powers, weights, strict=True) if w]
    return Sum((*parts, constant) if constant else tuple(parts)) if parts else constant


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Sum(parts) | Function(_, parts):
            return parts
        case Product(_, factors):
            return tuple(base for base, _ in factors)
    return ()


def with_children(node: Node, new: Iterable[Node]) -> Node:
    match node:
        case Sum():
            return Sum(tuple(new))
        case Function(name):
            return Function(name, tuple(new))
        case Product(coefficient, factors):
            return Product(coefficient, tuple(zip(new, (p for _, p in factors), strict=True)))
    return node


def walk(*nodes: Node) -> Iterator[Node]:
    pending = list(nodes)
    while pending:
        yield (current := pending.pop())
        pending += children(current)


def columns_of(nodes: Iterable[Node]) -> set[int]:
    return {node.position for node in walk(*nodes) if isinstance(node, Column)}


def numbers_of(node: Node) -> list[float]:
    """The different ones, coefficients and exponents too."""
    found: list[float] = []
    for each in walk(node):
        if isinstance(each, Product):
            found += [each.coefficient, *(power for _, power in each.factors)]
        elif isinstance(each, float):
            found.append(each)
    return list(dict.fromkeys(found))


def rewrite(node: Node, rule: Callable[[Node], Node]) -> Node:
    """Apply `rule` to every node, each after its children."""
    return rule(with_children(node, [rewrite(child, rule) for child in children(node)]))


def map_columns(node: Node, change: Callable[[Column], Node]) -> Node:
    return rewrite(node, lambda each: change(each) if isinstance(each, Column) else each)


def map_numbers(node: Node, change: Callable[[float], float]) -> Node:
    """Coefficients and exponents too."""

    def rule(each: Node) -> Node:
        if isinstance(each, Product):
            factors = tuple((base, change(power)) for base, power in each.factors)
            return Product(change(each.coefficient), factors)
        return change(each) if isinstance(each, float) else each

    return rewrite(node, rule)


def negated(node: Node) -> Node | None:
    """The node's opposite, if the node is written with a leading minus."""
    if isinstance(node, Product) and node.coefficient < 0:
        return Product(-node.coefficient, node.factors)
    return -node if isinstance(node, float) and math.copysign(1, node) < 0 else None


def values(nodes: Sequence[Node], X: Array) -> Array:
    """Rows × nodes, by IEEE arithmetic: NaN or infinite where a node has no real value."""
    known: dict[Node, Array] = {}

    def compute(node: Node) -> Array:
        match node:
            case Column(position, shift):
                return X[:, position] - shift
            case Sum(parts):
                return reduce(np.add, map(value, parts))
            case Product(coefficient, factors):
                result = np.full(len(X), coefficient)
                for base, power in factors:
                    factor = value(base) if abs(power) == 1 else value(base) ** abs(power)
                    (np.multiply if power > 0 else np.divide)(result, factor, out=result)
                return result
            case Function(name, args):
                return OPERATORS[name].function(*map(value, args))
        return np.full(len(X), node)

    def value(node: Node) -> Array:
        found = known.get(node)
        return known.setdefault(node, compute(node)) if found is None else found

    result = np.empty((len(X), len(nodes)))
    with np.errstate(all="ignore"):
        for k, node in enumerate(nodes):
            result[:, k] = value(node)
    known.clear()  # the closures form a cycle, which would hold the columns until a collection
    return result


def undefined_part(nodes: tuple[Node, ...], row: Array) -> Node | None:
    """The innermost part that leaves the first such node without a finite value in this row."""
    for node, value in zip(nodes, values(nodes, row[None])[0], strict=True):
        if not math.isfinite(value):
            inner = undefined_part(children(node), row)
            return node if inner is None else inner
    return None
