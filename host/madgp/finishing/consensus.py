"""Finds the formulas that, just beyond the rows, part ways with the others that fit as well."""

from collections.abc import Sequence

import numpy as np

from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.random import mix
from madgp.search.linear import LinearModel
from madgp.search.losses import Loss
from madgp.search.problem import Problem

PROBES = 1024
NEIGHBOURS = 16  # a probe may move as far as the nearest of so many other rows
# Each cell moves on its own, so with many columns a whole step would leave where rows can lie.
SHORTEST_STEP = 0.3
LONGEST_MOVE = 8.0  # in the median distance to that row
QUORUM = 100.0  # a formula that trails the best by this many nats has 1/e of its vote


def _probes(X: Array, box: Array, used: list[int]) -> Array:
    """Rows with each used cell moved towards or away from a nearby row's."""
    probes, cells = X[np.arange(PROBES) % len(X)], X[:, used]
    if not used:
        return probes
    draws = np.asarray(mix(np.arange(PROBES * (NEIGHBOURS + len(used))))).reshape(PROBES, -1)  # type: ignore[arg-type]
    rows, lows, highs = probes[:, used], *box[:, used]
    steps = rows[:, None] - cells[draws[:, :NEIGHBOURS] % len(X)]
    distances = portable.running_total(np.abs(steps) / (highs - lows))
    nearest = np.where(distances > 0, distances, np.inf).argmin(axis=1)
    gaps = np.maximum(distances[np.arange(PROBES), nearest], 1e-300)
    # Far from a lone row nobody knows the truth, and guesses about it must not decide.
    reach = np.minimum(LONGEST_MOVE * portable.middle_of(gaps) / gaps, 1.0)[:, None]
    reach *= max(SHORTEST_STEP, 1 / len(used))
    moves = (draws[:, NEIGHBOURS:] / 2**31 - 1) * steps[np.arange(PROBES), nearest] * reach
    moves *= ((cells > cells.min(axis=0)) & (cells < cells.max(axis=0))).any(axis=0)  # a flag stays
    probes[:, used] = (rows + moves).clip(lows, highs)
    return probes


def _medians(values: Array, votes: Array) -> Array:
    """Of each column, whose rows have these votes."""
    order, columns = np.argsort(values, axis=0, kind="stable"), np.arange(values.shape[1])
    counted = np.add.accumulate(votes[order], axis=0)
    return np.asarray(values[order[(2 * counted >= counted[-1]).argmax(axis=0), columns], columns])


def _distances(
    X: Array, weights: Array, loss: Loss, models: Sequence[LinearModel], votes: Array
) -> Array:
    """Each model's mean square against the weighted median of all, which no wild one can move."""
    predictions = np.nan_to_num([model.values(X)[0] for model in models], nan=1e100)
    predictions = predictions.clip(-1e100, 1e100)
    agreed = np.broadcast_to(_medians(predictions, votes), predictions.shape)
    with np.errstate(all="ignore"):
        residuals = np.nan_to_num(loss.residuals(agreed, predictions)[0]).clip(-1e100, 1e100)
    return portable.running_total(np.square(residuals) * weights) / len(X)


def disagreement(problem: Problem, loss: Loss, models: Sequence[LinearModel], lags: Array) -> Array:
    """How much further each model is from the others beside the rows than on them, as an error.

    A lag is in nats.
    """
    sample, votes = problem.sample, portable.exps(-lags / QUORUM)
    votes /= (np.abs(lags[:, None] - lags) < 1).sum(axis=1)  # spellings of one model share a vote
    rows = sample.pick(np.arange(PROBES) % len(sample.X))
    probes = _probes(
        sample.X, problem.box, sorted({j for model in models for j in model.variables})
    )
    near, on = (_distances(X, rows.row_weights, loss, models, votes) for X in (probes, rows.X))
    with np.errstate(over="ignore"):
        return np.asarray(((near - on) / loss.variances(sample)[0]).clip(0, 1e200))
