"""Finds laws of the form yᵏ·Q(x) = P(x), which is linear in the polynomials' coefficients.

On rows without noise the first monomial that depends on those before it gives the law outright.
The best model so far says which columns are mere factors, and which functions to try.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, combinations_with_replacement, count, islice

import numpy as np

from madgp.formulas.algebra import add, multiply, simplify
from madgp.formulas.nodes import Column, Function, Node, call, columns_of, numbers_of, walk
from madgp.formulas.simple_numbers import is_simple
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import dependencies
from madgp.numerics.portable import middle_of, running_total

MOST_COLUMNS = 7
SPARE_ROWS = 4  # that a relation must meet beyond those that determine it
# In squared norms. A quotient of polynomials imitates any smooth curve, but only by degrees.
DEPENDENT, SUDDEN = 1e-20, 1e-6
NEGLIGIBLE = 1e-7  # a weight, beside the greatest
STEADY_POWER = 0.05  # a column is a factor if the model's power of it varies by less
_STEP = 2.0**-20


def _elasticities(model: Node, X: Array) -> Array:
    """Columns × rows: the power of each column by which the model goes there."""
    tape = Tape([model])
    moved = [tape.columns(X * (1 + _STEP * own))[0] for own in np.eye(X.shape[1])]
    return np.asarray(np.nan_to_num((np.array(moved) / tape.columns(X) - 1) / _STEP).clip(-99, 99))


def _steady_powers(elasticities: Array) -> dict[int, float]:
    powers = np.round(2 * middle_of(elasticities)) / 2
    scatter = np.sort(np.abs(elasticities - powers[:, None]))[:, 3 * elasticities.shape[1] // 4]
    return {j: float(powers[j]) for j in np.flatnonzero(scatter < STEADY_POWER).tolist()}


def _monomial(powers: Iterable[tuple[int, float]]) -> Node:
    return multiply(*((Column(j), power) for j, power in powers if power))


def _reductions(model: Node, X: Array) -> Iterator[tuple[Node, list[Node]]]:
    """Products of powers, each with atoms of which the rest of the target may be a function."""
    elasticities = _elasticities(model, X)
    steady = _steady_powers(elasticities)
    for powers in (steady, {}) if steady else ({},):
        free = [j for j in range(X.shape[1]) if j not in powers]
        for atoms in _atom_sets(model, free, X) if 0 < len(free) <= MOST_COLUMNS else ():
            yield _monomial(powers.items()), atoms
    # If all elasticities move in step with one, a single product of powers stands for the columns.
    moves = elasticities - middle_of(elasticities)[:, None]
    sizes = middle_of(np.abs(moves))
    pivot = int(np.argmin(np.where(sizes > sizes.max() / 5, sizes, np.inf)))
    group = np.round(2 * middle_of(np.nan_to_num(moves / moves[pivot]).clip(-9, 9))) / 2
    rest = _steady_powers(elasticities - group[:, None] * elasticities[pivot])
    for root in (1, 2, 3) if len(rest) == len(group) and np.count_nonzero(group) > 1 else ():
        yield _monomial(rest.items()), [_monomial(enumerate((group / root).tolist()))]


def _atom_sets(model: Node, free: list[int], X: Array) -> Iterator[list[Node]]:
    plain: list[Node] = list(map(Column, free))
    yield plain
    functions = (
        node
        for node in walk(model)
        if isinstance(node, Function) and all(map(is_simple, numbers_of(node)))
    )
    if found := [f for f in dict.fromkeys(functions) if columns_of([f]) <= set(free)][:3]:
        yield plain + found
    for j in (j for j in free if 1 < np.abs(X[:, j]).max() < 7):  # it may be an angle
        yield [x for x in plain if x != Column(j)] + [call(f, Column(j)) for f in ("cos", "sin")]


def _relation(z: Array, atoms: list[Node], X: Array, has_q: bool) -> Node | None:
    """P/Q, where Q is a number unless `has_q`."""
    most = (len(X) - SPARE_ROWS) // (1 + has_q) if has_q or len(atoms) < 4 else 1
    values = np.vstack([Tape(atoms).columns(X), z])
    units = np.ldexp(1.0, np.frexp(middle_of(np.abs(values)))[1])
    *values, z = values / units[:, None]
    degrees = (combinations_with_replacement(range(len(atoms)), degree) for degree in count())
    monomials: dict[tuple[int, ...], Array] = {(): np.ones(len(X))}
    for own in islice(chain.from_iterable(degrees), 1, max(most, 1)):
        monomials[own] = monomials[own[:-1]] * values[own[-1]]
    terms = [(own, k) for own in monomials for k in (0, 1) if has_q or not k or not own]
    columns = np.array([monomials[own] * (z if k else 1.0) for own, k in terms])
    columns /= np.abs(columns).max(axis=0)
    norms = np.sqrt(running_total(np.square(columns)))
    if not (np.isfinite(norms) & (norms > 0)).all():
        return None
    for weights, novelties in dependencies((columns := columns / norms[:, None]).T, DEPENDENT):
        if novelties[-1] > SUDDEN * novelties[:-1].min(initial=1.0):
            return None
        weights /= np.abs(weights).max()
        in_q = np.array([k for _, k in terms[: len(weights)]]) * weights
        if np.abs(running_total(columns[: len(weights)].T * in_q)).max() < NEGLIGIBLE:
            continue  # the atoms depend on each other
        sides: tuple[list[Node], list[Node]] = [], []
        for i in np.flatnonzero(np.abs(weights) > NEGLIGIBLE).tolist():
            own, k = terms[i]
            factors = chain.from_iterable(((atoms[a], 1.0), (float(units[a]), -1.0)) for a in own)
            sides[k].append(multiply((float(weights[i] / norms[i]), 1.0), *factors))
        if all(sides):
            return multiply((-float(units[-1]), 1.0), (add(*sides[0]), 1.0), (add(*sides[1]), -1.0))
    return None


def implicit_laws(model: Node, X: Array, y: Array) -> Iterator[Node]:
    """Candidates, each to be checked on the rows."""
    if X.shape[1] > 2 * MOST_COLUMNS:
        return
    with np.errstate(all="ignore"):
        reductions = list(_reductions(model, X))
    for scale, atoms in reductions:
        with np.errstate(all="ignore"):
            z = y / Tape([scale]).columns(X)[0]
            forms = [(1, False), (1, True)] + [(2, True)] * bool((z >= 0).all() or (z <= 0).all())
            ratios = [(k, _relation(z * z if k == 2 else z, atoms, X, q)) for k, q in forms]
        for k, ratio in ratios:
            if ratio is not None:
                sign = -1.0 if k == 2 and z.min() < 0 else 1.0
                yield simplify(multiply((sign, 1.0), (scale, 1.0), (ratio, 1 / k)))
