"""Rows that stay on a Dask cluster. Only samples and sums come back."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client, KilledWorker, get_client
from numpy.typing import NDArray

from madgp.data.rows import (
    BLOCK_ROWS,
    NOWHERE,
    ArrayRows,
    Block,
    Places,
    Result,
    joined,
    skipping,
    within_block,
)
from madgp.errors import DeviceError


def current_client() -> Client | None:
    try:
        return get_client()
    except ValueError:
        return None


def computed(lazy: Iterable[Any], client: Client | None) -> list[Any]:
    """Unlike a wait for futures, this frees the thread of a fit that is itself a worker's task."""
    try:
        return list(dask.compute(*lazy, scheduler=client))
    except KilledWorker as error:
        raise DeviceError(
            f"Dask's workers keep dying, {error.last_worker.address} last: read their logs, "
            "and give them more memory or fewer threads"
        ) from error


def _partitions(frame: Any) -> Any:
    """In an order of rows that is the same each time, and for all columns of one table.

    Dask's optimiser plans each choice of columns afresh, with other partitions and so other
    shuffles. And without a client its own choice of shuffle orders rows by chance.
    """
    with dask.config.set({} if current_client() else {"dataframe.shuffle.method": "tasks"}):
        return frame.to_delayed(optimize_graph=False)


def converted(source: Any, convert: Callable[[Any, int], Any], width: int, dtype: Any) -> Any:
    """A lazy array of `convert(part, first_row)` over the parts of a Dask array or frame."""
    if isinstance(source, da.Array):
        if np.isnan(source.shape).any():
            source = source.copy().compute_chunk_sizes()
        source = source.rechunk({1: -1}) if source.ndim == 2 else source
        parts, lengths = source.to_delayed().ravel(), source.chunks[0]
    else:
        parts = _partitions(source)
        lengths = computed(map(dask.delayed(len), parts), current_client())
    starts = np.cumsum([0, *lengths])[:-1].tolist()
    shared = dask.delayed(convert, traverse=False)
    blocks = [
        da.from_delayed(dask.delayed(_convert)(shared, part, start, dtype), (length, width), dtype)
        for part, start, length in zip(parts, starts, lengths, strict=True)
        if length
    ]
    return da.concatenate(blocks) if blocks else da.empty((0, width), dtype=dtype, chunks=-1)


def _convert(convert: Callable[[Any, int], Any], part: Any, start: int, dtype: Any) -> NDArray[Any]:
    return np.asarray(convert(part, start), dtype).reshape(len(part), -1)


def distinct(array: Any) -> NDArray[Any]:
    """The different values of a Dask array of any type, in no order."""
    found = computed(map(dask.delayed(pd.unique), array.to_delayed()), current_client())
    return np.concatenate(found)


def _apply(function: Callable[[Block], Result], rows: ArrayRows, left_out: Places) -> Result:
    return rows.without(left_out).map_blocks(function)[0]


class DaskRows:
    """With a client, the workers hold the blocks, and compute a lost one again."""

    def __init__(self, X: Any, Y: Any, weights: Any = None) -> None:
        arrays = [da.asarray(array) for array in (X, Y, weights) if array is not None]
        blocked = [a.rechunk((BLOCK_ROWS, -1)[: a.ndim], method="tasks") for a in arrays]
        parts = zip(*(array.to_delayed().ravel() for array in blocked), strict=True)
        self._blocks = [dask.delayed(ArrayRows)(*part) for part in parts]
        self._count, self._client = len(X), current_client()
        self._left_out = NOWHERE
        self.backend = "auto"  # the back end that leaves these rows where they are
        if self._client:
            self.backend = "dask"
            self._blocks = self._client.persist(self._blocks)

    def __len__(self) -> int:
        return self._count - len(self._left_out)

    def take(self, indices: Places) -> Block:
        owners, places = np.divmod(skipping(indices, self._left_out), BLOCK_ROWS)
        order = np.argsort(owners, kind="stable")
        numbers, starts = np.unique(owners[order], return_index=True)
        shares = zip(numbers, np.split(places[order], starts[1:]), strict=True)
        taken = computed((self._blocks[number].take(rows) for number, rows in shares), self._client)
        return joined(taken).pick(np.argsort(order))

    def without(self, places: Places) -> Self:
        fewer = copy(self)
        fewer._left_out = places
        return fewer

    def lazily(self, function: Callable[[Block], Any]) -> list[Any]:
        """`map_blocks` as delayed values."""
        shared = dask.delayed(function, traverse=False)
        return [
            dask.delayed(_apply)(shared, block, within_block(self._left_out, k * BLOCK_ROWS))
            for k, block in enumerate(self._blocks)
        ]

    def map_blocks(self, function: Callable[[Block], Result]) -> list[Result]:
        return computed(self.lazily(function), self._client)
