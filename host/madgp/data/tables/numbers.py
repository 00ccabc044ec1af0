"""Reads numbers as people spell them, and settles which mark sets off a file's decimals."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from madgp.data.tables.cells import (
    MISSING,
    Cells,
    matching,
    replaced,
    stored_bytes,
    trimmed,
    without,
)
from madgp.errors import MadgpError

_OTHER_MARK = {".": ",", ",": "."}
_CURRENCIES = "$€£¥"


def _pattern(mark: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]} '’]\d{{3}})+"
    mantissa = rf"(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+"
    money = f"[{_CURRENCIES}]"
    size = rf"(?:(?:{mantissa})(?:[eE][-+−]?\d+)?|(?i:inf(?:inity)?)) ?%?(?: ?{money})?"
    return rf"(?:[-+−]?|[-−]?{money} ?|{money} ?[-+−]){size}|\((?:{money} ?)?{size}\)"


NUMBER = "|".join(map(_pattern, _OTHER_MARK))  # with either mark


def _plain_numbers(cells: Cells, mark: str) -> Cells | None:
    """None unless each cell is a finite number with nothing around it."""
    if mark == ",":
        # Swapping the two marks in the bytes is many times quicker than Arrow's replacing.
        validity, offsets, stored = cells.buffers()
        codes = np.frombuffer(stored or b"", np.uint8)
        bit = ord(",") ^ ord(".")  # the only one in which they differ
        flips = ((codes | bit) == ord(".")).view(np.uint8) * bit
        buffers = [validity, offsets, pa.py_buffer(codes ^ flips)]
        cells = pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)
    try:
        cells[:8].cast(pa.float64())  # a cell that fails costs ten that pass, and Arrow tries all
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    # Arrow also takes words such as nan(1).
    finite = np.count_nonzero(np.isfinite(numbers.to_numpy(zero_copy_only=False)))
    return numbers if finite + numbers.null_count == len(numbers) else None


def _spelt_numbers(cells: Cells, mark: str) -> tuple[Cells, Cells | None]:
    cells = without(trimmed(cells), MISSING)
    if (numbers := _plain_numbers(cells, mark)) is not None:
        return numbers, None
    is_number = matching(cells, _pattern(mark))
    ornaments = dict.fromkeys(f"{_OTHER_MARK[mark]} '’){_CURRENCIES}", "")
    signs = {"(": "-", "−": "-"} | ({",": "."} if mark == "," else {})
    digits = replaced(pc.if_else(is_number, cells, None), ornaments | signs)
    if b"%" in stored_bytes(digits):  # dividing by 100 would round twice
        is_rare = matching(digits, ".*[eEfFyY].*%")  # with an exponent, or infinite
        rare = [
            re.sub(r"([-+]?\d*)%", lambda power: power[1] and str(int(power[1]) - 2), share)
            for share in digits.filter(is_rare).to_pylist()
        ]
        digits = pc.replace_with_mask(digits, is_rare, pa.array(rare, pa.string()))
        digits = replaced(digits, {"%": "e-2"})
    words = pc.if_else(is_number, None, cells)
    return digits.cast(pa.float64()), words if words.null_count < len(words) else None


def numbers_and_words(
    columns: dict[str, Cells], mark: str, ornate: set[str]
) -> dict[str, tuple[Cells, Cells | None]]:
    """A cell that is not missing is in one of the two. None stands for no words.

    `ornate` gathers the columns that are not plain. One call reads all others, however many.
    """
    parts = {}
    if plain := {name: cells for name, cells in columns.items() if name not in ornate}:
        joined = _plain_numbers(pa.concat_arrays(plain.values()), mark)
        if joined is None:
            ornate.update(n for n, cells in plain.items() if _plain_numbers(cells, mark) is None)
            return numbers_and_words(columns, mark, ornate)
        size = len(joined) // len(plain)
        parts = {name: (joined.slice(j * size, size), None) for j, name in enumerate(plain)}
    return {name: parts.get(name) or _spelt_numbers(cells, mark) for name, cells in columns.items()}


class DecimalMark:
    """The mark that the cells prove. `usual` is the one, if any, that the file's kind implies."""

    def __init__(self, given: str | None, usual: str | None) -> None:
        self._given, self._usual = given, usual
        self._proofs: dict[str, str] = {}  # the first cell that only this mark can read
        self.doubts: dict[str, str] = {}  # the first cell with this mark that both can read

    @property
    def is_known(self) -> bool:
        return bool(self._given or self._proofs)

    @property
    def likeliest(self) -> str:
        return self._given or next(iter(self._proofs), self._usual or ".")

    def observe(self, columns: dict[str, Cells], rows: Cells) -> None:
        if self._given or not columns:
            return
        cells = trimmed(pa.concat_arrays(columns.values()))
        stored = stored_bytes(cells)
        if b"." not in stored and b"," not in stored:
            return
        fits = {mark: np.asarray(matching(cells, _pattern(mark))) for mark in _OTHER_MARK}

        def note_first(found: dict[str, str], mark: str, which: Cells) -> None:
            if which.any():
                i, j = divmod(which.reshape(len(columns), -1).T.argmax(), len(columns))
                cell, name = cells[j * len(rows) + i].as_py(), list(columns)[j]
                found.setdefault(mark, f"{cell!r} (column {name!r}, row {rows[i]})")

        for mark, other in _OTHER_MARK.items():
            note_first(self._proofs, mark, fits[mark] & ~fits[other])
            if mark not in self.doubts and mark.encode() in stored:
                has_mark = np.asarray(pc.match_substring(cells, mark).fill_null(False))
                note_first(self.doubts, mark, fits[mark] & fits[other] & has_mark)

    def check(self) -> None:
        if len(self._proofs) == 2:
            raise MadgpError(
                f"the numbers mix decimal points, as in {self._proofs['.']}, and decimal commas, "
                f"as in {self._proofs[',']}: use one of the two"
            )
        unsettled = [self.doubts[m] for m in _OTHER_MARK if m in self.doubts and m != self._usual]
        if unsettled and not self._proofs:
            raise MadgpError(
                f"the mark in {unsettled[0]} may set off either decimals or thousands: say "
                "which mark sets off decimals, with --decimal . or --decimal ,"
            )
