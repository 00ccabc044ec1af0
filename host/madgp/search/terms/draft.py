"""A draft is a term being edited: a stack of postfix genes whose top subtree can be inspected."""

from madgp.numerics.arrays import Array
from madgp.numerics.compiled import Record, shared
from madgp.numerics.intervals import Interval
from madgp.numerics.random import below
from madgp.search.genes import (
    DEFINED,
    FIRST_DEFINED,
    HAS_SCALE,
    LOG,
    PERIODIC,
    SQRT,
    Genes,
    apply,
    arity,
    bound,
    constant_gene,
    constant_of,
    is_among,
    subtree_start,
)
from madgp.search.terms.links import LOGARITHM
from madgp_golden.program import CONSTANT, VARIABLE, kind_of, payload_of

SMOOTH_SPAN = 6.0  # of a function's argument over the box: about one turn of a wave


@shared
def push(draft: Record, gene: int) -> None:
    """Callers keep within the room that there is: no edit adds more than two terms' worth."""
    draft.genes[draft.length] = gene
    draft.length += 1


@shared
def push_range(draft: Record, genes: Genes, start: int, stop: int) -> None:
    for i in range(start, stop):
        push(draft, genes[i])


@shared
def combine(draft: Record, operator: int, number: float) -> None:
    """Apply a binary operator to the top subtree and a constant."""
    push(draft, constant_gene(number))
    push(draft, operator)


@shared
def top_start(draft: Record) -> int:
    return subtree_start(draft.genes, draft.length - 1)


@shared
def insert(draft: Record, place: int, gene: int) -> None:
    for i in range(draft.length, place, -1):
        draft.genes[i] = draft.genes[i - 1]
    draft.genes[place] = gene
    draft.length += 1


@shared
def push_term(draft: Record, source: Record, term: int) -> None:
    push_range(draft, source.genes[term], 0, source.lengths[term])


@shared
def _defined_bounds(function: int, draft: Record, first: int, rules: Record) -> Interval:
    """Of one of the user's functions, whose operands' ranges are on the stack from `first`."""
    lows, highs, depth = draft.lows, draft.highs, first + 2
    slot = payload_of(function) - FIRST_DEFINED
    for i in range(rules.definitions.lengths[slot]):
        gene = rules.definitions.genes[slot, i]
        depth -= arity(gene)
        if kind_of(gene) == CONSTANT:
            low = high = constant_of(gene)
        elif kind_of(gene) == VARIABLE:
            low, high = lows[first + payload_of(gene)], highs[first + payload_of(gene)]
        else:
            low, high = bound(gene, lows[depth], highs[depth], lows[depth + 1], highs[depth + 1])
            if low > high:
                return low, high
        lows[depth], highs[depth] = low, high
        depth += 1
    return lows[first + 2], highs[first + 2]


@shared
def top_bounds(draft: Record, box: Array, rules: Record) -> Interval:
    """The top subtree's range over the box, which is empty if it is not safe there."""
    lows, highs, depth = draft.lows, draft.highs, 0
    draft.roughness, draft.folds, draft.short_waves = 1.0, 0, 0
    for i in range(top_start(draft), draft.length):
        gene = draft.genes[i]
        depth -= arity(gene)
        low, high = lows[depth], highs[depth]
        if kind_of(gene) == CONSTANT:
            low = high = constant_of(gene)
        elif kind_of(gene) == VARIABLE:
            low, high = box[0, payload_of(gene)], box[1, payload_of(gene)]
        else:
            if is_among(gene, HAS_SCALE):
                draft.roughness *= max((high - low) / SMOOTH_SPAN, 1.0)
                draft.short_waves += is_among(gene, PERIODIC) and high - low < 2 * SMOOTH_SPAN
            elif gene == SQRT and low < 0:  # a device takes the root of the magnitude
                low, high, draft.folds = max(-high, 0.0), max(-low, high), draft.folds + 1
            elif (
                gene == LOG and low == 0 and draft.transform == LOGARITHM and i + 1 == draft.length
            ):
                low = 1e-3 * high  # the link's inverse turns this pole into a zero
            if is_among(gene, DEFINED):
                low, high = _defined_bounds(gene, draft, depth, rules)
            else:
                low, high = bound(gene, low, high, lows[depth + 1], highs[depth + 1])
            if low > high:
                draft.fault = i
                return low, high
        lows[depth], highs[depth] = low, high
        depth += 1
    return lows[0], highs[0]


@shared
def value_on(
    row: Array, genes: Genes, start: int, stop: int, draft: Record, rules: Record
) -> float:
    """Of a subtree, in float64. The draft lends its stack."""
    stack, depth, value = draft.lows, 0, 0.0
    for i in range(start, stop):
        gene = genes[i]
        depth -= arity(gene)
        if kind_of(gene) == CONSTANT:
            value = constant_of(gene)
        elif kind_of(gene) == VARIABLE:
            value = row[payload_of(gene)]
        elif is_among(gene, DEFINED):
            draft.highs[depth], draft.highs[depth + 1] = stack[depth], stack[depth + 1]
            value = min(_defined_bounds(gene, draft, depth, rules)[0], 1e30)
        else:
            value = apply(gene, stack[depth], stack[depth + 1])
            value = min(value, 1e30) if value > -1e30 else -1e30
        stack[depth] = value
        depth += 1
    return value


@shared
def top_scale(draft: Record, probes: Array, rules: Record) -> tuple[float, float]:
    """The top subtree's value on a random row, and about its spread, from two more."""
    start = top_start(draft)
    least = most = value = 0.0
    for attempt in range(8):
        row = probes[below(draft.stream, len(probes))]
        value = value_on(row, draft.genes, start, draft.length, draft, rules)
        least, most = (min(least, value), max(most, value)) if attempt else (value, value)
        if attempt >= 2 and most > least:
            return value, 0.6 * (most - least)
    return value, 1.0
