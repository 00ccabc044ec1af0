"""A formula as it is written, in the user's own units.

`predict` and every export read this one form, which is why they agree.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from madgp.numerics.arrays import LARGEST, Array


class Column(NamedTuple):
    """The column less its shift, which stays exact so that timestamps keep their digits."""

    position: int
    shift: float


class Sum(NamedTuple):
    parts: tuple[Node, ...]


class Product(NamedTuple):
    coefficient: float
    factors: tuple[tuple[Node, float], ...]  # with their exponents


class Function(NamedTuple):
    name: str
    args: tuple[Node, ...]


Node = float | Column | Sum | Product | Function

FUNCTIONS: dict[str, Callable[..., Array]] = {
    "sin": np.sin,
    "cos": np.cos,
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "abs": np.abs,
    # These spell out the primitives' rules for special values, where training rows need them.
    "safe_log": lambda x: np.log(x, out=x.copy(), where=x > 0),
    "safe_div": lambda a, b: np.divide(a, b, out=np.ones_like(a), where=b != 0),
    "saturate": lambda x: np.clip(x, -LARGEST, LARGEST),
}


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Sum(parts) | Function(_, parts):
            return parts
        case Product(_, factors):
            return tuple(base for base, _ in factors)
    return ()


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += children(current)


def map_numbers(node: Node, change: Callable[[float], float]) -> Node:
    match node:
        case Column():
            return node
        case Sum(parts):
            return Sum(tuple(map_numbers(part, change) for part in parts))
        case Product(coefficient, factors):
            changed = tuple((map_numbers(base, change), change(power)) for base, power in factors)
            return Product(change(coefficient), changed)
        case Function(name, args):
            return Function(name, tuple(map_numbers(arg, change) for arg in args))
    return change(node)


def negated(node: Node) -> Node | None:
    """The node's opposite, if the node is written with a leading minus."""
    if isinstance(node, Product) and node.coefficient < 0:
        return Product(-node.coefficient, node.factors)
    return -node if isinstance(node, float) and math.copysign(1, node) < 0 else None


def values(nodes: tuple[Node, ...], X: Array) -> Array:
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
                    raised = value(base) if abs(power) == 1 else value(base) ** abs(power)
                    (np.multiply if power > 0 else np.divide)(result, raised, out=result)
                return result
            case Function(name, args):
                return FUNCTIONS[name](*map(value, args))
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
