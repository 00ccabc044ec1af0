"""Turns a fit into an individual, with its held-out error taken from the moments alone."""

from madgp.backends.base import Batch
from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.search.genes import constant_of
from madgp.search.terms.state import append_term
from madgp_golden.moments import GROUPS, pair_index
from madgp_golden.program import CONSTANT, kind_of


@shared
def free_constants(model: Record) -> int:
    count = 1 + model.count
    for term in range(model.count):
        for i in range(model.lengths[term]):
            gene = model.genes[term, i]
            count += kind_of(gene) == CONSTANT and abs(constant_of(gene)) != 1
    return int(count)


@shared
def _take_log_error(model: Record, rules: Record) -> None:
    """Each constant uses up a row, so that a curve through every point proves nothing."""
    unused = max(1.0 - free_constants(model) / rules.evidence, 0.0)
    # A link is right to first order only, and flatters a model the more, the poorer that is.
    misfit = min(model.error / rules.constant_errors[model.link], 1.0)
    error = model.error * (1.0 + misfit * rules.link_biases[model.link])
    model.log_error = unused * portable.log(error) + rules.error_offsets[model.link]
    model.exact &= unused >= 0.7


@shared
def gather(batch: Batch, job: int, workspace: Record, rules: Record, model: Record) -> None:
    """Fill `model` with the fit's terms, and with its training error for now."""
    fit, pool, shifts = workspace.regression, workspace.pool, batch.shifts[job]
    model.count = model.shape = 0
    model.nodes, model.cost = 2, 0.0
    fit.order[0] = 0
    level = fit.matrix[1, 0] * portable.power_of_two(shifts[0]) + batch.offsets[job, 1]
    for term in range(pool.count):
        if fit.active[term]:
            column = pool.columns[term]
            slope = fit.matrix[column, 1]
            level -= slope * batch.offsets[job, column]
            pool.coefficients[term] = slope * portable.power_of_two(shifts[column] - shifts[1])
            append_term(model, pool, term)
            fit.order[model.count] = column
            model.shape += pool.shapes[term]
            model.nodes += pool.sizes[term]
            # Terms that range far beyond the target must cancel, which new rows may undo.
            amplitude = (
                pool.coefficients[term] * pool.widths[term] * rules.amplitude_units[model.link]
            )
            model.cost += fit.charges[term] + portable.log(1.0 + amplitude * amplitude)
    for t in range(rules.targets):
        fit.order[model.count + 1 + t] = 1 + t
    model.intercept = level * portable.power_of_two(-shifts[1])
    model.alive = model.nodes <= max(rules.max_size, 2)
    model.exact = fit.residual < 2 * fit.floor
    model.error = fit.residual
    _take_log_error(model, rules)


@shared
def _moment(batch: Batch, job: int, fit: Record, i: int, j: int, group: int) -> int:
    a, b = fit.order[i], fit.order[j]
    return int(batch.moments[job, pair_index(max(a, b), min(a, b)), group])


@shared
def _eliminate_folds(batch: Batch, job: int, fit: Record, size: int, targets: int) -> None:
    """Factor, for each group, the normal equations of all the other groups."""
    folds = fit.folds
    for i in range(size + targets):
        for j in range(min(i + 1, size)):
            total = 0
            for group in range(GROUPS):
                total += _moment(batch, job, fit, i, j, group)
            for group in range(GROUPS):
                folds[pair_index(i, j), group] = total - _moment(batch, job, fit, i, j, group)
    ratios = fit.pivot
    for k in range(size):
        inverses = folds[pair_index(k, k)]
        for group in range(GROUPS):
            # A column that only the held-out rows tell from the others gets no coefficient.
            inverses[group] = 1.0 / inverses[group] if inverses[group] > 1.0 else 0.0
        for i in range(k + 1, size + targets):
            for group in range(GROUPS):
                ratios[group] = folds[pair_index(i, k), group] * inverses[group]
            for j in range(k + 1, min(i + 1, size)):
                to, source = folds[pair_index(i, j)], folds[pair_index(j, k)]
                for group in range(GROUPS):
                    to[group] -= ratios[group] * source[group]


@shared
def hold_out(batch: Batch, job: int, fit: Record, rules: Record, model: Record) -> None:
    """Replace a gathered model's error by that on each group, when fitted on the others."""
    size, folds, solution, errors = model.count + 1, fit.folds, fit.solution, model.group_errors
    _eliminate_folds(batch, job, fit, size, rules.targets)
    for group in range(GROUPS):
        errors[group] = fit.floor / GROUPS
    for t in range(rules.targets):
        y = size + t
        for group in range(GROUPS):
            squares = 1.0 * _moment(batch, job, fit, y, y, group)
            for i in range(size - 1, -1, -1):
                rest = folds[pair_index(y, i), group]
                cross = -1.0 * _moment(batch, job, fit, y, i, group)
                for j in range(i + 1, size):
                    rest -= folds[pair_index(j, i), group] * solution[j, group]
                    cross += solution[j, group] * _moment(batch, job, fit, j, i, group)
                slope = solution[i, group] = rest * folds[pair_index(i, i), group]
                squares += slope * (2.0 * cross + slope * _moment(batch, job, fit, i, i, group))
            errors[group] += fit.target_weights[t] * max(squares, 0.0)
    error = 0.0
    for group in range(GROUPS):
        error += errors[group]
    model.error = max(error, fit.residual)
    _take_log_error(model, rules)
