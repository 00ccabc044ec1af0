"""Predicts a table in batches, with the error or warning that the whole table would give."""

import warnings
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from madgp.data.columns import Layout
from madgp.errors import MadgpError
from madgp.estimators.predicting import NoValueWarning


def _first_fault(layout: Layout, X: pd.DataFrame) -> MadgpError | None:
    """That of the earliest row, so that it does not depend on what else the batch holds."""

    def fault(count: int) -> MadgpError | None:
        try:
            layout.matrix(X.iloc[:count], "madgp predict")
        except MadgpError as error:
            return error
        return None

    return fault(bisect(range(len(X)), False, lo=1, key=lambda count: bool(fault(count))))


def as_one_table(
    apply: Callable[[pd.DataFrame], pd.DataFrame], batches: Iterable[pd.DataFrame], layout: Layout
) -> Iterator[pd.DataFrame]:
    """`apply` of each batch, and then each of its warnings once, with the whole table's count."""
    notes: list[Warning | str] = []
    for X in batches:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                result = apply(X)
            except MadgpError as error:
                raise _first_fault(layout, X) or error from None
        notes += (warning.message for warning in caught)
        yield result
    if found := [note for note in notes if isinstance(note, NoValueWarning)]:
        count = sum(note.count for note in found)
        warnings.warn(NoValueWarning(found[0].fault, found[0].outcome, count), stacklevel=2)
    for text in dict.fromkeys(str(note) for note in notes if not isinstance(note, NoValueWarning)):
        warnings.warn(text, stacklevel=2)
