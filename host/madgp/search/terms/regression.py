"""Chooses a child's terms from a job's moments, by stepwise regression with the sweep operator.

Once the model's columns are swept, the matrix holds their coefficients, and what is left of every
other column, so the gain of adding, dropping or exchanging any term can be read off it.
"""

from madgp.backends.base import Batch
from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.linear_algebra import sweep
from madgp.numerics.team import alone, barrier, least, spread
from madgp.search.terms.state import MAX_TERMS, POOL_SIZE
from madgp_golden.moments import GROUPS, pair_index

# The squared error, in levels of the target, below which only rounding is left to explain.
ROUNDING_ERROR = 4.0
# A column that the model explains to within this many squared levels adds nothing to it.
LEAST_NOVELTY = 64.0
# At these shifts a column overflows or vanishes on some rows. Which ones depends on the rows'
# weights, and so on the target, which the column would then give away.
LEAST_SHIFT, MOST_SHIFT = -110, 124
MOVES = 12
_CHOICES = POOL_SIZE + 1


@alone
def _note_toggle(fit: Record, rules: Record, term: int) -> None:
    fit.active[term] = 1 - fit.active[term]
    fit.residual = fit.floor
    for t in range(rules.targets):
        fit.residual += fit.target_weights[t] * max(fit.matrix[1 + t, 1 + t], 0.0)


@shared
def _toggle(fit: Record, pool: Record, rules: Record, term: int) -> None:
    sweep(fit.matrix, pool.columns[term], fit.columns, fit.pivot)
    _note_toggle(fit, rules, term)


@alone
def _weigh_targets(batch: Batch, job: int, fit: Record, rules: Record) -> None:
    fit.floor = fit.residual = 0.0
    for t in range(rules.targets):
        unit = portable.power_of_two(-2 * batch.shifts[job, 1 + t])
        fit.target_weights[t] = unit / (rules.rows * rules.targets)
        fit.floor += ROUNDING_ERROR * unit / rules.targets
        fit.residual += fit.target_weights[t] * fit.matrix[1 + t, 1 + t]
    fit.residual += fit.floor


@shared
def start_fit(batch: Batch, job: int, workspace: Record, rules: Record, parsimony: float) -> bool:
    """Fit the inherited terms. False if the rows carry no weight."""
    fit, pool, matrix = workspace.regression, workspace.pool, workspace.regression.matrix
    for i in range(fit.columns):
        is_clipped = i > rules.targets and not LEAST_SHIFT < batch.shifts[job, i] < MOST_SHIFT
        for j in spread(0, i + 1):
            total = 0
            for group in range(GROUPS):
                total += batch.moments[job, pair_index(i, j), group]
            matrix[i, j] = matrix[j, i] = 0 if i == j and is_clipped else total
    barrier()
    if matrix[0, 0] == 0:
        return False
    sweep(matrix, 0, fit.columns, fit.pivot)
    for term in spread(0, pool.count):
        fit.charges[term] = pool.costs[term] + pool.penalties[term]
        pole = pool.poles[term] * rules.heuristics.pole_price
        fit.prices[term] = portable.exp(min(parsimony * fit.charges[term], 100.0) + pole)
        fit.active[term] = 0
    _weigh_targets(batch, job, fit, rules)
    for term in range(min(pool.inherited, MAX_TERMS)):
        column = pool.columns[term]
        if matrix[column, column] > LEAST_NOVELTY * rules.rows:
            _toggle(fit, pool, rules, term)
    return True


@shared
def _best_move(fit: Record, pool: Record, rules: Record) -> tuple[int, int]:
    """The term to drop and the term to add, each −1 for none, that lower priced error the most."""
    matrix, weights = fit.matrix, fit.target_weights
    size, count = 2, 0
    for term in range(pool.count):
        size += fit.active[term] * pool.sizes[term]
        count += fit.active[term]
    best = limit = fit.residual * 0.999999 if size <= rules.max_size else 1e300
    move = 0
    for old in range(-1, pool.count):
        if old >= 0 and not fit.active[old]:
            continue
        i, inverse, refund, room = 0, 0.0, 1.0, rules.max_size - size
        residual = fit.residual
        if old >= 0:
            i, refund = pool.columns[old], 1.0 / fit.prices[old]
            inverse, room = 1.0 / matrix[i, i], room + pool.sizes[old]
            for t in range(rules.targets):
                residual -= weights[t] * matrix[i, 1 + t] * matrix[i, 1 + t] * inverse
            if residual * refund < best:
                best, move = residual * refund, (old + 1) * _CHOICES
        elif count >= fit.most_terms:
            continue
        for new in spread(0, pool.count):
            if fit.active[new] or pool.sizes[new] > room:
                continue
            j = pool.columns[new]
            ratio = matrix[i, j] * inverse
            novelty = matrix[j, j] - ratio * matrix[i, j]
            if novelty <= LEAST_NOVELTY * rules.rows:
                continue
            gain = 0.0
            for t in range(rules.targets):
                covariance = matrix[1 + t, j] - ratio * matrix[i, 1 + t]
                gain += weights[t] * covariance * covariance
            price = refund * fit.prices[new]
            if (residual * novelty - gain) * price < limit * novelty:
                score = max(residual - gain / novelty, fit.floor) * price
                if score < best:
                    best, move = score, (old + 1) * _CHOICES + new + 1
    move = least(best, move)[1]
    return move // _CHOICES - 1, move % _CHOICES - 1


@shared
def choose_terms(fit: Record, pool: Record, rules: Record) -> None:
    for _ in range(MOVES):
        dropped, added = _best_move(fit, pool, rules)
        if dropped < 0 and added < 0:
            return
        for term in (dropped, added):
            if term >= 0:
                _toggle(fit, pool, rules, term)
