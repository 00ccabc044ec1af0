"""Finds the rows with a cell so far out that 18 bits could not resolve the rest of its column."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from madgp.expression import Array
from madgp.rows import Block

OUTLIER_GAP = 3.0  # in spans of the other values
_OPEN = [[-np.inf], [np.inf]]


def _fences(cells: Array) -> Array:
    """For each column, the least and greatest value that is not an outlier."""
    ordered = np.sort(cells, axis=0) / 16  # so that no span overflows
    fences = np.array(_OPEN).repeat(cells.shape[1], axis=1)
    if len(cells) < 20:
        return fences
    trimmed = max(len(cells) // 200, 1)
    for fence, side in ((fences[0], ordered[::-1]), (fences[1], ordered)):
        tail = side[-trimmed - 1 :]
        spans = tail - side[trimmed]
        limits = tail + OUTLIER_GAP * spans
        beyond = np.abs(np.diff(tail, axis=0, append=tail[-1:])) > OUTLIER_GAP * np.abs(spans)
        # A cluster of far values is a regime of its own, unless it is one value that marks a gap.
        beyond[:-3] &= tail[1:-2] == tail[-1]
        beyond[-1] = True
        first = (beyond & (spans != 0)).argmax(axis=0), np.arange(cells.shape[1])
        with np.errstate(over="ignore"):
            fence[:] = np.where(spans[-1] != 0, limits[first] * 16, fence)
    return fences


@dataclass(frozen=True)
class Screen:
    fences: Array  # for the columns and then the targets

    @classmethod
    def of(cls, sample: Block) -> Self:
        count, columns = sample.X.shape
        screen = cls(_fences(np.hstack([sample.X, sample.Y])))
        if len(screen.keep(sample).X) < count - max(count // 50, 1):
            # So many are no accidents: they are what this table is like.
            screen.fences[:, :columns] = _OPEN
        if len(screen.keep(sample).X) < count - max(count // 50, 2):
            screen.fences[:] = _OPEN
        return screen

    def keep(self, block: Block) -> Block:
        cells = np.hstack([block.X, block.Y])
        inside = ((cells >= self.fences[0]) & (cells <= self.fences[1])).all(axis=1)
        return block if inside.all() else block.pick(inside)
