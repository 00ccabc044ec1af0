"""Checks the arguments of `fit`, and makes the rows that a search reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from madgp.data.columns import (
    Layout,
    as_frame,
    as_matrix,
    check_finite,
    has_names,
    missing_cell,
    target_matrix,
)
from madgp.data.rows import MAX_TARGETS, NOWHERE, ArrayRows, Block, Places, Rows, skipping
from madgp.errors import MadgpError, listed, needing_extra
from madgp.numerics.arrays import Array
from madgp_golden.moments import MAX_ROWS

SMALL_TABLE = 256  # rows

ClassWeight = str | Mapping[Any, float] | None


def is_lazy(array: Any) -> bool:
    return hasattr(type(array), "__dask_graph__")


def by_parts(source: Any, convert: Callable[[Any, int], Any], width: int, dtype: Any) -> Any:
    """`convert(source, 0)`; or for a Dask collection, lazily, `convert(part, first_row)`."""
    if not is_lazy(source):
        return convert(source, 0)
    with needing_extra("dask"):
        from madgp.data.dask_rows import converted
    return converted(source, convert, width, dtype)


def _lazy_layout(X: Any) -> Layout:
    if X.ndim != 2:
        raise MadgpError(f"X has {X.ndim} dimensions: pass rows × columns")
    if not hasattr(X, "columns"):
        if np.isnan(X.shape[1]):
            raise MadgpError("X has an unknown count of columns: call its compute_chunk_sizes()")
        return Layout.numbered(X.shape[1])
    for name, kind in X.dtypes.items():
        is_unknown = isinstance(kind, pd.CategoricalDtype) and not X[name].cat.known
        if is_unknown or isinstance(kind, pd.StringDtype):
            raise MadgpError(f"Dask does not know the categories of {name!r}: call categorize()")
    return Layout.of(X._meta)


def read_columns(X: Any, owner: str, grouping: str | None = None) -> tuple[Layout, Any]:
    X = as_frame(X)
    if isinstance(X, pd.DataFrame):
        layout = Layout.of(X, grouping)
    elif is_lazy(X):
        layout = _lazy_layout(X)
    else:
        X = as_matrix(X)
        layout = Layout.numbered(X.shape[1])
    if not is_lazy(X) or hasattr(X, "chunks"):
        _check_rows(X.shape[0])
    width, dtype = len(layout.columns), getattr(X, "dtype", np.float64)
    return layout, by_parts(X, lambda part, first: layout.matrix(part, owner, first), width, dtype)


def _check_rows(count: int) -> None:
    if count == 0:
        raise MadgpError("the table has no rows: pass at least one")
    if count > MAX_ROWS:
        raise MadgpError(f"{count:,} rows are over the limit of {MAX_ROWS:,}: take a sample")


def target_names(y: Any) -> tuple[str, ...]:
    if hasattr(y, "columns"):
        return tuple(n if isinstance(n, str) else f"y{t}" for t, n in enumerate(y.columns))
    if len(y.shape) == 2:
        return tuple(f"y{t}" for t in range(y.shape[1]))
    name = getattr(y, "name", None) if hasattr(y, "index") else None
    return (name if isinstance(name, str) else "y",)


def as_target(y: Any, owner: str) -> Any:
    """A pandas or Dask object as it is, and anything else as an array."""
    if y is None:
        raise MadgpError(f"{owner} requires y to be passed, but the target y is None")
    y = as_frame(y)
    y = y if is_lazy(y) or isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y)
    if y.ndim not in (1, 2):
        raise MadgpError(f"y has {y.ndim} dimensions: pass one value or one row for each row of X")
    return y


def _labelled(names: tuple[str, ...], y: Any, first_row: int) -> pd.DataFrame:
    index = getattr(y, "index", range(first_row, first_row + len(y)))
    return pd.DataFrame(y, index=None if hasattr(y, "index") else index).set_axis(names, axis=1)


def _numeric_targets(names: tuple[str, ...], y: Any, first_row: int) -> Array:
    if getattr(y, "dtype", np.dtype(float)).kind == "c":
        raise MadgpError("Complex data not supported: fit the two parts of y as two targets")
    return target_matrix(_labelled(names, y, first_row))


def _labels(name: str, y: Any, first_row: int) -> NDArray[Any]:
    column = _labelled((name,), y, first_row)[name]
    if column.isna().any():
        raise missing_cell(name, column.index[column.isna().argmax()])
    labels = np.asarray(y).reshape(-1, 1)
    return check_finite(labels, [name], column.index)


def _weights(weights: Any, first_row: int) -> Array:
    column = as_matrix(weights, "sample_weight", dimensions=None).astype(np.float64)
    if column.ndim != 1:
        raise MadgpError("sample_weight has several columns: pass one weight for each row")
    rows = getattr(weights, "index", None) if isinstance(weights, pd.Series) else None
    rows = range(first_row, first_row + len(column)) if rows is None else rows
    check_finite(column[:, None], ["sample_weight"], rows)
    if column.min() < 0:
        raise MadgpError(
            f"Negative values in sample_weight, as in row {rows[column.argmin()]}: use 0 or more"
        )
    return column[:, None]


def distinct(values: Any) -> NDArray[Any]:
    """Sorted. `values` has one column."""
    if is_lazy(values):
        from madgp.data import dask_rows

        values = dask_rows.distinct(values[:, 0])
    try:
        return np.sort(np.asarray(pd.unique(values.ravel()), values.dtype))
    except TypeError:
        raise MadgpError("Unknown label type: y mixes text and numbers, so use one kind") from None


def _class_totals(block: Block) -> Array:
    return np.bincount(block.Y.argmax(axis=1), block.weights, block.Y.shape[1]).astype(np.float64)


@dataclass(frozen=True)
class Data:
    """Arrays in memory or in Dask. For classes, Y has one 0/1 column for each."""

    layout: Layout
    X: Any
    Y: Any
    weights: Any  # one positive column, or None
    targets: tuple[str, ...]
    names_of: Callable[[Places], pd.Index]  # of some rows, as the user knows them
    classes: NDArray[Any] | None = None

    def rows(self) -> Rows:
        weights = None if self.weights is None else self.weights[:, 0]
        if any(map(is_lazy, (self.X, self.Y, weights))):
            from madgp.data.dask_rows import DaskRows

            return DaskRows(self.X, self.Y, weights)
        return ArrayRows(self.X, self.Y, weights)

    def with_class_weights(self, choice: ClassWeight) -> "Data":
        if choice is None or self.classes is None:
            return self
        labels = self.classes.tolist()
        if choice == "balanced":
            totals = sum(self.rows().map_blocks(_class_totals), np.zeros(len(labels)))
            factors = totals.max() / totals
        elif isinstance(choice, Mapping) and set(choice) & set(labels):
            factors = np.array([choice.get(label, 1.0) for label in labels], np.float64)
        else:
            raise MadgpError(
                f"class_weight must be None, 'balanced' or a dict whose keys are among the classes "
                f"({listed(labels)}), not {choice!r}"
            )
        if not ((factors > 0) & np.isfinite(factors)).all():
            raise MadgpError("a class weight is not positive: leave out that class's rows instead")
        weights = by_parts(self.Y, lambda Y, _: factors[Y.argmax(axis=1), None], 1, np.float64)
        return replace(self, weights=weights if self.weights is None else weights * self.weights)


def _with_groups(X: Any, by: object) -> tuple[Any, str | None]:
    """With that column as categories, whatever it holds; and its name."""
    if is_lazy(X):
        return X, None
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(as_matrix(X))
    names = (
        list(map(str, frame.columns))
        if has_names(frame)
        else Layout.numbered(frame.shape[1]).inputs
    )
    place = by if isinstance(by, Integral) else names.index(str(by)) if by in names else -1
    if not 0 <= (place := int(place)) < len(names):
        return X, None
    frame = frame.copy(deep=False)
    labels = frame.iloc[:, place]
    if labels.dtype.kind == "f" and (labels % 1 == 0).all() and labels.abs().max() < 2**53:
        labels = labels.astype(np.int64)  # so that subject 7 is not called 7.0
    frame.isetitem(place, labels.astype("category").cat.remove_unused_categories())
    return frame, names[place]


def read_data(
    X: Any, y: Any, sample_weight: Any, owner: str, classify: bool, by: object = None
) -> Data:
    X, grouping = (as_frame(X), None) if by is None else _with_groups(as_frame(X), by)
    index = X.index if isinstance(X, pd.DataFrame) else None
    layout, X = read_columns(X, owner, grouping)
    _check_rows(len(X))
    index = pd.RangeIndex(len(X)) if index is None else index
    y = as_target(y, owner)
    if classify and y.ndim == 2 and len(target_names(y)) > 1:
        raise MadgpError("y has several columns: classify one target at a time")
    if classify and y.ndim == 2 and not is_lazy(y):
        from sklearn.utils import column_or_1d

        column_or_1d(y, warn=True)
    names = target_names(y)
    if not 0 < len(names) <= MAX_TARGETS:
        raise MadgpError(f"there are {len(names)} targets: use from 1 to {MAX_TARGETS}")
    if classify:
        dtype = getattr(y, "dtype", None)
        Y = by_parts(
            y, partial(_labels, names[0]), 1, dtype if isinstance(dtype, np.dtype) else "O"
        )
    else:
        Y = by_parts(y, partial(_numeric_targets, names), len(names), np.float64)
    weights = None if sample_weight is None else by_parts(sample_weight, _weights, 1, np.float64)
    for name, array in (("y", Y), ("sample_weight", weights)):
        if array is not None and len(array) != len(X):
            raise MadgpError(
                f"X has {len(X):,} rows but {name} has {len(array):,}: with inconsistent numbers "
                "of samples the rows cannot be matched"
            )

    def names_of(places: Places) -> pd.Index:
        weightless = NOWHERE if weights is None else np.asarray(np.flatnonzero(weights[:, 0] == 0))
        return index[skipping(places, weightless)]

    data = Data(layout, *_counted_rows(X, Y, weights), names, names_of)
    return _in_canonical_order(_with_classes(data) if classify else data)


def _counted_rows(X: Any, Y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Without the rows of zero weight, and without weights that are all alike."""
    if weights is None:
        return X, Y, None
    least, most = float(weights.min()), float(weights.max())
    if most == 0:
        raise MadgpError("every sample weight is zero: give at least one row a positive weight")
    if least > 0:
        return X, Y, None if least == most else weights
    kept = weights[:, 0] > 0
    picked = (array[kept if is_lazy(array) else np.asarray(kept)] for array in (X, Y, weights))
    # For Dask this counts each chunk's rows, and drops the chunks that are now empty.
    return _counted_rows(*(by_parts(a, lambda part, _: part, a.shape[1], a.dtype) for a in picked))


def _with_classes(data: Data) -> Data:
    classes = distinct(data.Y)
    if classes.dtype.kind == "O" and not isinstance(classes[0], str):
        classes = np.array(classes.tolist())
    is_continuous = classes.dtype.kind == "f" and (classes != np.floor(classes)).any()
    if is_continuous or classes.dtype.kind not in "biufUO":
        raise MadgpError(
            f"Unknown label type: {data.targets[0]!r} is continuous, with values such as "
            f"{classes[-1]}: regress on it, or write its classes as text"
        )
    if len(classes) > MAX_TARGETS:
        raise MadgpError(
            f"{data.targets[0]!r} has {len(classes):,} classes, over the limit of {MAX_TARGETS}: "
            "merge the rare ones, or regress if it is a quantity"
        )
    Y = by_parts(data.Y, lambda labels, _: labels == classes, len(classes), np.bool_)
    return replace(data, Y=Y, classes=classes)


def _in_canonical_order(data: Data) -> Data:
    """In a small table chance matters most, so neither the rows' order should change the model,
    nor whether a row is repeated or has a whole weight, which is scikit-learn's rule.
    """
    if len(data.X) > SMALL_TABLE:
        return data
    X, Y = np.asarray(data.X), np.asarray(data.Y)
    weights = None if data.weights is None else np.asarray(data.weights)
    order = np.lexsort([*([] if weights is None else weights.T), *Y.T, *X.T[::-1]])
    if weights is not None and weights.sum() <= SMALL_TABLE and not (weights % 1).any():
        order, weights = order.repeat(weights[order, 0].astype(np.int64)), None
    return replace(
        data,
        X=X[order],
        Y=Y[order],
        weights=None if weights is None else weights[order],
        names_of=lambda places: data.names_of(np.unique(order[places])),
    )
