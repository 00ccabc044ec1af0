"""The archive: children bid for its bins, and one stage files the winners and finds the champion.

The greatest bid is the same in whatever order the children come, and the stage's work does not
grow with the population.
"""

from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.team import alone, atomic_max, barrier, least, spread, teamwork
from madgp.search import costs
from madgp.search.base import UNFIT, log_progress
from madgp.search.settings import MAX_POPULATION
from madgp.search.terms.links import TRANSFORMS
from madgp.search.terms.state import BINS, SIZE_BINS, World, copy_individual, fitness

_WORST, _STEPS = 1024.0, 2.0**32  # a bid holds a fitness within ±this, in so many steps to 1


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
def bid(job: int, world: World) -> None:
    """Claim its bin for a finished child, if it beats the model there."""
    child, rules = world.slots[job].child, world.rules[0]
    place, score = child.link * SIZE_BINS + size_bin(child.nodes), _archive_fitness(child, rules)
    if score < _archive_fitness(world.individuals[len(world.slots) + place], rules):
        merit = 2 + int((_WORST - min(max(score, -_WORST), _WORST)) * _STEPS)
        atomic_max(world.claims, place, merit * MAX_POPULATION - 1 - job)


@shared
def likelier_loss(rules: Record, status: Record) -> int:
    best = 0
    for link in range(rules.losses * TRANSFORMS):
        best = link if status.link_fitness[link] < status.link_fitness[best] else best
    return best // TRANSFORMS


@alone
def _crown(world: World, place: int) -> None:
    status = world.status[0]
    status.generation += 1
    status.operations += world.claims[BINS]
    world.claims[BINS] = 0
    if place >= 0:
        status.champion = len(world.slots) + place
    champion = world.individuals[status.champion]
    if champion.shape != status.shape:
        status.shape, status.improved = champion.shape, status.generation
    if champion.alive:
        status.error, status.nodes, status.exact = champion.error, champion.nodes, champion.exact
    log_progress(status, status.generation)


@teamwork
def review(_: int, world: World) -> None:
    rules, status, archive = world.rules[0], world.status[0], world.individuals[len(world.slots) :]
    for place in spread(0, BINS):
        if world.claims[place]:
            job = MAX_POPULATION - 1 - world.claims[place] % MAX_POPULATION
            copy_individual(archive[place], world.slots[job].child)
            world.claims[place] = 0
    barrier()
    for link in spread(0, rules.losses * TRANSFORMS):
        best = UNFIT
        for place in range(link * SIZE_BINS, (link + 1) * SIZE_BINS):
            best = min(best, fitness(archive[place], rules.parsimony))
        status.link_fitness[link] = best
    barrier()
    best, champion, plain = UNFIT, -1, likelier_loss(rules, status) * TRANSFORMS
    for place in spread(plain * SIZE_BINS, (plain + TRANSFORMS) * SIZE_BINS):
        model = archive[place]
        # Exact models differ in error only by rounding, so the simplest of them is the best.
        is_seeing = rules.error_offsets[model.link] == rules.error_offsets[plain]
        is_exact = model.alive and model.exact and is_seeing
        score = model.cost - 1e6 if is_exact else fitness(model, rules.parsimony)
        if score < best:
            best, champion = score, place
    _crown(world, least(best, champion)[1])
