"""Holds finished formulas to the columns and directions that the user demands."""

from collections.abc import Sized

import numpy as np

from madgp.errors import MadgpError, listed
from madgp.formulas.monotony import is_monotonic
from madgp.formulas.nodes import Column, Node, columns_of, map_columns
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.search.base import Archive
from madgp.search.knowledge import Knowledge
from madgp.search.linear import LinearModel
from madgp.search.losses import Loss
from madgp.search.refit import Refitter

# In log error. A formula that works through a required column is preferred to one that merely
# mentions it, at up to three times the error.
TOKEN_USE = portable.log(3.0)
SURE_GAIN = 10.0  # nats: more than the best of many ways to mention a column gains by chance
CRUCIAL = 10.0  # by which the error grows without a column that a formula works through


def is_met(formula: Node, knowledge: Knowledge, box: Array) -> bool:
    """`box` is that of the training rows."""
    used = columns_of([formula]) | set(knowledge.groups)
    return all(used.intersection(own) for own in knowledge.required) and all(
        is_monotonic(formula, column, sign, box) for column, sign in knowledge.directions
    )


def check_any_left(models: Sized, knowledge: Knowledge) -> None:
    if not models:
        names = knowledge.columns
        wants = [f"uses {listed([names[own[0]] for own in knowledge.required])}"] * bool(
            knowledge.required
        )
        wants += [
            f"{'rises' if sign > 0 else 'falls'} with {names[j]!r}"
            for j, sign in knowledge.directions
        ]
        raise MadgpError(
            f"no formula that was found {' and '.join(wants) or 'is short enough'}: drop a "
            "constraint, or loosen the template, the operators or max_size"
        )


def with_required(model: LinearModel, knowledge: Knowledge) -> LinearModel:
    """With a linear term for each required column that it lacks, yet to be fitted."""
    lacking = (own[0] for own in knowledge.required if not model.variables.intersection(own))
    return LinearModel((*model.terms, *map(Column, lacking)))


def _holding(term: Node, values: dict[int, float]) -> Node:
    return map_columns(term, lambda c: values[c.position] - c.shift if c.position in values else c)


def token_charges(models: list[LinearModel], archive: Archive, loss: Loss) -> Array:
    """For each required column that a model does not rest on, and that brings it no gain."""
    problem, charges = archive.problem.on_sample(), np.zeros(len(models))
    refit, middles = Refitter(problem, loss), portable.middle_of(problem.sample.X, axis=0)
    for own in archive.settings.knowledge.required if models else ():
        held = {j: float(middles[j]) for j in own}
        frozen = [LinearModel(tuple(_holding(term, held) for term in m.terms)) for m in models]
        errors = (
            np.array([fit.error for fit in refit([*frozen, *models])]).reshape(2, -1)
            + problem.resolution
        )
        worth = portable.exp(archive.parsimony * SURE_GAIN)
        does_work = (worth * errors[1] < errors[0].min()) | (errors[0] > CRUCIAL * errors[1])
        charges += TOKEN_USE * ~does_work
    return charges
