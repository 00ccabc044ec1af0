"""What every kind of file gives: the header's names, and the cells under them in batches."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from madgp.data.tables.cells import Cells, is_blank
from madgp.data.tables.header import Row


class Batch(NamedTuple):
    rows: Any  # their numbers, as a spreadsheet shows them
    columns: dict[int, Cells]  # by their place in the header

    def take(self, which: Any) -> "Batch":
        places = pa.array(np.arange(len(self.rows))[which])
        return Batch(self.rows[which], {j: pc.take(c, places) for j, c in self.columns.items()})

    def blank_rows(self, verbatim: Collection[int]) -> Any:
        blank = np.ones(len(self.rows), bool)
        for j, cells in self.columns.items():
            blank &= is_blank(cells, j in verbatim)
            if not blank.any():
                break
        return blank


class Source(NamedTuple):
    names: Row
    batches: Callable[[Collection[int]], Iterator[Batch]]  # with at least these columns
    usual_decimal: str | None = "."


EMPTY = Source([], lambda places: iter(()))
