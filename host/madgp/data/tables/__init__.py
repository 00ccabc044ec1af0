"""Reads tables as people save them. The index holds the row numbers that a spreadsheet shows."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile

import pandas as pd

from madgp.data.columns import Layout
from madgp.data.tables.frames import as_frame, spooled
from madgp.data.tables.header import find_column, places_of
from madgp.data.tables.labels import as_categories, as_classes
from madgp.data.tables.sources import Reading, read_table
from madgp.data.tables.writing import SPOOL_BYTES
from madgp.errors import MadgpError, listed

__all__ = ["Reading", "find_column"]  # which callers of the functions below need too
MODEL_CELLS = 2**22  # in a batch of `read_rows`, which a wide model's stand-ins could swell


def _without_missing(tables: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    gaps, total, dropped = pd.Series(), 0, 0
    for table in tables:
        is_missing = table.isna()
        complete = table[~is_missing.any(axis=1)]
        gaps = gaps + is_missing.sum() if total else is_missing.sum()
        total, dropped = total + len(table), dropped + len(table) - len(complete)
        if len(complete):
            yield complete
    if dropped == total:
        raise MadgpError(
            f"every row has a missing cell, most of all in {gaps.idxmax()!r}: fill that column in, "
            "or leave it out with --ignore"
        )
    warnings.warn(f"dropped {dropped:,} of {total:,} rows for missing cells", stacklevel=2)


def read_training_table(
    path: Path,
    targets: Sequence[str],
    reading: Reading | None = None,
    ignored: Sequence[str] = (),
    drop_missing: bool = False,
    classify: bool = False,
    grouping: str | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns to fit on, and the targets. The column `grouping` names groups of rows."""

    def select(columns: list[str]) -> list[str]:
        unwanted = {find_column(columns, name) for name in ignored}
        if both := {find_column(columns, name) for name in targets} & unwanted:
            raise MadgpError(f"{listed(both)} is a target, so it cannot be ignored")
        return [name for name in columns if name not in unwanted]

    read = partial(read_table, path, targets, reading or Reading(), select, keep=as_frame)
    table, units = read(targets if classify else ())
    if grouping and not classify and places_of(table.columns, [grouping]):
        names = table[name := find_column(table.columns, grouping)]
        if names.dtype.kind == "f" and names.abs().max() >= 2**53:  # so two may have become one
            table[name] = read([name])[0][name].where(names.notna()).astype("category")
    wanted = list(dict.fromkeys(find_column(table.columns, name) for name in targets))
    for name in wanted if classify else ():
        table[name] = as_classes(table[name], drop_missing)
    if empty := [name for name, column in table.items() if column.isna().all()]:
        raise MadgpError(f"column {empty[0]!r} is empty: fill it in, or leave it out with --ignore")
    if drop_missing:
        [table] = _without_missing([table])
    table.attrs["units"] = units
    return table.drop(columns=wanted), table[wanted].infer_objects()


def read_rows(
    path: Path,
    layout: Layout,
    used: set[str],
    reading: Reading,
    drop_missing: bool,
    units: Mapping[str, str] | None = None,
) -> Iterator[pd.DataFrame]:
    """Batches for a model that was fitted on `layout`, and whose formula has the columns `used`.

    They wait in a temporary file, since the last row may change how the first is read.
    """
    needed = [name for name in layout.inputs if used.intersection(layout.columns_of(name))]
    labelled = [n for n in needed if n in layout.categories and layout.kinds.get(n) != "number"]
    in_file: list[str] = []

    def select(columns: list[str]) -> list[str]:
        in_file[:] = (find_column(columns, name) for name in needed)
        return in_file

    def renamed(table: pd.DataFrame) -> pd.DataFrame:
        table = table[in_file].set_axis(needed, axis=1)
        for name in labelled:
            table[name] = as_categories(table[name], layout.categories[name])
        return table

    # The formula never reads the other columns, so any valid value will do for them.
    stand_ins = {name: layout.stand_in(name) for name in set(layout.inputs).difference(needed)}
    special = {name: cell for name, cell in stand_ins.items() if cell != 0.0}
    step = max(MODEL_CELLS // len(layout.columns), 1)
    with SpooledTemporaryFile(SPOOL_BYTES) as spool:
        keep = partial(spooled, spool)
        batches, found = read_table(path, layout.inputs, reading, select, labelled, keep)
        for name, own in zip(needed, in_file, strict=True) if reading.has_units else ():
            if units and units.get(name, unit := found.get(own, "")) != unit:
                raise MadgpError(
                    f"the model has {name!r} in {units[name]!r}, not {unit!r}: convert it"
                )
        tables = map(renamed, batches)
        for table in _without_missing(tables) if drop_missing else tables:
            for start in range(0, len(table), step):
                rows = table.iloc[start : start + step].reindex(
                    columns=layout.inputs, fill_value=0.0
                )
                for name, cell in special.items():
                    rows[name] = cell
                yield rows
