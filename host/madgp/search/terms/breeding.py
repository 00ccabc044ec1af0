"""Makes the pool from which a child picks its terms: a parent's, and a brood of new ones."""

import math

from madgp.numerics.compiled import Record, shared
from madgp.numerics.random import below, chance, coin
from madgp.search.genes import ABS, LOG, MUL, ONE, SQRT, power_gene
from madgp.search.terms.admission import admit
from madgp.search.terms.canonical import tidy
from madgp.search.terms.draft import push, push_term
from madgp.search.terms.grafting import propose_grafts
from madgp.search.terms.links import LOGARITHM, POWERS, TRANSFORMS
from madgp.search.terms.mutation import (
    loosen,
    mutate,
    push_factor,
    wrap,
)
from madgp.search.terms.screening import screen_terms, screens
from madgp.search.terms.state import NEW_TERMS, POOL_SIZE, SIZE_BINS, TERM_GENES, World, append_term
from madgp_golden.program import VARIABLE, kind_of, operand, payload_of


@shared
def _draft_term(draft: Record, parent: Record, world: World, transform: int, focus: int) -> None:
    """Draft a new term, from the parent's term `focus` unless that is negative."""
    stream, rates = draft.stream, world.rules[0].heuristics
    plain = draft.is_plain != 0 or chance(stream, rates.plain)
    wants_log = transform == LOGARITHM and (coin(stream) or coin(stream))
    draft.length = 0
    if parent.count == 0 or (focus < 0 and chance(stream, rates.fresh)):
        push_factor(draft, parent, world, plain)
        if coin(stream) and draft.length <= TERM_GENES:
            mutate(draft, parent, world, plain, 0)
    else:
        push_term(draft, parent, focus if focus >= 0 else below(stream, parent.count))
        is_log = wants_log and draft.genes[draft.length - 1] == LOG
        mutate(draft, parent, world, plain, 1 if is_log else 0)
    if wants_log and draft.genes[draft.length - 1] != LOG:
        wrap(draft, parent, world, LOG, plain or coin(stream))


@shared
def _admit_variables(draft: Record, pool: Record, world: World, transform: int, room: int) -> None:
    variables = world.box.shape[1]
    first = below(draft.stream, variables)
    for i in range(min(variables, room)):
        draft.length = 0
        push(draft, operand(VARIABLE, (first + i) % variables))
        if transform == LOGARITHM:
            push(draft, LOG)
        admit(draft, pool, world)


@shared
def _draft_from_logarithm(draft: Record, world: World, link: int) -> None:
    """The product that an archived model of the target's logarithm stands for, with its signs."""
    stream, first = draft.stream, link - link % TRANSFORMS + LOGARITHM
    model = world.individuals[len(world.slots) + first * SIZE_BINS + below(stream, SIZE_BINS // 2)]
    draft.length = 0
    push(draft, ONE)
    for term in range(model.count * model.alive):
        power, start = model.coefficients[term] * POWERS[link % TRANSFORMS], draft.length
        halves = int(math.floor(2.0 * min(max(power, -4.0), 4.0) + 0.5))
        if start + model.lengths[term] < 2 * TERM_GENES:
            push_term(draft, model, term)
            if draft.genes[draft.length - 1] != LOG or halves == 0:
                draft.length = start
                continue
            draft.length -= 1 + (draft.genes[draft.length - 2] == ABS)
            if halves % 2:
                push(draft, SQRT)
            push(draft, power_gene(halves if halves % 2 else halves // 2))
            push(draft, MUL)
    tidy(draft)


@shared
def _variables(individual: Record, term: int) -> int:
    """A bit for each variable of a term. In a wide table, several share one."""
    bits = 0
    for i in range(individual.lengths[term]):
        if kind_of(individual.genes[term, i]) == VARIABLE:
            bits |= 1 << (payload_of(individual.genes[term, i]) % 61)
    return bits


@shared
def breed(workspace: Record, parent: Record, mate: Record, world: World, link: int) -> None:
    draft, pool, rules = workspace.editor, workspace.pool, world.rules[0]
    transform = link % TRANSFORMS
    stream, rates = draft.stream, rules.heuristics
    if world.box.shape[1] == 0:
        return
    draft.takes_poles = chance(stream, rates.poles)
    tunes = rules.tunes and not draft.is_plain
    if tunes and chance(stream, rates.graft) and propose_grafts(draft, pool, parent, world):
        return
    focus = below(stream, parent.count) if parent.count and chance(stream, rates.focus) else -1
    withheld = focus if chance(stream, rates.withhold) else -1
    ruined = _variables(parent, focus) if withheld >= 0 and chance(stream, rates.ruin) else 0
    if focus >= 0 and tunes and chance(stream, rates.loosen):
        loosen(draft, parent, focus, world)
        tidy(draft)
        pool.is_loosened = admit(draft, pool, world)
        withheld = focus if pool.is_loosened else withheld
    for term in range(parent.count):
        if term != withheld and not _variables(parent, term) & ruined:
            append_term(pool, parent, term)
    pool.inherited = pool.count
    if pool.is_loosened:
        return
    if screens(draft, world):
        screen_terms(draft, pool, parent, focus, world)
        return
    limit = min(pool.count + NEW_TERMS, POOL_SIZE)
    if parent.count == 0 and (coin(stream) or coin(stream)):
        _admit_variables(draft, pool, world, transform, limit - pool.count)
    if pool.count < limit and transform != LOGARITHM and chance(stream, rates.from_logarithm):
        _draft_from_logarithm(draft, world, link)
        admit(draft, pool, world)
    if focus < 0 and chance(stream, rates.crossover):
        for term in range(mate.count):
            if pool.count < limit:
                draft.length = 0
                push_term(draft, mate, term)
                admit(draft, pool, world)
    for _ in range(3 * (limit - pool.count)):
        if pool.count < limit:
            _draft_term(draft, parent, world, transform, focus)
            if draft.length <= 3 * TERM_GENES + 8:
                tidy(draft)
                admit(draft, pool, world)
