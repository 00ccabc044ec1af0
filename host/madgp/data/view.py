"""Shifts and scales raw rows, so that float32 and 18-bit moments can resolve them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from madgp.data.rows import Block
from madgp.formulas.nodes import Column, Node, Sum, raised
from madgp.numerics.arrays import Array

LARGEST_OFFSET = 256.0  # in spans; a column further from zero is shifted
PLAIN_OCTAVES = 14  # a column of a size beyond 2**±this is scaled


@dataclass(frozen=True, eq=False)
class Conditioning:
    """A device sees column j as (x − shifts[j])·scales[j], so that float32 can resolve it.

    Most columns need no such help, and have a shift of 0 and a scale of 1.
    """

    shifts: Array
    scales: Array

    @classmethod
    def none(cls, columns: int) -> "Conditioning":
        return cls(np.zeros(columns), np.ones(columns))

    def apply(self, X: Array) -> Array:
        with np.errstate(over="ignore"):
            conditioned: Array = (X - self.shifts) * self.scales
        return np.nan_to_num(conditioned, copy=False)

    def written(self, position: int) -> Node:
        """What a device sees as this column, as a formula of the user's."""
        column, scale = Column(position, float(self.shifts[position])), self.scales[position]
        return column if scale == 1 else raised(column, 1.0, float(scale))

    def seen(self, column: Column) -> Node:
        """The converse."""
        plain, scale = Column(column.position), float(self.scales[column.position])
        offset = float(self.shifts[column.position]) - column.shift
        seen = plain if scale == 1 else raised(plain, 1.0, 1 / scale)
        return Sum((seen, offset)) if offset else seen


def condition(lows: Array, highs: Array) -> Conditioning:
    middles, half_spans = lows / 2 + highs / 2, highs / 2 - lows / 2
    # A round shift prints well.
    steps = np.ldexp(1.0, np.frexp(half_spans)[1] - 1)
    is_offset = (np.abs(middles) / (2 * LARGEST_OFFSET) > half_spans) & (half_spans > 0)
    shifts = np.where(is_offset, np.floor(lows / steps) * steps, 0.0)
    octaves = np.frexp(np.maximum(np.abs(lows - shifts), np.abs(highs - shifts)))[1]
    scales = np.ldexp(1.0, np.clip(2 - octaves, -1000, 1000))
    return Conditioning(shifts, np.where(np.abs(octaves) > PLAIN_OCTAVES, scales, 1.0))


@dataclass(frozen=True)
class View:
    """Turns raw rows into those that a search sees. It is small, so workers can have a copy."""

    conditioning: Conditioning
    used: NDArray[np.int64]  # the columns that vary and repeat no other
    target_units: Array  # 1, or a power of two that keeps a target's square in range
    weight_unit: float
    class_scores: Array | None = None  # classes × targets, which then stand for the 0/1 columns

    def __call__(self, block: Block) -> Block:
        X, Y, weights = block
        is_plain = not self.conditioning.shifts.any() and (self.conditioning.scales == 1).all()
        return Block(
            (X if is_plain else self.conditioning.apply(X)).take(self.used, axis=1),
            Y / self.target_units if self.class_scores is None else self.class_scores[Y.argmax(1)],
            None if weights is None else weights / self.weight_unit,
        )

    def written(self, variable: int) -> Node:
        """A variable of the search, as a formula of the user's column."""
        return self.conditioning.written(int(self.used[variable]))
