"""The normal equations of a curve's values, summed group by group."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from madgp.data.products import products_over
from madgp.data.rows import Block, Rows
from madgp.data.view import View
from madgp.formulas.curves import Curve
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import all_groups

Residuals = Callable[[Array, Array], tuple[Array, Array]]
"""As `Loss.residuals`."""


def _stacks(
    curve: Curve, tape: Tape, view: View, residuals: Residuals, target: int, raw: Block
) -> Iterator[tuple[Array, Array | None]]:
    block = view(raw)
    columns = tape.columns(curve.extended(block.X)) / view.target_units[target]
    # A loss has its scales for all targets, so the others stand in for themselves.
    F = block.Y.T.copy()
    F[target] = columns[0]
    misses, slopes = (each[target] for each in residuals(block.Y.T, F))
    stack, groups = np.vstack([columns[1:] * slopes, misses]), curve.group_of(block.X)
    for group in range(len(curve.places)):
        yield stack[:, groups == group], block.row_weights[groups == group]


def normal_equations(
    curve: Curve, tape: Tape, rows: Rows | Block, view: View, residuals: Residuals, target: int = 0
) -> Array:
    """The products of the derivatives and the residual. `tape` is the curve's."""
    count = len(curve.values)
    products = np.zeros((count + 1, count + 1))
    each = products_over(rows, partial(_stacks, curve, tape, view, residuals, target))
    with np.errstate(all="ignore"):
        for places, own in zip(curve.places.tolist(), each, strict=True):
            products[np.ix_([*places, count], [*places, count])] += all_groups(own)
    return products
