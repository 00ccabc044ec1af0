"""By Buckingham's theorem, a product of powers times a function of dimensionless groups."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain, combinations, islice

import numpy as np

from madgp.formulas.algebra import add, multiply, scaled
from madgp.formulas.nodes import Column, Node, Sum, call
from madgp.formulas.tape import Tape
from madgp.formulas.units import Units
from madgp.numerics.arrays import Array
from madgp.search.knowledge import FIRST_PART, Template

MOST_SUBSETS = 20_000  # of the columns, smallest first
SPARE_GROUPS = 8  # beyond a basis, since the law may be short in any of them

Powers = dict[int, Fraction]


def _relations(dimensions: Array, columns: Sequence[int], last: Sequence[int]) -> Iterator[Powers]:
    """Each least set of the columns and `last` whose dimensions cancel, with a last power of −1."""
    sizes = (
        range(1 - len(last), np.linalg.matrix_rank(dimensions) + 2 - len(last))
        if dimensions.size
        else [1 - len(last)]
    )
    subsets = chain.from_iterable(combinations(columns, size) for size in sizes)
    for subset in islice(subsets, MOST_SUBSETS):
        *others, final = (*subset, *last)
        powers, _, rank, _ = np.linalg.lstsq(dimensions[others].T, dimensions[final])
        is_cancelled = np.allclose(powers @ dimensions[others], dimensions[final])
        if is_cancelled and rank == len(others) and (np.abs(powers) > 1e-6).all():
            exact = (Fraction(power).limit_denominator(60) for power in powers.tolist())
            yield dict(zip(others, exact, strict=True)) | {final: Fraction(-1)}


def _complexity(powers: Powers) -> Fraction:
    return sum((1 + abs(power) / 2 + power.denominator for power in powers.values()), Fraction())


def dimensionless_template(units: Units, columns: Sequence[int], X: Array) -> Template | None:
    """None if no product of these columns has the target's dimension."""
    dimensions, target = units.dimensions, len(units.columns)
    atoms = {
        j: scaled(add(Column(j), units.columns[j].offset), units.columns[j].factor) for j in columns
    }
    cells = dict(zip(atoms, Tape(list(atoms.values())).columns(X), strict=True))

    def product(powers: Powers) -> Node:
        return multiply(*((atoms[j], float(power)) for j, power in powers.items()))

    def reaches_zero(j: int) -> bool:
        return bool(cells[j].min() <= 0 <= cells[j].max())

    def as_group(powers: Powers) -> Powers:
        """In whole powers, and so that it divides by as few zeros as it can."""
        whole = int(np.lcm.reduce([power.denominator for power in powers.values()]))
        sides = ({j: sign * whole * power for j, power in powers.items()} for sign in (-1, 1))
        return min(sides, key=lambda own: sum(reaches_zero(j) for j in own if own[j] < 0))

    def is_usable(scale: Powers) -> bool:
        return all(
            cells[j].min() > 0 or (p.denominator == 1 and (p > 0 or cells[j].all()))
            for j, p in scale.items()
        )

    scales = [
        {j: p for j, p in own.items() if j != target}
        for own in _relations(dimensions, columns, [target])
    ]
    if not (scales := list(filter(is_usable, scales))):
        return None
    scale = min(scales, key=lambda own: (sum(map(reaches_zero, own)), _complexity(own)))
    groups: list[Powers] = []
    rank = 0
    for group in sorted(map(as_group, _relations(dimensions, columns, [])), key=_complexity):
        rows = [[float(own.get(j, 0)) for j in columns] for own in (*groups, group)]
        is_new = np.linalg.matrix_rank(rows) > rank
        if is_usable(group) and (is_new or len(groups) - rank < SPARE_GROUPS):
            groups, rank = [*groups, group], rank + int(is_new)
    form = call("mul", scaled(product(scale), 1 / units.target.factor), Column(FIRST_PART))
    shifted = Sum((form, -units.target.offset)) if units.target.offset else form
    return Template(shifted, (), (tuple(map(product, groups)),))
