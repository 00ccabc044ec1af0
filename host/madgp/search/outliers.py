"""Finds suspects: rows with a cell far beyond the rest of its column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from madgp.expression import Array
from madgp.rows import Block

OUTLIER_GAP = 3.0  # in spans of the other values
FEWEST_ROWS = 12
FAR_SHARE = 0.1  # of a column's cells, on each side
# Beyond a gap, more different values than this are a regime of the column, and no accidents.
FAR_VALUES = 2


def _fences(cells: Array) -> Array:
    """For each column, the least and greatest value that is not suspect."""
    ordered = np.sort(cells, axis=0) / 16  # so that no span overflows
    fences = np.array([[-np.inf], [np.inf]]).repeat(cells.shape[1], axis=1)
    if len(cells) < FEWEST_ROWS:
        return fences
    trimmed = max(int(FAR_SHARE * len(cells)), FAR_VALUES)
    for fence, side in ((fences[0], ordered[::-1]), (fences[1], ordered)):
        tail = side[-trimmed - 1 :]
        spans, gaps = tail - side[trimmed], np.abs(np.diff(tail, axis=0, append=tail[-1:]))
        values_beyond = np.cumsum(gaps[::-1] > 0, axis=0)[::-1]
        is_edge = (gaps > OUTLIER_GAP * np.abs(spans)) & (values_beyond <= FAR_VALUES)
        is_edge[-1] = True  # for the rows outside the sample
        first = (is_edge & (spans != 0)).argmax(axis=0), np.arange(cells.shape[1])
        with np.errstate(over="ignore"):
            fence[:] = np.where(spans[-1] != 0, (tail + OUTLIER_GAP * spans)[first] * 16, fence)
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
