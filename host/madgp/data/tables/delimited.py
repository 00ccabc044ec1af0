"""Splits a text file into cells, a batch at a time."""

import codecs
import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.io.common import get_handle
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from madgp.data.columns import MAX_COLUMNS, check_width
from madgp.data.tables.batches import EMPTY, Batch, Source
from madgp.data.tables.header import HEAD_ROWS, rank_header

# For a table of 84 MB, half of this takes an eighth more time, and twice this 50 MB more memory.
BATCH_BYTES = 2**21
COLUMN_BYTES = 2**12  # of a batch at least, since a column costs as much as 200 of its cells
MAX_ROW_CHARACTERS = 2**25
_DELIMITERS = ",\t;|"


def _opened(path: Path) -> Any:
    return get_handle(path, "rb", compression="infer", is_text=False)


def _checked(text: str) -> str:
    if "\0" in text:
        raise UnicodeError
    return text


def _check_width(width: int) -> None:
    if width > 2 * MAX_COLUMNS:  # before the slow part, and whatever columns are left out
        check_width(width)


def _head(path: Path, encoding: str, delimiter: str) -> list[list[str]]:
    head = []
    with _opened(path) as file:
        lines = map(_checked, TextIOWrapper(file.handle, encoding, newline=""))
        try:
            for row in islice(
                csv.reader(lines, delimiter=delimiter, skipinitialspace=True), HEAD_ROWS
            ):
                _check_width(len(row))
                head.append(row)
        except csv.Error:  # with the wrong delimiter, a wide row is one huge cell
            return []
    return head


def _split(text: str, delimiter: str, width: int) -> tuple[pa.Table, list[Any]]:
    """The rows of that width, and the others."""
    _check_width(width)
    misfits, names = [], list(map(str, range(width)))

    def set_aside(row: Any) -> str:
        misfits.append(row)
        return "skip"

    # Arrow drops a first byte-order mark, which must not be the cell's own.
    stored = pa.py_buffer(text.encode("utf-8-sig" if text.startswith("\ufeff") else "utf-8"))
    table = read_csv(
        stored,
        ReadOptions(use_threads=False, block_size=len(stored) + 1, column_names=names),
        ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return table, misfits


def _with_misfits(table: pa.Table, misfits: list[Any], delimiter: str, named: int) -> pa.Table:
    """In their places again, with nulls for the cells that a row lacks."""
    by_width = defaultdict(list)
    for row in misfits:
        by_width[row.actual_columns].append(row)
    parts = [table]
    for width, rows in by_width.items():
        part, _ = _split("".join(f"{row.text}\n" for row in rows), delimiter, width)
        if width > named + 1:  # as one column, or a single long row would widen all others
            rest = pc.binary_join_element_wise(*part.columns[named:], "", null_handling="replace")
            part = part.select(range(named)).append_column(str(named), rest)
        parts.append(part)
    moved = [row.number - 1 for rows in by_width.values() for row in rows]
    kept = np.delete(np.arange(len(table) + len(moved)), moved)
    order = np.argsort(np.concatenate([kept, moved]), kind="stable")
    return pa.concat_tables(parts, promote_options="default").take(order)


def _tables(texts: Iterable[str], delimiter: str, width: int, named: int) -> Iterator[pa.Table]:
    # A text may end anywhere. This closes its last cell, quoted or not, and makes the row too
    # wide, so that Arrow hands it back to go before the next text.
    end, unfinished = 'x"' + delimiter * width, ""
    padded = re.compile(rf'(?<![^{delimiter}\r\n]) *+("(?:[^"]++|"")*+"?)')
    for text in chain(texts, "\n"):
        half_newline = "\r" if text.endswith("\r") else ""
        has_quotes = '"' in text or '"' in unfinished  # far quicker to find than two characters
        text = "".join([unfinished, _checked(text).removesuffix("\r"), end])
        if has_quotes and ' "' in text:  # Arrow sees a quotation mark only at a cell's very start
            text = padded.sub(r"\1", text)
        table, misfits = _split(text, delimiter, width)
        unfinished = misfits.pop().text.removesuffix(end) + half_newline
        yield _with_misfits(table, misfits, delimiter, named) if misfits else table
        if len(unfinished) > MAX_ROW_CHARACTERS:
            break
    if unfinished:
        raise ValueError(
            "a quotation mark is never closed" if '"' in unfinished else "a row never ends"
        )


def _ahead(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Splits the next text on another core, while the caller reads this one's cells."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = thread.submit(next, tables, None)
            yield table


def open_delimited(path: Path, wanted: Sequence[str], encoding: str) -> Source:
    heads = {delimiter: _head(path, encoding, delimiter) for delimiter in _DELIMITERS}
    ranks = {delimiter: rank_header(rows, wanted) for delimiter, rows in heads.items()}
    delimiter = max(ranks, key=lambda d: ranks[d][0])
    place = ranks[delimiter][1]
    if len(heads[delimiter]) <= place + 1:
        return EMPTY
    names, *body = heads[delimiter][place:]
    width = mode([len(row) for row in body if row] or [max(len(names), 1)])

    def batches(_: object) -> Iterator[Batch]:
        size, start = max(BATCH_BYTES, width * COLUMN_BYTES), 1
        with _opened(path) as file:
            texts = codecs.iterdecode(iter(partial(file.handle.read, size), b""), encoding)
            for table in _ahead(_tables(texts, delimiter, width, len(names))):
                rows = np.arange(max(start, place + 2), start := start + len(table))
                if len(rows):
                    body = table.slice(len(table) - len(rows)) if rows[0] == place + 2 else table
                    columns = [column.chunk(0) for column in body.combine_chunks().columns]
                    columns += [pa.nulls(len(rows), pa.string())] * (len(names) - len(columns))
                    yield Batch(rows, dict(enumerate(columns)))

    return Source(names, batches, None if delimiter == ";" else ".")
