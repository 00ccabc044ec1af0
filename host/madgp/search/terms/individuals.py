"""Individuals as the host sees them: as candidates, and as a checkpoint keeps them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.formulas.nodes import Column, Node, Sum, raised
from madgp.numerics.compiled import Record
from madgp.search import costs, genes
from madgp.search.base import Candidate
from madgp.search.linear import LinearModel
from madgp.search.terms import links, state
from madgp.search.terms.archiving import size_bin
from madgp.search.terms.links import IDENTITY, TRANSFORMS, TableMaker
from madgp_golden.program import VARIABLE, kind_of, operand, payload_of

Variables = Callable[[int], Node]


def _genes(individual: Record) -> list[list[int]]:
    lengths = individual.lengths[: individual.count].tolist()
    return [individual.genes[term, :length].tolist() for term, length in enumerate(lengths)]


def _cost(individual: Record) -> float:
    """As the archive charges it."""
    waves = int(individual.short_waves[: individual.count].sum())
    return float(individual.cost) + costs.UNSEEN_CYCLE * waves


def candidate(individual: Record, table_maker: TableMaker, variable: Variables) -> Candidate:
    link = int(individual.link)
    terms = tuple(genes.decode(own, variable, table_maker.names) for own in _genes(individual))
    parts = map(raised, terms, [1.0] * len(terms), individual.coefficients.tolist())
    return Candidate(
        terms,
        table_maker.target_from(link, Sum((*parts, float(individual.intercept))), variable),
        link,
        link // TRANSFORMS,
        link % TRANSFORMS == IDENTITY,
        float(individual.log_error),
        _cost(individual),
        bool(individual.exact),
    )


def undominated(archive: Iterable[Record]) -> list[Record]:
    kept: list[Record] = []
    least: dict[int, float] = {}
    alive = (each for each in archive if each.alive)
    for each in sorted(alive, key=_cost):
        if each.log_error < least.get(each.link, np.inf):
            least[each.link] = each.log_error
            kept.append(each)
    return kept


def as_it_stands(
    individual: Record, table_maker: TableMaker, variable: Variables = Column
) -> LinearModel:
    """With several targets, the search keeps only the first one's coefficients."""
    found = candidate(individual, table_maker, variable)
    scaling = table_maker.scalings[found.loss]
    if len(scaling.means) > 1:
        return LinearModel(found.terms)
    if not found.is_linear:
        return LinearModel((found.whole,), np.array([[0.0], [1.0]]))
    numbers = np.append(individual.intercept, individual.coefficients[: len(found.terms)])
    solution = numbers[:, None] * scaling.spreads
    solution[0] += scaling.means
    return LinearModel(found.terms, solution)


def to_json(individuals: Iterable[Record]) -> list[dict[str, Any]]:
    return [
        {
            "link": links.NAMES[each.link % TRANSFORMS],
            "loss": int(each.link // TRANSFORMS),
            "size": int(each.nodes),
            "terms": [" ".join(map(genes.spelling, own)) for own in _genes(each)],
        }
        for each in individuals
        if each.alive
    ]


def _read(to: Record, entry: dict[str, Any], variables: dict[int, int], known: list[int]) -> None:
    """Terms of columns that the search no longer has are left out. All else is measured anew."""
    link = links.NAMES.index(entry["link"]) + TRANSFORMS * entry["loss"]
    to.alive, to.link, to.count = link in known, link if link in known else IDENTITY, 0
    for text in entry["terms"] if to.alive else ():
        own = list(map(genes.spelt, text.split()))
        places = [i for i, gene in enumerate(own) if kind_of(gene) == VARIABLE]
        if all(payload_of(own[i]) in variables for i in places):
            for i in places:
                own[i] = operand(VARIABLE, variables[payload_of(own[i])])
            to.lengths[to.count], to.genes[to.count, : len(own)] = len(own), own
            to.count += 1


def from_json(lasting: dict[str, Any], population: int, table_maker: TableMaker) -> NDArray[Any]:
    """The population and then the archive."""
    used = table_maker.view.used.tolist()
    earlier = enumerate(lasting["columns"] or used)
    variables = {variable: used.index(column) for variable, column in earlier if column in used}
    individuals = np.zeros(population + state.BINS, state.INDIVIDUAL)
    for place, entry in zip(range(population), lasting["population"], strict=False):
        _read(individuals[place], entry, variables, table_maker.links)
    for entry in lasting["archive"]:
        link = links.NAMES.index(entry["link"]) + TRANSFORMS * entry["loss"]
        place = population + link * state.SIZE_BINS + size_bin(entry["size"])
        _read(individuals[place], entry, variables, table_maker.links)
    return individuals
