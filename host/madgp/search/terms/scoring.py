"""Turns a fit into an individual, with its held-out error taken from the moments alone."""

from madgp.backends.base import Batch
from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.linear_algebra import eliminate_groups, substitute_groups
from madgp.numerics.team import alone, barrier, spread
from madgp.search.genes import constant_of
from madgp.search.terms.evidence import PROOF_SHARE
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
    for term in range(model.count):
        model.log_error += model.poles[term] * rules.heuristics.pole_price
    model.exact &= unused >= PROOF_SHARE


@alone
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
            model.cost += fit.charges[term] + rules.heuristics.amplitude_cost * portable.log(
                1.0 + amplitude * amplitude
            )
    for t in range(rules.targets):
        fit.order[model.count + 1 + t] = 1 + t
    model.intercept = level * portable.power_of_two(-shifts[1])
    model.alive = model.nodes <= max(rules.max_size, 2)
    model.exact = fit.residual < 2 * fit.floor
    model.error = fit.residual
    _take_log_error(model, rules)


@shared
def _pair(fit: Record, i: int, j: int) -> int:
    a, b = fit.order[i], fit.order[j]
    return pair_index(max(a, b), min(a, b))


@alone
def _add_up_errors(fit: Record, rules: Record, model: Record) -> None:
    error = 0.0
    for group in range(GROUPS):
        error += model.group_errors[group]
    model.error = max(error, fit.residual)
    _take_log_error(model, rules)


@shared
def hold_out(batch: Batch, job: int, fit: Record, rules: Record, model: Record) -> None:
    """Replace a gathered model's error by that on each group, when fitted on the others."""
    size, folds, solution, errors = model.count + 1, fit.folds, fit.solution, model.group_errors
    moments = batch.moments[job]
    for i in range(size):
        for j in spread(i, size + rules.targets):
            sums, total = moments[_pair(fit, i, j)], 0
            for group in range(GROUPS):
                total += sums[group]
            for group in range(GROUPS):
                folds[i, j * GROUPS + group] = total - sums[group]
    # A column that only the held-out rows tell from the others gets no coefficient.
    for i in spread(0, size):
        fit.pivot[i] = 1.0
    barrier()
    eliminate_groups(folds, fit.pivot, size, size, size + rules.targets)
    for group in spread(0, GROUPS):
        errors[group] = fit.floor / GROUPS
    for y in range(size, size + rules.targets):
        substitute_groups(folds, size, y, solution)
        squares, own = fit.pivot, moments[_pair(fit, y, y)]
        for group in spread(0, GROUPS):
            squares[group] = own[group]
        for i in range(size):
            cross, slopes = fit.pivot[GROUPS:], solution[i * GROUPS :]
            with_y, own = moments[_pair(fit, y, i)], moments[_pair(fit, i, i)]
            for group in spread(0, GROUPS):
                cross[group] = 0.5 * slopes[group] * own[group] - with_y[group]
            for j in range(i):
                sums = moments[_pair(fit, i, j)]
                for group in spread(0, GROUPS):
                    cross[group] += solution[j * GROUPS + group] * sums[group]
            for group in spread(0, GROUPS):
                squares[group] += 2.0 * slopes[group] * cross[group]
        for group in spread(0, GROUPS):
            errors[group] += fit.target_weights[y - size] * max(squares[group], 0.0)
    _add_up_errors(fit, rules, model)
