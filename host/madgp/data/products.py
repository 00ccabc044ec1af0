"""The one pass that sums a Gram matrix over rows, in fixed blocks that are added in order."""

from collections.abc import Callable, Iterable
from functools import partial, reduce

import numpy as np

from madgp.data.rows import Block, Rows
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import group_products

Stacks = Callable[[Block], Iterable[tuple[Array, Array | None]]]
"""For some rows, any number of stacks of columns × rows, with weights. It must be picklable."""

STRIP_ROWS = 4096  # few enough for their columns to stay in cache


def _summed(parts: Iterable[list[Array]]) -> list[Array]:
    return reduce(lambda sums, more: list(map(np.add, sums, more)), parts)


def _in_block(stacks: Stacks, block: Block) -> list[Array]:
    starts = range(0, max(len(block.X), 1), STRIP_ROWS)
    strips = (block.pick(slice(start, start + STRIP_ROWS)) for start in starts)
    with np.errstate(all="ignore"):
        return _summed([group_products(*stack) for stack in stacks(strip)] for strip in strips)


def products_over(rows: Rows | Block, stacks: Stacks) -> list[Array]:
    """For each stack, columns × columns × groups of rows."""
    measure = partial(_in_block, stacks)
    return measure(rows) if isinstance(rows, Block) else _summed(rows.map_blocks(measure))
