"""The standard errors of a formula's constants and of its values, taking its form as given."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from madgp.data.replicates import MergedRows
from madgp.finishing.equations import linearised
from madgp.formulas.curves import Curve
from madgp.numerics.arrays import Array
from madgp.numerics.portable import total
from madgp.numerics.triangles import solved
from madgp.search.losses import Loss
from madgp.search.problem import Problem


@dataclass(frozen=True, eq=False)
class Estimate:
    curve: Curve
    root: Array  # times its transpose, the covariance of the values; NaN if unknown
    confounded: tuple[int, ...] = ()  # values that the rows cannot tell from others
    units: tuple[str, ...] = ()  # of its constants, if the table's are known

    @classmethod
    def unknown(cls, curve: Curve) -> Self:
        return cls(curve, np.full((len(curve.values),) * 2, np.nan))

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, curve: Curve, problem: Problem, loss: Loss, target: int) -> Self:
        """The noise is judged from the residuals, and from the scatter of merged rows."""
        rows, count = problem.rows, len(curve.values)
        block = rows.block if isinstance(rows, MergedRows) else problem.raw.first()
        triangle = linearised(curve, curve.tape(), block, problem.view, loss.noises, target)
        squares, observations = total(np.square(triangle[:, -1])), len(block.X)
        if isinstance(rows, MergedRows) and rows.scatter.any():
            seen = problem.view(block)
            slopes = loss.noises(seen.Y.T, seen.Y.T)[1][target]
            scatter = slopes * rows.scatter[:, target] / problem.view.target_units[target]
            squares += total(seen.row_weights * np.square(scatter))
            observations = int(total(rows.counts))
        own = triangle[:count, :count]
        is_dependent = np.diagonal(own) == 0
        spare = observations - count + int(is_dependent.sum())
        root = solved(own, np.eye(count)) * np.sqrt(
            squares / max(spare, 1) * len(block.X) / len(rows)
        )
        if spare < 1 or not np.isfinite(root).all() or not np.isfinite(own).all():
            return cls.unknown(curve)
        sizes = np.abs(own).max(axis=0, initial=0.0)
        shares = np.abs(solved(own, own[:, is_dependent])) * sizes[:, None]
        is_dependent |= (shares > 1e-6 * sizes[is_dependent]).any(axis=1)
        return cls(curve, root, tuple(np.flatnonzero(is_dependent).tolist()))

    @property
    def errors(self) -> Array:
        errors = np.hypot.reduce(self.root, axis=1, initial=0.0)
        errors[list(self.confounded)] = np.nan
        return np.asarray(errors)

    @np.errstate(all="ignore")
    def deviations(self, X: Array) -> Array:
        """Of the curve at these rows."""
        curve, deviations = self.curve, np.zeros(len(X))
        slopes, groups = curve.tape().columns(curve.extended(X))[1:], curve.group_of(X)
        for group, places in enumerate(curve.places):
            moves = self.root[places].T @ slopes[:, groups == group]
            deviations[groups == group] = np.hypot.reduce(moves, axis=0, initial=0.0)
        return deviations
