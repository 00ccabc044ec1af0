"""The stages on either side of a back end's measurement: one writes a job, the other reads it."""

from madgp.backends.base import Batch
from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.random import below, chance, coin, open_stream
from madgp.numerics.team import alone, atomic_add, teamwork
from madgp.search.base import UNFIT
from madgp.search.terms.admission import admit_all
from madgp.search.terms.archiving import bid
from madgp.search.terms.breeding import breed
from madgp.search.terms.demands import charge_demands
from madgp.search.terms.grafting import graft_best
from madgp.search.terms.links import TRANSFORMS
from madgp.search.terms.programs import write_job
from madgp.search.terms.regression import choose_terms, start_fit
from madgp.search.terms.scoring import gather, hold_out
from madgp.search.terms.selection import select
from madgp.search.terms.state import (
    AGE_FITNESS,
    BINS,
    BREEDING,
    FINISHED,
    GRAFTED,
    MAX_TERMS,
    SIZE_BINS,
    TUNING_CHILD,
    World,
    copy_individual,
    fitness,
    island_of,
)
from madgp.search.terms.tuning import linearise, pool_step, solve_step
from madgp_golden.program import CONSTANT, kind_of

# In place of the first individual to be measured again, for an ordinary generation.
EVOLVE = -1

NEWCOMERS = 0.05  # the share of children that start a new line, under age-fitness selection

FIRST_DAMPING = 0.01


@shared
def _breed_child(workspace: Record, slot: Record, island: Record, world: World) -> None:
    stream, rules, members = workspace.editor.stream, world.rules[0], world.individuals
    generation, rates = world.status[0].generation, rules.heuristics
    parent, mate = members[select(stream, island, world)], members[select(stream, island, world)]
    if not island.plain_terms and chance(stream, rates.migration):
        link = island.link
        if rules.losses > 1:
            link = link % TRANSFORMS + TRANSFORMS * below(stream, rules.losses)
        bins = len(world.slots) + link * SIZE_BINS
        mate = members[bins + below(stream, SIZE_BINS)]
        if not mate.alive or coin(stream):
            mate = members[below(stream, len(world.slots))]
    slot.child.alive, slot.child.link, slot.child.born = 1, island.link, parent.born
    if not parent.alive or (rules.selection == AGE_FITNESS and chance(stream, NEWCOMERS)):
        parent = workspace.trial
        parent.alive = parent.count = parent.shape = 0
        slot.child.born = generation
    slot.parent_shape, slot.parent_fitness = parent.shape, fitness(parent, island.parsimony)
    breed(workspace, parent, mate, world, island.link)


@shared
def _start_tuning(slot: Record) -> None:
    slot.phase = TUNING_CHILD
    slot.tuning.rounds, slot.tuning.has_step, slot.tuning.damping = 0, 0, FIRST_DAMPING


@shared
def prepare(place: int, first: int, batch: Batch, world: World, remeasured: int) -> None:
    job = first + place
    workspace, slot, island = world.workspaces[place], world.slots[job], island_of(world, job)
    tuning, link = slot.tuning, island.link
    open_stream(workspace.editor.stream, world.rules[0].seed, world.status[0].generation, job)
    pool, draft = workspace.pool, workspace.editor
    pool.count = pool.inherited = pool.is_loosened = 0
    pool.site, draft.transform, draft.is_plain = -1, link % TRANSFORMS, island.plain_terms
    workspace.regression.most_terms = island.plain_terms if island.plain_terms else MAX_TERMS
    if remeasured != EVOLVE:
        slot.phase = BREEDING
        batch.lengths[place] = 0
        individual = world.individuals[remeasured + job]
        if not individual.alive:
            return
        link, draft.transform = individual.link, individual.link % TRANSFORMS
        admit_all(draft, pool, individual, world)
    elif slot.phase == GRAFTED:
        admit_all(draft, pool, slot.child, world)
        pool.is_loosened = 1
        _start_tuning(slot)
    elif slot.phase == TUNING_CHILD:
        share = 1.0 if tuning.has_step else 0.0
        while not pool_step(workspace, slot.child, tuning, world, share):
            share = share / 4 if share > 0.05 else 0.0
    else:
        slot.phase = BREEDING
        _breed_child(workspace, slot, island, world)
        if workspace.pool.is_loosened:
            _start_tuning(slot)
    write_job(
        batch, place, workspace, tuning, world, link, slot.phase == TUNING_CHILD or pool.site >= 0
    )


@shared
def _has_constants(model: Record) -> bool:
    for term in range(model.count):
        for i in range(model.lengths[term]):
            if kind_of(model.genes[term, i]) == CONSTANT:
                return True
    return False


@alone
def _count_round(slot: Record, trial: Record) -> None:
    slot.tuning.rounds += 1
    trial.link, trial.born = slot.child.link, slot.child.born


@alone
def _take_step(slot: Record, trial: Record) -> None:
    slot.tuning.has_step = trial.count == slot.child.count
    copy_individual(slot.child, trial)


@alone
def _damp(tuning: Record, is_better: bool, residual: float) -> None:
    tuning.has_step = 1
    if is_better:
        tuning.residual, tuning.damping = residual, 0.1 * tuning.damping
    else:
        tuning.damping = max(10.0 * tuning.damping, 0.03)


@shared
def _tunes_on(batch: Batch, place: int, world: World, slot: Record, island: Record) -> bool:
    """Judge the step just measured, and find the next. False if none is worth a job."""
    workspace, rules = world.workspaces[place], world.rules[0]
    tuning, child, trial, rates = slot.tuning, slot.child, workspace.trial, rules.heuristics
    _count_round(slot, trial)
    gather(batch, place, workspace, rules, trial)
    # The equations number the terms as the pool does, so they are of no use if one has gone.
    if not trial.count == child.count == workspace.pool.count:
        return False
    has_stepped = tuning.has_step
    is_better = not has_stepped or trial.error < tuning.residual
    _damp(tuning, is_better, workspace.regression.residual)
    if is_better:
        linearise(batch, place, workspace, tuning, rules)
    if is_better and has_stepped:
        # The better constants may have made other terms needless.
        choose_terms(workspace.regression, workspace.pool, rules)
        gather(batch, place, workspace, rules, trial)
        hold_out(batch, place, workspace.regression, rules, trial)
        _take_step(slot, trial)
        if not tuning.has_step:
            return bool(tuning.rounds < rates.tuning_rounds)
    gain = -portable.log(max(1.0 - solve_step(tuning) / tuning.residual, 1e-6))
    rival = slot.parent_fitness if child.shape == slot.parent_shape else island.worst
    hope = fitness(child, island.parsimony) - rates.optimism * gain
    worthwhile = gain > rates.worthwhile * island.parsimony and hope < rival and not child.exact
    return bool(worthwhile and tuning.rounds <= rates.tuning_rounds)


@shared
def _after_breeding(batch: Batch, place: int, world: World, slot: Record, island: Record) -> int:
    """Choose the child's terms, and return the slot's next phase."""
    workspace, rules = world.workspaces[place], world.rules[0]
    fit, child = workspace.regression, slot.child
    choose_terms(fit, workspace.pool, rules)
    gather(batch, place, workspace, rules, child)
    inherited = 0
    for term in range(workspace.pool.inherited):
        inherited += fit.active[term]
    is_parent = child.shape == slot.parent_shape and inherited == child.count
    if not child.alive or (is_parent and slot.parent_fitness < UNFIT):
        return BREEDING
    hold_out(batch, place, fit, rules, child)
    lag = fitness(child, island.parsimony) - island.worst
    has_hope = lag < rules.heuristics.tunable * island.parsimony
    tunes = rules.tunes and has_hope and not island.plain_terms and not child.exact
    return TUNING_CHILD if tunes and _has_constants(child) else FINISHED


@alone
def _enter(phase: int, job: int, lines: int, draft: Record, world: World) -> None:
    slot = world.slots[job]
    if phase == TUNING_CHILD and slot.phase != TUNING_CHILD:
        _start_tuning(slot)
    slot.phase = phase
    if phase == FINISHED:
        charge_demands(slot.child, draft, world)
        bid(job, world)
    atomic_add(world.claims, BINS, lines * world.rules[0].rows)


@alone
def _drop(model: Record) -> None:
    model.alive = 0


@teamwork
def conclude(place: int, first: int, batch: Batch, world: World, remeasured: int) -> None:
    if batch.lengths[place] == 0:
        return
    job, workspace, rules = first + place, world.workspaces[place], world.rules[0]
    slot, island = world.slots[job], island_of(world, job)
    model = slot.child if remeasured == EVOLVE else world.individuals[remeasured + job]
    if not start_fit(batch, place, workspace, rules, island.parsimony):
        _drop(model)
    if model.alive and (remeasured != EVOLVE or workspace.pool.is_loosened):
        gather(batch, place, workspace, rules, model)
        hold_out(batch, place, workspace.regression, rules, model)
    if remeasured != EVOLVE:
        charge_demands(model, workspace.editor, world)
        return
    if not model.alive:
        phase = BREEDING
    elif slot.phase == TUNING_CHILD:
        phase = TUNING_CHILD if _tunes_on(batch, place, world, slot, island) else FINISHED
    elif workspace.pool.site >= 0:
        phase = GRAFTED if graft_best(batch, place, workspace, slot, rules) else BREEDING
    else:
        phase = _after_breeding(batch, place, world, slot, island)
    _enter(phase, job, batch.lengths[place], workspace.editor, world)
