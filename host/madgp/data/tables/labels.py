"""Reads classes and categories, whose cells keep the spelling that the file gives them."""

import re
import unicodedata
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from madgp.data.columns import MAX_CATEGORIES
from madgp.data.tables.cells import MISSING, MISSING_NUMBER, spelt
from madgp.data.tables.numbers import NUMBER
from madgp.errors import MadgpError, listed

MAX_SPELLINGS = 2 * MAX_CATEGORIES  # with more, a column holds no categories however it is spelt
_WHOLE = r"0|-?[1-9]\d{0,17}"


def check_spelling(name: str, first_rows: Mapping[str, int]) -> None:
    """North and north may be one category or two, and a guess would go unseen."""
    seen: dict[str, str] = {}
    for word, row in first_rows.items() if len(first_rows) <= MAX_SPELLINGS else ():
        key = re.sub(r"\s+|\.$", "", unicodedata.normalize("NFKC", word).casefold())
        # Short codes, such as the genotypes Aa and AA, do differ by case alone.
        if seen.setdefault(key, word) != word and len(key) > 2:
            raise MadgpError(
                f"column {name!r} has {seen[key]!r}, but {word!r} in row {row}: spell them alike, "
                "or if they differ, tell them apart by more than case"
            )


def as_categories(column: pd.Series, known: Sequence[str]) -> pd.Series:
    """A word such as NA is a missing cell, unless training knew it as a category."""
    # A category that came from Python may have the spaces that the file's cells have lost.
    trimmed = dict(zip(spelt(pa.array(known)).to_pylist(), known, strict=True))
    labels = dict.fromkeys(MISSING) | trimmed | {label: label for label in known}
    return column.map({cell: labels.get(cell, cell) for cell in column.dropna().unique()})


def _gaps(name: str, counts: pd.Series, drop_missing: bool) -> pd.Index:
    """NA is North America if it has about as many rows as another class, and otherwise a gap."""
    others = counts.index.difference(MISSING + MISSING_NUMBER)
    are_numbers = len(others) and all(re.fullmatch(NUMBER, label) for label in others)
    doubtful = counts[counts.index.isin(MISSING + MISSING_NUMBER if are_numbers else MISSING)]
    least = max(2, counts.drop(doubtful.index).min() / 2) if len(doubtful) < len(counts) else np.inf
    classes = [] if drop_missing else doubtful.index[doubtful >= least].tolist()
    if classes:
        warnings.warn(
            f"took {listed(classes)} in {name!r} for a class: if it marks missing cells, "
            "add --drop-missing",
            stacklevel=2,
        )
    return doubtful.index.drop(classes)


def as_classes(column: pd.Series, drop_missing: bool) -> pd.Series:
    """Whole numbers or truth values where those print as the file spells them, and else text."""
    column = column.mask(column.isin(_gaps(column.name, column.value_counts(), drop_missing)))
    labels = column.dropna().drop_duplicates()
    check_spelling(column.name, dict(zip(labels, labels.index, strict=True)))
    classes, values = labels, pd.to_numeric(labels.str.replace(",", "."), errors="coerce")
    seldom_repeat = len(labels) > min(MAX_CATEGORIES, max(column.count() // 2, 2))
    if labels.str.fullmatch(_WHOLE).all():
        classes = labels.astype("Int64")
    elif labels.isin(["True", "False"]).all():
        classes = labels == "True"
    elif values.notna().all() and (values % 1).any() and seldom_repeat:
        classes = values.astype(np.float64)  # a quantity, which the classifier refuses as such
    return classes.astype(object).set_axis(labels).reindex(column).set_axis(column.index)
