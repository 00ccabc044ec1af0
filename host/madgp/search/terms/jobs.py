"""The stages on either side of a back end's measurement: one writes a job, the other reads it."""

from madgp.backends.base import Batch
from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.random import below, chance, coin, open_stream
from madgp.search.base import UNFIT
from madgp.search.terms.admission import admit_all
from madgp.search.terms.breeding import breed
from madgp.search.terms.grafting import graft_best
from madgp.search.terms.links import TRANSFORMS
from madgp.search.terms.programs import write_job
from madgp.search.terms.regression import choose_terms, start_fit
from madgp.search.terms.scoring import gather, hold_out
from madgp.search.terms.selection import select
from madgp.search.terms.state import (
    AGE_FITNESS,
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
def prepare(job: int, batch: Batch, world: World, remeasured: int) -> None:
    workspace, slot, island = world.workspaces[job], world.slots[job], island_of(world, job)
    tuning, link = slot.tuning, island.link
    open_stream(workspace.editor.stream, world.rules[0].seed, world.status[0].generation, job)
    pool, draft = workspace.pool, workspace.editor
    pool.count = pool.inherited = pool.is_loosened = 0
    pool.site, draft.transform, draft.is_plain = -1, link % TRANSFORMS, island.plain_terms
    workspace.regression.most_terms = island.plain_terms if island.plain_terms else MAX_TERMS
    if remeasured != EVOLVE:
        slot.phase = BREEDING
        batch.lengths[job] = 0
        if remeasured + job >= len(world.individuals):
            return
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
        batch, job, workspace, tuning, world, link, slot.phase == TUNING_CHILD or pool.site >= 0
    )


@shared
def _has_constants(model: Record) -> bool:
    for term in range(model.count):
        for i in range(model.lengths[term]):
            if kind_of(model.genes[term, i]) == CONSTANT:
                return True
    return False


@shared
def _conclude_tuning(batch: Batch, job: int, world: World, island: Record) -> None:
    workspace, slot, rules = world.workspaces[job], world.slots[job], world.rules[0]
    tuning, child, trial, rates = slot.tuning, slot.child, workspace.trial, rules.heuristics
    slot.phase = FINISHED
    tuning.rounds += 1
    trial.link, trial.born = child.link, child.born
    gather(batch, job, workspace, rules, trial)
    # The equations number the terms as the pool does, so they are of no use if one has gone.
    if not trial.count == child.count == workspace.pool.count:
        return
    if not tuning.has_step or trial.error < tuning.residual:
        linearise(batch, job, workspace, tuning, rules)
        tuning.damping *= 0.1
        if tuning.has_step:
            # The better constants may have made other terms needless.
            choose_terms(workspace.regression, workspace.pool, rules)
            gather(batch, job, workspace, rules, trial)
            hold_out(batch, job, workspace.regression, rules, trial)
            is_pruned = trial.count != child.count
            copy_individual(child, trial)
            if is_pruned:
                tuning.has_step = 0
                slot.phase = TUNING_CHILD if tuning.rounds < rates.tuning_rounds else FINISHED
                return
    else:
        tuning.damping = max(10.0 * tuning.damping, 0.03)
    tuning.has_step = 1
    gain = -portable.log(max(1.0 - solve_step(tuning) / tuning.residual, 1e-6))
    rival = slot.parent_fitness if child.shape == slot.parent_shape else island.worst
    hope = fitness(child, island.parsimony) - rates.optimism * gain
    worthwhile = gain > rates.worthwhile * island.parsimony and hope < rival and not child.exact
    if worthwhile and tuning.rounds <= rates.tuning_rounds:
        slot.phase = TUNING_CHILD


@shared
def _conclude_breeding(batch: Batch, job: int, world: World, island: Record) -> None:
    workspace, slot, rules = world.workspaces[job], world.slots[job], world.rules[0]
    fit, child = workspace.regression, slot.child
    choose_terms(fit, workspace.pool, rules)
    gather(batch, job, workspace, rules, child)
    inherited = 0
    for term in range(workspace.pool.inherited):
        inherited += fit.active[term]
    is_parent = child.shape == slot.parent_shape and inherited == child.count
    if not child.alive or (is_parent and slot.parent_fitness < UNFIT):
        return
    hold_out(batch, job, fit, rules, child)
    slot.phase = FINISHED
    lag = fitness(child, island.parsimony) - island.worst
    has_hope = lag < rules.heuristics.tunable * island.parsimony
    if (
        rules.tunes
        and has_hope
        and not island.plain_terms
        and not child.exact
        and _has_constants(child)
    ):
        _start_tuning(slot)


@shared
def conclude(job: int, batch: Batch, world: World, remeasured: int) -> None:
    workspace, slot, island = world.workspaces[job], world.slots[job], island_of(world, job)
    rules = world.rules[0]
    if batch.lengths[job] == 0:
        return
    model = slot.child if remeasured == EVOLVE else world.individuals[remeasured + job]
    model.alive &= start_fit(batch, job, workspace, rules, island.parsimony)
    if model.alive and (remeasured != EVOLVE or workspace.pool.is_loosened):
        gather(batch, job, workspace, rules, model)
        hold_out(batch, job, workspace.regression, rules, model)
    if not model.alive or remeasured != EVOLVE:
        slot.phase = BREEDING
    elif slot.phase == TUNING_CHILD:
        _conclude_tuning(batch, job, world, island)
    elif workspace.pool.site >= 0:
        slot.phase = GRAFTED if graft_best(batch, job, workspace, slot, rules) else BREEDING
    else:
        _conclude_breeding(batch, job, world, island)
