"""Polishes a model's constants, and snaps those that the data cannot tell from simple numbers.

A constant that is exactly a simple number stays as it is. All others are free.
"""

import math
from typing import NamedTuple

import numpy as np

from madgp.data.products import products_over
from madgp.data.rows import Block
from madgp.formulas.algebra import simplify
from madgp.formulas.nodes import Node, map_numbers, numbers_of
from madgp.formulas.simple_numbers import SIMPLE_NUMBERS, is_simple
from madgp.formulas.tape import Tape
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import all_groups, hold_at_zero, regressed
from madgp.search.losses import NEGLIGIBLE_ERROR, Loss

ROUNDING_ERROR = 1e-29  # of float64
# Below this error a table may well follow a law, so a simple number gets the benefit of the doubt.
LAWFUL_ERROR = 0.01
STEPS = 12
SNAPPING_ROUNDS = 5

_SIMPLE_VALUES = np.array(list(SIMPLE_NUMBERS))
_HEIGHTS = np.array([number.height for number in SIMPLE_NUMBERS.values()])
_RARITIES = (
    4 * _HEIGHTS * np.sqrt(_HEIGHTS) * [5 if n.pi_power else 1 for n in SIMPLE_NUMBERS.values()]
)


class Fit(NamedTuple):
    model: Node
    constants: Array  # the free ones
    units: Array  # of their steps
    products: Array  # of their derivatives and the residual
    error: float


def _substituted(model: Node, old: Array, new: Array) -> Node:
    changes = dict(zip(old.tolist(), new.tolist(), strict=True))
    return map_numbers(model, lambda number: changes.get(number, number))


class Polisher:
    def __init__(self, sample: Block, loss: Loss, box: Array, parsimony: float) -> None:
        self._sample, self._loss, self._box, self._parsimony = sample, loss, box, parsimony
        self._total_squares = float(loss.variances(sample)[0]) * len(sample.X)

    def finish(self, model: Node) -> Node | None:
        """The normal form at its best, or None if it has a pole in the box and is not exact."""
        fit = self._descend(simplify(model))
        for _ in range(SNAPPING_ROUNDS):
            snapped = self._snap(fit) if fit else None
            if snapped is None:
                break
            fit = snapped
        return simplify(fit.model) if fit else None

    def _measure(self, tape: Tape, units: Array) -> tuple[Array, float]:
        def stack(block: Block) -> list[tuple[Array, Array | None]]:
            columns = tape.columns(block.X)
            residuals, slopes = self._loss.residuals(block.Y.T, columns[:1])
            return [(np.vstack([columns[1:] * units[:, None] * slopes, residuals]), block.weights)]

        products = all_groups(products_over(self._sample, stack)[0])
        error = products[-1, -1] / self._total_squares
        return products, float(error if np.isfinite(products).all() else np.inf)

    def _descend(self, model: Node) -> Fit | None:
        """Levenberg-Marquardt, which never steps from a safe model to an unsafe one."""
        tape = Tape([model])
        free = [n for n in numbers_of(model) if n in tape.constants and not is_simple(n)]
        tape.differentiate(steps := [tape.constants[number] for number in free])
        best = start = np.array(free)
        count, units, was_safe, damping = len(free), np.abs(start), tape.is_safe(self._box), 1e-9
        products, error = self._measure(tape, units)
        if error == np.inf:
            return None
        for _ in range(STEPS):
            swept = regressed(products, count, damping)
            promised = (products[-1, -1] - swept[-1, -1]) / self._total_squares
            if promised < 0.03 * error / len(self._sample.X) + ROUNDING_ERROR:
                break
            tape.numbers[steps] = best + swept[:count, -1] * units
            is_safe = tape.is_safe(self._box)
            trial = self._measure(tape, units) if is_safe or not was_safe else (products, np.inf)
            if trial[1] < error:
                (products, error), best, was_safe = trial, tape.numbers[steps], is_safe
                damping /= 10
            else:
                damping = max(30 * damping, 1e-5)
        if not was_safe and error > 100 * NEGLIGIBLE_ERROR:
            return None
        return Fit(
            _substituted(model, start, best), best, units, products, error + NEGLIGIBLE_ERROR
        )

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
        noise = fit.error * self._total_squares / max(rows - count, 1)
        matrix = regressed(fit.products, count, 1e-12)
        patience = 11.0 if fit.error < LAWFUL_ERROR else 1.5
        stages: list[tuple[Array, float]] = []
        values, spent = fit.constants, 0.0
        while True:
            deviations = np.sqrt(np.maximum(-np.diagonal(matrix)[:count] * noise, 0)) * fit.units
            with np.errstate(over="ignore"):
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
                trial = self._descend(simplify(_substituted(fit.model, fit.constants, values)))
                if trial and (trial.error / fit.error - 1) * (rows - count) < spent + patience:
                    return trial
        return None
