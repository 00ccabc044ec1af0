"""How much the rows can testify to, and so what one nat of a formula must earn."""

import math

import numpy as np

from madgp.numerics.arrays import Array
from madgp.numerics.portable import middle_of, total

# Each nat widens the choice of formulas, and the best of them gains about this much χ² by chance.
CHANCE_GAIN = 2.0
# However many rows there are, a nat must lower the error by this share to be worth reading.
LEAST_PARSIMONY = 0.0005
# A smooth curve that is not yet fitted also leaves residuals alike, so doubt must not price it out.
DEAREST_DOUBT = 0.02
# On very few rows the search prices size no higher than this, so that finishing has a choice.
DEAREST_NAT = 0.1
PROOF_SHARE = 0.7  # an exact fit counts if its constants leave this share of the rows over
LARGEST_CORRELATION = 0.7
LARGEST_KURTOSIS = 27.0
SURE_DEVIATIONS = 4.0


def parsimony(rows: int, all_rows: int, redundancy: float, targets: int) -> float:
    """The fall in log error that a nat must bring, on a sample of the rows."""
    doubtful = min(CHANCE_GAIN * redundancy / all_rows, DEAREST_DOUBT)
    return max(CHANCE_GAIN / rows, doubtful, LEAST_PARSIMONY) / targets


def _centred(values: Array) -> Array:
    return values - total(values) / len(values)


def redundancy(residuals: Array, targets: Array) -> float:
    """How many rows count as one, judging by a model's residuals on consecutive rows.

    Neighbours in a time series or a batch err alike, and under heavy tails a few rows carry most
    of the error. Both make a chance fit look like a finding.
    """
    if len(residuals) < 20:
        return 1.0
    with np.errstate(all="ignore"):
        residuals = residuals / np.abs(residuals).max()
    if not np.isfinite(residuals).all():
        return 1.0
    residuals, y = _centred(residuals), _centred(targets)
    squares = residuals * residuals
    kurtosis = len(y) * total(squares * squares) / (total(squares) * total(squares) or 1.0)
    # A table sorted by its target would otherwise pass for a time series.
    own = residuals - y * (total(residuals * y) / (total(y * y) or 1.0))
    correlation = total(own[1:] * own[:-1]) / (total(own * own) or 1.0) - 1 / math.sqrt(len(y))
    correlation = min(max(correlation, 0.0), LARGEST_CORRELATION)
    tails = math.sqrt(min(max(kurtosis, 3.0), LARGEST_KURTOSIS) / 3)
    return tails * (1 + correlation) / (1 - correlation)


def has_structure(residuals: Array, X: Array) -> bool:
    """Whether rows err to the same side as their nearest neighbours, which noise would not."""
    ranks = np.argsort(np.argsort(X, axis=0, kind="stable"), axis=0).astype(np.int32)
    distances = np.diag(np.full(len(X), 2**30, np.int32))
    for column in ranks.T:
        distances += np.abs(column[:, None] - column)
    is_above = residuals > middle_of(residuals)
    agreements = 2 * np.count_nonzero(is_above == is_above[distances.argmin(axis=1)]) - len(X)
    return bool(agreements > SURE_DEVIATIONS * math.sqrt(len(X)))
