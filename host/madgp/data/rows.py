"""Training rows, wherever they are kept. A search reads them only through `Rows`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from madgp.numerics.arrays import Array

BLOCK_ROWS = 2**16
MAX_TARGETS = 32
Result = TypeVar("Result")
Places = NDArray[np.int64]  # of rows, counting from 0
Mask = NDArray[np.bool_]
NOWHERE: Places = np.zeros(0, np.int64)


class Block(NamedTuple):
    """Some rows, as finite float64s."""

    X: Array  # rows × columns
    Y: Array  # rows × targets
    weights: Array | None  # positive

    def pick(self, rows: Mask | Places | slice) -> "Block":
        weights = None if self.weights is None else self.weights[rows]
        return Block(self.X[rows], self.Y[rows], weights)

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self.X)) if self.weights is None else self.weights


def joined(blocks: Iterable[Block]) -> Block:
    X, Y, weights = zip(*blocks, strict=True)
    whole = None if weights[0] is None else np.concatenate(weights)
    return Block(np.concatenate(X), np.concatenate(Y), whole)


def skipping(places: Places, left_out: Places) -> Places:
    """Where rows stand in a whole table, given their places without the sorted `left_out`."""
    return places + np.searchsorted(left_out - np.arange(len(left_out)), places, side="right")


def within_block(places: Places, start: int) -> Places:
    """Those of some sorted places that lie in the block at `start`, counted from there."""
    first, last = np.searchsorted(places, [start, start + BLOCK_ROWS])
    return places[first:last] - start


class Rows(Protocol):
    def __len__(self) -> int: ...

    def take(self, indices: Places) -> Block:
        """These rows, in this order."""

    def map_blocks(self, function: Callable[[Block], Result]) -> list[Result]:
        """A picklable function's result for each run of up to `BLOCK_ROWS` rows, in their order."""

    def without(self, places: Places) -> Self:
        """A whole table less some sorted rows. Nothing is copied."""


def _found(test: Callable[[Block], Mask], block: Block) -> tuple[int, Places]:
    return len(block.X), np.flatnonzero(test(block))


def placed(parts: Iterable[tuple[int, Places]]) -> Places:
    """Places in a table, from each block's length and places within it."""
    lengths, places = zip(*parts, strict=True)
    starts = np.cumsum([0, *lengths[:-1]])
    return np.concatenate([own + start for own, start in zip(places, starts, strict=True)])


def rows_where(rows: Rows, test: Callable[[Block], Mask]) -> Places:
    return placed(rows.map_blocks(partial(_found, test)))


@dataclass(frozen=True, eq=False)
class ArrayRows:
    """Rows in memory, of any numeric type and layout. They are never copied whole."""

    X: NDArray[np.number]
    Y: NDArray[np.number]
    weights: NDArray[np.number] | None = None
    left_out: Places = field(default_factory=NOWHERE.copy)

    def __len__(self) -> int:
        return len(self.X) - len(self.left_out)

    def take(self, indices: Places) -> Block:
        return self._block(skipping(indices, self.left_out))

    def map_blocks(self, function: Callable[[Block], Result]) -> list[Result]:
        results = []
        for start in range(0, len(self.X), BLOCK_ROWS):
            block = self._block(slice(start, start + BLOCK_ROWS))
            if len(gaps := within_block(self.left_out, start)):
                block = block.pick(np.delete(np.arange(len(block.X)), gaps))
            results.append(function(block))
        return results

    def without(self, places: Places) -> Self:
        return replace(self, left_out=places)

    def _block(self, indices: Places | slice) -> Block:
        def part(array: NDArray[np.number]) -> Array:
            return np.ascontiguousarray(array[indices], dtype=np.float64)

        weights = None if self.weights is None else part(self.weights)
        return Block(part(self.X), part(self.Y), weights)
