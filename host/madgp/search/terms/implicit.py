"""Finds laws of the form yᵏ·Q(x) = P(x), which is linear in the polynomials' coefficients.

On rows without noise the first monomial that depends on those before it gives the law outright.
The best model so far says which columns are mere factors, and which functions to try.
"""

from collections.abc import Iterator
from itertools import chain, combinations_with_replacement, count, islice

import numpy as np

from madgp.formulas.algebra import add, multiply, simplify
from madgp.formulas.nodes import Column, Function, Node, call, columns_of, numbers_of, walk
from madgp.formulas.simple_numbers import is_simple
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import dependencies
from madgp.numerics.portable import running_total

MOST_COLUMNS = 7
SPARE_ROWS = 4  # that a relation must meet beyond those that determine it
# In squared norms. A quotient of polynomials imitates any smooth curve, but only by degrees.
DEPENDENT, SUDDEN = 1e-20, 1e-6
STEADY_POWER = 0.05  # a column is a factor if the model's power of it varies by less
_STEP = 2.0**-20


def _median(values: Array) -> Array:
    return np.asarray(np.sort(values, axis=-1)[..., values.shape[-1] // 2])


def _factors(model: Node, X: Array) -> dict[int, float]:
    tape, powers = Tape([model]), {}
    for j in range(X.shape[1]):
        moved = X * np.where(np.arange(X.shape[1]) == j, 1 + _STEP, 1.0)
        slopes = np.nan_to_num((tape.columns(moved) / tape.columns(X) - 1)[0] / _STEP)
        power = round(2 * float(_median(slopes).clip(-9, 9))) / 2
        if np.sort(np.abs(slopes - power))[3 * len(X) // 4] < STEADY_POWER:
            powers[j] = power
    return powers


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


def _relation(z: Array, atoms: list[Node], X: Array, most: int, has_q: bool) -> Node | None:
    """P/Q, in at most so many monomials."""
    values = np.vstack([Tape(atoms).columns(X), z])
    units = np.ldexp(1.0, np.frexp(_median(np.abs(values)))[1])
    *values, z = values / units[:, None]
    degrees = (combinations_with_replacement(range(len(atoms)), degree) for degree in count())
    monomials = {(): np.ones(len(X))}
    for own in islice(chain.from_iterable(degrees), 1, most // (1 + has_q)):
        monomials[own] = monomials[own[:-1]] * values[own[-1]]
    terms = [(own, k) for own in monomials for k in (0, 1) if has_q or not k or not own]
    columns = np.array([monomials[own] * (z if k else 1.0) for own, k in terms])
    columns /= np.abs(columns).max(axis=0)
    norms = np.sqrt(running_total(np.square(columns)))
    if not (np.isfinite(norms) & (norms > 0)).all():
        return None
    for weights, novelties in dependencies((columns / norms[:, None]).T, DEPENDENT):
        if novelties[-1] > SUDDEN * novelties[:-1].min(initial=1.0):
            return None
        sides: tuple[list[Node], list[Node]] = [], []
        for i in np.flatnonzero(np.abs(weights) > 1e-6 * np.abs(weights).max()).tolist():
            own, k = terms[i]
            factors = chain.from_iterable(((atoms[a], 1.0), (float(units[a]), -1.0)) for a in own)
            sides[k].append(multiply((float(weights[i] / norms[i]), 1.0), *factors))
        if all(sides):  # or else the atoms depend on each other
            return multiply((-float(units[-1]), 1.0), (add(*sides[0]), 1.0), (add(*sides[1]), -1.0))
    return None


def implicit_laws(model: Node, X: Array, y: Array) -> Iterator[Node]:
    """Candidates, each to be checked on the rows."""
    used, most = sorted(columns_of([model])), len(X) - SPARE_ROWS
    if not used or len(used) > MOST_COLUMNS:
        return
    everything = list(range(X.shape[1])) if X.shape[1] <= MOST_COLUMNS else used
    with np.errstate(all="ignore"):
        factors = {j: power for j, power in _factors(model, X).items() if j in everything}
    for powers in (factors, {}) if factors else ({},):
        free = [j for j in everything if j not in powers]
        scale = multiply(*((Column(j), power) for j, power in powers.items() if power))
        with np.errstate(all="ignore"):
            z = y / Tape([scale]).columns(X)[0]
        forms = [(1, False), (1, True)] + [(2, True)] * bool((z >= 0).all() or (z <= 0).all())
        for atoms in _atom_sets(model, free, X) if free else ():
            for k, has_q in forms[len(atoms) > 3 :]:
                with np.errstate(all="ignore"):
                    ratio = _relation(z * z if k == 2 else z, atoms, X, most, has_q)
                if ratio is not None:
                    sign = -1.0 if k == 2 and z.min() < 0 else 1.0
                    yield simplify(multiply((sign, 1.0), (scale, 1.0), (ratio, 1 / k)))
