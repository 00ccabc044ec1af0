"""Least squares, lasso, elastic net and mini-batch gradient descent, all from sums of products.

Column 0 is the intercept's, columns 1 to `terms` are the terms, and the targets follow. The limits
and tolerances are the defaults of cuML, whose learners the published search used.
"""

from madgp.backends.engine import DeviceArray
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import Record, shared
from madgp.numerics.linear_algebra import eliminate, substitute
from madgp.numerics.random import below
from madgp.numerics.team import alone, barrier, spread
from madgp.search.base import UNFIT
from madgp.search.paper.configurations import COORDINATE_DESCENT, LEAST_SQUARES
from madgp.search.paper.state import VECTORS, Workspace
from madgp_golden.moments import GROUPS

# A term whose variance, or whose part that earlier terms leave, is not above its floor is unused.
FLOORS, MEANS, SCRATCH = range(VECTORS)

EPOCHS = 1000
TOLERANCE = 1e-3
BATCH_ROWS = 1024
FIRST_RATE, LAST_RATE, RATE_CUT = 1e-3, 1e-6, 5.0
PATIENCE = 5
DIVERGED = 1e38  # a loss that float32 could not hold


@alone
def _set(array: Array, place: int, value: float) -> None:
    array[place] = value


@shared
def _centre(products: Array, means: Array, columns: int) -> None:
    """Turn sums of products into shares of the covariances. Entry 0, 0 is the share of weight."""
    scale = 1.0 / products[0, 0, 0]
    for i in spread(0, columns):
        means[i] = products[0, 0, i] * scale
    barrier()
    for layer in range(len(products)):
        sums = products[layer, 0]
        for i in range(1, columns):
            row, excess = products[layer, i], sums[i] - means[i] * sums[0]
            for j in spread(0, columns):
                row[j] = (row[j] - means[i] * sums[j] - means[j] * excess) * scale
        _set(sums, 0, sums[0] * scale)


@shared
def _add_multiple(to: Array, factor: float, source: Array) -> None:
    for i in spread(0, len(to)):
        to[i] += factor * source[i]


@alone
def _shuffle(order: DeviceArray, count: int, stream: Record) -> None:
    for i in range(count - 1, 0, -1):
        j = below(stream, i + 1)
        order[i], order[j] = order[j], order[i]


@shared
def squared_error(products: Array, slopes: Array, count: int, y: int, scratch: Array) -> float:
    """Of column y, as the slopes of the first `count` columns predict it."""
    residual = scratch[:count]
    barrier()
    for j in spread(0, count):
        residual[j] = -2.0 * products[y, j]
    for i in range(count):
        if slopes[i] != 0:
            _add_multiple(residual, slopes[i], products[i])
    barrier()
    total = products[y, y]
    for i in range(count):
        if slopes[i] != 0:
            total += slopes[i] * residual[i]
    return float(total)


@alone
def _list_usable(order: DeviceArray, matrix: Array, floors: Array, terms: int) -> int:
    used = 0
    for k in range(1, terms + 1):
        if matrix[k, k] > floors[k]:
            order[used] = k
            used += 1
    return used


@shared
def _descend_coordinates(job: int, work: Workspace, rules: Record, terms: int, t: int) -> float:
    matrix, slopes, order = work.products[job, 0], work.slopes[job, t], work.orders[job]
    floors, pull = work.vectors[job, FLOORS], work.vectors[job, SCRATCH, : terms + 1]
    y = terms + 1 + t
    l1, l2 = rules.alpha * rules.l1_ratio / rules.spreads[t], rules.alpha * (1.0 - rules.l1_ratio)
    for k in spread(0, terms + 1):
        pull[k] = matrix[y, k]
    used = _list_usable(order, matrix, floors, terms)
    for _ in range(EPOCHS):
        if rules.shuffles:
            _shuffle(order, used, work.jobs[job].stream)
        largest = moved = 0.0
        for i in range(used):
            k = order[i]
            own = pull[k] + matrix[k, k] * slopes[k]
            slope = (own - min(max(own, -l1), l1)) / (matrix[k, k] + l2)
            fall = slopes[k] - slope
            largest, moved = max(largest, abs(slope)), max(moved, abs(fall))
            if fall != 0:
                _set(slopes, k, slope)
                _add_multiple(pull, fall, matrix[k])
                barrier()
        if moved <= TOLERANCE * largest:
            break
    return squared_error(matrix, slopes, terms + 1, y, pull)


@shared
def _run_epoch(job: int, work: Workspace, rules: Record, terms: int, t: int, rate: float) -> None:
    """Only groups of rows have moments, so a batch is as many groups as make about its rows."""
    products, slopes, order = work.products[job], work.slopes[job, t], work.orders[job]
    floors, gradient = work.vectors[job, FLOORS], work.vectors[job, SCRATCH, : terms + 1]
    batches = (rules.rows + BATCH_ROWS - 1) // BATCH_ROWS
    layers = 1 if batches == 1 else GROUPS
    barrier()
    for i in spread(0, layers):
        order[i] = i + (layers > 1)
    _shuffle(order, layers, work.jobs[job].stream)
    draws = max(batches, layers)
    for batch in range(batches):
        share = 0.0
        for k in spread(0, terms + 1):
            gradient[k] = 0.0
        for draw in range(batch * draws // batches, (batch + 1) * draws // batches):
            matrix = products[order[draw % layers]]
            share += matrix[0, 0]
            _add_multiple(gradient, -1.0, matrix[terms + 1 + t])
            for k in range(1, terms + 1):
                if slopes[k] != 0:
                    _add_multiple(gradient, slopes[k], matrix[k])
        barrier()
        for k in spread(1, terms + 1):
            if share > 0 and products[0, k, k] > floors[k]:
                slopes[k] -= 2.0 * rate * (gradient[k] / share + rules.alpha * slopes[k])
        barrier()


@shared
def _descend_gradient(job: int, work: Workspace, rules: Record, terms: int, t: int) -> float:
    """The adaptive rate is cut whenever the loss has stalled for more than `PATIENCE` epochs."""
    matrix, slopes, scratch = work.products[job, 0], work.slopes[job, t], work.vectors[job, SCRATCH]
    tolerance = TOLERANCE / rules.spreads[t] / rules.spreads[t]
    rate, stalled, previous, error = FIRST_RATE, 0, UNFIT, UNFIT
    for _ in range(EPOCHS):
        _run_epoch(job, work, rules, terms, t, rate)
        loss = error = squared_error(matrix, slopes, terms + 1, terms + 1 + t, scratch)
        for k in range(1, terms + 1):
            loss += rules.alpha * slopes[k] * slopes[k]
        if not abs(loss) < DIVERGED:
            return UNFIT
        stalled = stalled + 1 if loss > previous - tolerance else 0
        previous = loss
        if stalled > PATIENCE:
            if rate <= LAST_RATE:
                break
            rate, stalled = rate / RATE_CUT, 0
    return error


@shared
def learn(job: int, work: Workspace, rules: Record, terms: int) -> float:
    """Fill a job's slopes and means from its products and floors. Its products are used up.

    Returns the squared error as a share of the targets' variance, or UNFIT if the fit diverged.
    """
    matrix, columns = work.products[job, 0], 1 + terms + rules.targets
    _centre(work.products[job], work.vectors[job, MEANS], columns)
    variance = error = 0.0
    for y in range(terms + 1, columns):
        variance += matrix[y, y]
    if rules.method == LEAST_SQUARES:
        _set(work.vectors[job, FLOORS], 0, UNFIT)  # the intercept is out already
        eliminate(matrix, work.vectors[job, FLOORS], terms + 1, columns, columns)
    for t in range(rules.targets):
        y = terms + 1 + t
        for k in spread(0, terms + 1):
            work.slopes[job, t, k] = 0.0
        barrier()
        if rules.method == LEAST_SQUARES:
            substitute(matrix, terms + 1, y, work.slopes[job, t])
            error += matrix[y, y]
        elif rules.method == COORDINATE_DESCENT:
            error += _descend_coordinates(job, work, rules, terms, t)
        else:
            error += _descend_gradient(job, work, rules, terms, t)
    if not error < UNFIT:
        return UNFIT
    return max(error, 0.0) / variance if variance > 0 else 0.0
