"""Models of the noise. Each turns a miss into a residual, whose squares a fit adds up.

Arrays are targets × rows: Y holds the targets and F a model's values.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from madgp.data.rows import Block
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.portable import mean_of

# A smaller error, as a share of a constant's, is the rounding of a table kept as float32.
NEGLIGIBLE_ERROR = 1e-13

Pilot = Callable[[Array], Array]
"""An earlier model's F, from rows × columns. Reweighting starts from it."""


@dataclass(frozen=True, eq=False)
class _Level:
    values: Array

    def __call__(self, X: Array) -> Array:
        return self.values[:, None] + np.zeros(len(X))


@dataclass(frozen=True, eq=False)
class Loss:
    """Noise of one size on every row."""

    name: ClassVar[str] = "squared"
    is_linear: ClassVar[bool] = True  # whether one solve fits the coefficients
    needs_pilot: ClassVar[bool] = False

    def residuals(self, Y: Array, F: Array) -> tuple[Array, Array]:
        """The residuals, and how fast each falls as F rises."""
        return Y - F, np.ones_like(F)

    def noises(self, Y: Array, F: Array) -> tuple[Array, Array]:
        """Likewise, but such that least squares' standard errors are right for this loss."""
        return self.residuals(Y, F)

    def level(self, sample: Block) -> Array:
        """About the best constant for each target."""
        return mean_of(sample.Y.T, sample.row_weights)

    def variances(self, sample: Block) -> Array:
        """For each target, the mean square that its level leaves; or 1 if that is none."""
        F = _Level(self.level(sample))(sample.X)
        squares = mean_of(np.square(self.residuals(sample.Y.T, F)[0]), sample.row_weights)
        return np.where(squares > 0, squares, 1.0)

    def root_weights(self, block: Block) -> Array:
        """What to multiply Y − F by, so that least squares comes close to this loss."""
        return np.ones_like(block.Y.T)

    def following(self, pilot: Pilot, sample: Block) -> Self:
        return self

    def log_unit(self, sample: Block) -> float:
        """The log of the square of a residual of 1, in the targets' units.

        With it, the logs of two losses' mean squares differ as their log-likelihoods do.
        """
        return 0.0

    def log_size(self, sample: Block) -> float:
        """Likewise for an error of 1, which is a constant's."""
        variances = self.variances(sample)
        return portable.total(portable.logs(variances)) / len(variances) + self.log_unit(sample)


@dataclass(frozen=True, eq=False)
class RelativeLoss(Loss):
    """Noise in proportion to the target: the residual is asinh(Y / floor) − asinh(F / floor).

    That is log(Y / F) well above the floor, which matters only for a target that crosses zero.
    """

    name = "relative"
    is_linear = False
    floors: Array  # one column, with an entry for each target

    @classmethod
    def of(cls, Y: Array) -> Self:
        sizes = [np.sort(np.append(np.abs(y[y != 0]), np.abs(y).max() or 1.0)) for y in Y]
        keep_sign = (Y > 0).all(axis=1) | (Y < 0).all(axis=1)
        floors = [
            s[0] / 4096 if k else s[len(s) // 10]
            for s, k in zip(sizes, np.ravel(keep_sign), strict=True)
        ]
        return cls(np.array(floors)[:, None])

    def _sizes(self, V: Array) -> Array:
        """In floors."""
        return np.asarray(np.sqrt(np.square((V / self.floors).clip(-1e150, 1e150)) + 1))

    def residuals(self, Y: Array, F: Array) -> tuple[Array, Array]:
        sizes = self._sizes(F)
        y, f = np.abs(Y) / self.floors + self._sizes(Y), np.abs(F) / self.floors + sizes
        logs = portable.logs(np.where((Y < 0) == (F < 0), y / f, y * f))
        return np.where(Y < 0, -logs, logs), 1 / (sizes * self.floors)

    def level(self, sample: Block) -> Array:
        Y = sample.Y.T
        powers = portable.exps(mean_of(self.residuals(Y, 0 * Y)[0], sample.row_weights))
        return np.asarray(self.floors[:, 0] * (powers - 1 / powers) / 2)

    def root_weights(self, block: Block) -> Array:
        return 1 / (self._sizes(block.Y.T) * self.floors)

    def log_unit(self, sample: Block) -> float:
        return -2 * portable.total(portable.logs(self.root_weights(sample)).ravel()) / sample.Y.size


@dataclass(frozen=True, eq=False)
class _PilotedLoss(Loss):
    is_linear = False
    needs_pilot = True
    pilot: Pilot
    scales: Array  # one column, with an entry for each target


@dataclass(frozen=True, eq=False)
class PoissonLoss(_PilotedLoss):
    """Counts, whose variance is their mean. The residual is the signed root of the deviance.

    Its scale is the least mean that counts as such: below it, the residual follows its tangent.
    """

    name = "poisson"

    def residuals(self, Y: Array, F: Array) -> tuple[Array, Array]:
        kept = np.maximum(F, self.scales)
        gaps, roots = Y - kept, np.sqrt(kept)
        deviances = 2 * (Y * portable.logs(Y / kept) - gaps)
        # Close to its mean, a count's deviance would drown in rounding.
        is_close = np.abs(gaps) < 1e-4 * kept
        residuals = np.where(is_close, gaps / roots, np.sign(gaps) * np.sqrt(np.abs(deviances)))
        slopes = np.divide(gaps, kept * residuals, out=1 / roots, where=~is_close)
        # Below the least mean the residual grows on, even for a count of zero.
        slopes = np.where((kept > F) & (kept >= Y), -slopes, slopes)
        return residuals + slopes * (kept - F), slopes

    def noises(self, Y: Array, F: Array) -> tuple[Array, Array]:
        """Pearson's residuals."""
        slopes = 1 / np.sqrt(np.maximum(F, self.scales))
        return (Y - F) * slopes, slopes

    def root_weights(self, block: Block) -> Array:
        # A pilot that is far too low would give its worst rows all the weight.
        return 1 / np.sqrt(np.maximum(self.pilot(block.X), block.Y.T / 4 + 100 * self.scales))

    def following(self, pilot: Pilot, sample: Block) -> Self:
        return replace(self, pilot=pilot)


@dataclass(frozen=True, eq=False)
class RobustLoss(_PilotedLoss):
    """Geman and McClure's loss: no residual exceeds the scale, however far off its row is."""

    name = "robust"
    # In median misses. It keeps 95% of the efficiency of least squares under normal noise.
    REACH: ClassVar[float] = 5.6

    def residuals(self, Y: Array, F: Array) -> tuple[Array, Array]:
        misses = np.clip((Y - F) / self.scales, -1e50, 1e50)
        damping = 1 / np.sqrt(1 + misses * misses)
        return misses * damping * self.scales, damping * damping * damping

    def noises(self, Y: Array, F: Array) -> tuple[Array, Array]:
        """Each row's pull over the mean of the pulls' slopes, as for any M-estimator."""
        misses = np.clip((Y - F) / self.scales, -1e20, 1e20)
        damping = 1 / (1 + misses * misses)
        stiffness = (1 - 3 * misses * misses) * damping * damping * damping
        mean = mean_of(stiffness, np.ones(Y.shape[1]))[:, None]
        return misses * damping * damping * self.scales / mean, np.ones_like(F)

    def level(self, sample: Block) -> Array:
        return portable.middle_of(sample.Y.T)

    def root_weights(self, block: Block) -> Array:
        misses = np.clip((block.Y.T - self.pilot(block.X)) / self.scales, -1e4, 1e4)
        return np.asarray(1 / (1 + np.nan_to_num(misses * misses, nan=1e8)))

    def following(self, pilot: Pilot, sample: Block) -> Self:
        misses = portable.middle_of(np.nan_to_num(np.abs(sample.Y.T - pilot(sample.X))))
        # Where over half the rows are met exactly, the scale must still be positive.
        least = 1e-7 * np.abs(sample.Y).max(axis=0) + 1e-100
        scales = np.maximum(self.REACH * misses, least)
        return replace(self, pilot=pilot, scales=scales[:, None])


NAMES = ("auto", Loss.name, RelativeLoss.name, PoissonLoss.name, RobustLoss.name)


def first_loss(name: str, sample: Block) -> Loss:
    """As it stands before there is any model."""
    if name == PoissonLoss.name:
        means = Loss().level(sample) + 1e-100
        return PoissonLoss(_Level(means), 1e-4 * means[:, None])
    if name == RobustLoss.name:
        medians = _Level(portable.middle_of(sample.Y.T))
        return RobustLoss(medians, np.ones(1)).following(medians, sample)
    return RelativeLoss.of(sample.Y.T) if name == RelativeLoss.name else Loss()
