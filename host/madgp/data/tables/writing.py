"""Writes a table as CSV, in which a spreadsheet finds no formula to run."""

import csv
import re
from typing import TextIO

import pandas as pd

_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
_HARMLESS = re.compile(r"[-+]+|[-+][0-9.,]+([eE][-+]?[0-9]+)?%?")  # signs alone, or a number
_BREAKS = re.compile(r"[;\t\r]")  # where some spreadsheets end a cell that has no quotes


def _inert(text: str) -> str:
    """A leading apostrophe is a spreadsheet's mark for text."""
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def write_table(table: pd.DataFrame, stream: TextIO, with_rows: bool) -> None:
    """`with_rows` puts the index first, as `row`."""
    cells = table.select_dtypes(exclude=["number", "bool"]).to_numpy().ravel()
    texts = {text: _inert(text) for text in (*table.columns, *pd.unique(cells))}
    table.replace(texts).rename(columns=texts).to_csv(
        stream,
        index=with_rows,
        index_label="row",
        na_rep="NaN",
        lineterminator="\n",
        quoting=csv.QUOTE_NONNUMERIC if any(map(_BREAKS.search, texts)) else csv.QUOTE_MINIMAL,
    )
