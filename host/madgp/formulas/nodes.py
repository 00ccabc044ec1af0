"""The one form of a formula, and its true values.

Any tree of these nodes is a formula. `algebra.simplify` gives its normal form, which is what is
printed, saved and exported, and what `predict` computes.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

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


def replaced(node: Node, old: Node, new: Node) -> Node:
    return rewrite(node, lambda each: new if each == old else each)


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


class Plan:
    """Formulas as a list of distinct NumPy operations, for evaluating them again and again."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._known: dict[Node, int] = {}
        self._slots: list[Any] = []  # each number, and room for each column and result
        self._columns: list[tuple[int, int]] = []
        self._steps: list[tuple[int, Callable[..., Any], int, int | None]] = []
        self._outputs = list(map(self._enter, nodes))

    def _slot(self, content: float | None = None) -> int:
        self._slots.append(None if content is None else np.float64(content))
        return len(self._slots) - 1

    def _step(self, function: Callable[..., Any], a: int, b: int | None = None) -> int:
        self._steps.append((slot := self._slot(), function, a, b))
        return slot

    def _raised(self, base: int, power: float) -> int:
        if power in (1, 2):
            return base if power == 1 else self._step(operator.mul, base, base)
        if power == 0.5:
            return self._step(np.sqrt, base)
        return self._step(np.power, base, self._slot(power))

    def _enter(self, node: Node) -> int:
        if (slot := self._known.get(node)) is not None:
            return slot
        match node:
            case Column(position, shift) if shift:
                slot = self._step(operator.sub, self._enter(Column(position)), self._slot(shift))
            case Column(position):
                self._columns.append((slot := self._slot(), position))
            case Sum(parts):
                slot = reduce(partial(self._step, operator.add), map(self._enter, parts))
            case Product(coefficient, factors):
                slot = self._slot(coefficient)
                for base, power in factors:
                    factor = self._raised(self._enter(base), abs(power))
                    slot = self._step(operator.mul if power > 0 else operator.truediv, slot, factor)
            case Function(name, args):
                slot = self._step(OPERATORS[name].function, *map(self._enter, args))
            case _:
                slot = self._slot(node)
        self._known[node] = slot
        return slot

    @np.errstate(all="ignore")
    def outputs(self, columns: Sequence[Any] | Array) -> list[Any]:
        """From arrays, or from NumPy's scalars, on which arithmetic is ten times as quick."""
        slots = self._slots.copy()
        for slot, position in self._columns:
            slots[slot] = columns[position]
        for slot, function, a, b in self._steps:
            slots[slot] = function(slots[a]) if b is None else function(slots[a], slots[b])
        return [slots[slot] for slot in self._outputs]

    def values(self, X: Array) -> Array:
        """Rows × nodes, by IEEE arithmetic: NaN or infinite where a node has no real value."""
        if len(X) == 1:
            return np.array([self.outputs(X[0])], np.float64)
        result = np.empty((len(X), len(self._outputs)))
        for k, column in enumerate(self.outputs(X.T)):
            result[:, k] = column
        return result


def values(nodes: Sequence[Node], X: Array) -> Array:
    return Plan(nodes).values(X)


def undefined_part(nodes: tuple[Node, ...], row: Array) -> Node | None:
    """The innermost part that leaves the first such node without a finite value in this row."""
    for node, value in zip(nodes, values(nodes, row[None])[0], strict=True):
        if not math.isfinite(value):
            inner = undefined_part(children(node), row)
            return node if inner is None else inner
    return None
