"""Writes a job's program. Its columns are the base, the targets, and each term and its derivatives.

The base is the intercept's column: ones, or the rows' weights, which multiply every other column.
"""

from madgp.backends.base import Batch
from madgp.numerics.compiled import Record, shared
from madgp.search.genes import (
    ABS,
    ADD,
    AQ,
    COS,
    DIV,
    EXP,
    LOG,
    MUL,
    ONE,
    POWER,
    SIN,
    SQRT,
    SUB,
    TANH,
    ZERO,
    Genes,
    arity,
    constant_of,
    exponent_of,
    subtree_start,
    write_line,
)
from madgp.search.terms.links import IDENTITY
from madgp.search.terms.state import MAX_INSTRUCTIONS, TERM_GENES, TUNED, World
from madgp_golden.program import (
    CENTRED,
    CONSTANT,
    DEST,
    EMIT,
    KEEP,
    REGISTER,
    REGISTERS,
    UNCENTRED,
    VARIABLE,
    kind_of,
    operand,
    payload_of,
)

SLOPE, SPARE = operand(REGISTER, REGISTERS - 2), operand(REGISTER, REGISTERS - 1)
_LONGEST_STEP = 8 * TERM_GENES  # instructions that a term or a derivative can take


@shared
def _write(batch: Batch, job: int, gene: int, to: int, left: int, right: int) -> int:
    write_line(batch.code[job, batch.lengths[job]], gene, payload_of(to), left, right, KEEP)
    batch.lengths[job] += 1
    return to


@shared
def _emit(batch: Batch, job: int, value: int, weighted: bool) -> None:
    last = batch.code[job, max(batch.lengths[job] - 1, 0)]
    if value != operand(REGISTER, last[DEST]) or last[EMIT] != KEEP:
        _write(batch, job, ADD, SPARE, value, ZERO)
    batch.code[job, batch.lengths[job] - 1, EMIT] = UNCENTRED if weighted else CENTRED


@shared
def _write_term(batch: Batch, job: int, genes: Genes, length: int, values: Genes) -> None:
    """Leaves in `values` the operand that holds each gene's result."""
    registers = 0
    for i in range(length):
        gene = values[i] = genes[i]
        if arity(gene) == 0:
            continue
        to = values[i] = operand(REGISTER, registers)
        registers += 1
        left = right = values[i - 1]
        if kind_of(gene) == POWER:
            power = abs(exponent_of(gene))
            for bit in (4, 2, 1):
                if power >= 2 * bit:
                    left = _write(batch, job, MUL, to, left, left)
                    if power & bit:
                        _write(batch, job, MUL, to, left, right)
            if exponent_of(gene) < 0:
                _write(batch, job, DIV, to, ONE, left)
        else:
            if arity(gene) == 2:
                left = values[subtree_start(genes, i - 1) - 1]
            _write(batch, job, gene, to, left, right)


@shared
def _write_derivative(
    batch: Batch, job: int, genes: Genes, length: int, values: Genes, place: int, base: int
) -> tuple[int, float]:
    """The chain rule from one constant up to the root: an operand, and a factor left out of it."""
    slope, factor, child, depth = base, 1.0, place, 0
    for i in range(place + 1, length):
        gene = genes[i]
        if arity(gene) <= depth:
            depth += 1 - arity(gene)
            continue
        is_left = depth == 1
        inner, result = values[child], values[i]
        child, depth = i, 0
        how, by = MUL, ONE
        if arity(gene) == 2:
            other = values[i - 1] if is_left else values[subtree_start(genes, i - 1) - 1]
            factor = -factor if gene != ADD and gene != MUL and not is_left else factor
            if gene == MUL or (gene > SUB and is_left):
                how, by = gene, other
            elif gene == DIV:
                by = _write(batch, job, DIV, SPARE, result, inner)
            elif gene == AQ:
                _write(batch, job, AQ, SPARE, _write(batch, job, AQ, SPARE, inner, inner), inner)
                by = _write(batch, job, MUL, SPARE, SPARE, result)
        elif gene <= COS:
            by = _write(batch, job, COS if gene == SIN else SIN, SPARE, inner, inner)
            factor = factor if gene == SIN else -factor
        elif gene == EXP:
            by = result
        elif gene == LOG:
            how, by = DIV, inner
        elif gene == SQRT:
            how, by, factor = DIV, result, 0.5 * factor
        elif gene == TANH:
            by = _write(batch, job, SUB, SPARE, ONE, _write(batch, job, MUL, SPARE, result, result))
        else:
            power = 1 if gene == ABS else exponent_of(gene)
            by = inner if power == 2 else _write(batch, job, DIV, SPARE, result, inner)
            factor *= power
        if how == MUL and kind_of(by) == CONSTANT:
            factor *= constant_of(by)
        elif how == MUL and slope == ONE and by != SPARE:
            slope = by
        else:
            slope = _write(batch, job, how, SLOPE, slope, by)
    return slope, factor


@shared
def write_job(
    batch: Batch,
    job: int,
    workspace: Record,
    tuning: Record,
    world: World,
    link: int,
    derives: bool,
) -> None:
    """Terms that the program has no room for are taken off the pool."""
    rules, pool, values = world.rules[0], workspace.pool, workspace.editor.spare
    weighted = rules.weighted != 0 or link != IDENTITY
    weight_column = rules.columns[link]
    base = operand(VARIABLE, weight_column) if weighted else ONE
    batch.lengths[job] = 0
    _emit(batch, job, base, True)
    for target in range(rules.targets):
        _emit(batch, job, operand(VARIABLE, weight_column + 1 + target), weighted)
    columns, derivatives = 1 + rules.targets, 0
    for term in range(pool.count):
        if batch.lengths[job] > MAX_INSTRUCTIONS - _LONGEST_STEP:
            pool.count, pool.inherited = term, min(pool.inherited, term)
            break
        genes, length = pool.genes[term], pool.lengths[term]
        _write_term(batch, job, genes, length, values)
        value = values[length - 1]
        if weighted:
            value = _write(batch, job, MUL, SPARE, value, base)
        _emit(batch, job, value, weighted)
        pool.columns[term] = columns
        columns += 1
        for place in range(length if derives else 0):
            has_room = derivatives < TUNED and batch.lengths[job] < MAX_INSTRUCTIONS // 2
            if has_room and kind_of(genes[place]) == CONSTANT:
                slope, factor = _write_derivative(batch, job, genes, length, values, place, base)
                _emit(batch, job, slope, weighted)
                tuning.terms[derivatives], tuning.places[derivatives] = term, place
                tuning.columns[derivatives], tuning.factors[derivatives] = columns, factor
                columns += 1
                derivatives += 1
    tuning.count = derivatives
    workspace.regression.columns = columns
