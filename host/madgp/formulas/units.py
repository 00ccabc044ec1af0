"""The units of a table, and those that they give a formula's constants."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from madgp.errors import MadgpError
from madgp.formulas.algebra import inlined
from madgp.formulas.curves import Curve
from madgp.formulas.nodes import Column, Function, Node, Product, Sum, columns_of, values
from madgp.formulas.operators import OPERATORS
from madgp.formulas.simple_numbers import is_simple
from madgp.numerics.arrays import Array

LONGEST_UNIT = 100  # characters
_TOWER = re.compile(r"(\*\*|\^)[\W\d]*(\*\*|\^)")  # a power of a power can take hours
_ZERO = 1e-9


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


class Unit(NamedTuple):
    """x of it is `factor` × (x + `offset`) in SI's base units."""

    factor: float
    offset: float
    dimension: dict[str, float]
    spelling: dict[str, float]  # the powers of the units that it was written with

    @classmethod
    def named(cls, text: object, owner: str) -> Self:
        try:
            if not isinstance(text, str) or len(text) > LONGEST_UNIT or _TOWER.search(text):
                raise ValueError
            registry = _registry()
            zero, one = (registry.Quantity(x, registry.parse_units(text)) for x in (0.0, 1.0))
            factor = float(f"{(one - zero).to_base_units().magnitude:.14g}")
            offset = float(f"{zero.to_base_units().magnitude / factor:.14g}")
        except Exception:  # Pint's parser lets all kinds through
            raise MadgpError(
                f"unknown unit {text!r} for {owner}: "
                "spell it as Pint does, such as 'kg/m^3' or 'degC'"
            ) from None
        return cls(factor, offset, dict(one.dimensionality), dict((one - zero).unit_items()))


PLAIN = Unit(1.0, 0.0, {}, {})


def _matrix(powers: Sequence[dict[str, float]]) -> tuple[list[str], Array]:
    names = sorted({name for each in powers for name in each})
    return names, np.array([[each.get(name, 0.0) for name in names] for each in powers], np.float64)


class _Equations:
    """Linear in the powers of each unknown's unit.

    An expression is a dict of coefficients: the table's columns and its target have their places
    in it, and the unknowns follow.
    """

    def __init__(self, curve: Curve) -> None:
        self._curve, self.rows = curve, list[dict[int, float]]()
        self.numbers: list[float] = []  # written in the form, or implied; each is an unknown too
        self._equate(self._scaled(inlined(curve.form)), {curve.width: 1.0})

    def _number(self, value: float) -> dict[int, float]:
        self.numbers.append(value)
        return {self._curve.width + len(self._curve.names) + len(self.numbers): 1.0}

    def _equate(self, a: dict[int, float], b: dict[int, float]) -> None:
        self.rows.append(_combined((a, 1.0), (b, -1.0)))

    def _scaled(self, node: Node) -> dict[int, float]:
        """With the factor of 1 that stands before it."""
        return _combined((self._number(1.0), 1.0), (self._of(node), 1.0))

    def _alike(self, nodes: Iterable[Node]) -> dict[int, float]:
        first, *others = map(self._scaled, nodes)
        for other in others:
            self._equate(first, other)
        return first

    def _of(self, node: Node) -> dict[int, float]:
        curve = self._curve
        match node:
            case Column(position):
                return {position + (position >= curve.width): 1.0}
            case Sum(parts) | Function("add" | "sub", parts):
                return self._alike(parts)
            case Product(coefficient, factors):
                lead = self._number(coefficient), 1.0
                return _combined(lead, *((self._of(base), power) for base, power in factors))
            case Function("mul" | "div" as name, (a, b)):
                return self._of(Product(1.0, ((a, 1.0), (b, 1.0 if name == "mul" else -1.0))))
            case Function("sqrt", (a,)):
                return _combined((self._of(a), 0.5))
            case Function("pow", (a, b)) if (
                min(columns_of([b]), default=curve.width) >= curve.width
            ):
                self._equate(self._scaled(b), {})
                power = values([curve.filled(curve.typical.tolist(), b)], np.zeros((1, 0))).item()
                return _combined((self._of(a), power))
            case Function(name, args) if (degree := OPERATORS[name].degree) is not None:
                return _combined((self._alike(args), degree))
            case Function(_, args):
                self._equate(self._alike(args), {})
                return {}
        assert isinstance(node, float)
        return self._number(node)

    def solve(self, known: Array) -> Array:
        """The constants' powers, then the numbers'. Of those left open, the simplest go without."""
        first, count = len(known), len(self._curve.names) + len(self.numbers)
        numbers = len(self._curve.names) + np.argsort(
            [_oddness(x) for x in self.numbers], kind="stable"
        )
        pins = [{first + k: 1.0} for k in (*numbers.tolist(), *range(len(self._curve.names)))]
        solved: dict[int, Array] = {}
        for equation in self.rows + pins:
            row = np.zeros(count + known.shape[1])
            for place, weight in equation.items():
                if place < first:
                    row[count:] -= weight * known[place]
                else:
                    row[place - first] = weight
            for pivot, other in solved.items():
                row -= row[pivot] * other
            if abs(row[pivot := int(np.abs(row[:count]).argmax())]) > _ZERO:
                row /= row[pivot]
                solved = {k: other - other[pivot] * row for k, other in solved.items()} | {
                    pivot: row
                }
        return np.round([solved[k][count:] for k in range(count)], 4)


def _oddness(number: float) -> float:
    """The odder a number, the likelier that it carries a unit."""
    return (
        max(abs(number), 1 / abs(number)) if number and is_simple(number) else 1e9 + (number == 0)
    )


def _combined(*parts: tuple[dict[int, float], float]) -> dict[int, float]:
    total: dict[int, float] = {}
    for part, factor in parts:
        for place, weight in part.items():
            total[place] = total.get(place, 0.0) + factor * weight
    return total


class Units(NamedTuple):
    columns: tuple[Unit, ...]
    target: Unit

    @property
    def dimensions(self) -> Array:
        """The columns and then the target × the powers of each base dimension."""
        return _matrix([unit.dimension for unit in (*self.columns, self.target)])[1]

    def dimensioned(self, curve: Curve) -> int:
        """How many constants and numbers must have a dimension. A mere ±1 counts twice."""
        equations = _Equations(curve)
        has_one = np.count_nonzero(equations.solve(self.dimensions), axis=1) > 0
        has_one[len(curve.names) :] &= np.abs(equations.numbers) > 0  # zero has any unit
        lucky = has_one[len(curve.names) :] & (np.abs(equations.numbers) == 1)
        return int(has_one.sum() + lucky.sum())

    def _spelt(self, equations: _Equations) -> list[Any]:
        """The units of the constants and then of the numbers, from the table's own."""
        names, known = _matrix([unit.spelling for unit in (*self.columns, self.target)])
        rows = (zip(names, powers, strict=True) for powers in equations.solve(known).tolist())
        registry = _registry()
        return [registry.Unit(registry.UnitsContainer({n: p for n, p in row if p})) for row in rows]

    def suit(self, curve: Curve) -> bool:
        """Whether no simple number must carry a unit, but for a conversion such as x/100."""
        equations = _Equations(curve)
        pairs = zip(equations.numbers, self._spelt(equations)[len(curve.names) :], strict=True)
        return all(
            _is_one(1.0, unit) or _is_one(x, unit) or (abs(x) != 1 and not unit.dimensionless)
            for x, unit in pairs
            if x and is_simple(x)
        )

    def of_constants(self, curve: Curve) -> tuple[str, ...]:
        units = self._spelt(_Equations(curve))[: len(curve.names)]
        texts = ("" if _is_one(1.0, unit) else f"{unit:~C}" for unit in units)
        return tuple(text.replace("Δ", "delta_").replace("°", "deg") for text in texts)


def _is_one(number: float, unit: Any) -> bool:
    return bool(unit.dimensionless and abs(abs(number * unit).to_base_units().magnitude - 1) < 1e-3)
