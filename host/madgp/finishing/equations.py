"""A curve linearised on some rows, as the triangle of its derivatives and its residual."""

from collections.abc import Callable
from functools import partial

import numpy as np

from madgp.data.rows import Block, Rows
from madgp.data.view import View
from madgp.formulas.curves import Curve
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.numerics.triangles import triangle_of

Residuals = Callable[[Array, Array], tuple[Array, Array]]
"""As `Loss.residuals`."""


@np.errstate(all="ignore")
def _by_group(
    curve: Curve, tape: Tape, view: View, residuals: Residuals, target: int, raw: Block
) -> Array:
    block = view(raw)
    columns = tape.columns(curve.extended(block.X)) / view.target_units[target]
    # A loss has its scales for all targets, so the others stand in for themselves.
    F = block.Y.T.copy()
    F[target] = columns[0]
    misses, slopes = (each[target] for each in residuals(block.Y.T, F))
    stack = np.vstack([columns[1:] * slopes, misses]) * np.sqrt(block.row_weights)
    groups = curve.group_of(block.X)
    return np.array([triangle_of(stack[:, groups == group]) for group in range(len(curve.places))])


def linearised(
    curve: Curve, tape: Tape, rows: Rows | Block, view: View, residuals: Residuals, target: int = 0
) -> Array:
    """A column for each of the curve's values, and a last one. `tape` is the curve's."""
    measure, count = partial(_by_group, curve, tape, view, residuals, target), len(curve.values)
    blocks = np.hstack([measure(rows)] if isinstance(rows, Block) else rows.map_blocks(measure))
    columns = np.zeros((count + 1, *blocks.shape[:2]))
    for group, places in enumerate(curve.places.tolist()):
        columns[[*places, count], group] = blocks[group].T
    return triangle_of(columns.reshape(count + 1, -1))
