"""Refits the finished models on all rows, and chooses a loss, a model and the front through it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from madgp.finishing import demands
from madgp.finishing.candidates import linear_models
from madgp.finishing.consensus import disagreement
from madgp.finishing.description import describe
from madgp.formulas.curves import Curve
from madgp.formulas.tape import Tape
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.search import costs
from madgp.search.base import Archive
from madgp.search.descent import pole_gain
from madgp.search.knowledge import Knowledge
from madgp.search.linear import LinearModel
from madgp.search.losses import NEGLIGIBLE_ERROR, Loss
from madgp.search.problem import Problem
from madgp.search.refit import Refitter, reweighed
from madgp.search.terms.evidence import PROOF_SHARE

PILOT_ROUNDS = 2
# On more rows than this, a slight charge for disagreeing would drown every difference of cost, and
# mediocre models would win. There only a model that strays by more than its error pays.
TOLERANT_ROWS = 200
DISAGREEMENT_WEIGHT = 0.5  # on small tables, 0 and 2 each gave over twice the blunders
POLE_AT_ZERO = 1.0  # nats; with 2, laws such as a power of a count lost to worse formulas
RESOLVED_ERROR = 1e-9  # models that differ by less agree
UNPOLISHED_ERROR = 1e-10  # what the search's float32 constants leave of an exact law


class Front(NamedTuple):
    problem: Problem  # in the user's columns
    models: list[LinearModel]  # by rising size and falling error, each refitted on all rows
    best: int  # the chosen one's place
    loss: Loss
    curves: Sequence[Curve]  # see `Settled`
    knowledge: Knowledge
    learner: Any = None  # the paper search's outside learner


def front_with(best: int, models: Sequence[LinearModel], least_gain: float = 0) -> list[int]:
    """The places of the models that form a front through the chosen one.

    A choice weighs more than size and error, so a model that seems to beat it is left off.
    """
    front: list[int] = []
    chosen = models[best]
    for i, model in sorted(enumerate(models), key=lambda each: (each[1].size, each[1].error)):
        is_worse = model.size < chosen.size and model.error > chosen.error + least_gain
        is_gain = model.error + least_gain < (models[front[-1]].error if front else np.inf)
        if i == best or ((model.size > chosen.size or is_worse) and is_gain):
            front.append(i)
    return front


def _surroundings(problem: Problem) -> list[tuple[Array, float]]:
    """The boxes in which a next row may well lie, each with the cost of having no value in it.

    A fitted pole is drawn to just outside the rows. One at zero is often the law's own.
    """
    near, to_zero = problem.box.copy(), problem.box.copy()
    for j in problem.view.used if len(problem.sample.X) <= TOLERANT_ROWS else ():
        x, (low, high) = np.unique(problem.sample.X[:, j]), problem.box[:, j]
        if len(x) > 2:
            lower, higher = min(low, 3 * x[0] - 2 * x[1]), max(high, 3 * x[-1] - 2 * x[-2])
            near[:, j] = (
                max(lower, low / 8) if low >= 0 else lower,
                min(higher, high / 8) if high <= 0 else higher,
            )
            to_zero[0, j] = 0.0 if 0 < x[0] <= 1.01 * (x[1] - x[0]) else low
    return [(near, costs.POLE), (to_zero, POLE_AT_ZERO)]


class _Finalist(NamedTuple):
    model: LinearModel  # its error has the replicates' scatter in it
    variance: float  # of the noise that it leaves in a merged row
    unused: float  # the share of the rows that its constants leave over
    score: float  # −2·log(posterior) for each row, up to a constant: the lower the better


def _finalists(models: list[LinearModel], archive: Archive, loss: Loss) -> list[_Finalist]:
    problem, settings = archive.problem, archive.settings
    fits = [fit for fit in Refitter(problem, loss)(models) if fit.error < np.inf]
    if (knowledge := settings.knowledge).required:
        fits += Refitter(problem, loss)([demands.with_required(fit, knowledge) for fit in fits])
    if knowledge.has_demands:
        box = problem.rows_box
        fits = [
            f
            for f in fits
            if f.error < np.inf and demands.is_met(f.formula(f.numbers[:, 0]), knowledge, box)
        ]
    descriptions = [describe(fit, problem) for fit in fits]
    errors, noise = np.array([fit.error for fit in fits]), problem.noise(loss)
    evidence = problem.effective_rows + problem.spare_rows
    pooled = (problem.effective_rows * errors + problem.spare_rows * noise.of_a_mean) / evidence
    pooled += problem.resolution if settings.tune_constants else UNPOLISHED_ERROR
    # Each constant uses up a row, so that a curve through every point proves nothing.
    unused = np.maximum(
        1 - np.array([d.constants for d in descriptions]) / (evidence * len(problem.means)), 0.0
    )
    unused[(errors < NEGLIGIBLE_ERROR) & (unused >= PROOF_SHARE)] = 1.0  # chance cannot do that
    nats = np.array([d.cost for d in descriptions])
    scores = unused * portable.logs(pooled) + loss.log_size(problem.sample)
    scores += archive.parsimony * nats
    if knowledge.required:
        scores += demands.token_charges(fits, archive, loss)
    surroundings = _surroundings(problem)
    for k, fit in enumerate(fits):
        gain = pole_gain(fit.error, problem.effective_rows)
        tape = Tape(fit.terms)
        if gain > 1 and not tape.is_safe(problem.box):
            scores[k] += portable.log(gain) + archive.parsimony * costs.POLE
        elif gain > 1:
            nearby = (nats for box, nats in surroundings if not tape.is_safe(box))
            scores[k] += archive.parsimony * next(nearby, 0.0)
    models = [
        fit._replace(size=description.size, error=noise.added_to(fit.error))
        for fit, description in zip(fits, descriptions, strict=True)
    ]
    finalists = map(_Finalist, models, pooled, unused, scores)
    return [each for each in finalists if each.model.size <= (settings.max_size or np.inf)]


def _choose(finalists: list[_Finalist], archive: Archive, loss: Loss) -> int:
    models, *numbers = zip(*finalists, strict=True)
    problem, (variances, unused, scores) = archive.problem, np.array(numbers)
    if len(problem.means) == 1 and models[scores.argmin()].error >= NEGLIGIBLE_ERROR:
        distances = disagreement(problem, loss, models, (scores - scores.min()) / archive.parsimony)
        charges = unused * portable.logs(1 + 2 * distances / (variances + RESOLVED_ERROR))
        tolerance = min(max(problem.effective_rows - TOLERANT_ROWS, 0) / (TOLERANT_ROWS / 2), 1.0)
        scores += DISAGREEMENT_WEIGHT * np.maximum(charges - tolerance, 0.0)
    return int(np.argmin(scores))


def front_of(archive: Archive, threads: int = 1) -> Front:
    knowledge = archive.settings.knowledge
    if settled := archive.settled:
        return Front(archive.problem, *settled, knowledge, archive.learner)
    # A loss that follows a pilot needs a good one, which the search's champion may not be.
    for _ in range(PILOT_ROUNDS if archive.problem.losses[0].needs_pilot else 0):
        problem, (own,) = archive.problem, linear_models(archive, threads)
        finalists = _finalists(
            own, archive._replace(problem=problem.on_sample()), problem.losses[0]
        )
        demands.check_any_left(finalists, knowledge)
        pilot = min(finalists, key=lambda each: each.score).model
        archive = archive._replace(problem=reweighed(problem, pilot))
    problem = archive.problem
    by_loss = {
        loss: _finalists(own, archive, loss)
        for loss, own in zip(problem.losses, linear_models(archive, threads), strict=True)
    }
    by_loss = {loss: own for loss, own in by_loss.items() if own}
    demands.check_any_left(by_loss, knowledge)
    loss = min(by_loss, key=lambda loss: min(each.score for each in by_loss[loss]))
    models, best = [each.model for each in by_loss[loss]], _choose(by_loss[loss], archive, loss)
    places = front_with(best, models, problem.resolution)
    if models[best].error < NEGLIGIBLE_ERROR:  # without noise, no loss is likelier
        loss = problem.losses[0]
    return Front(problem, [models[i] for i in places], places.index(best), loss, (), knowledge)
