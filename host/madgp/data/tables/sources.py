"""Reads CSV, TSV, Parquet and xlsx files with pandas."""

import csv
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from charset_normalizer import from_bytes
from pandas.io.common import get_handle

from madgp.data.columns import MAX_COLUMNS, check_distinct, check_width
from madgp.data.tables.cells import MISSING, is_text, numeric_cells, typed, word_cells
from madgp.data.tables.exact import read_csv
from madgp.data.tables.header import Row, places_of, rank_header, tidy
from madgp.data.tables.labels import spelt
from madgp.errors import MadgpError, listed

HEAD_ROWS = 50  # within which the header must stand
_DELIMITERS = ",\t;|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits is taken
_SUMMARY = r"(?i)(grand |sub)?(totals?|sum|mean|average)\W*"
_DAMAGE = (
    ValueError,
    KeyError,
    EOFError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


class Reading(NamedTuple):
    """The user's answers, for files that are ambiguous."""

    decimal: str | None = None
    sheet: str | None = None
    has_units: bool = False  # in the row under the header


class _Raw(NamedTuple):
    names: Row
    body: pd.DataFrame  # its columns are numbered from 0, and its rows as in a spreadsheet
    usual_decimal: str | None = "."


def _text(path: Path) -> bytes:
    """The file's text, in UTF-8."""
    with get_handle(path, "rb", compression="infer", is_text=False) as handles:
        stored = handles.handle.read()
    if stored.isascii() and b"\0" not in stored:
        return bytes(stored)
    matches = from_bytes(stored, cp_isolation=_ENCODINGS, threshold=100.0)
    decoded = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if decoded is None or "\0" in str(decoded):
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return str(decoded).encode()


def _read_delimited(
    path: Path, wanted: Sequence[str], reading: Reading, labels: Sequence[str]
) -> _Raw:
    text = _text(path)

    def head(delimiter: str) -> list[list[str]]:
        lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            return list(islice(rows, HEAD_ROWS))
        except csv.Error:  # with the wrong delimiter, a wide row is one huge cell
            return []

    heads = {delimiter: head(delimiter) for delimiter in _DELIMITERS}
    ranks = {delimiter: rank_header(rows, wanted) for delimiter, rows in heads.items()}
    delimiter = max(ranks, key=lambda d: ranks[d][0])
    rows, place = heads[delimiter], ranks[delimiter][1]
    if len(rows) <= place + 1:
        return _Raw([], pd.DataFrame())
    width = max(map(len, rows[place:]))
    if width > 2 * MAX_COLUMNS:  # before the slow part, and whatever columns are left out
        check_width(width)
    verbatim = places_of(rows[place], labels)
    missing = dict.fromkeys(range(width), MISSING) | {j: [""] for j in verbatim}

    def parse(dtype: Any) -> pd.DataFrame:
        lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
        list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), place + 1))
        try:
            return read_csv(
                lines,
                sep=delimiter,
                names=range(width),
                dtype=dtype,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=missing,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            if found := re.search(r"fields in line (\d+)", str(error)):
                raise _too_many_cells(int(found[1]) + place + 1) from None
            raise ValueError("a quotation mark is never closed") from None

    # Pandas is quick on plain numbers, but would take the 1.234 of a German file for one.
    is_plain = delimiter != ";" and reading.decimal != ","
    body = parse(dict.fromkeys(verbatim, str) if is_plain else str)
    texts = (column.astype("string") for _, column in body.items() if is_text(column))
    if is_plain and any(cells.str.contains(r"\d,\d").any() for cells in texts):
        body = parse(str)
    return _Raw(rows[place], body.set_axis(body.index + place + 2), "." if is_plain else None)


def _too_many_cells(row: object) -> MadgpError:
    return MadgpError(
        f"row {row} has a cell in a column without a name: name that column in the header or "
        "delete it, and put quotes around any cell that holds the delimiter"
    )


def _read_workbook(
    path: Path, wanted: Sequence[str], reading: Reading, labels: Sequence[str]
) -> _Raw:
    options = {"header": None, "dtype": object, "keep_default_na": False, "na_values": [""]}
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="openpyxl") as book:
        names = book.sheet_names
        if reading.sheet not in (None, *names):
            raise MadgpError(f"unknown sheet {reading.sheet!r}: choose from {listed(names)}")
        heads = {
            name: book.parse(name, nrows=HEAD_ROWS, **options)
            .fillna("")
            .astype(str)
            .values.tolist()
            for name in ([reading.sheet] if reading.sheet else names)
        }
        ranks = {name: rank_header(rows, wanted) for name, rows in heads.items() if rows}
        if not ranks:
            return _Raw([], pd.DataFrame())
        sheet = max(ranks, key=lambda name: ranks[name][0])
        (found, *_), place = ranks[sheet]
        rivals = [name for name, ((count, *_), _) in ranks.items() if count == found]
        if found and len(rivals) > 1:
            raise MadgpError(
                f"the sheets {listed(rivals)} all have the columns: pick one with --sheet"
            )
        body = book.parse(sheet, **options).iloc[place + 1 :].infer_objects()
    return _Raw(heads[sheet][place], body.set_axis(body.index + 1))


def _read_parquet(
    path: Path, wanted: Sequence[str], reading: Reading, labels: Sequence[str]
) -> _Raw:
    table = pd.read_parquet(path)
    table = table.reset_index(drop=not any(table.index.names))
    body = table.set_axis(range(table.shape[1]), axis=1)
    return _Raw(list(map(str, table.columns)), body.set_axis(body.index + 1))


def _named(raw: _Raw) -> pd.DataFrame:
    names = dict(enumerate(map(tidy, raw.names)))
    is_filled = raw.body.notna()
    for j, column in raw.body.items():
        if is_text(column):
            is_filled[j] &= (column.astype("string").str.strip() != "").to_numpy(
                bool, na_value=False
            )
    has_cells = is_filled.any(axis=1)
    body = raw.body if has_cells.all() else raw.body[has_cells]
    unnamed = [j for j in body.columns if not names.get(j)]
    for j in unnamed:
        filled = is_filled[j][has_cells]
        if filled.any() and j > 0:
            raise _too_many_cells(body.index[filled][0])
        if filled.any():
            warnings.warn("left out the first column, which has no name", stacklevel=2)
    table = body.drop(columns=unnamed).rename(columns=names)
    check_distinct(table.columns)
    return table


def _check_last_row(table: pd.DataFrame) -> None:
    for name, cell in table.iloc[-1].items():
        is_label = isinstance(cell, str) and re.fullmatch(_SUMMARY, cell.strip())
        if is_label and (table[name] == cell).sum() == 1:
            raise MadgpError(f"row {table.index[-1]} is a summary ({cell!r}), not data: delete it")


def _check_first_row(table: pd.DataFrame, quantities: pd.Index) -> None:
    """Units are words above numbers, in more columns than have a number there."""
    head = table.head(HEAD_ROWS).astype(object)
    first = head.iloc[0]
    units = word_cells(first)
    for name in units.index:
        below = head[name].iloc[1:].dropna()
        if below.empty or 2 * len(word_cells(below)) > len(below):
            units = units.drop(name)
    numbers = numeric_cells(spelt(first).dropna())
    # 1 is the unit of a pure number.
    if units.index.isin(quantities).any() and len(units) > (numbers != "1").sum():
        raise MadgpError(
            f"row {table.index[0]} holds units or other notes, such as {units.iloc[0]!r} under "
            f"{units.index[0]!r}, not data: delete the row, move its units into the header, "
            "or say so with --units row"
        )


def read_table(
    path: Path,
    wanted: Sequence[str],
    reading: Reading,
    select: Callable[[list[str]], list[str]],
    labels: Sequence[str] = (),
) -> pd.DataFrame:
    """The header is the row that holds the `wanted` names, give or take case and spaces.

    `select` picks from the header's names, so that no other column's cells can be at fault.
    The columns named in `labels` stay text, as the file spells it.
    """
    if reading.decimal not in (None, ".", ","):
        raise MadgpError(f"unknown decimal mark {reading.decimal!r}: choose . or ,")
    if not path.exists():
        raise MadgpError(f"there is no file {path}: check its name and folder")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise MadgpError(f"cannot read {suffix} files: save {path} as .xlsx or .csv")
    readers = dict.fromkeys((".xlsx", ".xlsm"), _read_workbook)
    readers |= dict.fromkeys((".parquet", ".pq"), _read_parquet)
    try:
        raw = readers.get(suffix, _read_delimited)(path, wanted, reading, labels)
    except MadgpError:
        raise
    except (*_DAMAGE, OSError, ImportError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise MadgpError(
            f"cannot read {path} ({cause}): it must be a whole CSV, TSV, Parquet or xlsx file, "
            "with the ending that fits its kind"
        ) from None
    table, units = _named(raw), {}
    if reading.has_units and len(table):
        cells = spelt(table.iloc[0].dropna()).items()
        table, units = table.iloc[1:], {name: cell.strip().strip("[]-–") for name, cell in cells}
    if table.empty:
        raise MadgpError(f"{path} has no rows: it needs a header, and at least one row under it")
    _check_last_row(table)
    chosen = pd.Index(select(list(table.columns)))
    verbatim = chosen[places_of(chosen, labels)].unique()
    _check_first_row(table, chosen.drop(verbatim))
    result = typed(table[chosen.drop(verbatim)], reading.decimal, raw.usual_decimal)
    for name in verbatim:
        result[name] = spelt(table[name])
    result = result[chosen]
    result.attrs["units"] = {name: unit for name, unit in units.items() if name in chosen}
    return result
