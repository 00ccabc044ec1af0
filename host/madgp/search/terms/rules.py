"""Fills the records that tell the stages of a problem and its settings."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.errors import MadgpError
from madgp.formulas.operators import OPERATORS
from madgp.formulas.parsing import table_formula
from madgp.numerics.compiled import Record
from madgp.search import costs, genes
from madgp.search.base import UNFIT
from madgp.search.knowledge import Knowledge
from madgp.search.problem import Problem
from madgp.search.settings import Settings
from madgp.search.templates import LONGEST, entry_of, templates
from madgp.search.terms import state
from madgp.search.terms.heuristics import Heuristics
from madgp.search.terms.links import TRANSFORMS, TableMaker
from madgp.search.terms.mutation import functions_among
from madgp_golden.program import payload_of

SELECTIONS = {
    "tournament": state.TOURNAMENT,
    "lexicase": state.LEXICASE,
    "age-fitness": state.AGE_FITNESS,
}
TARGET_SPAN = 6.0  # in deviations


def _set_definitions(definitions: Record, names: dict[int, str]) -> None:
    for gene, name in names.items():
        if (slot := payload_of(gene) - genes.FIRST_DEFINED) >= 0:
            body = genes.encode(table_formula(OPERATORS[name].program), names)
            definitions["lengths"][slot], definitions["genes"][slot, : len(body)] = len(body), body
            lines = max(len(code) for code, _ in entry_of(name))
            definitions["weights"][slot] = math.ceil(lines / LONGEST)


def _set_demands(demands: Record, problem: Problem, knowledge: Knowledge) -> None:
    """A column that the search does not see is left to finishing."""
    wanted = [(columns, 0) for columns in knowledge.required]
    wanted += [((column,), direction) for column, direction in knowledge.directions]
    for columns, direction in wanted:
        if len(variables := np.flatnonzero(np.isin(problem.view.used, columns))):
            k = demands["count"]
            demands["firsts"][k], demands["lasts"][k] = variables[0], variables[-1]
            demands["directions"][k], demands["count"] = direction, k + 1


def make_rules(
    problem: Problem, table_maker: TableMaker, settings: Settings, heuristics: Heuristics
) -> NDArray[Any]:
    if settings.selection not in SELECTIONS:
        choices = ", ".join(SELECTIONS)
        raise MadgpError(f"unknown selection {settings.selection!r}: choose from {choices}")
    array, operators = np.zeros(1, state.RULES), settings.operators or frozenset()
    rules, transforms, functions = array[0], table_maker.transforms, functions_among(operators)
    array["templates"], array["heuristics"] = templates(operators), tuple(heuristics)
    rules.seed, rules.selection = settings.seed, SELECTIONS[settings.selection]
    allowed = (gene for gene, name in table_maker.names.items() if name in operators)
    rules.operators = sum(1 << payload_of(gene) for gene in allowed)
    _set_definitions(rules["definitions"], table_maker.names)
    _set_demands(rules["demands"], problem, settings.knowledge)
    rules.function_count, rules.functions[: len(functions)] = len(functions), functions
    rules.tunes, rules.max_size = settings.tune_constants, settings.max_size
    rules.targets, rules.losses = len(problem.means), len(problem.losses)
    rules.weighted = problem.sample.weights is not None or not problem.losses[0].is_linear
    rules.transform_count, rules.transforms[: len(transforms)] = len(transforms), transforms
    rules.column_cost = costs.column_cost(problem.variables)
    set_links(array, problem, table_maker)
    return array


def set_links(array: NDArray[Any], problem: Problem, table_maker: TableMaker) -> None:
    rules = array[0]
    surveys = {link: table_maker.survey(link, problem.sample) for link in table_maker.links}
    # Under weights that follow a pilot, only the plain link knows a constant's true error.
    true_error = surveys[0].constant_error if problem.losses[0].needs_pilot else 1.0
    for place, (link, (deviation, constant_error)) in enumerate(surveys.items()):
        rules.columns[link] = problem.variables + place * (1 + rules.targets)
        rules.amplitude_units[link] = 1 / (TARGET_SPAN * deviation)
        rules.error_offsets[link] = table_maker.error_offset(link)
        rules.origins[link] = table_maker.origin(link)
        rules["demands"]["link_directions"][link] = table_maker.direction(link)
        rules.constant_errors[link] = constant_error
        rules.link_biases[link] = max(true_error / constant_error - 1, 0.0)


def make_islands(population: int, links: list[int], parsimony: float) -> NDArray[Any]:
    islands = np.zeros(max(population // state.ISLAND_SIZE, 1), state.ISLAND)
    borders = population * np.arange(len(islands) + 1) // len(islands)
    islands["first"], islands["last"] = borders[:-1], borders[1:]
    # Every other island fits the target as it is.
    plain = [link for link in links if link % TRANSFORMS == 0]
    others = sorted(set(links) - set(plain), key=lambda link: (link % TRANSFORMS, link))
    islands["link"][::2] = np.resize(plain, len(islands[::2]))
    islands["link"][1::2] = np.resize(others or plain[::-1], len(islands) // 2)
    islands["parsimony"], islands["best"], islands["worst"] = parsimony, UNFIT, UNFIT
    return islands
