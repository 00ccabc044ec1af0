"""Reads a Parquet file's columns, a batch at a time."""

from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from madgp.data.columns import check_distinct
from madgp.data.tables.batches import Batch, Source

BATCH_CELLS = 2**19  # about as many as a batch of text holds
COLUMN_CELLS = 2**10  # of a batch at least, since a column costs as much as 200 of its cells
_TEXT = (pa.string(), pa.large_string(), pa.string_view())


def open_parquet(path: Path) -> Source:
    from pyarrow.parquet import ParquetFile, read_schema

    schema = read_schema(path)
    # Pandas saves an index as a column, or as a range. It counts only if it has a name.
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {str(i["name"]): i for i in indexes if isinstance(i, dict) and i["name"] is not None}
    named = [i for i in indexes if isinstance(i, str) and not i.startswith("__index_level_")]
    names = [*ranges, *named, *(name for name in schema.names if name not in indexes)]
    check_distinct(names)
    texts = {field.name for field in schema if field.type in _TEXT}

    def read(places: dict[str, int], size: int) -> Iterator[Batch]:
        start = 0
        with ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            columns = [name for name in places if name not in ranges]
            for stored in file.iter_batches(size, columns=columns, use_threads=False):
                rows = np.arange(start, start := start + len(stored))
                found = {n: pa.array(r["start"] + r["step"] * rows) for n, r in ranges.items()}
                for name, cells in zip(stored.schema.names, stored.columns, strict=True):
                    found[name] = cells.cast(pa.string()) if name in texts else cells
                yield Batch(rows + 1, {j: found[name] for name, j in places.items()})

    def batches(places: Collection[int]) -> Iterator[Batch]:
        every = {name: j for j, name in enumerate(names)}
        some = {name: j for name, j in every.items() if j in places or name in texts} or every
        size = max(BATCH_CELLS // len(some), COLUMN_CELLS)
        for count, batch in enumerate(read(some, size)):
            if batch.blank_rows(()).any():  # only the other columns can tell if it is
                yield from islice(read(every, size), count, None)
                return
            yield batch

    return Source(names, batches)
