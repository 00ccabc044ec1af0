"""Writes a table as CSV, in which a spreadsheet finds no formula to run."""

import re
import shutil
from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from madgp.data.tables.cells import Cells, replaced

SPOOL_BYTES = 2**20  # so that a small table needs no temporary file
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
_HARMLESS = re.compile(r"[-+]+|[-+][0-9.,]+([eE][-+]?[0-9]+)?%?")  # signs alone, or a number
_BREAKS = re.compile(r'[,;\t\r\n"]|^$')  # where some spreadsheet ends a cell that has no quotes


def _inert(text: str) -> str:
    """A leading apostrophe is a spreadsheet's mark for text."""
    text = f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
    return '"' + text.replace('"', '""') + '"' if _BREAKS.search(text) else text


def _spelt(column: pd.Series) -> Cells:
    values = column.to_numpy()
    if values.dtype.kind in "iuf":
        cells = pa.array(values).cast(pa.string())
        if values.dtype.kind == "f" and np.any(is_whole := (values == np.rint(values))):
            # Arrow gives 1e10 and beyond an exponent.
            ending = pc.if_else(is_whole & (np.abs(values) < 1e10), ".0", "")
            cells = pc.binary_join_element_wise(cells, ending, "")
        return replaced(cells, {"nan": "NaN"})
    codes, labels = column.factorize(use_na_sentinel=False)
    return pa.array([_inert(str(label)) for label in labels]).take(codes)


def write_table(batches: Iterable[pd.DataFrame], stream: TextIO, with_rows: bool) -> None:
    """Writes nothing unless every batch arrives. `with_rows` puts the index first, as `row`."""
    with SpooledTemporaryFile(SPOOL_BYTES, "w+", encoding="utf-8", newline="") as spool:
        for count, table in enumerate(batches):
            table = table.reset_index(names="row", allow_duplicates=True) if with_rows else table
            if not count:
                spool.write(",".join(map(_inert, table.columns)) + "\n")
            lines = pc.binary_join_element_wise(*(_spelt(cells) for _, cells in table.items()), ",")
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            spool.write(text[0].as_py() + "\n")
        spool.seek(0)
        shutil.copyfileobj(spool, stream)
