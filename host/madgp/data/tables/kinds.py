"""Gives each column of text one kind for the whole file: numbers, truth values, times or words."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from madgp.data.tables.cells import (
    MISSING,
    MISSING_NUMBER,
    Cells,
    composed,
    is_text,
    matching,
    spelt,
    without,
)
from madgp.data.tables.frames import Typed
from madgp.data.tables.labels import MAX_SPELLINGS, check_spelling
from madgp.data.tables.numbers import NUMBER, DecimalMark, numbers_and_words

_DATE = r"\d{4}[-/]\d\d[-/]\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[-+]\d\d:?\d\d)?)?"
_DURATION = r"-?\d+ days?(,? \+?\d\d?:\d\d:\d\d(\.\d+)?)?"  # as pandas and Python write one


def _truths(words: Cells) -> Cells:
    places = pc.index_in(pc.ascii_lower(words), pa.array(["false", "true"]))
    if places.null_count > words.null_count:
        raise ValueError
    return places.cast(pa.bool_())


def _times(pattern: str, parse: Callable[[pd.Series], pd.Series], unit: str, words: Cells) -> Cells:
    pattern = pattern if unit == "ns" else pattern.replace(r"\.\d+", r"\.\d{1,6}")
    if not pc.all(matching(words.drop_null(), pattern), min_count=0).as_py():
        raise ValueError
    return pa.array(parse(words.to_pandas()).dt.as_unit(unit))


_dates = partial(_times, _DATE, partial(pd.to_datetime, format="ISO8601", utc=True))
_durations = partial(_times, _DURATION, pd.to_timedelta)
# A column without a number has the first kind that takes all of its words.
_KINDS: list[Callable[[Cells], Cells]] = [
    _truths,
    *(partial(times, unit) for times in (_dates, _durations) for unit in ("us", "ns")),
]
_EMPTY = -1
_TEXT, _NUMBERS, _NUMBERS_AND_WORDS = range(len(_KINDS), len(_KINDS) + 3)


def _first_kind(words: Cells, start: int) -> tuple[int, Cells]:
    for kind in range(start, _TEXT):
        with suppress(ValueError, OverflowError):
            return kind, _KINDS[kind](words)
    return _TEXT, words


def is_word(cell: str) -> bool:
    """If it spells neither a number, a date, a duration nor a missing value."""
    is_value = re.fullmatch(f"{NUMBER}|{_DATE}|{_DURATION}", cell)
    return not is_value and cell not in MISSING + MISSING_NUMBER


class Kinds:
    """Learns as it reads. Where a cell overturns what earlier batches were read as, it says so."""

    def __init__(self, mark: DecimalMark, labels: Collection[str]) -> None:
        self._mark, self._labels = mark, labels
        self._kinds: dict[str, int] = {}
        self._ornate: set[str] = set()
        self.start_over()

    def start_over(self) -> None:
        self.must_start_over = False
        self._first_rows: dict[str, dict[str, int]] = {}  # of each column's words

    def typed(self, columns: dict[str, Cells], rows: Any) -> Typed:
        """Labels stay text, and a column that is no text stays as it is."""
        mark = self._mark
        texts = {
            n: cells for n, cells in columns.items() if is_text(cells) and n not in self._labels
        }
        was_known, guess, had_doubts = mark.is_known, mark.likeliest, bool(mark.doubts)
        if not was_known:
            mark.observe(texts, rows)
        decimal = mark.likeliest
        self.must_start_over |= had_doubts and decimal != guess
        parts = numbers_and_words(texts, decimal, self._ornate)
        if was_known:  # then only a word can prove the other mark
            mark.observe({n: words for n, (_, words) in parts.items() if words is not None}, rows)
        labels = {name: spelt(columns[name]) for name in self._labels}
        return rows, columns | labels | {n: self._column(n, *parts[n], rows) for n in parts}

    def _column(self, name: str, numbers: Cells, words: Cells, rows: Any) -> Cells:
        kind, cells = self._kinds.get(name, _EMPTY), numbers
        if kind in (_EMPTY, _NUMBERS) and words is None:
            self._kinds[name] = _NUMBERS if numbers.null_count < len(rows) else kind
            return numbers
        words = pa.nulls(len(rows), pa.string()) if words is None else composed(words)
        if kind >= _NUMBERS or numbers.null_count < len(rows):
            words = without(words, MISSING_NUMBER)
            kind = _NUMBERS_AND_WORDS if words.null_count < len(rows) else max(kind, _NUMBERS)
        else:
            kind, cells = _first_kind(words, max(kind, 0))
        if kind == _NUMBERS_AND_WORDS:
            cells = pa.StructArray.from_arrays([words, numbers], ["stray", "number"])
        before = self._kinds.get(name, kind)
        self.must_start_over |= before != kind and (before, kind) != (_EMPTY, _NUMBERS)
        self._kinds[name] = kind
        seen = self._first_rows.setdefault(name, {})
        if kind >= _TEXT and len(seen) <= MAX_SPELLINGS:
            for word in pc.unique(words).drop_null()[: MAX_SPELLINGS + 1].to_pylist():
                if word not in seen:
                    seen[word] = rows[pc.index(words, word).as_py()]
        return cells

    def check(self) -> None:
        self._mark.check()
        for name in sorted(self._first_rows):
            check_spelling(name, self._first_rows[name])
