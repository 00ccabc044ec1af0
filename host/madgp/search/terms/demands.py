"""Steers the search to models that use the required variables, and rise or fall as they should.

This looks only at some rows. Finishing proves the directions.
"""

from madgp.numerics.compiled import Record, shared
from madgp.numerics.team import alone
from madgp.search.genes import constant_gene
from madgp.search.terms.draft import value_on
from madgp.search.terms.state import World
from madgp_golden.program import VARIABLE, operand

UNMET = 30.0  # in log error: more than any fit can gain
STEPS = 48  # across a variable's range, each on another row
_ROUNDING = 1e-9


@shared
def _uses(model: Record, term: int, first: int, last: int) -> bool:
    for i in range(model.lengths[term]):
        if operand(VARIABLE, first) <= model.genes[term, i] <= operand(VARIABLE, last):
            return True
    return False


@shared
def _value_at(
    value: float, variable: int, row: int, model: Record, draft: Record, world: World
) -> float:
    """Of the terms that depend on the variable, when it has that value in a probe's row."""
    total, cells = 0.0, world.probes[row % len(world.probes)]
    for term in range(model.count):
        if _uses(model, term, variable, variable):
            for i in range(model.lengths[term]):
                gene = model.genes[term, i]
                draft.genes[i] = (
                    constant_gene(value) if gene == operand(VARIABLE, variable) else gene
                )
            own = value_on(cells, draft.genes, 0, model.lengths[term], draft, world.rules[0])
            total += model.coefficients[term] * own
    return total


@shared
def _keeps_direction(
    model: Record, variable: int, sign: float, draft: Record, world: World
) -> bool:
    low, step = world.box[0, variable], (world.box[1, variable] - world.box[0, variable]) / STEPS
    for k in range(STEPS):
        before = _value_at(low + k * step, variable, k, model, draft, world)
        after = _value_at(low + (k + 1) * step, variable, k, model, draft, world)
        if sign * (after - before) < -_ROUNDING * abs(before):
            return False
    return True


@alone
def charge_demands(model: Record, draft: Record, world: World) -> None:
    demands = world.rules[0].demands
    for k in range(demands.count):
        first, is_used, has_pole = demands.firsts[k], False, False
        for term in range(model.count):
            is_used |= _uses(model, term, first, demands.lasts[k])
            has_pole |= model.poles[term] != 0
        is_met = is_used
        if demands.directions[k]:
            sign = demands.directions[k] * demands.link_directions[model.link]
            is_met = not is_used or (
                sign != 0 and not has_pole and _keeps_direction(model, first, sign, draft, world)
            )
        if not is_met:
            model.log_error, model.exact = model.log_error + UNMET, 0
