"""Shifts and scales raw rows, so that float32 and 18-bit moments can resolve them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from madgp.data.rows import Block
from madgp.formulas.expression import Expression, Variable, rewrite
from madgp.formulas.formula import Conditioning
from madgp.numerics.arrays import Array

LARGEST_OFFSET = 256.0  # in spans; a column further from zero is shifted
PLAIN_OCTAVES = 14  # a column of a size beyond 2**±this is scaled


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

    def __call__(self, block: Block) -> Block:
        X, Y, weights = block
        return Block(
            np.ascontiguousarray(self.conditioning.apply(X)[:, self.used]),
            Y / self.target_units,
            None if weights is None else weights / self.weight_unit,
        )

    def in_all_columns(self, term: Expression) -> Expression:
        """A term of the search, with its variables numbered as the user's columns are."""
        return rewrite(
            term, lambda n: Variable(int(self.used[n.index])) if isinstance(n, Variable) else n
        )
