"""Finds the formulas that, just beyond the rows, part ways with the others that fit as well."""

from collections.abc import Sequence

import numpy as np

from madgp import portable
from madgp.expression import Array
from madgp.portable import total
from madgp.search.finish.refit import LinearModel
from madgp.search.finish.tape import Tape
from madgp.search.problem import Problem
from madgp.search.random import mix

PROBES = 1024
STEP = 0.3  # how far a probe may move, as a share of the way to another row
QUORUM = 30.0  # a formula that trails the best by this many nodes has 1/e of its vote


def _probes(X: Array, box: Array) -> Array:
    """Rows with each cell moved a little towards or away from another row's."""
    draws = np.asarray(mix(np.arange(PROBES * (X.shape[1] + 1)))).reshape(PROBES, -1)  # type: ignore[arg-type]
    rows, others = X[np.arange(PROBES) % len(X)], X[draws[:, 0] % len(X)]
    moved: Array = rows + STEP * (draws[:, 1:] / 2**31 - 1) * (rows - others)
    return moved.clip(box[0], box[1])


def dissent(
    problem: Problem,
    box: Array,
    models: Sequence[LinearModel],
    solutions: Sequence[Array],
    lags: Sequence[float],
) -> list[float]:
    """Each model's mean squared distance from the vote of all, in variances of the one target.

    A solution is an intercept and coefficients, and a lag is in nodes.
    """
    tape = Tape([term for model in models for term in model.terms])
    with np.errstate(all="ignore"):
        columns = iter(tape.columns(_probes(problem.sample.X, box)))
        predictions = []
        for intercept, *coefficients in solutions:
            values = sum((c * next(columns) for c in coefficients), np.full(PROBES, intercept))
            standard = (values - problem.means[0]) / problem.spreads[0]
            predictions.append(np.clip(np.nan_to_num(standard, nan=1e6), -1e6, 1e6))
    votes = [float(portable.exp(-lag / QUORUM)) for lag in lags]
    agreed = sum(vote * values for vote, values in zip(votes, predictions, strict=True))
    agreed = agreed / total(np.array(votes))
    return [total((values - agreed) ** 2) / PROBES for values in predictions]
