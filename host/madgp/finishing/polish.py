"""Polishes a model's constants, and snaps those that the data cannot tell from simple numbers."""

import math

import numpy as np

from madgp.formulas.algebra import simplify
from madgp.formulas.nodes import Node
from madgp.formulas.simple_numbers import SIMPLE_NUMBERS
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import hold_at_zero, regressed
from madgp.search.descent import LAWFUL_ERROR, Descent, Fit, pole_gain, substituted
from madgp.search.losses import Loss
from madgp.search.problem import Problem

SNAPPING_ROUNDS = 5

_SIMPLE_VALUES = np.array(list(SIMPLE_NUMBERS))
_HEIGHTS = np.array([number.height for number in SIMPLE_NUMBERS.values()])
_RARITIES = (
    4 * _HEIGHTS * np.sqrt(_HEIGHTS) * [5 if n.pi_power else 1 for n in SIMPLE_NUMBERS.values()]
)


class Polisher:
    def __init__(self, problem: Problem, loss: Loss, parsimony: float) -> None:
        self._descend = Descent(problem.sample, loss, problem.box)
        self._sample, self._resolution, self._parsimony = (
            problem.sample,
            problem.resolution,
            parsimony,
        )

    def finish(self, model: Node) -> Fit | None:
        """The normal form at its best."""
        fit = self._descend(simplify(model))
        for _ in range(SNAPPING_ROUNDS):
            snapped = self._snap(fit) if fit else None
            if snapped is None:
                break
            fit = snapped
        return fit and fit._replace(model=simplify(fit.model))

    def _nearest_simple(
        self, value: float, deviation: float, patience: float
    ) -> tuple[int, float, float] | None:
        """The height, χ² and value of the simplest number that an estimate allows."""
        size, worth = abs(value), 3 * self._parsimony * len(self._sample.X)
        if size < deviation * math.sqrt(max(patience, min(worth, 12.0))):
            return 0, (size / deviation) * (size / deviation), 0.0
        chi_squares = np.square(((_SIMPLE_VALUES - size) / deviation).clip(-1e100, 1e100))
        if not chi_squares.min() < patience:
            return None
        # The odds that a match is no chance: they fall with the error bar and the number's height.
        odds = size / (deviation * _RARITIES * (1 + 8 / len(self._sample.X)))
        allowed = chi_squares < np.minimum(patience, 2 * portable.logs(odds))
        if not allowed.any():
            return None
        i = np.lexsort((chi_squares, _HEIGHTS, ~allowed))[0]
        return int(_HEIGHTS[i]), float(chi_squares[i]), float(np.copysign(_SIMPLE_VALUES[i], value))

    def _snap(self, fit: Fit) -> Fit | None:
        """Fix constants one by one on the linearised model, then check the result on the rows."""
        rows, count = len(self._sample.X), len(fit.constants)
        error = fit.error + self._resolution
        noise = error * self._descend.total_squares / max(rows - count, 1)
        matrix = regressed(fit.products, count, 1e-12)
        patience = 11.0 if fit.error < LAWFUL_ERROR else 1.5
        stages: list[tuple[Array, float]] = []
        values, spent = fit.constants, 0.0
        while True:
            with np.errstate(over="ignore"):
                variances = np.maximum(-np.diagonal(matrix)[:count] * noise, 0)
                deviations = np.sqrt(variances) * fit.units
                choices = [
                    (*found, i)
                    for i in np.flatnonzero(deviations > 0).tolist()
                    if (found := self._nearest_simple(values[i], deviations[i], patience))
                ]
            if not choices:
                break
            _, chi_square, simple, i = min(choices)
            matrix[-1] = matrix[:, -1] = 0.0
            matrix[i, -1] = matrix[-1, i] = (values[i] - simple) / fit.units[i]
            hold_at_zero(matrix, i)
            values = values + matrix[:count, -1] * fit.units
            values[i], spent = simple, spent + chi_square
            stages.append((values, spent))
        for length in sorted({len(stages), (len(stages) + 1) // 2, 1}, reverse=True):
            if length <= len(stages) and stages:
                values, spent = stages[length - 1]
                trial = self._descend(simplify(substituted(fit.model, fit.constants, values)))
                if trial and fit.is_safe > trial.is_safe and pole_gain(error, rows) > 1:
                    continue
                if trial and (trial.error - fit.error) / error * (rows - count) < spent + patience:
                    return trial
        return None
