"""Reads classes and categories, whose cells keep the spelling that the file gives them."""

import warnings
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from madgp.data.columns import MAX_CATEGORIES
from madgp.data.tables.cells import (
    MISSING,
    MISSING_NUMBER,
    check_spelling,
    numeric_cells,
    text_cells,
)
from madgp.errors import listed

_WHOLE = r"0|-?[1-9]\d{0,17}"


def _spelling(cell: object) -> str:
    """A workbook or a Parquet file stores numbers and dates without one."""
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)


def spelt(column: pd.Series) -> pd.Series:
    """Each cell as text. Only an empty one is missing."""
    cells = text_cells(column.dropna().astype(object).map(_spelling).astype("string"))
    return cells[cells != ""].reindex(column.index)


def as_categories(column: pd.Series, known: Sequence[str]) -> pd.Series:
    """A word such as NA is a missing cell, unless training knew it as a category."""
    # A category that came from Python may have the spaces that the file's cells have lost.
    trimmed = dict(zip(text_cells(pd.Series(known)), known, strict=True))
    labels = dict.fromkeys(MISSING) | trimmed | {label: label for label in known}
    return column.astype(object).map(lambda cell: labels.get(cell, cell), na_action="ignore")


def _without_gaps(labels: pd.Series, drop_missing: bool) -> pd.Series:
    """NA is North America if it has about as many rows as another class, and otherwise a gap."""
    counts = labels.value_counts()
    words = counts.index.to_series()
    others = words[~words.isin(MISSING + MISSING_NUMBER)]
    are_numbers = len(others) and len(numeric_cells(others)) == len(others)
    doubtful = counts[words.isin(MISSING + MISSING_NUMBER if are_numbers else MISSING)]
    least = max(2, counts.drop(doubtful.index).min() / 2) if len(doubtful) < len(counts) else np.inf
    classes = [] if drop_missing else doubtful.index[doubtful >= least].tolist()
    if classes:
        warnings.warn(
            f"took {listed(classes)} in {labels.name!r} for a class: if it marks missing cells, "
            "add --drop-missing",
            stacklevel=2,
        )
    return labels[~labels.isin(doubtful.index.drop(classes))]


def as_classes(column: pd.Series, drop_missing: bool) -> pd.Series:
    """Whole numbers or truth values where those print as the file spells them, and else text."""
    labels = _without_gaps(column.dropna(), drop_missing)
    check_spelling(column.name, labels)
    values = pd.to_numeric(labels.str.replace(",", "."), errors="coerce")
    if labels.str.fullmatch(_WHOLE).all():
        labels = labels.astype("Int64")
    elif labels.isin(["True", "False"]).all():
        labels = labels == "True"
    elif values.notna().all() and (values % 1).any() and _seldom_repeat(labels):
        labels = values.astype(np.float64)  # a quantity, which the classifier refuses as such
    return labels.astype(object).reindex(column.index)


def _seldom_repeat(labels: pd.Series) -> bool:
    return bool(labels.nunique() > min(MAX_CATEGORIES, max(len(labels) // 2, 2)))
