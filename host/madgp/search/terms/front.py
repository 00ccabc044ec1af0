"""Refits the finished models on all rows, and chooses one of them and the front through it."""

import numpy as np

from madgp import portable
from madgp.expression import Constant, walk
from madgp.formula import front_with
from madgp.search.base import Outcome
from madgp.search.finish.polish import NEGLIGIBLE_ERROR
from madgp.search.finish.refit import LinearModel, refit
from madgp.search.problem import Problem
from madgp.search.terms.candidates import Candidate, Criteria, linear_models
from madgp.search.terms.consensus import dissent
from madgp.search.terms.links import Tabulator
from madgp.simple_numbers import is_simple

DISSENT_WEIGHT = 2.0


def _free_constants(model: LinearModel) -> int:
    nodes = (node for term in model.terms for node in walk(term))
    inner = {node.value for node in nodes if isinstance(node, Constant)}
    if model.guess is None:
        return sum(not is_simple(value) for value in inner) + len(model.terms) + 1
    return sum(not is_simple(value) for value in {*inner, *model.guess.tolist()})


def finish(
    candidates: list[Candidate],
    problem: Problem,
    tabulator: Tabulator,
    criteria: Criteria,
    threads: int,
) -> Outcome:
    models = linear_models(candidates, problem, tabulator, criteria, threads)
    formulas = refit(problem, [model for model, _ in models])
    scores = [
        criteria.score(formula.error, model.size + _free_constants(model) + risk)
        for formula, (model, risk) in zip(formulas, models, strict=True)
    ]
    if len(problem.means) == 1:
        unit = problem.view.target_units[0]
        solutions = [np.append(f.intercepts, f.coefficients) / unit for f in formulas]
        lags = [(score - min(scores)) / criteria.parsimony for score in scores]
        distances = dissent(problem, criteria.box, [m for m, _ in models], solutions, lags)
        for i, (formula, distance) in enumerate(zip(formulas, distances, strict=True)):
            share = distance / (formula.error + NEGLIGIBLE_ERROR)
            scores[i] += portable.log(1 + DISSENT_WEIGHT * share)
    best = int(np.argmin(scores))
    front = front_with(best, [(f.size, f.error) for f in formulas], NEGLIGIBLE_ERROR)
    keep = problem.view.screen.keep
    return Outcome([formulas[i] for i in front], front.index(best), keep, problem.outliers)
