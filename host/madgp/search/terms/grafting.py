"""Grafts a term into a sum at any depth of a formula.

Adding c·t to a subtree changes the model, to first order, by c·t times its derivative there. So one
regression ranks a whole pool of such t, each with all other constants free to follow.
"""

from madgp.backends.base import Batch
from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.linear_algebra import sweep
from madgp.numerics.random import below, coin
from madgp.numerics.team import alone
from madgp.search.genes import ADD, DIV, EXP, MUL, ZERO, is_sum, parent_of
from madgp.search.terms.admission import admit
from madgp.search.terms.canonical import tidy
from madgp.search.terms.draft import combine, push, push_range, push_term
from madgp.search.terms.mutation import mutate, push_factor
from madgp.search.terms.regression import LEAST_NOVELTY
from madgp.search.terms.screening import screen_scions, screens
from madgp.search.terms.state import MAX_TERMS, NEW_TERMS, TERM_GENES, World, append_term

SCION_GENES = 11
FIRST_STEP = 0.25  # of the linear estimate, since the other constants have yet to follow


@shared
def _push_model(draft: Record, parent: Record, origin: float) -> None:
    """The whole model as one sum, whose first coefficient is 1."""
    lead = parent.coefficients[0] + 1e-300
    for term in range(parent.count):
        if draft.length <= TERM_GENES:
            push_term(draft, parent, term)
        if draft.length <= 2 * TERM_GENES and term:
            combine(draft, MUL, parent.coefficients[term] / lead)
            push(draft, ADD)
    if coin(draft.stream):
        combine(draft, ADD, (parent.intercept + origin) / lead)


@shared
def _draft_stock(draft: Record, pool: Record, parent: Record, world: World) -> int:
    """Pool the terms that stay as they are, draft the one to graft on, and return the site."""
    stream, kind = draft.stream, below(draft.stream, 8)
    draft.length = 0
    if kind == 0:
        _push_model(draft, parent, world.rules[0].origins[parent.link])
    else:
        focus = below(stream, parent.count)
        for term in range(parent.count):
            if term != focus:
                append_term(pool, parent, term)
        push_term(draft, parent, focus)
    if kind > 2 and draft.length > 1:
        site = below(stream, draft.length - 1)
        while is_sum(draft.genes[parent_of(draft.genes, site, draft.length)]):
            site = parent_of(draft.genes, site, draft.length)
        return site
    # A new denominator, or a new exponent.
    if kind == 2:
        push(draft, ZERO)
        push(draft, EXP)
        push(draft, MUL)
        return int(draft.length - 3)
    combine(draft, DIV, 1.0)
    return int(draft.length - 2)


@shared
def propose_grafts(draft: Record, pool: Record, parent: Record, world: World) -> bool:
    if not 0 < parent.count <= MAX_TERMS - NEW_TERMS or world.rules[0].targets > 1:
        return False
    site = _draft_stock(draft, pool, parent, world)
    takes_poles, draft.takes_poles = draft.takes_poles, 1
    if draft.length > TERM_GENES - 4 or not admit(draft, pool, world):
        pool.count = 0
        return False
    pool.site, pool.inherited, draft.takes_poles = site, pool.count, takes_poles
    room = min(TERM_GENES - 3 - draft.length, SCION_GENES)
    if screens(draft, world):
        screen_scions(draft, pool, MAX_TERMS - pool.count, room, world)
        return True
    for _ in range(3 * NEW_TERMS):
        if pool.count < pool.inherited + NEW_TERMS:
            draft.length = 0
            push_factor(draft, parent, world, True)
            if coin(draft.stream) and draft.length <= room:
                mutate(draft, parent, world, True, 0)
            tidy(draft)
            if draft.length <= room:
                admit(draft, pool, world)
    return True


@shared
def graft_best(batch: Batch, job: int, workspace: Record, slot: Record, rules: Record) -> bool:
    """Make the slot's child from the best graft, if that promises more than it costs."""
    fit, pool, tuning = workspace.regression, workspace.pool, slot.tuning
    matrix, stock, least = fit.matrix, pool.inherited - 1, LEAST_NOVELTY * rules.rows
    own = pool.columns[stock]
    coefficient = matrix[own, 1] * pool.site_factor
    if not fit.active[stock] or coefficient == 0:
        return False
    for a in range(tuning.count):
        if matrix[tuning.columns[a], tuning.columns[a]] > least:
            sweep(matrix, tuning.columns[a], fit.columns, fit.pivot)
    best, scion = max(matrix[1, 1], 0.0), -1
    for term in range(pool.inherited, pool.count):
        j = pool.columns[term]
        if matrix[j, j] > least:
            score = (matrix[1, 1] - matrix[j, 1] * matrix[j, 1] / matrix[j, j]) * fit.prices[term]
            if score < best:
                best, scion = score, term
    return scion >= 0 and _graft(batch, job, workspace, slot.child, scion, coefficient)


@alone
def _graft(
    batch: Batch, job: int, workspace: Record, child: Record, scion: int, coefficient: float
) -> bool:
    """False if the term grows too long."""
    pool, draft, matrix = workspace.pool, workspace.editor, workspace.regression.matrix
    stock = pool.inherited - 1
    own, j = pool.columns[stock], pool.columns[scion]
    unit = portable.power_of_two(batch.shifts[job, j] - batch.shifts[job, own])
    draft.length = 0
    push_range(draft, pool.genes[stock], 0, pool.site + 1)
    push_term(draft, pool, scion)
    combine(draft, MUL, FIRST_STEP * unit * matrix[j, 1] / (matrix[j, j] * coefficient))
    push(draft, ADD)
    push_range(draft, pool.genes[stock], pool.site + 1, pool.lengths[stock])
    tidy(draft)
    child.count = 0
    for term in range(pool.inherited):
        append_term(child, pool, term)
    child.lengths[stock] = min(draft.length, TERM_GENES)
    for i in range(child.lengths[stock]):
        child.genes[stock, i] = draft.genes[i]
    return bool(draft.length <= TERM_GENES)
