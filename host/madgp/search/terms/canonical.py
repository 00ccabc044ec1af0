"""Puts a draft in a canonical form, so that factors cancel and equal terms look equal."""

from madgp.numerics.compiled import Record, shared
from madgp.numerics.portable import whole_power
from madgp.search.genes import (
    ADD,
    DEFINED,
    DIV,
    EXP,
    LOG,
    MAX_POWER,
    MUL,
    POW,
    POWER,
    SQRT,
    apply,
    arity,
    constant_gene,
    constant_of,
    exponent_of,
    is_among,
    is_product,
    is_sum,
    parent_of,
    power_gene,
    subtree_start,
)
from madgp.search.terms.draft import combine, push, push_range, top_start
from madgp.search.terms.state import DRAFT_GENES
from madgp_golden.program import CONSTANT, kind_of

_ROOM = DRAFT_GENES - 8


@shared
def _has_factors(gene: int) -> bool:
    return is_product(gene) or kind_of(gene) == POWER


@shared
def _collect_factors(draft: Record, start: int) -> tuple[int, float]:
    """Move the top product to `spare`, list its factors in order, and return its coefficient."""
    genes, pending = draft.spare, draft.pending
    for i in range(start, draft.length):
        genes[i] = draft.genes[i]
    count, coefficient, depth, root = 0, 1.0, 1, draft.length - 1
    pending[0] = 1
    while depth:
        depth -= 1
        gene, power = genes[root], pending[depth]
        first = root
        if is_product(gene):
            pending[depth + 1] = power if gene == MUL else -power
            depth += 2
        elif kind_of(gene) == POWER and abs(power) <= MAX_POWER:
            pending[depth] = power * exponent_of(gene)
            depth += 1
        elif gene == SQRT and power % 2 == 0:
            pending[depth] = power // 2
            depth += 1
        elif kind_of(gene) == CONSTANT:
            coefficient *= whole_power(constant_of(gene), power)
        else:
            first, key = subtree_start(genes, root), 0
            for i in range(first, root + 1):
                key = (key * 1_000_003 + genes[i]) % 1_099_511_627_689
            place = 0
            while place < count and draft.keys[place] < key:
                place += 1
            if place == count or draft.keys[place] != key:
                for i in range(count, place, -1):
                    draft.keys[i], draft.powers[i] = draft.keys[i - 1], draft.powers[i - 1]
                    draft.starts[i], draft.ends[i] = draft.starts[i - 1], draft.ends[i - 1]
                draft.keys[place], draft.powers[place] = key, 0
                draft.starts[place], draft.ends[place] = first, root + 1
                count += 1
            draft.powers[place] += power
        root = first - 1
    return count, coefficient


@shared
def _tidy_product(draft: Record) -> bool:
    """Rewrite the top product as numerator / denominator × coefficient, if it is not too large."""
    start = top_start(draft)
    count, coefficient = _collect_factors(draft, start)
    draft.length, count = start, count if coefficient else 0
    above = beneath = 0
    for side in (1, -1):
        above, beneath = beneath, 0
        for factor in range(count):
            power = draft.powers[factor] * side
            if power > 0:
                length = draft.length + draft.ends[factor] - draft.starts[factor]
                if power > MAX_POWER or length >= _ROOM:
                    return False
                push_range(draft, draft.spare, draft.starts[factor], draft.ends[factor])
                if power > 1:
                    push(draft, power_gene(power))
                if beneath:
                    push(draft, MUL)
                beneath += 1
    if beneath:
        push(draft, DIV if above else power_gene(-1))
    if not (above or beneath):
        push(draft, constant_gene(coefficient))
    elif coefficient != 1:
        combine(draft, MUL, coefficient)
    return True


@shared
def _push_folded(draft: Record, gene: int) -> None:
    """Push an operator, folding it into constants where it can be."""
    genes, last = draft.genes, draft.length - 1
    if kind_of(genes[last]) == CONSTANT and not is_among(gene, DEFINED):
        number = constant_of(genes[last])
        if arity(gene) == 1:
            genes[last] = constant_gene(apply(gene, number, 0.0))
            return
        if kind_of(genes[last - 1]) == CONSTANT:
            genes[last - 1] = constant_gene(apply(gene, constant_of(genes[last - 1]), number))
            draft.length -= 1
            return
        if gene == POW and 0 < abs(number) <= MAX_POWER and number == int(number):
            genes[last] = power_gene(int(number))
            return
        if is_sum(gene):
            number = number if gene == ADD else -number
            draft.length -= 1
            if genes[last - 1] == ADD and kind_of(genes[last - 2]) == CONSTANT:
                number += constant_of(genes[last - 2])
                draft.length -= 2
            if number != 0:
                combine(draft, ADD, number)
            return
    if (gene == LOG and genes[last] == EXP) or (gene == EXP and genes[last] == LOG):
        draft.length -= 1
    else:
        push(draft, gene)


@shared
def tidy(draft: Record) -> None:
    """Also drops the outer constants, which the linear model has. Too large a draft ends empty."""
    source, length = draft.saved, draft.length
    for i in range(length):
        source[i] = draft.genes[i]
    draft.length = 0
    for i in range(length):
        gene = source[i]
        if arity(gene) == 0:
            push(draft, gene)
            continue
        _push_folded(draft, gene)
        parent = parent_of(source, i, length)
        ends_product = (
            _has_factors(draft.genes[draft.length - 1])
            and _has_factors(gene)
            and not (parent < length and _has_factors(source[parent]))
        )
        if (ends_product and not _tidy_product(draft)) or draft.length + length - i > _ROOM:
            draft.length = 0
            return
    genes = draft.genes
    while draft.length > 2 and (is_sum(genes[draft.length - 1]) or genes[draft.length - 1] == MUL):
        if kind_of(genes[draft.length - 2]) != CONSTANT:
            break
        draft.length -= 2
