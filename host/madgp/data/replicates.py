"""Rows with equal inputs, which are one piece of evidence about a formula's form."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from madgp.data.rows import ArrayRows, Block, Mask, Places, Rows, joined, rows_where
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import on_cpu, shared

Keys = NDArray[np.uint64]

MOST_MERGED = 2**14  # distinct inputs; with more, counting some twice does no harm


@shared
def _add_cells(cells: Keys, keys: Keys) -> None:
    for row in range(len(cells)):
        key = keys[row]
        for column in range(cells.shape[1]):
            key = (key ^ cells[row, column]) * np.uint64(0x9E37_79B9_7F4A_7C15)
            key = (key ^ (key >> np.uint64(32))) * np.uint64(0xBF58_476D_1CE4_E5B9)
            key ^= key >> np.uint64(29)
        keys[row] = key


def row_keys(*tables: Array) -> Keys:
    """A hash of each row of some tables side by side. Only its equality to another's may matter."""
    keys = np.ones(len(tables[0]), np.uint64)
    for table in tables:
        on_cpu(_add_cells)(np.add(table, 0.0, order="C").view(np.uint64), keys)  # −0 becomes 0
    return keys


def _has_key(keys: Keys, block: Block) -> Mask:
    return np.asarray(pd.Index(row_keys(block.X)).isin(keys))


def rows_like(rows: Rows, X: Array) -> Places:
    """All rows whose inputs are one of these."""
    return rows_where(rows, partial(_has_key, row_keys(X)))


def is_categorical(X: Array) -> bool:
    """Whether the columns are categories, of whose combinations the rows show most.

    Fresh rows can then only repeat their inputs, so each row is evidence of its own.
    """
    is_set = X.min(axis=0) < X
    if (is_set & (X.max(axis=0) > X)).any():
        return False
    combinations, levels, taken = 1.0, 0, np.zeros(len(X), bool)
    for column in is_set.T[is_set.any(axis=0)]:
        if (taken & column).any():  # so it is not of the same text column
            combinations *= levels + (not taken.all())
            levels, taken = 0, np.zeros(len(X), bool)
        levels, taken = levels + 1, taken | column
    return combinations * (levels + (not taken.all())) <= 2 * len(np.unique(row_keys(X)))


@dataclass(frozen=True, eq=False, kw_only=True)
class MergedRows(ArrayRows):
    """Each row stands for all with its inputs: it has their mean target and their whole weight."""

    scatter: Array  # rows × targets: the deviation of the merged targets about that mean
    counts: Array

    @property
    def block(self) -> Block:
        return self.take(np.arange(len(self)))

    def pick(self, rows: Mask | Places) -> "MergedRows":
        block = self.block.pick(rows)
        return MergedRows(*block, scatter=self.scatter[rows], counts=self.counts[rows])

    @classmethod
    def apart(cls, block: Block) -> "MergedRows":
        """With each row standing for itself."""
        return cls(*block, scatter=np.zeros_like(block.Y), counts=np.ones(len(block.X)))


def _merge(by_target: bool, rows: MergedRows | Block) -> MergedRows | None:
    rows = MergedRows.apart(rows) if isinstance(rows, Block) else rows
    X, Y, _ = block = rows.block
    groups, keys = pd.factorize(row_keys(X, Y) if by_target else row_keys(X))
    if len(keys) > MOST_MERGED:
        return None
    firsts = np.unique(groups, return_index=True)[1]
    weights = np.bincount(groups, block.row_weights)
    shares = (block.row_weights / weights[groups])[:, None]

    def averaged(cells: Array) -> Array:
        return np.column_stack([np.bincount(groups, column) for column in (shares * cells).T])

    # In this way, copies of a row keep its very target, and no square overflows.
    units = np.ldexp(1.0, np.frexp(np.abs(Y).max(axis=0, initial=0.0))[1] - 1)
    steps = Y / units - Y[firsts][groups] / units
    means = averaged(steps)
    squares = averaged(np.square(steps - means[groups]) + np.square(rows.scatter / units))
    return MergedRows(
        X[firsts],
        Y[firsts] + means * units,
        weights,
        scatter=np.sqrt(squares) * units,
        counts=np.bincount(groups, rows.counts).astype(np.float64),
    )


def merged(rows: Rows, sample: Block, by_target: bool) -> Rows:
    """The rows as they are, if no inputs repeat or too many differ.

    With `by_target` only copies are merged: a mean would blend classes, or hide a wrong target.
    """
    seen = len(np.unique(row_keys(sample.X)))
    if seen == len(sample.X) or is_categorical(sample.X):
        return rows
    parts = rows.map_blocks(partial(_merge, by_target))
    found = [part for part in parts if part is not None]
    if len(found) < len(parts):
        return rows
    scatter, counts = (
        np.concatenate([vars(p)[key] for p in found]) for key in ("scatter", "counts")
    )
    whole = _merge(
        by_target, MergedRows(*joined(p.block for p in found), scatter=scatter, counts=counts)
    )
    if whole is None or len(whole) == len(rows):
        return rows
    if np.ptp(whole.block.row_weights) == 0:
        return MergedRows(whole.X, whole.Y, scatter=whole.scatter, counts=whole.counts)
    return whole
