"""A column's cells as an Arrow array, in which a missing one is null."""

import unicodedata
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = Any

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
MISSING_NUMBER = ["-", "--", "–", "—", "?", ".", "None", "none", "na", "NAN", "\\N"]
_STRING = pa.string()
_SPACES = dict.fromkeys("\u00a0\u202f\u2009", " ")


def is_text(cells: Cells) -> bool:
    return bool(cells.type == _STRING)


def stored_bytes(cells: Cells) -> bytes:
    """Far quicker to search than cell by cell. They may include those of cells now gone."""
    return bytes(cells.buffers()[2] or b"")


def replaced(cells: Cells, parts: dict[str, str]) -> Cells:
    stored = stored_bytes(cells)
    for old, new in parts.items():
        if all(byte in stored for byte in old.encode()):
            cells = pc.replace_substring(cells, old, new)
    return cells


def trimmed(cells: Cells) -> Cells:
    return pc.utf8_trim_whitespace(replaced(cells, _SPACES))


def matching(cells: Cells, pattern: str) -> Cells:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False)


def without(cells: Cells, words: list[str]) -> Cells:
    return pc.if_else(pc.is_in(cells, pa.array(words)), None, cells)


def _mapped(cells: Cells, spell: Callable[[Any], str]) -> Cells:
    distinct = pc.unique(cells).drop_null()
    spellings = pa.array(map(spell, distinct.to_pylist()), pa.string())
    return spellings.take(pc.index_in(cells, distinct))


def composed(cells: Cells) -> Cells:
    """With each accent in one spelling."""
    if stored_bytes(cells).isascii():
        return cells
    return _mapped(cells, lambda cell: unicodedata.normalize("NFC", cell))


def spelling(cell: object) -> str:
    """A workbook or a Parquet file stores numbers and dates without one."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0") if cell == cell else ""
    if isinstance(cell, timedelta):
        return str(pd.Timedelta(cell))
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)


def spelt(cells: Cells) -> Cells:
    """Each cell as text. Only an empty one is missing."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_nested(cells.type):  # which Arrow cannot compare
        cells = pa.array(map(str, cells), pa.string())
    return without(composed(trimmed(cells if is_text(cells) else _mapped(cells, spelling))), [""])


def is_blank(cells: Cells, is_verbatim: bool) -> Any:
    if is_text(cells):
        cells = without(trimmed(cells), [""] if is_verbatim else MISSING)
    return cells.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
