"""Polishes a model's constants, and snaps those that the data cannot tell from simple numbers.

A constant that is exactly a simple number stays as it is. All others are free.
"""

from typing import NamedTuple

import numpy as np

from madgp.data.rows import Block
from madgp.formulas.expression import Constant, Expression, rewrite
from madgp.formulas.simple_numbers import SIMPLE_NUMBERS, is_simple
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import all_groups, group_products, sweep
from madgp.search.finish.tape import Tape
from madgp.search.finish.writing import simplify
from madgp.search.losses import Loss

# A smaller error, as a share of the variance, is the rounding of a table kept as float32.
NEGLIGIBLE_ERROR = 1e-13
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
    model: Expression
    constants: list[float]  # the free ones
    products: Array  # of their derivatives and the residual
    error: float


def _substituted(model: Expression, old: list[float], new: Array) -> Expression:
    changes = {Constant(a): Constant(b) for a, b in zip(old, new.tolist(), strict=True)}
    return rewrite(model, lambda n: changes.get(n, n) if isinstance(n, Constant) else n)


class Polisher:
    def __init__(self, sample: Block, loss: Loss, box: Array, parsimony: float) -> None:
        self._sample, self._loss, self._box, self._parsimony = sample, loss, box, parsimony
        self._total_squares = float(loss.variances(sample)[0]) * len(sample.X)

    def finish(self, model: Expression) -> Expression | None:
        """The model at its best, or None if it has a pole in the box and is not exact."""
        fit = self._descend(simplify(model))
        for _ in range(SNAPPING_ROUNDS):
            snapped = self._snap(fit) if fit else None
            if snapped is None:
                break
            fit = snapped
        return fit.model if fit else None

    def _measure(self, tape: Tape, nodes: list[int]) -> tuple[Array, float]:
        X, Y, weights = self._sample
        with np.errstate(all="ignore"):
            columns = tape.columns(X, nodes)
            columns[:1], slopes = self._loss.residuals(Y.T, columns[:1])
            columns[1:] *= slopes
            products = np.roll(all_groups(group_products(columns, weights)), -1, axis=(0, 1))
        error = products[-1, -1] / self._total_squares + NEGLIGIBLE_ERROR
        return products, float(error if np.isfinite(products).all() else np.inf)

    def _descend(self, model: Expression) -> Fit | None:
        """Levenberg-Marquardt, which never steps from a safe model to an unsafe one."""
        tape = Tape([model])
        free = {c.value: node for c, node in tape.constants.items() if not is_simple(c.value)}
        nodes, count = list(free.values()), len(free)
        best, was_safe, damping = tape.numbers[nodes], tape.is_safe(self._box), 1e-9
        products, error = self._measure(tape, nodes)
        if error == np.inf:
            return None
        for _ in range(STEPS):
            swept = sweep(products, count, damping)
            promised = (products[-1, -1] - swept[-1, -1]) / self._total_squares
            if promised < 0.03 * error / len(self._sample.X):
                break
            tape.numbers[nodes] = best + swept[:count, -1]
            is_safe = tape.is_safe(self._box)
            trial = self._measure(tape, nodes) if is_safe or not was_safe else (products, np.inf)
            if trial[1] < error:
                (products, error), best, was_safe = trial, tape.numbers[nodes], is_safe
                damping /= 10
            else:
                damping = max(30 * damping, 1e-5)
        if not was_safe and error > 100 * NEGLIGIBLE_ERROR:
            return None
        return Fit(_substituted(model, list(free), best), best.tolist(), products, error)

    def _nearest_simple(
        self, value: float, variance: float, patience: float
    ) -> tuple[int, float, float] | None:
        """The height, χ² and value of the simplest number that an estimate allows."""
        if not variance > 0:
            return None
        size, worth = abs(value), 3 * self._parsimony * len(self._sample.X)
        if size * size < variance * max(patience, min(worth, 12.0)):
            return 0, size * size / variance, 0.0
        chi_squares = (_SIMPLE_VALUES - size) ** 2 / variance
        # The odds that a match is no chance: they fall with the error bar and the number's height.
        odds = size / (np.sqrt(variance) * _RARITIES * (1 + 8 / len(self._sample.X)))
        allowed = chi_squares < np.minimum(patience, 2 * portable.logs(odds))
        if not allowed.any():
            return None
        i = np.lexsort((chi_squares, _HEIGHTS, ~allowed))[0]
        return int(_HEIGHTS[i]), float(chi_squares[i]), float(np.copysign(_SIMPLE_VALUES[i], value))

    def _snap(self, fit: Fit) -> Fit | None:
        """Fix constants one by one on the linearised model, then check the result on the rows."""
        rows, count = len(self._sample.X), len(fit.constants)
        noise = fit.error * self._total_squares / max(rows - count, 1)
        covariance = -sweep(fit.products, count, 1e-12)[:count, :count] * noise
        patience = 11.0 if fit.error < LAWFUL_ERROR else 1.5
        values, free = np.array(fit.constants), list(range(count))
        stages: list[tuple[Array, float]] = []
        spent = 0.0
        while choices := [
            (*found, i)
            for i in free
            if (found := self._nearest_simple(values[i], covariance[i, i], patience))
        ]:
            _, chi_square, simple, i = min(choices)
            free.remove(i)
            pull = covariance[:, i] / covariance[i, i]
            values = values.copy()
            values[free] += pull[free] * (simple - values[i])
            values[i] = simple
            covariance = covariance - np.outer(pull, covariance[i])
            spent += chi_square
            stages.append((values, spent))
        for length in sorted({len(stages), (len(stages) + 1) // 2, 1}, reverse=True):
            if length <= len(stages) and stages:
                values, spent = stages[length - 1]
                trial = self._descend(simplify(_substituted(fit.model, fit.constants, values)))
                if trial and (trial.error / fit.error - 1) * (rows - count) < spent + patience:
                    return trial
        return None
