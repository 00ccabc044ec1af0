"""Reads tables as people save them. The index holds the row numbers that a spreadsheet shows."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from madgp.data.tables.header import find_column
from madgp.data.tables.labels import as_categories, as_classes
from madgp.data.tables.sources import Reading, read_table
from madgp.data.tables.writing import write_table
from madgp.errors import MadgpError, listed

__all__ = [
    "Reading",
    "as_categories",
    "find_column",
    "read_table",
    "read_training_table",
    "without_missing",
    "write_table",
]


def without_missing(table: pd.DataFrame) -> pd.DataFrame:
    complete = table.dropna()
    if complete.empty and len(table):
        worst = table.isna().sum().idxmax()
        raise MadgpError(
            f"every row has a missing cell, most of all in {worst!r}: fill that column in, or "
            "leave it out with --ignore"
        )
    dropped = len(table) - len(complete)
    warnings.warn(f"dropped {dropped:,} of {len(table):,} rows for missing cells", stacklevel=2)
    return complete


def read_training_table(
    path: Path,
    targets: Sequence[str],
    reading: Reading | None = None,
    ignored: Sequence[str] = (),
    drop_missing: bool = False,
    classify: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns to fit on, and the targets."""

    def select(columns: list[str]) -> list[str]:
        unwanted = {find_column(columns, name) for name in ignored}
        if both := {find_column(columns, name) for name in targets} & unwanted:
            raise MadgpError(f"{listed(both)} is a target, so it cannot be ignored")
        return [name for name in columns if name not in unwanted]

    table = read_table(path, targets, reading or Reading(), select, targets if classify else ())
    wanted = list(dict.fromkeys(find_column(table.columns, name) for name in targets))
    for name in wanted if classify else ():
        table[name] = as_classes(table[name], drop_missing)
    if empty := [name for name, column in table.items() if column.isna().all()]:
        raise MadgpError(f"column {empty[0]!r} is empty: fill it in, or leave it out with --ignore")
    table = without_missing(table) if drop_missing else table
    return table.drop(columns=wanted), table[wanted].infer_objects()
