"""Estimates the error on fresh rows: from held rows if there are plenty, or else from folds."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from madgp.data.outliers import Screen
from madgp.data.replicates import MergedRows, is_categorical, row_keys, rows_like
from madgp.data.rows import NOWHERE, Block, Mask, Places, Rows
from madgp.data.sampling import Sample, sample_order
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.portable import mean_of
from madgp.search.losses import RelativeLoss

Predictor = Callable[[Array], Array]
"""Rows × targets, or × the classes' scores, from rows × columns."""

FOLDS = 5
PLENTY = 2000  # distinct rows; a fifth of them give an error to within about 7%
ENOUGH_TESTED = PLENTY // FOLDS
RARE_SHARE = 0.02  # if more rows are far, fresh rows will be too
# Under each of these counts of rows the folds are drawn once more: one fold's blunder can be most
# of the error there.
REDRAWN_UNDER = (64, 16)
# A search of n rows can lower an error by chance by a factor of about exp(this × size / n).
CHANCE_GAIN = 6.0


class Fold(NamedTuple):
    """One repeated search, with its errors as `Judge` gives them."""

    weight: float  # of the rows that it was tested on
    tested: Sequence[float]
    trained: Sequence[float]


class Validation(NamedTuple):
    score: float = math.nan
    relative_error: float = math.nan

    @classmethod
    def of(cls, errors: Sequence[float]) -> "Validation":
        return cls(1 - errors[0], portable.exp(math.sqrt(errors[1])) - 1)


def _groups(X: Array) -> Places:
    """A number for each row, by first appearance. Rows with equal inputs have the same."""
    return np.arange(len(X)) if is_categorical(X) else np.asarray(pd.factorize(row_keys(X))[0])


def held_rows(rows: Rows, sample: Sample) -> Places:
    """The rows that a search must not see, sorted. There are none unless rows are plenty."""
    block, groups = sample.block, _groups(sample.block.X)
    if groups.max() < PLENTY - 1:
        return NOWHERE
    is_held = (groups % FOLDS == 0) & ordinary(block)
    if is_categorical(block.X):
        return np.sort(sample.places[is_held])
    return rows_like(rows, block.X[is_held])


def in_memory(rows: Rows, places: Places) -> MergedRows:
    return (
        rows.pick(places) if isinstance(rows, MergedRows) else MergedRows.apart(rows.take(places))
    )


def spread_over(rows: Rows, sample: Sample, notable: Places) -> MergedRows:
    """All rows of a small table, in their order, or a sample that stands for a large one."""
    if isinstance(rows, MergedRows) or len(rows) == len(sample.places):
        return in_memory(rows, np.arange(len(rows)))
    return MergedRows.apart(sample.noting(rows, notable).first())


def ordinary(block: Block) -> Mask:
    """A few rows far from all others may be the only evidence of a term, so they are not tested."""
    groups = _groups(block.X)
    is_far = np.isin(groups, groups[Screen.of(block).sides(block).any(axis=1)])
    return np.asarray(~is_far | (is_far.mean() > RARE_SHARE))


def folds_of(table: MergedRows, effective_rows: int, seed: int) -> list[Mask]:
    """The rows of each fold that is worth a search."""
    groups, is_testable = _groups(table.block.X), ordinary(table.block)
    count = int(groups.max()) + 1
    if count < 3:
        return []
    folds = []
    for fold in range(count if count <= FOLDS else fold_count(min(count, effective_rows))):
        shuffle, part = divmod(fold, FOLDS)
        order = np.argsort(sample_order(count, count, seed ^ shuffle))
        folds.append((order[groups] % FOLDS == part) & is_testable)
    return [fold for fold in folds if fold.any()]


def fold_count(rows: int) -> int:
    draws = 1 + len([limit for limit in REDRAWN_UNDER if FOLDS < rows < limit])
    return draws * min(FOLDS, math.ceil(FOLDS * ENOUGH_TESTED / rows))


class Judge:
    """Measures errors against the variance of some rows."""

    def __init__(self, table: MergedRows, has_classes: bool) -> None:
        self._has_classes, block = has_classes, table.block
        self._units = np.ldexp(1.0, np.frexp(np.abs(block.Y).max(axis=0))[1] - 1)
        variances = portable.variance_of((block.Y / self._units).T, block.row_weights)
        variances += mean_of(np.square(table.scatter / self._units).T, block.row_weights)
        self._relative = RelativeLoss.of(block.Y.T)
        self._variances = np.where(variances > 0, variances, 1.0)

    def errors(self, predict: Predictor, table: MergedRows) -> list[float]:
        """The share unexplained or misclassified, and the mean square of the log ratio."""
        X, Y, _ = block = table.block
        F, weights = predict(X), block.row_weights
        if self._has_classes:
            return [float(mean_of(1 - Y[np.arange(len(Y)), F.argmax(axis=1)], weights)), 0.0]
        with np.errstate(all="ignore"):
            plain = np.square(Y / self._units - F / self._units) + np.square(
                table.scatter / self._units
            )
            relative = np.square(self._relative.residuals(Y.T, F.T)[0].T) + np.square(
                table.scatter / Y
            )
            squares = np.nan_to_num([plain / self._variances, relative], nan=1e100).clip(max=1e100)
        return list(map(float, np.mean(np.average(squares, axis=1, weights=weights), axis=1)))


def from_folds(folds: Sequence[Fold], own: Sequence[float], rows_per_node: float) -> list[float]:
    """The errors to expect of a formula that has these errors of its own on the training rows.

    Where it beats the short searches by more than chance could, it gets the credit.
    """
    weights = [fold.weight for fold in folds]
    tested = np.average([fold.tested for fold in folds], axis=0, weights=weights)
    trained = np.average([fold.trained for fold in folds], axis=0, weights=weights)
    with np.errstate(all="ignore"):
        credited = np.multiply(own, tested) / trained * portable.exp(CHANCE_GAIN / rows_per_node)
    credited[(trained <= 0) | (rows_per_node <= 2)] = np.inf
    return list(map(float, np.maximum(own, np.minimum(tested, credited))))
