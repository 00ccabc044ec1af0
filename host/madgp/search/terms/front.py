"""Refits the finished models on all rows, and chooses a loss, a model and the front through it."""

from typing import NamedTuple

import numpy as np

from madgp.formulas.formula import front_with
from madgp.numerics import portable
from madgp.search import costs
from madgp.search.base import Outcome
from madgp.search.finish.description import describe
from madgp.search.finish.polish import NEGLIGIBLE_ERROR
from madgp.search.finish.refit import LinearModel, Refitter
from madgp.search.losses import Loss
from madgp.search.problem import Problem
from madgp.search.terms.candidates import Candidate, Criteria, linear_models
from madgp.search.terms.consensus import disagreement
from madgp.search.terms.links import TableMaker
from madgp.search.terms.residuals import reweighed

PILOT_ROUNDS = 2
# On more rows than this, a slight charge for disagreeing would drown every difference of cost, and
# mediocre models would win. There only a model that strays by more than its error pays.
TOLERANT_ROWS = 200
RESOLVED_ERROR = 1e-9  # models that differ by less agree
UNPOLISHED_ERROR = 1e-10  # what the search's float32 constants leave of an exact law


class _Finalist(NamedTuple):
    model: LinearModel
    error: float  # on the rows, replicates' scatter included
    variance: float  # of the noise that it leaves in a merged row
    unused: float  # the share of the rows that its constants leave over
    score: float  # −2·log(posterior) for each row, up to a constant: the lower the better


def _finalists(
    models: list[LinearModel], problem: Problem, loss: Loss, criteria: Criteria
) -> list[_Finalist]:
    fits = [fit for fit in Refitter(problem, loss)(models) if fit.error < np.inf]
    descriptions = [describe(fit.model, problem.sample.X) for fit in fits]
    models = [fit.model._replace(size=d.size) for fit, d in zip(fits, descriptions, strict=True)]
    errors, noise = np.array([fit.error for fit in fits]), problem.noise(loss)
    evidence = problem.effective_rows + problem.spare_rows
    pooled = (problem.effective_rows * errors + problem.spare_rows * noise.of_a_mean) / evidence
    pooled += NEGLIGIBLE_ERROR if criteria.polishes else UNPOLISHED_ERROR
    # Each constant uses up a row, so that a curve through every point proves nothing.
    unused = np.maximum(
        1 - np.array([d.constants for d in descriptions]) / (evidence * len(problem.means)), 0.0
    )
    nats = np.array([d.cost for d in descriptions]) + (0.0 if loss.is_linear else costs.OTHER_LOSS)
    scores = unused * portable.logs(pooled) + loss.log_size(problem.sample)
    scores += criteria.parsimony * nats
    finalists = map(_Finalist, models, map(noise.added_to, errors.tolist()), pooled, unused, scores)
    return [each for each in finalists if each.model.size <= criteria.max_size]


def _choose(finalists: list[_Finalist], problem: Problem, loss: Loss, criteria: Criteria) -> int:
    models, _, *numbers = zip(*finalists, strict=True)
    variances, unused, scores = np.array(numbers)
    if len(problem.means) == 1:
        lags = (scores - scores.min()) / criteria.parsimony
        distances = disagreement(problem, criteria.box, loss, models, lags)
        charges = unused * portable.logs(1 + 2 * distances / (variances + RESOLVED_ERROR))
        tolerance = min(max(problem.effective_rows - TOLERANT_ROWS, 0) / (TOLERANT_ROWS / 2), 1.0)
        scores += np.maximum(charges - tolerance, 0.0)
    return int(np.argmin(scores))


def finish(
    candidates: list[Candidate],
    problem: Problem,
    table_maker: TableMaker,
    criteria: Criteria,
    threads: int,
) -> Outcome:
    # A loss that follows a pilot needs a good one, which the search's champion may not be.
    for _ in range(PILOT_ROUNDS if problem.losses[0].needs_pilot else 0):
        (own,) = linear_models(candidates, problem, table_maker, criteria, threads)
        finalists = _finalists(own, problem.on_sample(), problem.losses[0], criteria)
        problem = reweighed(problem, min(finalists, key=lambda each: each.score).model)
    models = linear_models(candidates, problem, table_maker, criteria, threads)
    by_loss = {
        loss: _finalists(own, problem, loss, criteria)
        for loss, own in zip(problem.losses, models, strict=True)
    }
    loss = min(by_loss, key=lambda loss: min(each.score for each in by_loss[loss]))
    finalists = by_loss[loss]
    best = _choose(finalists, problem, loss, criteria)
    points = [(each.model.size, each.error) for each in finalists]
    front = front_with(best, points, NEGLIGIBLE_ERROR)
    formulas = [finalists[i].model.formula(problem.view, finalists[i].error) for i in front]
    if finalists[best].error < NEGLIGIBLE_ERROR:  # without noise, no loss is likelier
        loss = problem.losses[0]
    return Outcome(formulas, front.index(best), problem.rows, loss, problem.notable)
