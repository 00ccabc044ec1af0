"""Which rows make a sample."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from madgp.data.rows import NOWHERE, Block, Places, Rows, joined, placed
from madgp.numerics.arrays import Array
from madgp.numerics.random import mix

Measure = Callable[[Block], Array]
"""A number for each row. It must be picklable."""

# A row is notable at this many times the usual weight or squared residual: normal noise takes
# about 10**12 rows to show one.
NOTABLE = 50.0
NOTED_AT_ONCE, MOST_NOTABLE = 128, 1024
MOST_CANDIDATES = 2 * MOST_NOTABLE  # from one block, since some may be noted already


def sample_order(rows: int, count: int, seed: int) -> Places:
    """`count` distinct rows spread over the table, shuffled. It costs nothing per row left out."""
    stride = max(int(rows * 0.6180339887), 1)
    while math.gcd(stride, rows) > 1:
        stride += 1
    key = mix(mix(seed) + (seed >> 32))
    shuffled = np.argsort(mix(np.arange(count) + key), kind="stable")  # type: ignore[arg-type]
    return (shuffled * stride + key) % rows


class Sample(NamedTuple):
    """Notable rows, which stand for themselves, and then rows drawn to stand for all others."""

    places: Places
    block: Block
    notable: int  # how many
    population: int  # the rows of the table that it stands for

    @classmethod
    def drawn(cls, rows: Rows, count: int, seed: int) -> Self:
        places = sample_order(len(rows), min(count, len(rows)), seed)
        return cls(places, rows.take(places), 0, len(rows))

    def skipping(self, barred: Places) -> Self:
        """Without some rows, which keep their places in the table."""
        kept = ~np.isin(self.places, barred)
        return type(self)(
            self.places[kept], self.block.pick(kept), 0, self.population - len(barred)
        )

    def without(self, left_out: Places) -> Self:
        """As a sample of `Rows.without`."""
        fewer = self.skipping(left_out)
        return fewer._replace(places=fewer.places - np.searchsorted(left_out, fewer.places))

    def noting(self, rows: Rows, notable: Places) -> Self:
        """With these notable rows, in place of none."""
        if not len(notable):
            return self
        others = ~np.isin(self.places, notable)
        block = joined([rows.take(notable), self.block.pick(others)])
        population = max(self.population - len(notable), int(others.sum()))
        return type(self)(np.append(notable, self.places[others]), block, len(notable), population)

    def probes(self, count: int) -> Block:
        """A few rows, of which up to a quarter are notable."""
        places = np.arange(len(self.places))
        return self.block.pick(np.delete(places, places[count // 4 : self.notable])[:count])

    def first(self, count: int | None = None) -> Block:
        """The notable rows and so many others, weighted so that a mean over them is unbiased."""
        block = self.block.pick(slice(None if count is None else self.notable + count))
        size = len(block.X)
        if not self.notable or size in (self.notable, self.notable + self.population):
            return block
        stands_for = np.full(size, self.population / (size - self.notable))
        stands_for[: self.notable] = 1.0
        shares = stands_for * (size / (self.notable + self.population))
        return block._replace(weights=block.row_weights * shares)


class Split(NamedTuple):
    """A sample of a table, and the table's rows that a search must not see, sorted."""

    sample: Sample
    held: Places = NOWHERE


def _greatest_in(measure: Measure, least: float, block: Block) -> tuple[int, Places, Array]:
    values = measure(block)
    above = np.flatnonzero(~(values <= least))
    best = above[np.argsort(-np.nan_to_num(values[above], nan=np.inf), kind="stable")]
    return len(values), best[:MOST_CANDIDATES], values[best[:MOST_CANDIDATES]]


def greatest_rows(rows: Rows, measure: Measure, least: float, barred: Places) -> Places:
    """The rows with the greatest measure over `least`. NaN counts as greatest."""
    lengths, places, values = zip(
        *rows.map_blocks(partial(_greatest_in, measure, least)), strict=True
    )
    order = np.argsort(-np.nan_to_num(np.concatenate(values), nan=np.inf), kind="stable")
    ranked = placed(zip(lengths, places, strict=True))[order]
    return ranked[~np.isin(ranked, barred)][:NOTED_AT_ONCE]
