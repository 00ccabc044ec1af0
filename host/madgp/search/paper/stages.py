"""A generation's stages: breed each child, score it from its moments, and keep the best parent."""

import math

from madgp.backends.base import Batch
from madgp.backends.engine import DeviceArray
from madgp.numerics.compiled import Record, shared
from madgp.numerics.portable import power_of_two
from madgp.numerics.random import below, open_stream
from madgp.numerics.team import alone, atomic_add, barrier, least, spread, teamwork
from madgp.search.base import UNFIT, log_progress
from madgp.search.paper.genome import draw_gene, mutate_gene, run_stack
from madgp.search.paper.learners import FLOORS, SCRATCH, learn
from madgp.search.paper.programs import write_program
from madgp.search.paper.state import Population, World
from madgp_golden.moments import GROUPS, pair_index

# Rounding to 18 bits leaves a sum of other terms about this many squared levels from them.
LEAST_NOVELTY = 16.0
OVERFLOWED = 3.4e38  # the primitives saturate where IEEE arithmetic gives infinity


@shared
def _tournament(stream: Record, parents: Population, entrants: int) -> int:
    winner = below(stream, len(parents.scores))
    for _ in range(entrants - 1):
        entrant = below(stream, len(parents.scores))
        if parents.scores[entrant].error < parents.scores[winner].error:
            winner = entrant
    return winner


@shared
def breed(job: int, first: int, batch: Batch, world: World) -> None:
    """Make child `first + job`, and write its program."""
    rules, own, child = world.rules[0], world.workspace.jobs[job], first + job
    stream, generation = own.stream, world.status[0].generation
    genes, nodes = world.children.genomes[child], world.workspace.nodes[job]
    open_stream(stream, rules.seed, generation, child)
    if generation == 0:
        for i in range(len(genes)):
            genes[i] = draw_gene(stream, rules)
    else:
        parent = world.parents.genomes[_tournament(stream, world.parents, rules.entrants)]
        for i in range(len(genes)):
            genes[i] = mutate_gene(parent[i], stream, rules)
    length, terms = write_program(batch.code[job], nodes, run_stack(genes, nodes), rules)
    batch.lengths[job], own.columns = length, 1 + terms + rules.targets
    score = world.children.scores[child]
    # Operators have about as many leaves, and each term has a coefficient and a product.
    score.nodes = 2 * length + terms
    atomic_add(world.operations, 0, length * rules.rows)


@alone
def _set_error(score: Record, error: float) -> None:
    score.error = error


@teamwork
def score(job: int, first: int, batch: Batch, world: World) -> None:
    rules, work = world.rules[0], world.workspace
    columns, products = work.jobs[job].columns, work.products[job]
    units, floors = work.vectors[job, SCRATCH], work.vectors[job, FLOORS]
    for i in spread(0, columns):
        units[i] = power_of_two(-batch.shifts[job, i])
        is_finite = batch.lows[job, i] > -OVERFLOWED and batch.highs[job, i] < OVERFLOWED
        floors[i] = LEAST_NOVELTY * units[i] * units[i] if is_finite else UNFIT
    barrier()
    for i in range(columns):
        for j in spread(0, i + 1):
            sums, unit, total = batch.moments[job, pair_index(i, j)], units[i] * units[j], 0
            for group in range(GROUPS):
                total += sums[group]
            products[0, i, j] = products[0, j, i] = total * unit
            for layer in range(1, len(products)):
                products[layer, i, j] = products[layer, j, i] = sums[layer - 1] * unit
    barrier()
    error = learn(job, work, rules, columns - 1 - rules.targets)
    _set_error(world.children.scores[first + job], error)


@shared
def _first_extreme(scores: DeviceArray, sign: float) -> int:
    best, place = math.inf, 0
    for child in spread(0, len(scores)):
        if sign * scores[child].error < best:
            best, place = sign * scores[child].error, child
    return least(best, place)[1]


@alone
def _crown(world: World, best: int, worst: int) -> None:
    status, scores = world.status[0], world.children.scores
    if status.generation:
        scores[worst].error, scores[worst].nodes = status.error, status.nodes
        best = worst if status.error <= scores[best].error else best
    status.champion, status.error, status.nodes = best, scores[best].error, scores[best].nodes
    status.operations += world.operations[0]
    world.operations[0] = 0
    log_progress(status, status.generation)
    status.generation += 1


@teamwork
def keep_best(_: int, world: World) -> None:
    """The best parent replaces the worst child."""
    status, children = world.status[0], world.children
    best, worst = _first_extreme(children.scores, 1.0), _first_extreme(children.scores, -1.0)
    for i in spread(0, children.genomes.shape[1] if status.generation else 0):
        children.genomes[worst, i] = world.parents.genomes[status.champion, i]
    _crown(world, best, worst)
