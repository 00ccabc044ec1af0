"""Reads a sheet of an Excel workbook, as the text that would mean the same."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from madgp.data.tables.batches import EMPTY, Batch, Source
from madgp.data.tables.cells import MISSING_NUMBER, Cells, spelling
from madgp.data.tables.header import HEAD_ROWS, places_of, rank_header
from madgp.errors import MadgpError, listed


def _quantity(cell: object) -> str:
    if isinstance(cell, float):  # without a decimal mark, which is for the text cells to settle
        mantissa, exponent = f"{cell:.16e}".split("e")
        return f"{mantissa.replace('.', '')}e{int(exponent) - 16}"
    return spelling(int(cell) if isinstance(cell, bool) else cell)


def _cells(column: pd.Series, is_label: bool) -> Cells:
    if not is_label and pd.api.types.infer_dtype(column) != "string":
        column = column.mask(column.isin(MISSING_NUMBER))
    texts = column.map(spelling if is_label else _quantity, na_action="ignore")
    return pa.array(texts.tolist(), pa.string(), from_pandas=True)


def open_workbook(
    path: Path, wanted: Sequence[str], sheet: str | None, labels: Sequence[str]
) -> Source:
    options = {"header": None, "dtype": object, "keep_default_na": False, "na_values": [""]}
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="openpyxl") as book:
        names = book.sheet_names
        if sheet not in (None, *names):
            raise MadgpError(f"unknown sheet {sheet!r}: choose from {listed(names)}")
        heads = {
            name: book.parse(name, nrows=HEAD_ROWS, **options)
            .fillna("")
            .astype(str)
            .values.tolist()
            for name in ([sheet] if sheet else names)
        }
        ranks = {name: rank_header(rows, wanted) for name, rows in heads.items() if rows}
        if not ranks:
            return EMPTY
        sheet = max(ranks, key=lambda name: ranks[name][0])
        (found, *_), place = ranks[sheet]
        rivals = [name for name, ((count, *_), _) in ranks.items() if count == found]
        if found and len(rivals) > 1:
            raise MadgpError(
                f"the sheets {listed(rivals)} all have the columns: pick one with --sheet"
            )
        body = book.parse(sheet, **options).iloc[place + 1 :]
    verbatim = places_of(heads[sheet][place], labels)
    columns = {j: _cells(column, j in verbatim) for j, column in body.items()}
    batch = Batch(body.index.to_numpy() + 1, columns)
    return Source(heads[sheet][place], lambda places: iter([batch]))
