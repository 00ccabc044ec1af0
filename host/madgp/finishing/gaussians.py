"""Fits a normal distribution to each class, and scores rows by Mahalanobis distance.

Every sum is in a fixed order and every function portable, so each host makes the same choices.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import on_cpu, shared
from madgp.numerics.linear_algebra import eliminate

ABSENT = -1e100  # the log prior of a class without rows
_RIDGE = 1e-6  # of each feature's variance over all classes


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
def _eliminate_each(systems: Array, floors: Array) -> None:
    for c in range(len(systems)):
        eliminate(systems[c], floors, len(floors), len(floors), 2 * len(floors))


def fit_gaussians(products: Array, shares: Covariance) -> Gaussians:
    """From each class's products of ones and features."""
    totals = products[:, 0, 0]
    weights, everything = np.where(totals > 0, totals, 1.0), portable.running_total(products, 0)
    means = products[:, 0, 1:] / weights[:, None]
    scatters = products[:, 1:, 1:] - products[:, 1:, :1] * means[:, None, :]
    whole = max(everything[0, 0], 1e-300)
    variances = np.diagonal(everything)[1:] / whole - np.square(everything[0, 1:] / whole)
    pooled = portable.running_total(scatters, 0) / whole + np.diag(
        _RIDGE * np.abs(variances) + 1e-12
    )
    covariances = shares.own * scatters / weights[:, None, None] + (1 - shares.own) * pooled
    covariances += shares.diagonal * (np.diag(np.diagonal(pooled)) - covariances)
    # Eliminating a covariance beside the identity leaves the inverse of its triangular factor.
    count = len(pooled)
    systems = np.dstack([covariances, np.broadcast_to(np.eye(count), covariances.shape)])
    on_cpu(_eliminate_each)(systems := np.ascontiguousarray(systems), np.zeros(count))
    roots = np.sqrt(np.diagonal(systems, axis1=1, axis2=2))
    priors = np.where(totals > 0, portable.logs(totals / whole), ABSENT)
    offsets = portable.running_total(np.column_stack([priors, portable.logs(roots)]))
    return Gaussians(means, systems[:, :, count:] * roots[:, :, None], offsets)


@shared
def _judge(
    fitted: Gaussians, rows: Array, labels: NDArray[np.int64], scores: Array, losses: Array
) -> None:
    for r in range(len(rows)):
        best = 0
        for c in range(len(scores)):
            scores[c] = fitted.offsets[c]
            for i in range(rows.shape[1]):
                distance = 0.0
                for j in range(i + 1):
                    distance += fitted.whiteners[c, i, j] * (rows[r, j] - fitted.means[c, j])
                scores[c] -= 0.5 * distance * distance
            best = c if scores[c] > scores[best] else best
        top, whole = scores[best], 0.0
        for c in range(len(scores)):
            scores[c] = portable.exp(scores[c] - top)
            whole += scores[c]
        losses[0, r] = 1.0 if best != labels[r] else 0.0
        for c in range(len(scores)):
            miss = scores[c] / whole - (1.0 if c == labels[r] else 0.0)
            losses[1, r] += miss * miss


def judge(fitted: Gaussians, rows: Array, labels: NDArray[np.int64]) -> Array:
    """For each row, whether it is misclassified, and the squared error of its probabilities."""
    losses = np.zeros((2, len(rows)))
    rows, labels = np.ascontiguousarray(rows), np.ascontiguousarray(labels)
    on_cpu(_judge)(fitted, rows, labels, np.zeros(len(fitted.offsets)), losses)
    return losses
