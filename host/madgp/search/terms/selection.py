"""Who breeds, and who makes way for a child, within one island."""

from madgp.numerics.compiled import Record, shared
from madgp.numerics.random import below
from madgp.search.terms.state import AGE_FITNESS, LEXICASE, World, fitness
from madgp_golden.moments import GROUPS

TOURNAMENT_SIZE = 2


@shared
def _tournament(stream: Record, island: Record, world: World) -> int:
    winner, best = -1, 0.0
    for _ in range(TOURNAMENT_SIZE):
        entrant = island.first + below(stream, island.last - island.first)
        score = fitness(world.individuals[entrant], island.parsimony)
        if winner < 0 or score < best:
            winner, best = entrant, score
    return winner


@shared
def _priced_error(member: Record, group: int, parsimony: float) -> float:
    return float(member.group_errors[group] * (1.0 + parsimony * member.cost))


@shared
def _lexicase(stream: Record, island: Record, world: World) -> int:
    """ε-lexicase, with the groups of rows as cases and their mean deviation as ε."""
    members, size = world.individuals, island.last - island.first
    left = 0  # a bit for each member still in
    for i in range(size):
        left |= members[island.first + i].alive << i
    if left == 0:
        return int(island.first)
    group, stride = below(stream, GROUPS), 1 + 2 * below(stream, GROUPS // 2)
    for _ in range(GROUPS):
        group = (group + stride) % GROUPS
        best, total, count = 1e300, 0.0, 0
        for i in range(size):
            if left >> i & 1:
                error = _priced_error(members[island.first + i], group, island.parsimony)
                best, total, count = min(best, error), total + error, count + 1
        deviation = 0.0
        for i in range(size):
            if left >> i & 1:
                error = _priced_error(members[island.first + i], group, island.parsimony)
                deviation += abs(error - total / count) / count
        for i in range(size):
            if _priced_error(members[island.first + i], group, island.parsimony) > best + deviation:
                left &= ~(1 << i)
    winner = below(stream, size)
    while not left >> winner & 1:
        winner = (winner + 1) % size
    return int(island.first + winner)


@shared
def select(stream: Record, island: Record, world: World) -> int:
    scheme = world.rules[0].selection
    if scheme == LEXICASE:
        return _lexicase(stream, island, world)
    if scheme == AGE_FITNESS:
        return int(island.first + below(stream, island.last - island.first))
    return _tournament(stream, island, world)


@shared
def displaced(child: Record, island: Record, world: World) -> int:
    """The member that the child replaces, or −1. A member of its own shape is its only rival."""
    members, score = world.individuals, fitness(child, island.parsimony)
    by_age = world.rules[0].selection == AGE_FITNESS
    loser, worst = -1, score
    for place in range(island.first, island.last):
        member = members[place]
        rival = fitness(member, island.parsimony)
        if member.alive and (member.shape == child.shape or abs(rival - score) < 1e-5):
            return place if score < rival else -1
        is_dominated = not by_age or not member.alive or member.born <= child.born
        if not is_dominated:
            for other in range(island.first, island.last):
                is_younger = members[other].born >= member.born
                is_dominated |= is_younger and fitness(members[other], island.parsimony) < rival
        if is_dominated and (rival > worst or (by_age and loser < 0 and rival > island.best)):
            loser, worst = place, rival
    return loser
