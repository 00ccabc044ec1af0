"""Refits the winner's terms in float64 with true functions, by the learner of its search."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from madgp.backends.engine import HostEngine
from madgp.data.products import products_over
from madgp.data.rows import Block, Rows
from madgp.formulas.nodes import Node
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import Record, on_cpu
from madgp.numerics.linear_algebra import all_groups
from madgp.numerics.portable import middle_of, total
from madgp.numerics.random import open_stream
from madgp.search.base import UNFIT
from madgp.search.linear import LinearModel
from madgp.search.paper.learners import FLOORS, MEANS, learn, squared_error
from madgp.search.paper.stages import OVERFLOWED
from madgp.search.paper.state import make_workspace
from madgp.search.paper.table import TableMaker
from madgp_golden.moments import GROUPS

# As a share of a term's variance: about what the search's 18-bit columns could resolve.
LEAST_NOVELTY = 1e-8
# A term that varies by less than this share of its size is constant in float32.
LEAST_VARIATION = 2.0**-24


def _stack(
    table_maker: TableMaker, tape: Tape, centres: Array, raw: Block
) -> list[tuple[Array, Array | None]]:
    """Ones, the terms less their centres, and the targets."""
    X, Y, weights = table_maker.standardised(raw)
    values = tape.columns(X)
    # A term that overflows on any row gets NaN in all its products.
    values = np.where(np.abs(values) < OVERFLOWED, values - centres[:, None], np.nan)
    return [(np.vstack([np.ones(len(X)), values, Y.T]), weights)]


def _solve(products: Array, floors: Array, rules: Record) -> Array:
    """Each target's intercept and slopes, from products by group. A diverged fit has no slopes."""
    terms = len(floors)
    work = make_workspace(HostEngine(), rules, 1, terms)
    layers = np.concatenate([all_groups(products)[None], np.moveaxis(products, -1, 0)])
    work.products[0] = layers[: work.products.shape[1]]
    work.vectors[0, FLOORS, 1 : 1 + terms] = floors
    open_stream(work.jobs[0].stream, int(rules.seed), 0, 0)
    diverged = on_cpu(learn)(0, work, rules, terms) == UNFIT
    means, solution = work.vectors[0, MEANS], work.slopes[0, :, : 1 + terms].copy()
    solution[:, 1:] = 0.0 if diverged else solution[:, 1:]
    for slopes, mean in zip(solution, means[1 + terms :], strict=True):
        slopes[0] = mean - total(slopes[1:] * means[1 : 1 + terms])
    return np.array(solution)


def _held_out_squares(products: Array, floors: Array, rules: Record) -> float:
    count, squares = 1 + len(floors), 0.0
    for group in range(GROUPS):
        others = products * (np.arange(GROUPS) != group)
        own = np.ascontiguousarray(products[..., group])
        for t, slopes in enumerate(_solve(others, floors, rules) if others[0, 0].any() else []):
            squares += max(on_cpu(squared_error)(own, slopes, count, count + t, slopes.copy()), 0)
    return squares


def linear_model(terms: Sequence[Node], slopes: Array, bases: Array, error: float) -> LinearModel:
    """From slopes and intercepts in the user's units. A term with no slope is left out."""
    used = np.flatnonzero(slopes.any(axis=0)).tolist()
    return LinearModel(tuple(terms[k] for k in used), np.vstack([bases, slopes.T[used]]), error)


def refit_winner(
    terms: Sequence[Node], rows: Rows, table_maker: TableMaker, rules: Record
) -> LinearModel:
    tape = Tape(terms)
    early = tape.columns(rows.take(np.arange(min(len(rows), 63))).X)
    centres = middle_of(np.where(np.abs(early) < OVERFLOWED, early, 0.0))
    (products,) = products_over(rows, partial(_stack, table_maker, tape, centres))
    products[np.isnan(products).any(axis=-1)] = 0.0
    whole = all_groups(products)
    squares = np.diagonal(whole) - whole[0] * (whole[0] / whole[0, 0])
    variances = squares[1 : 1 + len(terms)] / whole[0, 0]
    floors = np.maximum(LEAST_NOVELTY * variances, (LEAST_VARIATION * centres) ** 2)
    floors[variances < 2.0**-250] = UNFIT

    solution = _solve(products, floors, rules)
    slopes = solution[:, 1:]
    bases = solution[:, 0] - [total(row * centres) for row in slopes]
    spread = total(squares[1 + len(terms) :])
    error = _held_out_squares(products, floors, rules) / spread if spread > 0 else 0.0
    units = table_maker.spreads
    return linear_model(terms, slopes * units[:, None], bases * units + table_maker.means, error)
