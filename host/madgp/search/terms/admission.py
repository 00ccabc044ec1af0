"""Admits drafts to a pool, and works out what each one costs."""

import math

from madgp.formulas.operators import OPERATORS, SEARCHABLE
from madgp.formulas.parsing import DEFINED_COST
from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.search import costs
from madgp.search.genes import (
    ABS,
    AQ,
    DEFINED,
    DIV,
    FIRST_DEFINED,
    JUMPS,
    LOG,
    MOST_DEFINED,
    MUL,
    POWER,
    SQRT,
    SUB,
    Genes,
    arity,
    constant_of,
    exponent_of,
    is_among,
    is_product,
    is_sum,
    subtree_start,
)
from madgp.search.terms.draft import insert, push_term, top_bounds
from madgp.search.terms.state import TERM_GENES, TERM_OPERATORS, World
from madgp_golden.program import CONSTANT, VARIABLE, kind_of, payload_of

COST_PER_TARGET = 1.5  # in nats, for each coefficient after the first
_PRODUCTS, _QUOTIENTS = 1 << payload_of(MUL), 1 << payload_of(DIV)
_FOLD_COST = OPERATORS["abs"].cost
_OPERATOR_COSTS = (
    tuple(operator.cost for operator in SEARCHABLE) + (DEFINED_COST,) * 2 * MOST_DEFINED
)


@shared
def _printed_size(genes: Genes, length: int) -> int:
    """About the nodes that a term adds to the printed formula, where sums and products are flat."""
    size = 1 if is_product(genes[length - 1]) or genes[length - 1] == AQ else 2
    for i in range(length):
        gene = genes[i]
        if arity(gene) < 2:
            size += 2 if gene == SQRT or kind_of(gene) == POWER else 1
            continue
        right, left = genes[i - 1], genes[subtree_start(genes, i - 1) - 1]
        if is_sum(gene):
            size += 1 - int(is_sum(left)) - int(is_sum(right))
            size += (1 if is_product(right) else 2) if gene == SUB else 0
        elif not is_product(gene) and gene != AQ:
            size += 1
        else:
            size += 1 - int(is_product(left)) - int(is_product(right))
            size += 6 if gene == AQ else 0
            if gene == DIV and kind_of(right) != POWER:
                size += 4 if right == MUL else 2
    return size


@shared
def _operators_needed(gene: int) -> int:
    """A bit for each."""
    if kind_of(gene) == POWER:
        return _PRODUCTS * (exponent_of(gene) != -1) + _QUOTIENTS * (exponent_of(gene) < 0)
    return 1 << payload_of(gene) if arity(gene) else 0


@shared
def _cost(gene: int, rules: Record) -> float:
    if kind_of(gene) == CONSTANT:
        return costs.PLAIN_NUMBER if abs(constant_of(gene)) == 1 else costs.NUMBER
    if kind_of(gene) == VARIABLE:
        return float(rules.column_cost)
    return costs.POWER if kind_of(gene) == POWER else _OPERATOR_COSTS[payload_of(gene)]


@shared
def check_interval(draft: Record, pool: Record, place: int, world: World) -> bool:
    """Note how the draft behaves over the box. False if it is constant there."""
    low, high = top_bounds(draft, world.box, world.rules[0])
    heuristics = world.rules[0].heuristics
    pool.poles[place], pool.widths[place] = low > high, max(high - low, 0.0)
    pool.penalties[place] = heuristics.roughness_cost * portable.log(draft.roughness)
    pool.penalties[place] += draft.folds * _FOLD_COST
    is_fitted = False
    for i in range(draft.length):
        gene = draft.genes[i]
        if kind_of(gene) == CONSTANT:
            halves = 2.0 * min(abs(constant_of(gene)), 1e6)
            is_fitted |= halves != math.floor(halves)
    pool.short_waves[place] = draft.short_waves * is_fitted
    return low != high


@shared
def admit(draft: Record, pool: Record, world: World) -> bool:
    """Add the draft to a pool, unless it is too long, constant, forbidden or there already."""
    rules, place, genes = world.rules[0], pool.count, draft.genes
    # A sum is two terms with their coefficients tied.
    if not 0 < draft.length <= TERM_GENES or is_sum(genes[draft.length - 1]):
        return False
    if not check_interval(draft, pool, place, world):
        return False
    while pool.poles[place] and genes[draft.fault] == LOG and genes[draft.fault - 1] != ABS:
        insert(draft, draft.fault, ABS)
        check_interval(draft, pool, place, world)
    if draft.length > TERM_GENES or (pool.poles[place] and not draft.takes_poles):
        return False
    shape = needed = operators = 0
    cost = costs.TERM + COST_PER_TARGET * (rules.targets - 1)
    for i in range(draft.length):
        gene = genes[i]
        cost += _cost(gene, rules)
        needed |= _operators_needed(gene)
        operators += arity(gene) > 0
        if is_among(gene, DEFINED):
            operators += rules.definitions.weights[payload_of(gene) - FIRST_DEFINED] - 1
        if arity(gene) == 1 and is_among(genes[i - 1], JUMPS):  # it has the same two values
            return False
        label = 0 if kind_of(gene) == CONSTANT else (kind_of(gene) << 20) + payload_of(gene)
        shape = (shape * 1_000_003 + label + 1) & 0xFF_FFFF_FFFF
    if needed & ~rules.operators or operators > TERM_OPERATORS:
        return False
    for term in range(pool.inherited if pool.site >= 0 else 0, pool.count):
        if pool.shapes[term] == shape and pool.lengths[term] == draft.length:
            differences = 0
            for i in range(draft.length):
                differences += pool.genes[term, i] != draft.genes[i]
            if differences == 0:
                return False
    pool.count += 1
    for i in range(draft.length):
        pool.genes[place, i] = draft.genes[i]
    pool.lengths[place], pool.shapes[place], pool.coefficients[place] = draft.length, shape, 0.0
    pool.sizes[place], pool.costs[place] = _printed_size(draft.genes, draft.length), cost
    return True


@shared
def admit_all(draft: Record, pool: Record, individual: Record, world: World) -> None:
    """Fill the pool with an individual's terms, of which only the genes need be known."""
    pool.count, draft.takes_poles = 0, 1
    for term in range(individual.count):
        draft.length = 0
        push_term(draft, individual, term)
        admit(draft, pool, world)
    pool.inherited = pool.count
