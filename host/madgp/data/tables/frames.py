"""Turns typed batches into DataFrames, whose index holds the rows' numbers."""

import pickle
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

Typed = tuple[Any, dict[str, Any]]  # the rows' numbers, and each column as an Arrow array


def _values(column: Any) -> Any:
    if isinstance(column, bytearray):
        return np.frombuffer(column)
    cells = pa.chunked_array(column)
    if pa.types.is_struct(cells.type) and cells.type.field(0).name == "stray":
        strays, numbers = (part.to_numpy() for part in cells.flatten())
        return np.where(pd.notna(strays), strays, numbers)
    return cells.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get).array


def as_frame(batches: Iterable[Typed]) -> pd.DataFrame:
    # Numbers grow in place, since joining their batches would hold them twice.
    columns: dict[str, Any] = {}
    indexes = []
    for rows, batch in batches:
        has_gaps = rows[-1] - rows[0] >= len(rows)
        indexes.append(pd.Index(rows) if has_gaps else pd.RangeIndex(rows[0], rows[-1] + 1))
        for name, cells in batch.items():
            if cells.type == pa.float64():
                columns.setdefault(name, bytearray()).extend(
                    cells.to_numpy(zero_copy_only=False).data
                )
            else:
                columns.setdefault(name, []).append(cells)
    index = indexes[0].append(indexes[1:]) if indexes else None
    return pd.DataFrame(
        {name: _values(cells) for name, cells in columns.items()}, index, copy=False
    )


def spooled(spool: IO[bytes], batches: Iterable[Typed]) -> Iterator[pd.DataFrame]:
    """Takes in every batch at once, and gives them back one by one."""
    spool.seek(0)
    sizes = []
    for rows, batch in batches:
        # A slice would be pickled with the whole of its array.
        columns = {name: pa.concat_arrays([cells]) for name, cells in batch.items()}
        sizes.append(spool.write(pickle.dumps((rows, columns), pickle.HIGHEST_PROTOCOL)))
    spool.seek(0)
    return (as_frame([pickle.loads(spool.read(size))]) for size in sizes)
