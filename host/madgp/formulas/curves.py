"""A curve is a form, whose constants have names, and values for them: perhaps for each group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, count, islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from madgp.formulas.algebra import inlined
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
    raised,
    rewrite,
    with_children,
)
from madgp.formulas.simple_numbers import is_simple
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.numerics.portable import middle_of

_TINY, _HUGE = 1e-150, 1e200


def _as_written(form: Node) -> Node:
    """A tape has rules for special values, which a fit must not profit from. So a quotient by zero
    becomes huge, and a root or logarithm outside its domain makes the whole too large to square."""
    excesses: list[Node] = []

    def rule(node: Node) -> Node:
        match node:
            case Function("div", (a, b)):
                return call("div", a, Sum((b, _TINY)))
            case Function("log" | "sqrt" | "pow" as name, (a, *_)):
                excesses.append(call("sub", 1e-300 * (name == "log"), a))
            case Product(coefficient, factors):
                excesses.extend(call("sub", 0.0, base) for base, power in factors if power % 1)
                above = tuple((base, power) for base, power in factors if power > 0)
                if beneath := tuple((base, -power) for base, power in factors if power < 0):
                    return rule(call("div", Product(coefficient, above), Product(1.0, beneath)))
        return node

    whole = rewrite(inlined(form), rule)
    return Sum((whole, *(raised(call("step", each), 1.0, _HUGE) for each in excesses)))


def numbered(taken: Sequence[str]) -> Iterator[str]:
    """c0, c1 and so on, but none of these names."""
    return (name for k in count() if (name := f"c{k}") not in taken)


def with_constants(formula: Node, first: int, frees_simple: bool) -> tuple[Node, list[float]]:
    """With the columns from `first` on in place of its fitted numbers, and those numbers.

    With `frees_simple`, all but ±1 and exponents such as 2 count as fitted, and so does each
    term's coefficient.
    """
    numbers: list[float] = []

    def is_fitted(number: float) -> bool:
        return not is_simple(number) or (frees_simple and abs(number) != 1)

    def constant(number: float) -> Column:
        """A number that stands twice was fitted as one, unless it is simple."""
        if is_simple(number) or number not in numbers:
            numbers.append(number)
            return Column(first + len(numbers) - 1)
        return Column(first + numbers.index(number))

    def freed(node: Node, is_term: bool = False) -> Node:
        is_free = is_term and frees_simple
        if isinstance(node, float):
            return constant(node) if is_free or is_fitted(node) else node
        if not isinstance(node, Product):
            lead = (constant(1.0),) if is_free else ()
            inner = with_children(node, map(freed, children(node)))
            return Product(1.0, ((*lead, 1.0), (inner, 1.0))) if lead else inner
        has_lead = is_free or is_fitted(node.coefficient)
        factors = [(freed(node.coefficient, is_term), 1.0)] if has_lead else []
        for base, power in node.factors:
            if is_simple(power):
                factors.append((freed(base), power))
            else:
                factors.append((call("pow", freed(base), constant(power)), 1.0))
        return Product(1.0 if has_lead else node.coefficient, tuple(factors))

    if isinstance(formula, Sum):
        return Sum(tuple(freed(part, True) for part in formula.parts)), numbers
    return freed(formula, True), numbers


@dataclass(frozen=True, eq=False)
class Curve:
    form: Node  # constant k is the column `width` + k
    width: int
    names: tuple[str, ...]
    values: Array  # for each constant in turn: one, or one for each group
    groups: tuple[int, ...] = ()  # their 0/1 columns
    varying: frozenset[int] = frozenset()  # the constants that differ between those

    @classmethod
    def of(cls, formula: Node, width: int, names: Iterator[str]) -> Self:
        """Its simple numbers are taken as exact."""
        form, numbers = with_constants(formula, width, frees_simple=False)
        return cls(form, width, tuple(islice(names, len(numbers))), np.array(numbers))

    @cached_property
    def places(self) -> NDArray[np.int64]:
        """Groups × constants: where each value stands."""
        varies = np.array([k in self.varying for k in range(len(self.names))], np.int64)
        count = max(len(self.groups), 1)
        starts = list(accumulate((1 + varies * (count - 1)).tolist(), initial=0))[:-1]
        return np.array(starts, np.int64) + np.outer(np.arange(count), varies)

    @cached_property
    def used_columns(self) -> list[int]:
        return sorted(j for j in columns_of([self.form]) if j < self.width)

    @property
    def table(self) -> Array:
        """Groups × constants."""
        return np.asarray(self.values[self.places])

    @property
    def typical(self) -> Array:
        """Each constant's median over the groups."""
        return middle_of(self.table, axis=0)

    def with_table(self, table: Array, varying: frozenset[int]) -> Self:
        """Any other constant takes its median."""
        curve = replace(self, varying=varying)
        values = np.empty(curve.places.max(initial=-1) + 1)
        medians = middle_of(table, axis=0)
        values[curve.places] = np.where([k in varying for k in range(len(medians))], table, medians)
        return replace(curve, values=values)

    def filled(self, constants: Sequence[Node], node: Node | None = None) -> Node:
        """The form, or a part of it, with these in place of its constants."""
        return map_columns(
            self.form if node is None else node,
            lambda c: c if c.position < self.width else constants[c.position - self.width],
        )

    def formula(self, values: Sequence[Node] | None = None) -> Node:
        """Of the table's columns alone. `values` may stand in for its own."""
        given = self.values.tolist() if values is None else values
        constants: list[Node] = []
        for k, places in enumerate(self.places.T.tolist()):
            pairs = zip(self.groups, places, strict=False)
            own = tuple(call("mul", given[place], Column(group)) for group, place in pairs)
            constants.append(Sum(own) if k in self.varying else given[places[0]])
        return self.filled(constants)

    def group_of(self, X: Array) -> NDArray[np.int64]:
        return X[:, list(self.groups)].argmax(axis=1) if self.groups else np.zeros(len(X), np.int64)

    def constants_of(self, X: Array) -> Array:
        """Rows × constants."""
        return np.asarray(self.table[self.group_of(X)])

    def extended(self, X: Array) -> Array:
        """The used columns, and then each row's constants."""
        return np.hstack([X[:, self.used_columns], self.constants_of(X)])

    def tape(self) -> Tape:
        """On extended rows it gives the values, and then the derivative by each constant."""
        constants = range(self.width, self.width + len(self.names))
        places = {j: k for k, j in enumerate([*self.used_columns, *constants])}
        form = map_columns(self.form, lambda c: c._replace(position=places[c.position]))
        tape = Tape([_as_written(form)])
        tape.differentiate([tape.step_of(places[j]) for j in constants])
        return tape
