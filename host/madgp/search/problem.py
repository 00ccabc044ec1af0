"""What a search knows of its rows: a sample, their ranges, their evidence and their losses."""

import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from madgp.data.replicates import MergedRows
from madgp.data.rows import MAX_TARGETS, NOWHERE, ArrayRows, Block, Places, Rows
from madgp.data.sampling import NOTABLE, Sample, Split, greatest_rows
from madgp.data.view import Conditioning, View, condition
from madgp.errors import MadgpError
from madgp.numerics.arrays import Array
from madgp.numerics.portable import logs, mean_of, middle_of, running_total, total, variance_of
from madgp.search.class_scores import class_scores
from madgp.search.losses import NEGLIGIBLE_ERROR, Loss, PoissonLoss, RelativeLoss, first_loss
from madgp.search.settings import Settings

SAMPLE_ROWS = 2**14
SAMPLE_CELLS = 2**24
RUN_ROWS = 2048
# The deviation of a target's logarithm, below which its rows are too alike in size for noise in
# proportion to differ from noise of one size.
LEAST_LOG_DEVIATION = 0.15
LEAST_ACROSS_ZERO = 1.4  # merely crossing zero gives about 1.1
MOST_ZEROS = 0.1  # of the target; most links give such rows no weight, and so ignore them
# Replicates often share part of their error, so their scatter says only so much about a mean's.
MOST_SPARE_ROWS = 4
# Rows that together hold this share of the variance tell nothing. That matters if the weights
# leave this many times fewer effective rows than there would be without them.
IDLE_SHARE, FEW_EFFECTIVE = 1e-4, 4
FLOAT64_ERROR = 1e-23
WIDEST_LOG_SPAN = 150.0  # of a target under the relative loss, whose weights must not overflow


def first_twins(X: Array) -> NDArray[np.int64]:
    """For each column, the first one that is equal to it."""
    firsts: dict[bytes, int] = {}
    return np.array([firsts.setdefault(x.tobytes(), j) for j, x in enumerate(X.T + 0.0)], np.int64)


def _survey(twins: NDArray[np.int64], block: Block) -> tuple[Array, Array, list[bool]]:
    """The range of each column and target, and whether a column differs from its seeming twin."""
    X, parts = block.X, block[:2]
    differs = [twin != j and bool((X[:, j] != X[:, twin]).any()) for j, twin in enumerate(twins)]
    lows = np.concatenate([part.min(axis=0, initial=np.inf) for part in parts])
    return lows, np.concatenate([part.max(axis=0, initial=-np.inf) for part in parts]), differs


def _row_weights(block: Block) -> Array:
    return block.row_weights


def _least_size(block: Block) -> float:
    return float(np.abs(block.Y).min(initial=np.inf))


def _count_holding(shares: Array) -> int:
    """How many of the greatest make up nearly all of the sum."""
    rests = np.add.accumulate(np.sort(shares))
    return max(int((rests > IDLE_SHARE * rests[-1]).sum()), 1)


class Noise(NamedTuple):
    """As shares of a constant's error on merged rows."""

    scatter: float  # within them, which no formula can explain
    of_a_mean: float

    def added_to(self, error: float) -> float:
        """An error on the merged rows, as one on those that they stand for."""
        return (error + self.scatter) / (1 + self.scatter)


def draw_sample(rows: Rows, settings: Settings) -> Sample:
    """With room for the rows that the search is to evaluate, even once a fifth are held out."""
    columns = rows.take(np.zeros(1, np.int64)).X.shape[1]
    asked = settings.search_rows if isinstance(settings.search_rows, int) else 0
    count = max(min(SAMPLE_ROWS, SAMPLE_CELLS // columns), 1024, asked * 4 // 3)
    return Sample.drawn(rows, count, settings.seed)


class Problem:
    """What a search knows of its rows. `sample` and `box` are as `view` shows them.

    Held rows count towards the box, but stay out of the sample.
    """

    def __init__(self, rows: Rows, settings: Settings, split: Split | None = None) -> None:
        self._whole_sample, held = split or Split(draw_sample(rows, settings))
        columns, targets = (part.shape[1] for part in self._whole_sample.block[:2])
        if targets > MAX_TARGETS:
            raise MadgpError(f"{targets} targets are over the limit of {MAX_TARGETS}: use fewer")
        self.rows, self.held, self.row_count = rows, held, len(rows)
        self._drawn = self._whole_sample.skipping(held)
        self.notable = self._heavy_rows(held)
        self.raw = self._drawn.noting(rows, self.notable)
        raw = self.raw.first()

        twins = first_twins(raw.X)
        lows, highs, differences = zip(*rows.map_blocks(partial(_survey, twins)), strict=True)
        all_ends = np.array([np.min(lows, axis=0), np.max(highs, axis=0)])
        ends, target_ends = np.hsplit(all_ends, [columns])
        self.rows_box = ends  # in the user's columns
        self.conditioning = conditioning = condition(*ends)

        is_distinct = (twins == np.arange(columns)) | np.any(differences, axis=0)
        used = np.flatnonzero(is_distinct & (ends[0] < ends[1]))
        octaves = np.frexp(np.abs(raw.Y).max(axis=0))[1]
        self.view = View(
            conditioning,
            used,
            np.ldexp(1.0, np.where(np.abs(octaves) > 100, octaves - 1, 0)),
            1.0 if raw.weights is None else total(raw.weights / len(raw.weights)),
        )
        if settings.scores_classes:
            self.view = replace(self.view, class_scores=class_scores(self.view(raw)))
        self.sample = self.view(raw)
        self.box, self.variables = conditioning.apply(ends)[:, used], len(used)
        self.means = mean_of(self.sample.Y.T, self.sample.row_weights)
        self.deviations = np.sqrt(variance_of(self.sample.Y.T, self.sample.row_weights))
        self.effective_rows = self._effective_rows()
        self.losses, self.reserve_loss = self._possible_losses(settings.loss, *target_ends)

    def noting(self, notable: Places) -> Self:
        """With these notable rows in all."""
        other = copy.copy(self)
        other.notable, other.raw = notable, self._drawn.noting(self.rows, notable)
        other.sample = self.view(other.raw.first())
        return other

    def released(self) -> Self:
        """With the held rows as good as any other."""
        if not len(self.held):
            return self
        other = copy.copy(self)
        other.held, other._drawn = NOWHERE, self._whole_sample
        return other.noting(np.union1d(self.notable, other._heavy_rows(NOWHERE)))

    def on_sample(self, count: int | None = None) -> Self:
        """With the start of the sample standing for all rows, so that no held row is read."""
        other, block = copy.copy(self), self.raw.first(count)
        other.rows, other.sample = ArrayRows(*block), self.view(block)
        other.notable = np.arange(len(self.notable))
        return other

    def in_users_columns(self, box: Array) -> Self:
        """As a finished formula sees the rows, with this box in place of the rows' own."""
        other, view, count = copy.copy(self), self.view, len(self.conditioning.shifts)
        other.view = replace(view, conditioning=Conditioning.none(count), used=np.arange(count))
        other.sample, other.box = other.view(self.raw.first()), np.zeros((2, count))
        scales, shifts = self.conditioning.scales[view.used], self.conditioning.shifts[view.used]
        with np.errstate(over="ignore"):
            other.box[:, view.used] = np.nan_to_num(box / scales + shifts)
        return other

    def under(self, *losses: Loss) -> Self:
        other = copy.copy(self)
        other.losses, other.reserve_loss = losses, None
        return other

    @cached_property
    def resolution(self) -> float:
        """A smaller error is only the rounding of the table's numbers."""
        Y = self.raw.block.Y
        with np.errstate(over="ignore"):
            is_float32 = (Y.astype(np.float32) == Y).all()
        return NEGLIGIBLE_ERROR if is_float32 else FLOAT64_ERROR

    @property
    def spare_rows(self) -> int:
        """The degrees of freedom that replicates add, by showing how large the noise is."""
        rows = self.rows
        if not isinstance(rows, MergedRows) or not rows.scatter.any():
            return 0
        return min(int(rows.counts.sum()) - len(rows), MOST_SPARE_ROWS)

    def noise(self, loss: Loss) -> Noise:
        """What replicates show."""
        rows = self.rows
        if not isinstance(rows, MergedRows) or not self.spare_rows:
            return Noise(0.0, 0.0)
        block = self.view(rows.block)
        residuals = (
            loss.residuals(block.Y.T, block.Y.T)[1] * (rows.scatter / self.view.target_units).T
        )
        shares = mean_of(np.square(residuals), block.row_weights) / loss.variances(self.sample)
        scatter = total(shares) / len(shares)
        return Noise(scatter, scatter * len(rows) / (total(rows.counts) - len(rows)))

    def _effective_rows(self) -> int:
        """All rows, unless the weights leave nearly all of the targets' variance to a few."""
        block = self.view(self.raw.block)
        if block.weights is None:
            return self.row_count
        plain = running_total(np.square((block.Y - self.means) / self.spreads), axis=1)
        weighted, unweighted = (_count_holding(x) for x in (plain * block.weights, plain))
        return weighted if FEW_EFFECTIVE * weighted < unweighted else self.row_count

    def _heavy_rows(self, barred: Places) -> Places:
        weights = self._drawn.block.weights
        if weights is None:
            return NOWHERE
        usual = float(middle_of(weights))
        return greatest_rows(self.rows, _row_weights, NOTABLE * usual, barred)

    def _possible_losses(
        self, name: str, lows: Array, highs: Array
    ) -> tuple[tuple[Loss, ...], Loss | None]:
        """Those to search under, and one that joins them only if a model's misses favour it."""
        if name == PoissonLoss.name and lows.min() < 0:
            raise MadgpError(
                f"loss='poisson' is for counts, but the target goes down to {lows.min():g}: "
                "use another loss"
            )
        if name == RelativeLoss.name and min(self.rows.map_blocks(_least_size)) == 0:
            raise MadgpError(
                "loss='relative' divides by the target, which is 0 in some rows: leave those "
                "out, or use another loss, such as 'poisson' for counts"
            )
        Y = np.abs(self.sample.Y.T)
        if name == "auto" and (np.count_nonzero(Y, axis=1) > (1 - MOST_ZEROS) * Y.shape[1]).all():
            sizes = [logs(y[y > 0]) for y in Y]
            deviations = np.sqrt([variance_of(own, np.ones(len(own))) for own in sizes])
            if deviations.min() > LEAST_LOG_DEVIATION and max(map(np.ptp, sizes)) < WIDEST_LOG_SPAN:
                relative = RelativeLoss.of(self.sample.Y.T)
                is_likely = (lows > 0) | (highs < 0) | (deviations > LEAST_ACROSS_ZERO)
                return ((Loss(), relative), None) if is_likely.all() else ((Loss(),), relative)
        return (first_loss(name, self.sample),), None

    @property
    def spreads(self) -> Array:
        """What to divide each target by: its deviation, or 1 if it is constant."""
        return np.where(self.deviations > 0, self.deviations, 1.0)

    @cached_property
    def run(self) -> Block:
        """Some consecutive rows from the middle of the table, less those that are held."""
        count = min(len(self.rows), RUN_ROWS)
        places = (len(self.rows) - count) // 2 + np.arange(count)
        return self.view(self.rows.take(np.setdiff1d(places, self.held)))

    def wider_box(self, margin: float) -> Array:
        """The box grown by a share of its span, but no more than halfway to zero.

        Each end grows by its own distance from the median, since new rows go where the tail is.
        """
        lows, highs = self.box
        middles = middle_of(self.sample.X[:RUN_ROWS], axis=0)
        lower, higher = lows - 2 * margin * (middles - lows), highs + 2 * margin * (highs - middles)
        return np.array(
            [
                np.where(lows >= 0, np.maximum(lower, lows / 2), lower),
                np.where(highs <= 0, np.minimum(higher, highs / 2), higher),
            ]
        )
