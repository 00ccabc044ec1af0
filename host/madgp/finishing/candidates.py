"""Turns an archive's candidates into linear models, and polishes the best of them."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np

from madgp.finishing.description import describe
from madgp.finishing.polish import Polisher
from madgp.finishing.pruning import Pruner
from madgp.finishing.rewrites import factored, respelt, unfolded, with_offset_columns
from madgp.formulas.algebra import add, printed_size, simplify, terms_of, weighted_sum
from madgp.formulas.assembler import keeps_to
from madgp.formulas.nodes import Node
from madgp.formulas.polynomials import divided, expanded
from madgp.search.base import Archive, Candidate
from madgp.search.descent import LAWFUL_ERROR
from madgp.search.linear import LinearModel
from madgp.search.terms.evidence import DEAREST_NAT

# How many are polished, besides the best of each link that comes close. Where rows are few,
# polishing is quick and the search's ranking is unsure.
POLISHED, POLISHED_ON_FEW_ROWS, FEW_ROWS = 4, 24, 100
MOST_RESPELT = 12
NUDGE = 1.1e-3  # a new intercept starts as this share of the least target
CLOSE, CLOSE_NATS = 0.7, 8.0  # in log error, and on top of that


def _rank(candidate: Candidate, archive: Archive) -> float:
    """As the search does."""
    return candidate.log_error + min(archive.parsimony, DEAREST_NAT) * candidate.cost


def _worth_polishing(ranked: list[Candidate], archive: Archive) -> list[Candidate]:
    count = POLISHED_ON_FEW_ROWS if archive.problem.row_count < FEW_ROWS else POLISHED
    limit = _rank(ranked[0], archive) + CLOSE + CLOSE_NATS * archive.parsimony
    close = [c for c in ranked if _rank(c, archive) <= limit]
    best_of_link = {c.link: c for c in reversed(close)}
    exact = sorted((c for c in ranked if c.is_exact), key=lambda c: c.cost)
    simplest = min(close, key=lambda c: c.cost)
    chosen = [*close[:count], *best_of_link.values(), simplest, *exact[:POLISHED]]
    return list({id(c): c for c in chosen}.values())


def _unpolished(candidate: Candidate, archive: Archive) -> LinearModel:
    problem, terms = archive.problem, tuple(map(simplify, candidate.terms))
    # Unrelated coefficients keep apart the terms that several targets weigh differently.
    form = weighted_sum(terms, (1.01 + k / 97 for k in range(len(terms))), 0.0)
    if keeps_to(form, archive.settings.operators or frozenset()):
        terms = LinearModel.of(form).terms
    targets = len(problem.means)
    if targets == 1 or not archive.settings.prunes:
        return LinearModel(terms)
    alone = (LinearModel((term,), np.array([[0.0], [1.01]])) for term in terms)
    nats = np.array([describe(model, problem).cost for model in alone])
    return LinearModel(terms, prices=np.outer(nats * archive.parsimony * targets, np.ones(targets)))


def linear_models(archive: Archive, threads: int) -> list[list[LinearModel]]:
    """The models worth refitting under each of the problem's losses."""
    problem = archive.problem
    ranked = sorted(archive.candidates, key=lambda candidate: _rank(candidate, archive))
    models = [[LinearModel(())] for _ in problem.losses]
    # Each loss also gets the other's best form, or luck in the search would choose between them.
    leaders = {c.loss: c for c in reversed(ranked)}
    guests = [(c, 1 - loss) for loss, c in leaders.items() if len(problem.losses) > 1]
    for candidate, loss in [*((c, c.loss) for c in ranked), *guests]:
        if candidate.is_linear and candidate.terms:
            models[loss].append(_unpolished(candidate, archive))
    if len(problem.means) > 1 or not ranked:
        return models
    polishers = [Polisher(problem, each, archive.parsimony) for each in problem.losses]
    nudge = NUDGE * float(np.abs(problem.sample.Y).min() or problem.spreads[0])

    def improve(task: tuple[Candidate, int]) -> list[Node]:
        """As it is, and in the forms that lie one step away for a person but not for the search."""
        candidate, loss = task
        form = unfolded(candidate.whole, problem.sample.X)
        if not archive.settings.tune_constants:
            return [form]
        if (fit := polishers[loss].finish(form)) is None:
            return []
        others = [expanded(fit.model), divided(fit.model), with_offset_columns(fit.model, problem)]
        if not candidate.is_linear and not candidate.is_exact:
            others.append(add(fit.model, nudge - terms_of(fit.model)[1]))
        fits = [fit, *filter(None, map(polishers[loss].finish, filter(None, others)))]
        if _rank(candidate, archive) <= leading:
            fits += Pruner(problem, problem.losses[loss], archive.parsimony)(fit)
        if fit.error < LAWFUL_ERROR and _rank(candidate, archive) <= leading:
            forms = [*dict.fromkeys(factored(each.model) for each in fits)]
            respellings = dict.fromkeys(islice(respelt(min(forms, key=printed_size)), MOST_RESPELT))
            forms += sorted(respellings, key=printed_size)[:POLISHED]
            new = (
                form
                for form in forms
                if printed_size(form) < printed_size(fit.model) + 2 and form != fit.model
            )
            fits += filter(None, map(polishers[loss].finish, list(new)))
        # A snapped power may have left a magnitude that no row needs.
        return [unfolded(each.model, problem.sample.X) for each in fits]

    tasks = [(c, c.loss) for c in _worth_polishing(ranked, archive)] + guests
    leading = _rank(ranked[: POLISHED // 2][-1], archive)
    with ThreadPoolExecutor(threads) as pool:
        improved = list(pool.map(improve, tasks))
    for (_, loss), forms in zip(tasks, improved, strict=True):
        for form in forms:
            if keeps_to(form, archive.settings.operators or frozenset()):
                models[loss].append(LinearModel.of(add(form))._replace(is_polished=True))
    return models
