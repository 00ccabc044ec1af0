"""Mutations of one term.

A *plain* edit brings in only constants such as 1 and 2, as laws in their natural units have. Any
other takes its constants from the data, so that it suits a column of any scale and offset.
"""

import math

from madgp.formulas.operators import INDEX, SEARCHABLE
from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.random import below, chance, coin, uniform
from madgp.search import genes as kinds
from madgp.search.genes import ADD, AQ, DIV, EXP, MUL, SUB, arity, constant_gene, is_among
from madgp.search.terms.draft import (
    combine,
    insert,
    push,
    push_range,
    push_term,
    top_bounds,
    top_scale,
    top_start,
)
from madgp.search.terms.state import TERM_GENES, World
from madgp_golden.program import CONSTANT, VARIABLE, kind_of, operand

NUDGE = 1e-3
DEFINED_DRAWS = 8  # about a quarter of all, for one function
SQUARED, INVERTED = kinds.power_gene(2), kinds.power_gene(-1)
_ARITHMETIC = (ADD, SUB, MUL, DIV)
_MULTIPLY, _SUM, _WRAP, _REPLACE, _HOIST = range(5)


def functions_among(operators: frozenset[str]) -> list[int]:
    """Each as often as it should be drawn."""
    allowed = (each for each in SEARCHABLE if each.name in operators)
    own = [kinds.gene_of(each.name) for each in allowed for _ in range(each.draws)]
    defined = [g for g, name in kinds.operator_names(operators).items() if name not in INDEX]
    return own + defined * DEFINED_DRAWS + [SQUARED] * 3 + [INVERTED] * 2


@shared
def _sign(draft: Record) -> float:
    return 1.0 if coin(draft.stream) else -1.0


@shared
def _about_one(draft: Record, reach: float) -> float:
    """A factor within exp(±reach)."""
    return portable.exp(reach * (uniform(draft.stream) + uniform(draft.stream) - 1.0))


@shared
def pick_variable(draft: Record, parent: Record, world: World) -> int:
    """Often one that the parent uses already, which matters where most columns are irrelevant."""
    if parent.count and chance(draft.stream, world.rules[0].heuristics.known_variable):
        term = below(draft.stream, parent.count)
        for _ in range(4):
            gene = parent.genes[term, below(draft.stream, parent.lengths[term])]
            if kind_of(gene) == VARIABLE:
                return int(gene)
    return operand(VARIABLE, below(draft.stream, world.box.shape[1]))


@shared
def pick_function(draft: Record, world: World) -> int:
    rules = world.rules[0]
    return int(rules.functions[below(draft.stream, rules.function_count)])


@shared
def _subtract_from(draft: Record, number: float) -> None:
    insert(draft, top_start(draft), constant_gene(number))
    push(draft, SUB)


@shared
def _shift_by_one(draft: Record) -> None:
    if coin(draft.stream):
        combine(draft, ADD, 1.0)
    elif coin(draft.stream):
        combine(draft, ADD, -1.0)
    else:
        _subtract_from(draft, 1.0)


@shared
def _make_positive(draft: Record, world: World) -> None:
    low, high = top_bounds(draft, world.box, world.rules[0])
    gap = top_scale(draft, world.probes, world.rules[0])[1] * _about_one(draft, 3.0)
    if low < high and coin(draft.stream):
        combine(draft, ADD, gap - low)
    elif low < high and (low < 0 or coin(draft.stream)):
        _subtract_from(draft, high + gap)


@shared
def _bring_to_bend(draft: Record, world: World, function: int) -> None:
    stream, rules = draft.stream, world.rules[0]
    centre, spread = top_scale(draft, world.probes, world.rules[0])
    rate, is_wave = _about_one(draft, 1.5) / spread, is_among(function, kinds.PERIODIC)
    is_bell, is_sharp = function == EXP and coin(stream), chance(stream, rules.heuristics.sharp)
    if function == EXP and not is_bell:
        combine(draft, MUL, 0.5 * rate * _sign(draft))
        return
    if is_sharp:  # up to the finest detail that the rows can resolve
        rate *= 1.0 + uniform(stream) * uniform(stream) * (min(rules.rows, 200) if is_wave else 10)
    if is_among(function, kinds.JUMPS):  # rounding must not decide a row's side
        centre += spread * (uniform(stream) - 0.5)
    if is_sharp or coin(stream) or (not is_wave and coin(stream)):
        combine(draft, ADD, -centre)
    if is_bell:
        push(draft, SQUARED)
        combine(draft, MUL, -0.5 * rate * rate)
    elif is_among(function, kinds.HAS_SCALE):
        combine(draft, MUL, rate)


@shared
def wrap(draft: Record, parent: Record, world: World, function: int, plain: bool) -> None:
    """Apply a function to the top subtree, brought to where the function bends."""
    stream, needs_positive = draft.stream, is_among(function, kinds.NEEDS_POSITIVE)
    if function == INVERTED or needs_positive:
        if not plain:
            _make_positive(draft, world)
        elif coin(stream):
            _shift_by_one(draft)
    elif not plain:
        _bring_to_bend(draft, world, function)
    elif is_among(function, kinds.HAS_SCALE) and coin(stream):
        size = 1.0 if coin(stream) else (2.0 if coin(stream) else 0.5)
        combine(draft, MUL, -size if function == EXP else size)
    is_defined = arity(function) == 2 and is_among(function, kinds.DEFINED)
    if is_defined and coin(stream):  # its second operand may be a constant to tune
        push(draft, constant_gene(_about_one(draft, 1.5)))
    elif is_defined or function == AQ or (arity(function) == 2 and plain and coin(stream)):
        push(draft, pick_variable(draft, parent, world))
    elif arity(function) == 2:
        exponent = _sign(draft) * _about_one(draft, 1.5)
        push(draft, constant_gene(exponent if needs_positive else 0.0))
    push(draft, function)


@shared
def _join_by_sum(draft: Record, world: World, spread: float, plain: bool) -> None:
    """Add or subtract the top two subtrees, the lower of which has this spread."""
    if plain:
        push(draft, ADD if coin(draft.stream) else SUB)
    else:
        ratio = spread / top_scale(draft, world.probes, world.rules[0])[1]
        combine(draft, MUL, 0.4 * _sign(draft) * ratio * _about_one(draft, 2.0))
        push(draft, ADD)


@shared
def _join_by_product(draft: Record, world: World) -> None:
    """Multiply or divide the top two subtrees."""
    operator = MUL
    if coin(draft.stream):
        low, high = top_bounds(draft, world.box, world.rules[0])
        if draft.takes_poles or (low <= high and low * high > 0):
            operator = DIV
    push(draft, operator)


@shared
def push_factor(draft: Record, parent: Record, world: World, plain: bool) -> None:
    """Push a small subtree: a variable, a part of the parent, or something new."""
    stream, rates = draft.stream, world.rules[0].heuristics
    hints = world.rules[0].hints
    if hints.count and not draft.is_plain and chance(stream, rates.hint):
        push_term(draft, hints, below(stream, hints.count))
        return
    if parent.count and chance(stream, rates.part_of_parent):
        term = below(stream, parent.count)
        genes, root = parent.genes[term], parent.lengths[term] - 1
        root = root if coin(stream) else below(stream, root + 1)
        root += kind_of(genes[root]) == CONSTANT
        push_range(draft, genes, kinds.subtree_start(genes, root), root + 1)
    else:
        push(draft, pick_variable(draft, parent, world))
        while chance(stream, rates.another_variable) and draft.length < 2 * TERM_GENES + 8:
            is_sum = coin(stream)
            spread = (
                top_scale(draft, world.probes, world.rules[0])[1] if is_sum and not plain else 0.0
            )
            push(draft, pick_variable(draft, parent, world))
            if is_sum:
                _join_by_sum(draft, world, spread, plain)
            else:
                _join_by_product(draft, world)
    if chance(stream, rates.wrapped_factor):
        wrap(draft, parent, world, pick_function(draft, world), plain)


@shared
def _edit_constant(draft: Record, plain: bool) -> None:
    """Round it, as a law's would be, or move it, since tuning cannot move a threshold."""
    number = kinds.constant_of(draft.genes[draft.length - 1])
    if plain:
        number = math.floor(2.0 * min(max(number, -1e6), 1e6) + 0.5) / 2.0
    else:
        number *= 1.0 + _sign(draft) * portable.exp(-7.0 * uniform(draft.stream))
    draft.genes[draft.length - 1] = constant_gene(number)


@shared
def _hoist(draft: Record) -> None:
    """Keep one argument in the top operator's place."""
    start, root = top_start(draft), draft.genes[draft.length - 1]
    draft.length -= 1
    if arity(root) == 2:
        middle, stop = top_start(draft), draft.length
        draft.length = middle
        if coin(draft.stream):
            draft.length = start
            push_range(draft, draft.genes, middle, stop)


@shared
def _edit_top(draft: Record, parent: Record, world: World, plain: bool) -> None:
    stream, rates, root = draft.stream, world.rules[0].heuristics, draft.genes[draft.length - 1]
    edits = rates.multiply, rates.sum, rates.wrap, rates.replace, rates.hoist, rates.change_operator
    edit = _weighted_choice(stream, edits)
    if kind_of(root) == CONSTANT and chance(stream, rates.edit_constant):
        _edit_constant(draft, plain)
    elif edit == _MULTIPLY:
        if coin(stream):
            push(draft, pick_variable(draft, parent, world))
        else:
            push_factor(draft, parent, world, plain)
        _join_by_product(draft, world)
    elif edit == _SUM:
        spread = 0.0 if plain else top_scale(draft, world.probes, world.rules[0])[1]
        push_factor(draft, parent, world, plain)
        _join_by_sum(draft, world, spread, plain)
    elif edit == _WRAP:
        wrap(draft, parent, world, pick_function(draft, world), plain)
    elif edit == _REPLACE or arity(root) == 0:
        draft.length = top_start(draft)
        push_factor(draft, parent, world, plain)
    elif edit == _HOIST:
        _hoist(draft)
    elif arity(root) == 2:
        draft.genes[draft.length - 1] = _ARITHMETIC[below(stream, 4)]
    else:
        other = pick_function(draft, world)
        draft.length -= 1
        if arity(other) == 1 and coin(stream):
            push(draft, other)
        else:
            wrap(draft, parent, world, other, plain)


@shared
def _weighted_choice(stream: Record, weights: tuple[float, ...]) -> int:
    total = 0.0
    for weight in weights:
        total += weight
    total *= uniform(stream)
    for choice in range(len(weights)):
        total -= weights[choice]
        if total < 0:
            break
    return choice


@shared
def mutate(draft: Record, parent: Record, world: World, plain: bool, spared: int) -> None:
    """Edit one subtree of a draft of at most TERM_GENES, sparing its last `spared` genes."""
    length = draft.length
    stop = length - spared
    if not chance(draft.stream, world.rules[0].heuristics.at_root):
        stop = 1 + below(draft.stream, stop)
    for i in range(stop, length):
        draft.saved[i] = draft.genes[i]
    draft.length = stop
    _edit_top(draft, parent, world, plain)
    push_range(draft, draft.saved, stop, length)


@shared
def loosen(draft: Record, parent: Record, term: int, world: World) -> None:
    """Draft a term with a few more constants, which barely change it until they are tuned."""
    stream, genes, length = draft.stream, parent.genes[term], parent.lengths[term]
    share = uniform(stream) + 1.0 / length
    draft.length = 0
    for i in range(length):
        push(draft, genes[i])
        has_room = draft.length + length - i <= TERM_GENES
        if i == length - 1 or kind_of(genes[i]) == CONSTANT or not has_room:
            continue
        above = genes[kinds.parent_of(genes, i, length)]
        if not kinds.is_sum(above) and chance(stream, share):
            combine(draft, ADD, NUDGE * top_scale(draft, world.probes, world.rules[0])[1])
        if not kinds.is_product(above) and kind_of(above) != kinds.POWER and chance(stream, share):
            combine(draft, MUL, 1.0 + NUDGE)
        if not kinds.is_sum(above) and chance(
            stream, share * world.rules[0].heuristics.loosened_by_variable
        ):
            spread = top_scale(draft, world.probes, world.rules[0])[1]
            push(draft, pick_variable(draft, parent, world))
            combine(draft, MUL, NUDGE * spread / top_scale(draft, world.probes, world.rules[0])[1])
            push(draft, ADD)
