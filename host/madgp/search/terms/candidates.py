"""Turns the archive's individuals into linear models, and polishes the best of them."""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from madgp.formulas.expression import Call, Constant, Expression, call, walk
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import Record
from madgp.search import costs
from madgp.search.finish.algebra import Sum
from madgp.search.finish.description import describe
from madgp.search.finish.expansion import expanded
from madgp.search.finish.polish import Polisher
from madgp.search.finish.refit import LinearModel
from madgp.search.finish.tape import Tape
from madgp.search.finish.writing import outer_sum, simplify, write_product, write_sum
from madgp.search.genes import COS, SIN, Genes, decode
from madgp.search.problem import Problem
from madgp.search.terms.evidence import DEAREST_NAT
from madgp.search.terms.links import IDENTITY, TRANSFORMS, TableMaker
from madgp_golden.operators import Op

# How many are polished, besides the best of each link that comes close. Where rows are few,
# polishing is quick and the search's ranking is unsure.
POLISHED, POLISHED_ON_FEW_ROWS, FEW_ROWS = 4, 24, 100
NUDGE = 1.1e-3  # a new intercept starts as this share of the least target
CLOSE, CLOSE_NATS = 0.7, 8.0  # in log error, and on top of that


class Candidate(NamedTuple):
    link: int
    genes: list[Genes]  # of each term
    coefficients: Array
    intercept: float
    error: float
    log_error: float  # as the search compares it
    is_exact: bool  # as far as the search could resolve
    cost: float

    @classmethod
    def of(cls, individual: Record) -> Self:
        count, link = individual.count, int(individual.link)
        genes = [individual.genes[term, : individual.lengths[term]] for term in range(count)]
        waves = sum(gene in (SIN, COS) for term in genes for gene in term.tolist())
        return cls(
            link=link,
            genes=genes,
            coefficients=individual.coefficients[:count],
            intercept=float(individual.intercept),
            error=float(individual.error),
            log_error=float(individual.log_error),
            is_exact=bool(individual.exact),
            cost=float(individual.cost) + costs.UNSEEN_CYCLE * waves,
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

    def as_it_stands(self, table_maker: TableMaker) -> LinearModel:
        """With several targets, the search keeps only the first one's coefficients."""
        scaling = table_maker.scalings[self.link // TRANSFORMS]
        if len(scaling.means) > 1:
            return LinearModel(self.terms, 0)
        if self.link % TRANSFORMS != IDENTITY:
            whole = table_maker.target_from(self.link, self.expression())
            return LinearModel((whole,), 0, np.array([[0.0], [1.0]]))
        solution = np.append(self.intercept, self.coefficients)[:, None] * scaling.spreads
        solution[0] += scaling.means
        return LinearModel(self.terms, 0, solution)


class Criteria(NamedTuple):
    parsimony: float
    box: Array
    operators: frozenset[Op]
    max_size: int
    polishes: bool
    prunes: bool  # whether each of several targets drops the terms that it does not need

    def rank(self, candidate: Candidate) -> float:
        """As the search does."""
        return candidate.log_error + min(self.parsimony, DEAREST_NAT) * candidate.cost


def _worth_polishing(ranked: list[Candidate], criteria: Criteria, count: int) -> list[Candidate]:
    limit = criteria.rank(ranked[0]) + CLOSE + CLOSE_NATS * criteria.parsimony
    close = [c for c in ranked if criteria.rank(c) <= limit]
    best_of_link = {c.link: c for c in reversed(close)}
    exact = sorted((c for c in ranked if c.is_exact), key=lambda c: c.cost)
    simplest = min(close, key=lambda c: c.cost)
    chosen = [*close[:count], *best_of_link.values(), simplest, *exact[:POLISHED]]
    return list({id(c): c for c in chosen}.values())


def _undominated(candidates: list[Candidate]) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: (c.cost, c.error)):
        if all(
            candidate.log_error < other.log_error for other in kept if other.link == candidate.link
        ):
            kept.append(candidate)
    return kept


def _as_linear_model(form: Sum, is_polished: bool) -> LinearModel:
    terms = tuple(write_product(product) for product, _ in form.terms)
    solution = np.array([[form.constant], *([c] for _, c in form.terms)])
    return LinearModel(terms, 0, solution if is_polished else None, is_polished)


def _keeps_to_operators(model: LinearModel, criteria: Criteria) -> bool:
    used = {node.op for term in model.terms for node in walk(term) if isinstance(node, Call)}
    linear = {Op.ADD, Op.SUB, Op.MUL}
    return used <= criteria.operators | linear


def _if_safe(model: Expression, box: Array) -> Expression | None:
    simplified = simplify(model)
    return simplified if Tape([simplified]).is_safe(box) else None


def _unpolished(candidate: Candidate, problem: Problem, criteria: Criteria) -> LinearModel:
    targets, X = len(problem.means), problem.sample.X
    # Unrelated coefficients keep apart the terms that several targets weigh differently.
    apart = candidate._replace(coefficients=1.01 + np.arange(len(candidate.genes)) / 97)
    model = _as_linear_model(outer_sum(apart.expression()), is_polished=False)
    if not _keeps_to_operators(model, criteria):
        model = LinearModel(candidate.terms, 0)
    if targets == 1 or not criteria.prunes:
        return model
    nats = np.array(
        [
            describe(LinearModel((term,), 0, np.array([[0.0], [1.01]])), X).cost
            for term in model.terms
        ]
    )
    return model._replace(prices=np.outer(nats * criteria.parsimony * targets, np.ones(targets)))


def linear_models(
    candidates: list[Candidate],
    problem: Problem,
    table_maker: TableMaker,
    criteria: Criteria,
    threads: int,
) -> list[list[LinearModel]]:
    """The models worth refitting under each of the problem's losses."""
    ranked, targets = sorted(_undominated(candidates), key=criteria.rank), len(problem.means)
    models = [[LinearModel((), 1)] for _ in problem.losses]
    # Each loss also gets the other's best form, or luck in the search would choose between them.
    leaders = {c.link // TRANSFORMS: c for c in reversed(ranked)}
    guests = [(c, 1 - loss) for loss, c in leaders.items() if len(problem.losses) > 1]
    for candidate, loss in [*((c, c.link // TRANSFORMS) for c in ranked), *guests]:
        if candidate.link % TRANSFORMS == IDENTITY and candidate.genes:
            models[loss].append(_unpolished(candidate, problem, criteria))
    if targets > 1 or not ranked:
        return models
    polishers = [
        Polisher(problem.sample, each, criteria.box, criteria.parsimony) for each in problem.losses
    ]

    nudge = NUDGE * float(np.abs(problem.sample.Y).min() or problem.spreads[0])

    def improve(task: tuple[Candidate, int]) -> list[Expression | None]:
        """As it is, and in the forms that lie one step away for a person but not for the search."""
        candidate, loss = task
        rough = table_maker.target_from(candidate.link, candidate.expression())
        if not criteria.polishes:
            return [_if_safe(rough, criteria.box)]
        polished = polishers[loss].finish(rough)
        if polished is None:
            return []
        form = outer_sum(polished)
        others = [expanded(form)]
        if candidate.link % TRANSFORMS != IDENTITY and not candidate.is_exact:
            others.append(form._replace(constant=nudge))
        return [polished, *(polishers[loss].finish(write_sum(other)) for other in others if other)]

    count = POLISHED_ON_FEW_ROWS if problem.row_count < FEW_ROWS else POLISHED
    tasks = [(c, c.link // TRANSFORMS) for c in _worth_polishing(ranked, criteria, count)] + guests
    with ThreadPoolExecutor(threads) as pool:
        improved = list(pool.map(improve, tasks))
    for (_, loss), wholes in zip(tasks, improved, strict=True):
        for whole in filter(None, wholes):
            linear = _as_linear_model(outer_sum(whole), is_polished=True)
            if _keeps_to_operators(linear, criteria):
                models[loss].append(linear)
    return models
