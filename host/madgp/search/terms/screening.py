"""Fills a pool from the library, so that one regression screens a run of its formulas."""

from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.random import chance, coin, uniform
from madgp.search.genes import DIV, EXP, LOG, MUL, POWER, SQRT, is_product
from madgp.search.terms.admission import admit
from madgp.search.terms.canonical import tidy
from madgp.search.terms.draft import push, push_range, push_term
from madgp.search.terms.links import LOGARITHM
from madgp.search.terms.state import POOL_SIZE, World
from madgp_golden.program import kind_of

SCREENED = 24  # formulas in a job


@shared
def screens(draft: Record, world: World) -> bool:
    return len(world.library) > 0 and chance(draft.stream, world.rules[0].heuristics.screen)


@shared
def _first_listed(draft: Record, world: World) -> int:
    """Cheap formulas are likelier: each doubling of the library is drawn from as often."""
    span = portable.log(len(world.library) / SCREENED + 1.0)
    return int(SCREENED * (portable.exp(span * uniform(draft.stream)) - 1.0))


@shared
def _push_listed(draft: Record, world: World, place: int) -> None:
    entry = world.library[place % len(world.library)]
    push_range(draft, entry, 1, 1 + entry[0])


@shared
def screen_terms(draft: Record, pool: Record, parent: Record, focus: int, world: World) -> None:
    """As factors: of the target under its logarithm, or else of the term `focus`, if any."""
    first, joint = _first_listed(draft, world), MUL if coin(draft.stream) else DIV
    is_logarithm = draft.transform == LOGARITHM
    for place in range(first, first + min(SCREENED, POOL_SIZE - pool.count)):
        draft.length = 0
        if focus >= 0 and not is_logarithm:
            push_term(draft, parent, focus)
        _push_listed(draft, world, place)
        top = draft.genes[draft.length - 1]
        # The logarithm of one of these is a sum of simpler ones.
        splits = is_product(top) or kind_of(top) == POWER or top == SQRT or top == EXP  # noqa: SIM109
        if is_logarithm and not splits:
            push(draft, LOG)
        elif focus >= 0 and not is_logarithm:
            push(draft, joint)
            tidy(draft)
        admit(draft, pool, world)


@shared
def screen_scions(draft: Record, pool: Record, count: int, longest: int, world: World) -> None:
    first, draft.takes_poles = _first_listed(draft, world), 1
    for place in range(first, first + min(SCREENED, count)):
        draft.length = 0
        _push_listed(draft, world, place)
        if draft.length <= longest:
            admit(draft, pool, world)
