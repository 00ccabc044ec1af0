"""The standard errors of a formula's constants and of its values, taking its form as given."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from madgp.data.replicates import MergedRows
from madgp.finishing.equations import normal_equations
from madgp.formulas.curves import Curve
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import regressed
from madgp.numerics.portable import total
from madgp.search.losses import Loss
from madgp.search.problem import Problem


@dataclass(frozen=True, eq=False)
class Estimate:
    curve: Curve
    covariance: Array  # of its values; NaN if unknown
    units: tuple[str, ...] = ()  # of its constants, if the table's are known

    @classmethod
    def unknown(cls, curve: Curve) -> Self:
        return cls(curve, np.full((len(curve.values),) * 2, np.nan))

    @classmethod
    def of(cls, curve: Curve, problem: Problem, loss: Loss, target: int) -> Self:
        """The noise is judged from the residuals, and from the scatter of merged rows."""
        rows, count = problem.rows, len(curve.values)
        block = rows.block if isinstance(rows, MergedRows) else problem.raw.first()
        products = normal_equations(curve, curve.tape(), block, problem.view, loss.noises, target)
        squares, observations = products[-1, -1], len(block.X)
        if isinstance(rows, MergedRows) and rows.scatter.any():
            seen = problem.view(block)
            slopes = loss.noises(seen.Y.T, seen.Y.T)[1][target]
            scatter = slopes * rows.scatter[:, target] / problem.view.target_units[target]
            squares += total(seen.row_weights * np.square(scatter))
            observations = int(total(rows.counts))
        if observations <= count or not np.isfinite(products).all():
            return cls.unknown(curve)
        variance = squares / (observations - count) * len(block.X) / len(rows)
        with np.errstate(over="ignore"):
            covariance = -regressed(products, count)[:count, :count] * variance
        return cls(curve, covariance) if np.isfinite(covariance).all() else cls.unknown(curve)

    @property
    def errors(self) -> Array:
        """NaN for a value that the rows cannot tell from the earlier ones."""
        variances = np.diagonal(self.covariance)
        return np.asarray(np.sqrt(np.where((variances > 0) | ~variances.any(), variances, np.nan)))

    def deviations(self, X: Array) -> Array:
        """Of the curve at these rows."""
        curve, variances = self.curve, np.zeros(len(X))
        slopes, groups = curve.tape().columns(curve.extended(X))[1:], curve.group_of(X)
        with np.errstate(all="ignore"):
            for group, places in enumerate(curve.places):
                own = slopes[:, groups == group]
                covariance = self.covariance[np.ix_(places, places)]
                variances[groups == group] = (covariance @ own * own).sum(axis=0)
            return np.asarray(np.sqrt(np.maximum(variances, 0.0)))
