"""Reads tables as people save them. The index holds the row numbers that a spreadsheet shows."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from madgp.data.columns import Layout
from madgp.data.tables.header import find_column
from madgp.data.tables.labels import as_categories, as_classes
from madgp.data.tables.sources import Reading, read_table
from madgp.errors import MadgpError, listed

__all__ = ["Reading", "find_column"]  # which callers of the functions below need too


def _without_missing(table: pd.DataFrame) -> pd.DataFrame:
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
    table = _without_missing(table) if drop_missing else table
    return table.drop(columns=wanted), table[wanted].infer_objects()


def read_rows(
    path: Path,
    layout: Layout,
    used: set[str],
    reading: Reading,
    drop_missing: bool,
    units: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """For a model that was fitted on `layout`, and whose formula has the columns `used`."""
    needed = [name for name in layout.inputs if used.intersection(layout.columns_of(name))]

    def select(columns: list[str]) -> list[str]:
        return [find_column(columns, name) for name in needed]

    labelled = [n for n in needed if n in layout.categories and layout.kinds.get(n) != "number"]
    table = read_table(path, layout.inputs, reading, select, labelled)
    found = {
        name: table.attrs["units"].get(own, "")
        for name, own in zip(needed, table.columns, strict=True)
    }
    for name, unit in found.items() if reading.has_units else ():
        if units and units.get(name, unit) != unit:
            raise MadgpError(f"the model has {name!r} in {units[name]!r}, not {unit!r}: convert it")
    table = table.set_axis(needed, axis=1)
    for name in labelled:
        table[name] = as_categories(table[name], layout.categories[name])
    table = _without_missing(table) if drop_missing else table
    # The formula never reads the other columns, so any valid value will do for them.
    stand_ins = {name: layout.stand_in(name) for name in layout.inputs}
    return pd.DataFrame(stand_ins | dict(table.items()), index=table.index)
