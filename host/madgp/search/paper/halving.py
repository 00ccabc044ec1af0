"""Picks among configurations by a halving grid search with five folds."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from madgp.data.rows import ArrayRows, Block, Rows
from madgp.data.sampling import sample_order
from madgp.numerics.arrays import Array
from madgp.numerics.portable import total
from madgp.search.paper.configurations import Configuration

FOLDS = 5
FACTOR = 3  # each round keeps a third of the candidates and triples the rows, as scikit-learn's
FEWEST_ROWS = 2 * FOLDS

Predictor = Callable[[Array], Array]
"""From rows × columns to rows × targets."""
Trainer = Callable[[Rows, Configuration], Predictor]


def _unexplained(held_out: Block, predicted: Array) -> float:
    """1 − R², averaged over the targets."""
    weights, shares = held_out.row_weights, []
    for y, guess in zip(held_out.Y.T, predicted.T, strict=True):
        unit = np.abs(y).max() or 1.0
        with np.errstate(all="ignore"):
            misses = np.minimum(np.nan_to_num(((y - guess) / unit) ** 2, nan=np.inf), 1e100)
        spread = total(weights * (y / unit - total(weights * y / unit) / total(weights)) ** 2)
        shares.append(total(weights * misses) / spread if spread > 0 else 1.0)
    return math.fsum(shares) / len(shares)


def _cross_validate(sample: Block, configuration: Configuration, train: Trainer) -> float:
    folds = np.arange(len(sample.X)) % FOLDS
    losses = []
    for fold in range(FOLDS):
        predict = train(ArrayRows(*sample.pick(folds != fold)), configuration)
        held_out = sample.pick(folds == fold)
        losses.append(_unexplained(held_out, predict(held_out.X)))
    return math.fsum(losses)


def choose(candidates: Sequence[Configuration], rows: Rows, seed: int, train: Trainer) -> int:
    """The winner's place. With too few rows to fill the folds, the first candidate wins."""
    left = list(range(len(candidates)))
    rounds = next(n for n in range(len(left)) if FACTOR**n >= len(left))
    for later in reversed(range(rounds if len(rows) >= FEWEST_ROWS else 0)):
        count = max(len(rows) // FACTOR**later, FEWEST_ROWS)
        sample = rows.take(sample_order(len(rows), count, seed))
        losses = {place: _cross_validate(sample, candidates[place], train) for place in left}
        left = sorted(left, key=losses.__getitem__)[: math.ceil(len(left) / FACTOR)]
    return left[0]
