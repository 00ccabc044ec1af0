"""A few numbers for each class, which a search fits in place of a 0/1 column for each.

A linear model needs nearly as many terms as classes to fit those columns, however few features
tell the classes apart. So, as in optimal scoring (Hastie, Tibshirani and Buja), classes are scored
by the directions that vary most smoothly over the rows.
"""

import numpy as np

from madgp.data.rows import Block
from madgp.numerics.arrays import Array
from madgp.numerics.portable import running_total, total
from madgp.numerics.random import mix

SCORES = 3  # 4 and 6 were no more accurate
ROWS = 1024
NEIGHBOURS = 1 / 16  # of the rows
# Short of convergence, each score still holds a little of every direction that matters.
SMOOTHINGS = 8


def _doubled_ranks(x: Array) -> Array:
    """Equal values share theirs."""
    ordered = np.sort(x)
    return np.asarray(np.searchsorted(ordered, x) + np.searchsorted(ordered, x, "right"), float)


def _neighbours(X: Array) -> Array:
    """Rows × rows, 1 or 0, by ranks. Sums of whole numbers are exact in any order."""
    ranks = np.array(list(map(_doubled_ranks, X.T))).reshape(-1, len(X))
    products = ranks.T @ ranks
    distances = np.diagonal(products) - 2 * products  # less a constant for each row
    count = int(NEIGHBOURS * len(X))
    return np.asarray(distances <= np.partition(distances, count, axis=1)[:, [count]], np.float64)


def class_scores(sample: Block) -> Array | None:
    """Classes × scores, or None for classes so few that their own columns serve."""
    if sample.Y.shape[1] <= SCORES:
        return None
    block = sample.pick(slice(ROWS))
    Y, counts = block.Y, np.maximum(block.Y.sum(axis=0), 1.0)
    weights = running_total(Y.T * block.row_weights)
    near = _neighbours(block.X) @ Y * (weights / counts)
    near /= running_total(near)[:, None]
    shares = running_total(Y.T[:, None] * near.T) / counts[:, None]  # of each class, around each
    priors = weights / total(weights)

    keys = mix(np.arange(SCORES * len(priors)))  # type: ignore[arg-type]
    scores = (np.asarray(keys) % 1024 / 512 - 1).reshape(SCORES, -1)
    for _ in range(SMOOTHINGS):
        scores = running_total(scores[:, None] * shares)
        for k, own in enumerate(scores):
            for other in (np.ones(len(own)), *scores[:k]):
                own -= total(priors * own * other) * other
            own /= np.sqrt(total(priors * own * own)) or 1.0
    return np.asarray(scores.T)
