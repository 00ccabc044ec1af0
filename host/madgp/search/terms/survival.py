"""The stages that end a generation: children join the archive and their islands."""

from madgp.backends.base import Batch
from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.random import below, chance, open_stream, uniform
from madgp.search import costs
from madgp.search.base import UNFIT
from madgp.search.terms.links import IDENTITY, TRANSFORMS
from madgp.search.terms.selection import displaced
from madgp.search.terms.state import BREEDING, FINISHED, SIZE_BINS, World, copy_individual, fitness


@shared
def size_bin(nodes: int) -> int:
    """Sizes that share a bin differ by about a tenth."""
    return min(nodes // 2, max(int(10.0 * portable.log(nodes)) - 17, 15), SIZE_BINS - 1)


@shared
def _archive_fitness(model: Record, rules: Record) -> float:
    """Islands must keep a wave until its frequency is tuned. The archive charges it as finishing
    may, so that it displaces no plain formula that finishing would prefer."""
    charge = 0.0
    for term in range(model.count):
        charge += rules.parsimony * costs.UNSEEN_CYCLE * model.short_waves[term]
    return float(fitness(model, rules.parsimony) + charge)


@shared
def _likelier_loss(rules: Record, status: Record) -> int:
    best = 0
    for link in range(rules.losses * TRANSFORMS):
        best = link if status.link_fitness[link] < status.link_fitness[best] else best
    return best // TRANSFORMS


@shared
def review(_: int, batch: Batch, world: World) -> None:
    """The one serial stage: file the finished children in the archive, and find the champion."""
    rules, status, archive = world.rules[0], world.status[0], world.individuals[len(world.slots) :]
    for job in range(len(world.slots)):
        status.operations += batch.lengths[job] * rules.rows
        child = world.slots[job].child
        if world.slots[job].phase == FINISHED:
            kept = archive[child.link * SIZE_BINS + size_bin(child.nodes)]
            if _archive_fitness(child, rules) < _archive_fitness(kept, rules):
                copy_individual(kept, child)
    for link in range(rules.losses * TRANSFORMS):
        status.link_fitness[link] = UNFIT
        for place in range(link * SIZE_BINS, (link + 1) * SIZE_BINS):
            score = fitness(archive[place], rules.parsimony)
            status.link_fitness[link] = min(status.link_fitness[link], score)
    best, first = UNFIT, _likelier_loss(rules, status) * TRANSFORMS * SIZE_BINS
    for place in range(first, first + TRANSFORMS * SIZE_BINS):
        model = archive[place]
        # Exact models differ in error only by rounding, so the simplest of them is the best.
        is_exact = (
            model.alive
            and model.exact
            and rules.error_offsets[model.link] == rules.error_offsets[first // SIZE_BINS]
        )
        score = model.cost - 1e6 if is_exact else fitness(model, rules.parsimony)
        if score < best:
            best, status.champion = score, len(world.slots) + place
    status.generation += 1
    champion = world.individuals[status.champion]
    if champion.shape != status.shape:
        status.shape, status.improved = champion.shape, status.generation
    if champion.alive:
        status.error, status.nodes, status.exact = champion.error, champion.nodes, champion.exact


@shared
def _restart(index: int, island: Record, world: World) -> None:
    """Start an island afresh, under a new link and a new price for size."""
    rules, status, stream = world.rules[0], world.status[0], island.stream
    open_stream(stream, rules.seed, status.generation, len(world.slots) + index)
    loss, rates = _likelier_loss(rules, status), rules.heuristics
    is_other = rules.losses > 1 and not chance(stream, rates.likelier_loss)
    first = (1 - loss if is_other else loss) * TRANSFORMS
    island.link = first + IDENTITY
    if chance(stream, rates.any_link):
        island.link = first + rules.transforms[below(stream, rules.transform_count)]
        rival = first + rules.transforms[below(stream, rules.transform_count)]
        if status.link_fitness[rival] < status.link_fitness[island.link]:
            island.link = rival
    dearest = rates.surcharge * max(portable.log(rates.crowded_error / status.error), 0.0)
    island.surcharge = dearest * uniform(stream)
    island.parsimony = rules.parsimony + island.surcharge
    is_plain = status.error < rates.crowded_error and chance(stream, rates.plain_islands)
    island.plain_terms = 1 + below(stream, 3) if is_plain else 0
    island.improved = status.generation
    island.best = island.worst = UNFIT
    for place in range(island.first, island.last):
        world.individuals[place].alive = world.individuals[place].count = 0
        world.slots[place].phase = BREEDING


@shared
def survive(index: int, world: World, is_new_epoch: int) -> None:
    island, rules, status = world.islands[index], world.rules[0], world.status[0]
    island.parsimony = rules.parsimony + island.surcharge
    for job in range(island.first, island.last):
        slot = world.slots[job]
        if slot.phase == FINISHED:
            place = displaced(slot.child, island, world)
            if place >= 0:
                copy_individual(world.individuals[place], slot.child)
    best, worst = UNFIT, -UNFIT
    for place in range(island.first, island.last):
        score = fitness(world.individuals[place], island.parsimony)
        best, worst = min(best, score), max(worst, score)
    if best < island.best - island.parsimony or is_new_epoch:
        island.improved, island.best = status.generation, best
    island.worst = worst
    if status.generation - island.improved > rules.heuristics.patience:
        _restart(index, island, world)
