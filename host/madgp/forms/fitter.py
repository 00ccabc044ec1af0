"""Brings a curve to its minimum under a loss, and decides which constants differ between groups."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from madgp.data.rows import Rows
from madgp.finishing.equations import linearised
from madgp.forms.starts import STEPS, Starts, starts_on
from madgp.formulas.curves import Curve
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.numerics.portable import total
from madgp.numerics.triangles import solved, triangle_of
from madgp.search.descent import ROUNDING_ERROR
from madgp.search.losses import Loss
from madgp.search.problem import Problem
from madgp.search.refit import PILOT_STEPS

MOST_STEPS = 200
ROUGHLY, FINALLY = 1e-4, 1e-12  # the share of the error that a further step must promise
SURE_DEVIATIONS = 4.0  # by which a constant must differ between groups
NEIGHBOURS = 8  # groups whose constants each other group also starts from


class Fitted(NamedTuple):
    curve: Curve
    loss: Loss
    error: float  # as a share of a constant's


class Fitter:
    def __init__(self, problem: Problem, loss: Loss) -> None:
        """The problem is in the user's columns."""
        self._problem, self.loss, self._unit = problem, loss, float(problem.view.target_units[0])

    def following(self, curve: Curve) -> "Fitter":
        """With the weights that this curve gives a loss that needs a pilot."""
        if not self.loss.needs_pilot:
            return self
        tape, unit = Tape([curve.formula()]), self._unit
        loss = self.loss.following(lambda X: tape.columns(X) / unit, self._problem.sample)
        return Fitter(self._problem, loss)

    def starts(self, curve: Curve, group: int | None = None) -> Starts | None:
        """None for a group without rows."""
        block = self._problem.sample
        if group is not None:
            block = block.pick(curve.group_of(block.X) == group)
        if not len(block.X):
            return None
        return starts_on(curve, block, self.loss.root_weights(block)[0], self._unit)

    @np.errstate(all="ignore")
    def descend(self, curve: Curve, rows: Rows | None = None, promise: float = ROUGHLY) -> Fitted:
        """On the sample, unless other rows are given."""
        problem, tape = self._problem, curve.tape()
        given = problem.raw.first() if rows is None else rows
        whole = float(self.loss.variances(problem.sample)[0]) * len(rows or problem.sample.X)

        def measure(trial: Curve) -> tuple[Array, float]:
            triangle = linearised(trial, tape, given, problem.view, self.loss.residuals)
            error = total(np.square(triangle[:, -1])) / whole
            return triangle, error if np.isfinite(triangle).all() else np.inf

        (triangle, error), damping = measure(curve), 0.0
        for _ in range(MOST_STEPS if error < np.inf else 0):
            sizes = np.append(np.abs(triangle[:, :-1]).max(axis=0), 0.0)
            damped = triangle_of(np.hstack([triangle.T, np.diag(damping * sizes)]))
            if (
                total(np.square(damped[:, -1]) * (sizes > 0)) / whole
                < promise * error + ROUNDING_ERROR
            ):
                break
            step = solved(damped[:-1, :-1], damped[:-1, -1:])[:, 0]
            if (measured := measure(trial := replace(curve, values=curve.values + step)))[
                1
            ] < error:
                curve, (triangle, error), damping = trial, measured, damping / 6
            else:
                damping = max(4 * damping, 1e-8)
        return Fitted(curve, self.loss, float(error))

    def fit(self, curve: Curve, rows: Rows | None = None, promise: float = ROUGHLY) -> Fitted:
        fitter = self
        for _ in range(PILOT_STEPS if self.loss.needs_pilot else 0):
            fitter = fitter.following(curve)
            curve = fitter.descend(curve).curve
        return fitter.descend(curve, rows, promise)

    def fit_groups(self, curve: Curve, rounds: int = 0) -> Fitted:
        """From the curve's typical values, and for each group so many rounds of random starts."""
        if not curve.groups or not curve.names:
            return self.fit(curve)
        table = np.tile(curve.typical, (len(curve.groups), 1))
        each = {g: starts for g in range(len(table)) if (starts := self.starts(curve, g))}
        for group, starts in each.items():
            sets = starts.descend(table[[group]], 2 * STEPS)[0]
            for turn in range(rounds):
                sets = starts.improve(sets, turn)[0]
            table[group] = sets[0]
        for group, starts in each.items():
            others = table[:: -(-len(table) // NEIGHBOURS)]
            table[group] = starts.descend(np.vstack([table[group], others]), STEPS // 2)[0][0]
        return self._sharing(self.fit(curve.with_table(table, frozenset(range(table.shape[1])))))

    def _sharing(self, fit: Fitted) -> Fitted:
        """With one value for each constant whose groups differ by no more than noise explains."""
        table, fitter = fit.curve.table, Fitter(self._problem, fit.loss)
        freedom, rows = len(table) - 1, len(self._problem.sample.X)
        limit = freedom + SURE_DEVIATIONS * math.sqrt(2 * freedom)
        with np.errstate(all="ignore"):
            scatter = np.ptp(table, axis=0) / np.abs(table).max(axis=0)
        for k in np.argsort(scatter, kind="stable").tolist():
            curve, spare = fit.curve, rows - len(fit.curve.values)
            shared = fitter.descend(curve.with_table(curve.table, curve.varying - {k}))
            noise = (fit.error + self._problem.resolution) / max(spare, 1)
            if spare < 1 or shared.error - fit.error <= limit * noise:
                fit = shared
        return fit
