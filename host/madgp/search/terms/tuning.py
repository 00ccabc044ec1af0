"""Levenberg-Marquardt steps on a child's inner constants, from the moments of its derivatives.

With the terms swept out, what is left of the derivatives is the Jacobian of variable projection.
"""

from madgp.backends.base import Batch
from madgp.numerics import portable
from madgp.numerics.compiled import Record, shared
from madgp.numerics.linear_algebra import eliminate, substitute
from madgp.numerics.team import barrier, spread
from madgp.search.base import UNFIT
from madgp.search.genes import constant_gene, constant_of
from madgp.search.terms.admission import check_interval
from madgp.search.terms.draft import push_term
from madgp.search.terms.state import World, append_term


@shared
def linearise(batch: Batch, job: int, workspace: Record, tuning: Record, rules: Record) -> None:
    """Keep the Gauss-Newton equations at the constants just measured."""
    fit, pool, matrix = workspace.regression, workspace.pool, workspace.regression.matrix
    count = tuning.count
    for a in spread(0, count):
        own, column = pool.columns[tuning.terms[a]], tuning.columns[a]
        # A constant that only rescales its term has a derivative that the term explains.
        matters = matrix[column, column] > 4.0 * rules.rows and tuning.factors[a] != 0
        unit = portable.power_of_two(batch.shifts[job, column] - batch.shifts[job, own])
        tuning.units[a] = unit / tuning.factors[a] if matters else 0.0
        for b in range(count + 1):
            total = 0.0
            for t in range(rules.targets):
                if b < count:
                    other = matrix[pool.columns[tuning.terms[b]], 1 + t]
                    product = other * matrix[column, tuning.columns[b]]
                else:
                    product = matrix[column, 1 + t]
                total += fit.target_weights[t] * matrix[own, 1 + t] * product
            tuning.equations[a, b] = total
    barrier()


@shared
def solve_step(tuning: Record) -> float:
    """Leave the damped step in `steps`. Returns the gain that it promises."""
    work, count = tuning.work, tuning.count
    for a in spread(0, count):
        for b in range(count + 1):
            work[a, b] = tuning.equations[a, b]
        work[a, a] *= 1.0 + tuning.damping
        tuning.floors[a] = 0.0 if tuning.units[a] != 0 else UNFIT
    barrier()
    eliminate(work, tuning.floors, count, count, count + 1)
    substitute(work, count, count, tuning.steps)
    gain = 0.0
    for a in range(count):
        step = tuning.steps[a]
        gain += step * (tuning.equations[a, count] + tuning.damping * tuning.equations[a, a] * step)
    return gain


@shared
def pool_step(workspace: Record, child: Record, tuning: Record, world: World, share: float) -> bool:
    """Pool the child's terms after a share of the step. False if one then gains a pole."""
    pool, draft = workspace.pool, workspace.editor
    pool.count = 0
    for term in range(child.count):
        append_term(pool, child, term)
    pool.inherited = pool.count
    for a in range(tuning.count if share else 0):
        term, place = tuning.terms[a], tuning.places[a]
        step = share * tuning.units[a] * tuning.steps[a]
        pool.genes[term, place] = constant_gene(constant_of(pool.genes[term, place]) + step)
        if a + 1 == tuning.count or tuning.terms[a + 1] != term:
            draft.length = 0
            push_term(draft, pool, term)
            if not check_interval(draft, pool, term, world) or pool.poles[term] > child.poles[term]:
                return False
    return True
