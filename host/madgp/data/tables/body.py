"""The rows under a header: leaves out what is blank, and refuses what is no data."""

import re
from collections.abc import Collection, Iterator
from functools import cache

from madgp.data.columns import check_distinct
from madgp.data.tables.batches import Batch, Source
from madgp.data.tables.cells import MISSING, is_blank, is_text, spelt
from madgp.data.tables.header import HEAD_ROWS, places_of, tidy
from madgp.data.tables.kinds import is_word
from madgp.data.tables.numbers import NUMBER
from madgp.errors import MadgpError

_SUMMARY = r"(?i)(grand |sub)?(totals?|sum|mean|average)\W*"


class Body:
    def __init__(self, source: Source, labels: Collection[str], has_units: bool) -> None:
        self._source, self._has_units = source, has_units
        self.names = {j: name for j, name in enumerate(map(tidy, source.names)) if name}
        check_distinct(self.names.values())
        self.verbatim = places_of(source.names, labels)
        self.units: dict[str, str] = {}
        self.has_index = False  # a first column that has cells, but no name
        self.head: list[Batch] = []

    def batches(self, places: Collection[int]) -> Iterator[Batch]:
        self.head, awaits_units = [], self._has_units
        for batch in self._source.batches(places):
            if (blank := batch.blank_rows(self.verbatim)).any():
                batch = batch.take(~blank)
            self._check_unnamed(batch)
            if awaits_units and len(batch.rows):
                cells = [(j, spelt(batch.columns[j][:1])[0].as_py() or "") for j in places]
                self.units = {self.names[j]: c.strip("[]-–") for j, c in cells if c not in MISSING}
                batch, awaits_units = batch.take(slice(1, None)), False
            if len(batch.rows):
                if room := HEAD_ROWS - sum(len(part.rows) for part in self.head):
                    self.head.append(batch.take(slice(room)))
                self._last = batch
                yield batch

    def _check_unnamed(self, batch: Batch) -> None:
        faults = []
        for j in batch.columns.keys() - self.names.keys():
            filled = batch.rows[~is_blank(batch.columns[j], is_verbatim=False)]
            self.has_index |= j == 0 and len(filled) > 0
            faults += list(filled[:1]) if j else []
        if faults:
            raise MadgpError(
                f"row {min(faults)} has a cell in a column without a name: name that column in the "
                "header or delete it, and put quotes around any cell that holds the delimiter"
            )

    def check_last_row(self) -> None:
        for j, cells in self._last.columns.items():
            cell = cells[-1].as_py() if j in self.names and is_text(cells) else None
            if cell and re.fullmatch(_SUMMARY, label := cell.strip()):
                columns = (spelt(batch.columns[j]) for batch in self._source.batches([j]))
                if sum(column.to_pylist().count(label) for column in columns) == 1:
                    row = self._last.rows[-1]
                    raise MadgpError(f"row {row} is a summary ({label!r}), not data: delete it")

    def check_first_row(self, quantities: Collection[int]) -> None:
        """Units are words above numbers, in more columns than have a number there."""

        @cache
        def column(j: int) -> list[str]:
            return [c or "" for part in self.head for c in spelt(part.columns[j]).to_pylist()]

        def is_unit(j: int) -> bool:
            cells = self.head[0].columns[j]
            if not is_text(cells) or not is_word((cells[0].as_py() or "").strip()):
                return False
            below = [cell for cell in column(j)[1:] if cell not in MISSING]
            return is_word(column(j)[0]) and 0 < len(below) >= 2 * sum(map(is_word, below))

        places = [j for j in self.head[0].columns if j in self.names]
        units = list(filter(is_unit, places))
        if not set(units).isdisjoint(quantities):
            # 1 is the unit of a pure number.
            numbers = [
                j for j in places if column(j)[0] != "1" and re.fullmatch(NUMBER, column(j)[0])
            ]
            if len(units) > len(numbers):
                raise MadgpError(
                    f"row {self.head[0].rows[0]} holds units or other notes, such as "
                    f"{column(units[0])[0]!r} under {self.names[units[0]]!r}, not data: delete the "
                    "row, move its units into the header, or say so with --units row"
                )
