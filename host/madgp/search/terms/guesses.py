"""Brings the user's guesses into a search, as children that are yet to be tuned."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.formulas.algebra import simplify, term, terms_of
from madgp.formulas.nodes import Column, Node, map_columns
from madgp.search import genes
from madgp.search.base import UNFIT, Candidate
from madgp.search.problem import Problem
from madgp.search.terms import state
from madgp.search.terms.links import IDENTITY, TRANSFORMS, TableMaker

COPIES = 4  # of each, on different islands
LAG = 0.3  # behind the search's best, in log error: polished, but not in place of its own


def terms(guess: Node, problem: Problem, table_maker: TableMaker) -> list[list[int]]:
    """Those that are too long for an individual, or have an unknown operator, are left out."""
    used, first = problem.view.used.tolist(), problem.raw.block.X[0].tolist()

    def variable(column: Column) -> Node:
        if column.position not in used:
            return float(first[column.position] - column.shift)
        return map_columns(
            problem.conditioning.seen(column), lambda c: Column(used.index(c.position))
        )

    found = []
    for factors, _ in terms_of(simplify(map_columns(guess, variable)))[0]:
        with suppress(KeyError):
            found.append(genes.encode(term(factors), table_maker.names))
    return [own for own in found if len(own) <= state.TERM_GENES][: state.MAX_TERMS]


def seeded_slots(guesses: Sequence[list[list[int]]], islands: NDArray[Any]) -> NDArray[Any]:
    slots = np.zeros(islands["last"][-1], state.SLOT)
    plain = islands[islands["link"] % TRANSFORMS == IDENTITY]
    places = [
        (i.first + k, i.link)
        for k in range(state.ISLAND_SIZE)
        for i in plain
        if i.first + k < i.last
    ]
    for (place, link), guess in zip(places[: COPIES * len(guesses)], cycle(guesses)):
        slot, child = slots[place], slots[place]["child"]
        slot["phase"], slot["parent_fitness"] = state.GRAFTED, UNFIT
        child["alive"], child["link"], child["count"] = 1, link, len(guess)
        for k, own in enumerate(guess):
            child["lengths"][k], child["genes"][k, : len(own)] = len(own), own
    return slots


def as_candidates(
    guesses: Sequence[Node], found: Sequence[Candidate], parsimony: float
) -> list[Candidate]:
    """So that finishing tries each whole, even one that the search could not hold."""
    best = min(found, key=lambda each: each.log_error + parsimony * each.cost)
    return [
        Candidate((), guess, -2 - k, best.loss, False, best.log_error + LAG, best.cost, False)
        for k, guess in enumerate(guesses)
    ]
