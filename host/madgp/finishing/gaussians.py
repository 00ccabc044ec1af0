"""Fits a normal distribution to each class, and scores rows by Mahalanobis distance.

Every sum is in a fixed order and every function portable, so each host makes the same choices.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import on_cpu, shared
from madgp.numerics.linear_algebra import eliminate

ABSENT = -1e100  # the log prior of a class without rows
_RIDGE = 1e-6  # of each feature's variance over all classes
_LEAST_LOG_ODDS = -300.0  # whose square is no subnormal number, which would be slow


class Covariance(NamedTuple):
    """The shares by which a class's covariance departs from that of all classes pooled."""

    own: float = 0.0  # without it the discriminant is linear
    diagonal: float = 0.0  # which steadies it on few rows


class Gaussians(NamedTuple):
    """Class c scores offsets[c] − ½·|whiteners[c]·(features − means[c])|²."""

    means: Array
    whiteners: Array  # lower triangular
    offsets: Array


@shared
def _pool(products: Array, means: Array, scatters: Array, pooled: Array) -> None:
    """Fill in each class's means and covariance, and the covariance of all classes pooled."""
    whole = 0.0
    for c in range(len(products)):
        own = products[c]
        weight = own[0, 0] if own[0, 0] > 0 else 1.0
        whole += own[0, 0]
        for i in range(len(pooled)):
            means[c, i] = own[0, 1 + i] / weight
        for i in range(len(pooled)):
            for j in range(len(pooled)):
                scatter = own[1 + i, 1 + j] - own[1 + i, 0] * means[c, j]
                pooled[i, j] += scatter
                scatters[c, i, j] = scatter / weight
    whole = max(whole, 1e-300)
    for i in range(len(pooled)):
        mean = square = 0.0
        for c in range(len(products)):
            mean += products[c, 0, 1 + i] / whole
            square += products[c, 1 + i, 1 + i] / whole
        for j in range(len(pooled)):
            pooled[i, j] /= whole
        pooled[i, i] += _RIDGE * abs(square - mean * mean) + 1e-12


@shared
def _whiten(
    scatters: Array, pooled: Array, shares: Covariance, system: Array, floors: Array, out: Gaussians
) -> None:
    """Eliminating a covariance beside the identity leaves the inverse of its triangular factor."""
    count = len(pooled)
    for c in range(len(scatters)):
        if c == 0 or shares.own:
            for i in range(count):
                for j in range(count):
                    mixed = shares.own * scatters[c, i, j] + (1 - shares.own) * pooled[i, j]
                    system[i, j], system[i, count + j] = (1 - shares.diagonal) * mixed, 0.0
                system[i, i] += shares.diagonal * pooled[i, i]
                system[i, count + i] = 1.0
            eliminate(system, floors, count, count, 2 * count)
        for i in range(count):
            root = math.sqrt(system[i, i])
            out.offsets[c] += portable.log(max(root, 1e-300))
            for j in range(i + 1):
                out.whiteners[c, i, j] = system[i, count + j] * root


def fit_gaussians(products: Array, choices: Sequence[Covariance]) -> Iterator[Gaussians]:
    """From each class's products of ones and features."""
    totals, count = products[:, 0, 0], products.shape[1] - 1
    shares = totals / max(portable.total(totals), 1e-300)
    priors = np.where(totals > 0, portable.logs(shares), ABSENT)
    means, scatters = np.empty((len(totals), count)), np.empty((len(totals), count, count))
    pooled, work = np.zeros((count, count)), (np.empty((count, 2 * count)), np.zeros(count))
    on_cpu(_pool)(np.ascontiguousarray(products), means, scatters, pooled)
    for choice in choices:
        fitted = Gaussians(means, np.zeros_like(scatters), priors.copy())
        on_cpu(_whiten)(scatters, pooled, choice, *work, fitted)
        yield fitted


@shared
def _score(fitted: Gaussians, features: Array, distances: Array, scores: Array) -> None:
    """The loops over rows are innermost, where they vectorise."""
    for c in range(len(scores)):
        own = scores[c]
        for r in range(len(own)):
            own[r] = fitted.offsets[c]
        for i in range(len(features)):
            for r in range(len(own)):
                distances[r] = 0.0
            for j in range(i + 1):
                weight, mean, feature = fitted.whiteners[c, i, j], fitted.means[c, j], features[j]
                for r in range(len(own)):
                    distances[r] += weight * (feature[r] - mean)
            for r in range(len(own)):
                own[r] -= 0.5 * distances[r] * distances[r]


@shared
def _judge(
    fitted: Gaussians, features: Array, labels: NDArray[np.int64], scores: Array, losses: Array
) -> None:
    _score(fitted, features, losses[0], scores)
    for r in range(len(labels)):
        best = 0
        for c in range(len(scores)):
            best = c if scores[c, r] > scores[best, r] else best
        top, whole = scores[best, r], 0.0
        for c in range(len(scores)):
            scores[c, r] = portable.exp(max(scores[c, r] - top, _LEAST_LOG_ODDS))
            whole += scores[c, r]
        losses[0, r] = 1.0 if best != labels[r] else 0.0
        for c in range(len(scores)):
            miss = scores[c, r] / whole - (1.0 if c == labels[r] else 0.0)
            losses[1, r] += miss * miss


def judge(fitted: Gaussians, features: Array, labels: NDArray[np.int64]) -> Array:
    """For each row, whether it is misclassified, and the squared error of its probabilities."""
    losses, scores = np.zeros((2, len(labels))), np.empty((len(fitted.offsets), len(labels)))
    on_cpu(_judge)(fitted, np.ascontiguousarray(features), labels, scores, losses)
    return losses
