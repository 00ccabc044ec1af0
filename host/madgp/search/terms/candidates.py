"""Turns the archive's individuals into linear models, and polishes the best of them."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np

from madgp import portable
from madgp.compiled import Record
from madgp.expression import Array, Call, Constant, Expression, call, walk
from madgp.portable import total
from madgp.search.finish.algebra import Sum
from madgp.search.finish.polish import NEGLIGIBLE_ERROR, Polisher
from madgp.search.finish.refit import LinearModel
from madgp.search.finish.tape import Tape
from madgp.search.finish.writing import outer_sum, printed_size, simplify, write_product
from madgp.search.genes import Genes, decode
from madgp.search.problem import Problem
from madgp.search.terms.links import IDENTITY, Tabulator
from madgp_golden.operators import Op

POLISHED = 4  # candidates, besides the best of each link that comes close
CLOSE = 0.7  # in log error


class Candidate(NamedTuple):
    link: int
    genes: list[Genes]  # of each term
    coefficients: Array
    intercept: float
    error: float
    is_exact: bool  # as far as the search could resolve
    cost: float
    risk: float  # the part of its cost that is for running wild beyond the rows

    @classmethod
    def of(cls, individual: Record) -> Self:
        count = individual.count
        return cls(
            link=int(individual.link),
            genes=[individual.genes[term, : individual.lengths[term]] for term in range(count)],
            coefficients=individual.coefficients[:count],
            intercept=float(individual.intercept),
            error=float(individual.error),
            is_exact=bool(individual.exact),
            cost=float(individual.cost),
            risk=float(individual.cost) - total(individual.costs[:count]),
        )

    @property
    def terms(self) -> tuple[Expression, ...]:
        return tuple(map(decode, self.genes))

    def expression(self) -> Expression:
        parts = (
            call(Op.MUL, Constant(coefficient), term)
            for coefficient, term in zip(self.coefficients.tolist(), self.terms, strict=True)
        )
        start: Expression = Constant(self.intercept)
        return reduce(lambda a, b: call(Op.ADD, a, b), parts, start)


class Criteria(NamedTuple):
    parsimony: float
    box: Array
    operators: frozenset[Op]
    max_size: int
    polishes: bool

    def score(self, error: float, cost: float) -> float:
        return float(portable.log(error + NEGLIGIBLE_ERROR)) + self.parsimony * cost


def _worth_polishing(candidates: list[Candidate], criteria: Criteria) -> list[Candidate]:
    ranked = sorted(candidates, key=lambda c: criteria.score(c.error, c.cost))
    limit = criteria.score(ranked[0].error, ranked[0].cost) + CLOSE
    close = [c for c in ranked if criteria.score(c.error, c.cost) <= limit]
    best_of_link = {c.link: c for c in reversed(close)}
    exact = sorted((c for c in candidates if c.is_exact), key=lambda c: c.cost)
    simplest = min(close, key=lambda c: c.cost)
    chosen = [*close[:POLISHED], *best_of_link.values(), simplest, *exact[:POLISHED]]
    return list({id(c): c for c in chosen}.values())


def _undominated(candidates: list[Candidate]) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: (c.cost, c.error)):
        if all(candidate.error < other.error for other in kept if other.link == candidate.link):
            kept.append(candidate)
    return kept


def _as_linear_model(form: Sum, is_polished: bool) -> LinearModel:
    terms = tuple(write_product(product) for product, _ in form.terms)
    if is_polished:
        guess = np.array([form.constant, *(c for _, c in form.terms)])
        return LinearModel(terms, printed_size(form), guess)
    # Refitted coefficients will not be simple numbers.
    generic = Sum(tuple((product, 1.01) for product, _ in form.terms), 1.01)
    return LinearModel(terms, printed_size(generic))


def _keeps_to_operators(model: LinearModel, criteria: Criteria) -> bool:
    used = {node.op for term in model.terms for node in walk(term) if isinstance(node, Call)}
    linear = {Op.ADD, Op.SUB, Op.MUL}
    return used <= criteria.operators | linear


def _if_safe(model: Expression, box: Array) -> Expression | None:
    simplified = simplify(model)
    return simplified if Tape([simplified]).is_safe(box) else None


def linear_models(
    candidates: list[Candidate],
    problem: Problem,
    tabulator: Tabulator,
    criteria: Criteria,
    threads: int,
) -> list[tuple[LinearModel, float]]:
    """Each model worth refitting, with its risk."""
    candidates, models = _undominated(candidates), [(LinearModel((), 1), 0.0)]
    for candidate in candidates:
        if candidate.link == IDENTITY and candidate.genes:
            # Unrelated coefficients keep apart the terms that several targets weigh differently.
            apart = candidate._replace(coefficients=1.01 + np.arange(len(candidate.genes)) / 97)
            model = _as_linear_model(outer_sum(apart.expression()), is_polished=False)
            if not _keeps_to_operators(model, criteria):
                model = LinearModel(candidate.terms, model.size)
            models.append((model, candidate.risk))
    if len(problem.means) == 1 and candidates:
        spread = float(problem.spreads[0])
        polisher = Polisher(problem.sample, spread, criteria.box, criteria.parsimony)
        chosen = _worth_polishing(candidates, criteria)
        rough = [tabulator.target_from(c.link, c.expression()) for c in chosen]
        improve = polisher.finish if criteria.polishes else partial(_if_safe, box=criteria.box)
        with ThreadPoolExecutor(threads) as pool:
            wholes = list(pool.map(improve, rough))
        for candidate, whole in zip(chosen, wholes, strict=True):
            if whole is not None:
                linear = _as_linear_model(outer_sum(whole), is_polished=True)
                if _keeps_to_operators(linear, criteria):
                    models.append((linear, candidate.risk))
    return [(model, risk) for model, risk in models if model.size <= criteria.max_size]
