"""Writes a job's program. Its columns are the base, the targets, and each term and its derivatives.

The base is the intercept's column: ones, or the rows' weights, which multiply every other column.
"""

from madgp.backends.base import Batch
from madgp.numerics.compiled import Record, shared
from madgp.search.genes import ADD, MUL, ONE, ZERO, Genes, arity, constant_of, subtree_start
from madgp.search.templates import LONGEST, SLOPE, VALUE, Operands, filled, row_of, write_template
from madgp.search.terms.links import IDENTITY
from madgp.search.terms.state import MAX_INSTRUCTIONS, TERM_OPERATORS, TUNED, World
from madgp_golden.operators import Op
from madgp_golden.program import (
    CENTRED,
    CONSTANT,
    DEST,
    EMIT,
    KEEP,
    LEFT,
    OP,
    REGISTER,
    RIGHT,
    UNCENTRED,
    VARIABLE,
    kind_of,
    operand,
)

SPARE = TERM_OPERATORS  # the register of a derivative, and of a column on its way out
AT_SITE = SPARE - 1  # of the derivative at a graft's site; no scion is long enough to need it
_LONGEST_STEP = (LONGEST + 4) * TERM_OPERATORS  # instructions that a term or a derivative can take
_TIMES = int(Op.MUL)


@shared
def _write(
    batch: Batch, job: int, table: Record, gene: int, which: int, to: int, operands: Operands
) -> int:
    place = batch.lengths[job]
    batch.lengths[job] = write_template(batch.code[job], place, table, gene, which, to, operands)
    return operand(REGISTER, to)


@shared
def _emit(batch: Batch, job: int, table: Record, value: int, weighted: bool) -> None:
    last = batch.code[job, max(batch.lengths[job] - 1, 0)]
    if value != operand(REGISTER, last[DEST]) or last[EMIT] != KEEP:
        _write(batch, job, table, ADD, VALUE, SPARE, (value, ZERO, ZERO, ZERO))
    batch.code[job, batch.lengths[job] - 1, EMIT] = UNCENTRED if weighted else CENTRED


@shared
def _operands(genes: Genes, i: int, values: Genes, slope: int) -> Operands:
    left = subtree_start(genes, i - 1) - 1 if arity(genes[i]) == 2 else i - 1
    return values[left], values[i - 1], values[i], slope


@shared
def _write_term(
    batch: Batch, job: int, table: Record, genes: Genes, length: int, values: Genes
) -> None:
    """Leaves in `values` the operand that holds each gene's result."""
    registers = 0
    for i in range(length):
        gene = values[i] = genes[i]
        if arity(gene):
            operands = _operands(genes, i, values, ZERO)
            values[i] = _write(batch, job, table, gene, VALUE, registers, operands)
            registers += 1


@shared
def _write_derivative(
    batch: Batch, job: int, table: Record, genes: Genes, values: Genes, place: int, base: int
) -> tuple[int, float]:
    """The chain rule from one constant up to the root: an operand, and a factor left out of it."""
    slope, factor, depth = base, 1.0, 0
    for i in range(place + 1, len(genes)):
        gene = genes[i]
        if arity(gene) <= depth:
            depth += 1 - arity(gene)
            continue
        row, which, depth = row_of(gene), arity(gene) - depth, 0
        start, stop = table.starts[row, which], table.stops[row, which]
        factor *= table.factors[row, which]
        if start == stop:
            continue
        operands, line = _operands(genes, i, values, slope), table.lines[start]
        is_plain, by = line[OP] == _TIMES and line[LEFT] == SLOPE, filled(line[RIGHT], operands)
        if is_plain and kind_of(by) == CONSTANT:
            factor *= constant_of(by)
        elif is_plain and slope == ONE:
            slope = by
        else:
            slope = _write(batch, job, table, gene, which, SPARE, operands)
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
    table, weight_column = rules.templates, rules.columns[link]
    base = operand(VARIABLE, weight_column) if weighted else ONE
    batch.lengths[job] = 0
    _emit(batch, job, table, base, True)
    for target in range(rules.targets):
        _emit(batch, job, table, operand(VARIABLE, weight_column + 1 + target), weighted)
    columns, derivatives = 1 + rules.targets, 0
    for term in range(pool.count):
        if batch.lengths[job] > MAX_INSTRUCTIONS - _LONGEST_STEP:
            pool.site = pool.site if term >= pool.inherited else -1
            pool.count, pool.inherited = term, min(pool.inherited, term)
            break
        genes, length = pool.genes[term], pool.lengths[term]
        is_scion = pool.site >= 0 and term >= pool.inherited
        _write_term(batch, job, table, genes, length, values)
        value = values[length - 1]
        if weighted or is_scion:
            by = operand(REGISTER, AT_SITE) if is_scion else base
            value = _write(batch, job, table, MUL, VALUE, SPARE, (value, by, ZERO, ZERO))
        _emit(batch, job, table, value, weighted)
        pool.columns[term] = columns
        columns += 1
        for place in range(length if derives and not is_scion else 0):
            has_room = derivatives < TUNED and batch.lengths[job] < MAX_INSTRUCTIONS // 2
            if has_room and kind_of(genes[place]) == CONSTANT:
                slope, factor = _write_derivative(
                    batch, job, table, genes[:length], values, place, base
                )
                _emit(batch, job, table, slope, weighted)
                tuning.terms[derivatives], tuning.places[derivatives] = term, place
                tuning.columns[derivatives], tuning.factors[derivatives] = columns, factor
                columns += 1
                derivatives += 1
        if pool.site >= 0 and term == pool.inherited - 1:
            slope, pool.site_factor = _write_derivative(
                batch, job, table, genes[:length], values, pool.site, base
            )
            _write(batch, job, table, ADD, VALUE, AT_SITE, (slope, ZERO, ZERO, ZERO))
    tuning.count = derivatives
    workspace.regression.columns = columns
