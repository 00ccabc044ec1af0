"""Turns a user's arrays and DataFrames into finite numbers, or says which cell is at fault."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from madgp.data.rows import BLOCK_ROWS
from madgp.errors import MadgpError, listed
from madgp.numerics.arrays import Array

MAX_COLUMNS = 20_000
MAX_CATEGORIES = 32
MAX_GROUPS = 100  # categories of the column `by`

KINDS = ("number", "date", "duration", "text")

Matrix = NDArray[Any]
_LEAVE_OUT = "leave the column out (--ignore on the command line)"
_WANTED = {
    "number": ("numbers", "give plain numbers, in the unit of the training rows"),
    "date": ("dates", "give dates (2024-12-31 in a file, pandas.to_datetime in Python)"),
    "duration": (
        "durations",
        "give durations (0 days 01:30:00 in a file, pandas.to_timedelta in Python)",
    ),
    "text": ("text", "give its labels as text, spelt as in the training rows"),
}
_QUANTITY = r"[-+<>~]?\d[\d.,]*\s+\S+"  # as in "12 kg"
_DATE = r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}.*|\w{3,9} \d\d?, \d{4}|\d+:\d\d.*"


def has_names(X: Any) -> bool:
    return any(isinstance(name, str) for name in getattr(X, "columns", ()))


def unmasked(X: Any) -> Any:
    """With NaN for each masked cell, where NumPy would use whatever lies under the mask."""
    if isinstance(X, list | tuple) and any(map(np.ma.isMaskedArray, X)):
        X = np.ma.stack(X)
    if type(X) is np.ndarray or not isinstance(X, np.ndarray) or not np.ma.isMaskedArray(X):
        return X
    if not np.ma.is_masked(X):
        return X.data
    return np.ma.filled(X.astype(np.float64 if X.dtype.kind in "biuf" else object), np.nan)


def as_frame(X: Any) -> Any:
    """Polars and Arrow tables become pandas ones, and masked arrays plain ones."""
    return X.to_pandas() if hasattr(type(X), "to_pandas") else unmasked(X)


def as_matrix(X: Any, name: str = "X", dimensions: int | None = 2) -> Matrix:
    """Without a copy, where X is already a numeric array."""
    plain = X = unmasked(X)
    if isinstance(X, list | pd.Series):
        with suppress(ValueError):
            plain = np.asarray(X)
    is_numeric = type(plain) is np.ndarray and plain.dtype.kind in "biuf"
    if is_numeric and plain.size and plain.ndim == (dimensions or 1):
        return np.asarray(plain)
    from sklearn.utils import check_array

    try:
        matrix: Matrix = check_array(
            X, ensure_all_finite=False, ensure_2d=dimensions == 2, input_name=name
        )
    except ValueError as error:
        raise MadgpError(f"{name} is not a table of numbers: {error}") from None
    if matrix.dtype.kind not in "biuf":
        raise MadgpError(f"{name} holds {matrix.dtype}: convert it to numbers, or use a DataFrame")
    return matrix


def missing_cell(column: str, row: object) -> MadgpError:
    return MadgpError(
        f"column {column!r} has a missing value (NaN) in row {row}: fill it in, or drop such rows "
        "(--drop-missing on the command line)"
    )


def check_finite(matrix: Matrix, names: Sequence[str], rows: Sequence[object]) -> Matrix:
    for start in range(0, len(matrix) if matrix.dtype.kind == "f" else 0, BLOCK_ROWS):
        is_finite = np.isfinite(matrix[start : start + BLOCK_ROWS])
        if not is_finite.all():
            i, j = np.argwhere(~is_finite)[0] + (start, 0)
            if np.isnan(matrix[i, j]):
                raise missing_cell(names[j], rows[i])
            raise MadgpError(
                f"column {names[j]!r} has infinity in row {rows[i]}: replace it, or remove the row"
            )
    return matrix


def _kind(column: pd.Series) -> str | None:
    """What the cells are, whatever they spell. None if they are of several kinds, or absent."""
    if column.dtype.kind in "biuf":
        return "number"
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    cells = column.cat.categories if is_coded else column.dropna()
    found = pd.api.types.infer_dtype(cells)
    if cells.dtype.kind == "M" or found in ("date", "datetime", "datetime64"):
        return "date"
    if cells.dtype.kind == "m" or found in ("timedelta", "timedelta64"):
        return "duration"
    if found in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
        return "number"
    return "text" if found == "string" else None


def _check_kind(column: pd.Series, trained: str | None) -> None:
    """A day number taken for seconds, or 1 for the label 01, would go unseen."""
    found = _kind(column)
    # Text may spell numbers, and where it does not, a later message names the cell.
    if trained in (None, found) or (trained == "number" and found in (None, "text")):
        return
    cells = column.dropna().astype(object)
    strays = (at for at in range(len(cells)) if _kind(cells.iloc[at : at + 1]) != trained)
    if (at := next(strays, None)) is not None:
        wanted, remedy = _WANTED[str(trained)]
        raise MadgpError(
            f"column {column.name!r} held {wanted} when the model was fitted, but has "
            f"{cells.iloc[at]!r} in row {cells.index[at]}: {remedy}"
        )


def _numbers(column: pd.Series, remedy: str = _LEAVE_OUT) -> Array:
    """Dates and durations count seconds, dates from 1970."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    kind = _kind(column)
    if kind == "date":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if kind in ("date", "duration"):
        column = pd.to_timedelta(column) / pd.Timedelta(seconds=1)
    if column.dtype.kind == "c":
        raise MadgpError(f"column {column.name!r} is complex: split it into its two parts")
    try:
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    except (ValueError, TypeError):
        at = (_parsed(column).isna() & column.notna()).argmax()
    if at == 0 and _parsed(column).notna().any():
        remedy += "; if that row holds units, delete it"
    raise MadgpError(
        f"column {column.name!r} has {column.iloc[at]!r} in row {column.index[at]}, which is not "
        f"a number: correct the cell, or {remedy}"
    )


def _plain_numbers(frame: pd.DataFrame) -> Matrix | None:
    """One row is converted sooner than its types are listed, but a table may be large."""
    if len(frame) > 1 and not all(
        isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in set(frame.dtypes)
    ):
        return None
    matrix: Matrix = frame.to_numpy()
    return matrix if matrix.dtype.kind in "iuf" else None


def _parsed(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column.astype(str), errors="coerce")


def _categories(column: pd.Series, limit: int) -> tuple[str, ...] | None:
    """None unless the column is text throughout: a stray word among numbers is an error."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = column.cat.categories.astype(str)
    elif pd.api.types.infer_dtype(column) == "string":
        labels = pd.Series(column.dropna().unique(), dtype=str)
        if labels.empty or _parsed(labels).notna().any():
            return None
        if labels.str.fullmatch(_DATE).all():
            raise MadgpError(
                f"column {column.name!r} holds dates or times such as {labels[0]!r}, which can be "
                f"read in several ways: write them as 2024-12-31 23:59, or {_LEAVE_OUT}"
            )
        if labels.str.fullmatch(_QUANTITY).all():
            raise MadgpError(
                f"column {column.name!r} holds numbers with units, such as {labels[0]!r}: move "
                f"the unit to the header, or {_LEAVE_OUT}"
            )
        if len(labels) > max(len(column) // 2, 2):
            raise MadgpError(
                f"column {column.name!r} is text that seldom repeats, such as {labels[0]!r}, so "
                f"it holds neither numbers nor categories: {_LEAVE_OUT}"
            )
    else:
        return None
    if len(labels) > limit:
        raise MadgpError(
            f"column {column.name!r} is text with {len(labels):,} different values, over the limit "
            f"of {limit} categories: encode it as numbers, or {_LEAVE_OUT}"
        )
    return tuple(sorted(labels))


def _one_hot(column: pd.Series, categories: tuple[str, ...]) -> NDArray[np.bool_]:
    if column.isna().any():
        raise missing_cell(column.name, column.index[column.isna().argmax()])
    codes = pd.Index(categories).get_indexer(column.astype(str))
    if codes.min(initial=0) < 0 and _kind(column) == "number":
        values = pd.Index(_parsed(pd.Series(categories)), dtype=np.float64)
        if values.is_unique:  # then 1.0 can only mean the category 1
            codes = values.get_indexer(_numbers(column))
    if codes.min(initial=0) < 0:
        raise MadgpError(
            f"column {column.name!r} has {column.tolist()[codes.argmin()]!r} in row "
            f"{column.index[codes.argmin()]}, which training never saw: use one of "
            f"{listed(categories)}"
        )
    return np.asarray(codes[:, None] == np.arange(len(categories)))


def check_distinct(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise MadgpError(f"several columns are called {repeated[0]!r}: give each its own name")


def check_width(count: int) -> None:
    if not 0 < count <= MAX_COLUMNS:
        advice = f"the limit is {MAX_COLUMNS:,}, so select some" if count else "add at least one"
        raise MadgpError(f"there are {count:,} columns to fit on: {advice}")


def target_matrix(Y: pd.DataFrame) -> Array:
    remedy = "classify if the target holds classes (--task classify, or M5GPClassifier)"
    matrix = np.column_stack([_numbers(column, remedy) for _, column in Y.items()])
    return check_finite(matrix, list(Y.columns), Y.index)


@dataclass(frozen=True)
class Layout:
    """The columns that a fit saw. A text column becomes one 0/1 column for each category."""

    inputs: tuple[str, ...]
    is_named: bool  # if not, they are x0, x1, … and are matched by position
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)  # of `KINDS`; without one, any is taken

    @classmethod
    def numbered(cls, count: int) -> Self:
        check_width(count)
        names = tuple(f"x{j}" for j in range(count))
        return cls(names, is_named=False, kinds=dict.fromkeys(names, "number"))

    @classmethod
    def of(cls, frame: pd.DataFrame, grouping: str | None = None) -> Self:
        check_width(frame.shape[1])
        is_named = has_names(frame)
        names = tuple(map(str, frame.columns)) if is_named else cls.numbered(frame.shape[1]).inputs
        check_distinct(names)
        categories, kinds = {}, {}
        for name, column in frame.set_axis(names, axis=1).items():
            kind = _kind(column)
            if labels := _categories(column, MAX_GROUPS if name == grouping else MAX_CATEGORIES):
                categories[name] = labels
                kind = kind if kind in ("text", "number") else None  # matched by their spelling
            elif kind in (None, "text"):
                kind = "number" if len(column) else None  # Dask shows only its columns' types
            if kind:
                kinds[name] = kind
        layout = cls(names, is_named, categories, kinds)
        check_distinct(layout.columns)
        check_width(len(layout.columns))
        return layout

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for name in self.inputs for column in self.columns_of(name))

    @cached_property
    def _is_plain(self) -> bool:
        return not self.categories and set(self.kinds.values()) <= {"number"}

    def columns_of(self, name: str) -> list[str]:
        return [f"{name}={category}" for category in self.categories.get(name, ())] or [name]

    def stand_in(self, name: str) -> object:
        """A valid cell of that column."""
        if name in self.categories:
            return self.categories[name][0]
        times = {"date": pd.Timestamp(0), "duration": pd.Timedelta(0)}
        return times.get(self.kinds.get(name, "number"), 0.0)

    def matrix(self, X: Any, owner: str, first_row: int = 0) -> Matrix:
        """Rows × `columns`, all finite. `owner` names the estimator in messages."""
        if not isinstance(X, pd.DataFrame) and self._is_plain:
            if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OmM":
                for name, column in self._arranged(pd.DataFrame(X), owner).items():
                    _check_kind(column, self.kinds.get(name))
            matrix = as_matrix(X)
            self._check_count(matrix.shape[1], owner)
            return check_finite(matrix, self.inputs, range(first_row, first_row + len(matrix)))
        frame = self._arranged(X if isinstance(X, pd.DataFrame) else pd.DataFrame(X), owner)
        if self._is_plain and (plain := _plain_numbers(frame)) is not None:
            return check_finite(plain, self.inputs, frame.index)
        matrix, start = np.empty((len(frame), len(self.columns)), order="F"), 0
        for name, column in frame.items():
            _check_kind(column, self.kinds.get(name))
            known = self.categories.get(name)
            part = _one_hot(column, known) if known else _numbers(column)[:, None]
            matrix[:, start : (start := start + part.shape[1])] = part
        return check_finite(matrix, self.columns, frame.index)

    def _arranged(self, frame: pd.DataFrame, owner: str) -> pd.DataFrame:
        if tuple(frame.columns.tolist()) == self.inputs:
            return frame
        if not (self.is_named and has_names(frame)):
            self._check_count(frame.shape[1], owner)
            return frame.set_axis(self.inputs, axis=1)
        frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
        if absent := [name for name in self.inputs if name not in frame.columns]:
            raise MadgpError(
                f"the model was fitted with the column {listed(absent)}, but these rows have only "
                f"{listed(frame.columns)}: add or rename it"
            )
        if tuple(frame.columns) != self.inputs:
            frame = frame[list(self.inputs)]
            check_distinct(frame.columns)
        return frame

    def _check_count(self, count: int, owner: str) -> None:
        if count != len(self.inputs):
            raise MadgpError(
                f"X has {count} features, but {owner} is expecting {len(self.inputs)} features "
                "as input: pass the columns that it was fitted on"
            )
