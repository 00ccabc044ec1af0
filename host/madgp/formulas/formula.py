"""What a search finds: a linear model on terms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from madgp.formulas.expression import Expression, variables_of
from madgp.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Conditioning:
    """Terms see column j as (x − shifts[j])·scales[j], so that float32 can resolve it.

    Most columns need no such help, and have a shift of 0 and a scale of 1.
    """

    shifts: Array
    scales: Array

    def apply(self, X: Array) -> Array:
        with np.errstate(over="ignore"):
            conditioned: Array = (X - self.shifts) * self.scales
        return np.nan_to_num(conditioned, copy=False)


@dataclass(frozen=True, eq=False)
class Formula:
    """Target t, in the user's units, is intercepts[t] + Σ coefficients[t, k]·terms[k]."""

    conditioning: Conditioning
    terms: tuple[Expression, ...]
    coefficients: Array
    intercepts: Array
    size: int  # about the count of nodes in the printed formula
    error: float  # on the training rows, as a share of a constant's: under squared loss, 1 − R²

    @property
    def variables(self) -> set[int]:
        return variables_of(self.terms)


def front_with(best: int, points: Sequence[tuple[int, float]], least_gain: float = 0) -> list[int]:
    """The places of the (size, error) points that form a front through the chosen one.

    A choice weighs more than size and error, so a point that seems to beat it is left off.
    """
    front: list[int] = []
    for i in sorted(range(len(points)), key=lambda i: points[i]):
        size, error = points[i]
        fits = size > points[best][0] or (
            size < points[best][0] and error > points[best][1] + least_gain
        )
        is_gain = error + least_gain < (points[front[-1]][1] if front else np.inf)
        if i == best or (fits and is_gain):
            front.append(i)
    return front
