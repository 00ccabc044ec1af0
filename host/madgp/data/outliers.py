"""Finds suspects: rows with a cell far beyond the rest of its column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from madgp.data.rows import Block
from madgp.numerics.arrays import Array

OUTLIER_GAP = 3.0  # in spans of the other values
FEWEST_ROWS = 12
FAR_SHARE = 0.25  # of a column's cells, on each side
# Beyond a gap, more different values than one for so many rows are a regime, and no accidents.
ROWS_PER_FAR_VALUE, FEWEST_FAR_VALUES, MOST_FAR_VALUES = 60, 2, 5


def _fences(cells: Array) -> Array:
    """For each column, the least and greatest value that is not suspect."""
    ordered = np.sort(cells, axis=0) / 16  # so that no span overflows
    fences = np.array([[-np.inf], [np.inf]]).repeat(cells.shape[1], axis=1)
    if len(cells) < FEWEST_ROWS:
        return fences
    far_values = min(max(len(cells) // ROWS_PER_FAR_VALUE, FEWEST_FAR_VALUES), MOST_FAR_VALUES)
    trimmed = int(FAR_SHARE * len(cells))
    for fence, side in ((fences[0], ordered[::-1]), (fences[1], ordered)):
        tail = side[-trimmed - 1 :]
        spans, gaps = tail - side[trimmed // 2], np.abs(np.diff(tail, axis=0, append=tail[-1:]))
        values_beyond = np.cumsum(gaps[::-1] > 0, axis=0)[::-1]
        is_edge = (gaps > OUTLIER_GAP * np.abs(spans)) & (values_beyond <= far_values)
        is_edge[-1] = True  # for the rows outside the sample
        first = (is_edge & (spans != 0)).argmax(axis=0), np.arange(cells.shape[1])
        with np.errstate(over="ignore"):
            fence[:] = np.where(spans[-1] != 0, (tail + OUTLIER_GAP * spans)[first] * 16, fence)
    # A positive column over many decades is wider than any marker is far.
    middles = ordered[len(cells) // 2]
    is_marker = (ordered == ordered[0]) & (
        ordered[0] < -OUTLIER_GAP * np.where(middles > 0, middles, ordered[-1])
    )
    has_markers = ((ordered >= 0) | is_marker).all(axis=0) & (ordered[trimmed] >= 0)
    fences[0] = np.where(
        has_markers & (ordered[0] < 0), np.maximum(fences[0], ordered[0] * 8), fences[0]
    )
    return fences


@dataclass(frozen=True)
class Screen:
    fences: Array  # for the columns and then the targets

    @classmethod
    def of(cls, sample: Block) -> Self:
        return cls(_fences(np.hstack([sample.X, sample.Y])))

    def sides(self, block: Block) -> NDArray[np.int8]:
        """For each cell and target, 1 if it is far above the rest, and −1 if far below."""
        cells = np.hstack([block.X, block.Y])
        return np.asarray(
            np.subtract(cells > self.fences[1], cells < self.fences[0], dtype=np.int8)
        )
