"""Mutations of one term.

A *plain* edit brings in only constants such as 1 and 2, as laws in their natural units have. Any
other takes its constants from the data, so that it suits a column of any scale and offset.
"""

from madgp.formulas.operators import SEARCHABLE
from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.random import below, chance, uniform
from madgp.search.genes import (
    ADD,
    AQ,
    DIV,
    EXP,
    HAS_SCALE,
    MUL,
    NEEDS_POSITIVE,
    PERIODIC,
    POWER,
    SUB,
    Genes,
    arity,
    constant_gene,
    gene_of,
    is_among,
    is_product,
    is_sum,
    parent_of,
    power_gene,
    subtree_start,
)
from madgp.search.terms import rates
from madgp.search.terms.draft import combine, push, push_range, top_bounds, top_scale, top_start
from madgp.search.terms.state import TERM_GENES, World
from madgp_golden.program import CONSTANT, VARIABLE, kind_of, operand

NUDGE = 1e-3
SQUARED, INVERTED = power_gene(2), power_gene(-1)
_ARITHMETIC = (ADD, SUB, MUL, DIV)


def functions_among(operators: frozenset[str]) -> list[int]:
    """Each as often as it should be drawn."""
    allowed = (each for each in SEARCHABLE if each.name in operators)
    own = [gene_of(each.name) for each in allowed for _ in range(each.draws)]
    return own + [SQUARED] * 3 + [INVERTED] * 2


@shared
def _sign(draft: Record) -> float:
    return 1.0 if chance(draft.stream, 0.5) else -1.0


@shared
def _about_one(draft: Record, reach: float) -> float:
    """A factor within exp(±reach)."""
    return portable.exp(reach * (uniform(draft.stream) + uniform(draft.stream) - 1.0))


@shared
def pick_variable(draft: Record, parent: Record, world: World) -> int:
    """Often one that the parent uses already, which matters where most columns are irrelevant."""
    if parent.count and chance(draft.stream, rates.KNOWN_VARIABLE):
        term = below(draft.stream, parent.count)
        for _ in range(4):
            gene = parent.genes[term, below(draft.stream, parent.lengths[term])]
            if kind_of(gene) == VARIABLE:
                return int(gene)
    return operand(VARIABLE, below(draft.stream, world.box.shape[1]))


@shared
def _subtract_from(draft: Record, number: float) -> None:
    start = top_start(draft)
    for i in range(draft.length, start, -1):
        draft.genes[i] = draft.genes[i - 1]
    draft.genes[start] = constant_gene(number)
    draft.length += 1
    push(draft, SUB)


@shared
def shift(draft: Record, world: World, plain: bool) -> None:
    """Add a constant to the top subtree."""
    if not plain:
        centre, spread = top_scale(draft, world.probes)
        far = _sign(draft) * spread * _about_one(draft, 3.0)
        combine(draft, ADD, -centre if chance(draft.stream, 0.5) else far)
    elif chance(draft.stream, 0.35):
        _subtract_from(draft, 1.0)
    else:
        combine(draft, ADD, 1.0 if chance(draft.stream, 0.7) else -1.0)


@shared
def wrap(draft: Record, world: World, function: int, plain: bool) -> None:
    """Apply a function to the top subtree, brought to where the function bends."""
    stream = draft.stream
    if function == INVERTED or is_among(function, NEEDS_POSITIVE):
        if not plain:
            low, high = top_bounds(draft, world.box)
            gap = top_scale(draft, world.probes)[1] * _about_one(draft, 3.0)
            if chance(stream, 0.7):
                combine(draft, ADD, gap - low)
            else:
                _subtract_from(draft, high + gap)
        elif chance(stream, 0.5):
            shift(draft, world, plain)
    elif plain:
        if function == EXP and chance(stream, 0.6):
            combine(draft, MUL, -1.0 if chance(stream, 0.7) else -0.5)
        elif is_among(function, PERIODIC) and chance(stream, 0.2):
            combine(draft, MUL, 2.0 if chance(stream, 0.5) else 0.5)
    else:
        centre, spread = top_scale(draft, world.probes)
        rate = _about_one(draft, 1.5) / spread
        is_bell = function == EXP and chance(stream, 0.4)
        is_wave = is_among(function, PERIODIC)
        if is_bell or (function != EXP and (not is_wave or chance(stream, 0.5))):
            combine(draft, ADD, 0.0 if chance(stream, 0.25) else -centre)
        if is_bell:
            push(draft, SQUARED)
            combine(draft, MUL, -0.5 * rate * rate)
        elif is_among(function, HAS_SCALE):
            combine(draft, MUL, 0.5 * rate * _sign(draft) if function == EXP else rate)
    if arity(function) == 2 and plain:
        push(draft, operand(VARIABLE, below(stream, world.box.shape[1])))
    elif arity(function) == 2:
        push(
            draft,
            constant_gene(_about_one(draft, 1.5) if is_among(function, NEEDS_POSITIVE) else 0.0),
        )
    push(draft, function)


@shared
def pick_function(draft: Record, world: World) -> int:
    rules = world.rules[0]
    return int(rules.functions[below(draft.stream, rules.function_count)])


@shared
def _join_by_sum(draft: Record, world: World, spread: float, plain: bool) -> None:
    """Add or subtract the top two subtrees, the lower of which has this spread."""
    if plain:
        push(draft, ADD if chance(draft.stream, 0.5) else SUB)
    else:
        ratio = spread / top_scale(draft, world.probes)[1]
        combine(draft, MUL, 0.4 * _sign(draft) * ratio * _about_one(draft, 2.0))
        push(draft, ADD)


@shared
def _join_by_product(draft: Record, world: World) -> None:
    """Multiply or divide the top two subtrees."""
    operator = MUL
    if chance(draft.stream, 0.45):
        low, high = top_bounds(draft, world.box)
        if low > 0 or high < 0:
            operator = DIV
        elif chance(draft.stream, 0.2):
            operator = AQ
    push(draft, operator)


@shared
def push_factor(draft: Record, parent: Record, world: World, plain: bool) -> None:
    """Push a small subtree: a variable, a part of the parent, or something new."""
    stream = draft.stream
    if parent.count and chance(stream, rates.PART_OF_PARENT):
        term = below(stream, parent.count)
        root = parent.lengths[term] - 1
        root = root if chance(stream, 0.4) else below(stream, root + 1)
        root += kind_of(parent.genes[term, root]) == CONSTANT
        push_range(draft, parent.genes[term], subtree_start(parent.genes[term], root), root + 1)
    else:
        push(draft, pick_variable(draft, parent, world))
        is_shifted = not plain and chance(stream, rates.SHIFTED_VARIABLES)
        if is_shifted:
            shift(draft, world, plain)
        while chance(stream, rates.ANOTHER_VARIABLE) and draft.length < 2 * TERM_GENES + 8:
            is_sum = chance(stream, 0.4)
            spread = top_scale(draft, world.probes)[1] if is_sum and not plain else 0.0
            push(draft, pick_variable(draft, parent, world))
            if is_sum:
                _join_by_sum(draft, world, spread, plain)
            else:
                if is_shifted:
                    shift(draft, world, plain)
                _join_by_product(draft, world)
    if chance(stream, rates.WRAPPED_FACTOR):
        wrap(draft, world, pick_function(draft, world), plain)
    elif chance(stream, rates.SHIFTED_FACTOR):
        shift(draft, world, plain)


@shared
def _edit_top(draft: Record, parent: Record, world: World, plain: bool) -> None:
    stream, genes = draft.stream, draft.genes
    root = genes[draft.length - 1]
    choice = uniform(stream) * rates.EDITS
    if choice < rates.MULTIPLY:
        if chance(stream, 0.5):
            push(draft, pick_variable(draft, parent, world))
        else:
            push_factor(draft, parent, world, plain)
        _join_by_product(draft, world)
    elif choice < rates.SUM:
        spread = 0.0 if plain else top_scale(draft, world.probes)[1]
        push_factor(draft, parent, world, plain)
        _join_by_sum(draft, world, spread, plain)
    elif choice < rates.WRAP:
        wrap(draft, world, pick_function(draft, world), plain)
    elif choice < rates.SHIFT:
        shift(draft, world, plain)
    elif choice < rates.SCALE:
        factor = 2.0 if chance(stream, 0.5) else 0.5
        combine(draft, MUL, factor if plain else _about_one(draft, 1.5))
    elif choice < rates.REPLACE or arity(root) == 0:
        draft.length = top_start(draft)
        push_factor(draft, parent, world, plain)
    elif choice < rates.CHANGE_OPERATOR:
        if arity(root) == 1 and chance(stream, 0.6):
            draft.length -= 1
            wrap(draft, world, pick_function(draft, world), plain)
        else:
            other = (
                _ARITHMETIC[below(stream, 4)] if arity(root) == 2 else pick_function(draft, world)
            )
            genes[draft.length - 1] = other if arity(other) == arity(root) else root
    else:
        # Keep one argument in the operator's place.
        start = top_start(draft)
        draft.length -= 1
        if arity(root) == 2:
            middle, stop = top_start(draft), draft.length
            draft.length = middle
            if chance(stream, 0.4):
                draft.length = start
                push_range(draft, genes, middle, stop)


@shared
def mutate(draft: Record, parent: Record, world: World, plain: bool, spared: int) -> None:
    """Edit one subtree of a draft of at most TERM_GENES, sparing its last `spared` genes."""
    length = draft.length
    stop = length - spared
    if not chance(draft.stream, rates.AT_ROOT):
        stop = 1 + below(draft.stream, stop)
    for i in range(stop, length):
        draft.saved[i] = draft.genes[i]
    draft.length = stop
    _edit_top(draft, parent, world, plain)
    push_range(draft, draft.saved, stop, length)


@shared
def loosen(draft: Record, genes: Genes, length: int, parent: Record, world: World) -> None:
    """Draft a term with a few more constants, which barely change it until they are tuned."""
    stream = draft.stream
    share = rates.MOST_LOOSENED * uniform(stream) + 1.0 / length
    draft.length = 0
    for i in range(length):
        push(draft, genes[i])
        if (
            i == length - 1
            or kind_of(genes[i]) == CONSTANT
            or draft.length + length - i > TERM_GENES
        ):
            continue
        above = genes[parent_of(genes, i, length)]
        if not is_sum(above) and chance(stream, share):
            combine(draft, ADD, NUDGE * top_scale(draft, world.probes)[1])
        if not is_product(above) and kind_of(above) != POWER and chance(stream, share):
            combine(draft, MUL, 1.0 + NUDGE)
        if not is_sum(above) and chance(stream, share * rates.LOOSENED_BY_VARIABLE):
            spread = top_scale(draft, world.probes)[1]
            push(draft, pick_variable(draft, parent, world))
            combine(draft, MUL, NUDGE * spread / top_scale(draft, world.probes)[1])
            push(draft, ADD)
