"""The stage that ends a generation: children join their islands, and a stalled island restarts."""

from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.random import below, chance, open_stream, uniform
from madgp.search.base import UNFIT
from madgp.search.terms.archiving import likelier_loss
from madgp.search.terms.links import IDENTITY, TRANSFORMS
from madgp.search.terms.selection import displaced
from madgp.search.terms.state import BREEDING, FINISHED, World, copy_individual, fitness


@shared
def _restart(index: int, island: Record, world: World) -> None:
    """Start an island afresh, under a new link and a new price for size."""
    rules, status, stream = world.rules[0], world.status[0], island.stream
    open_stream(stream, rules.seed, status.generation, len(world.slots) + index)
    loss, rates = likelier_loss(rules, status), rules.heuristics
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
