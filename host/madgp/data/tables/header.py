"""Finds a table's header by the names that it must hold, and columns by their names."""

import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

from madgp.errors import MadgpError, listed

HEAD_ROWS = 50  # within which the header must stand
Row = Sequence[str]


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name.replace("\ufeff", "")).split())


def _key(name: str) -> str:
    return "".join(tidy(name).casefold().replace("_", " ").split())


def find_column(columns: Iterable[str], name: str) -> str:
    """By its exact name, or else by one that differs only in letter case, spaces or underscores."""
    columns = list(columns)
    matches = [name] if name in columns else [c for c in columns if _key(c) == _key(name)]
    if not matches:
        raise MadgpError(f"unknown column {name!r}: the table has {listed(columns)}")
    if len(matches) > 1:
        raise MadgpError(f"{name!r} could mean any of {listed(matches)}: spell it exactly")
    return matches[0]


def places_of(header: Row, names: Iterable[str]) -> list[int]:
    """Where the header has these names. One that it lacks is reported when columns are chosen."""
    columns, places = list(map(tidy, header)), []
    for name in names:
        with suppress(MadgpError):
            places.append(columns.index(find_column(columns, name)))
    return places


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell.replace("e", "").replace("E", ""))) or cell in ("e", "E")


def rank_header(rows: Sequence[Row], wanted: Iterable[str]) -> tuple[tuple[int, ...], int]:
    """How much like a header the likeliest row is, and its place.

    It holds the most of the wanted names, then fills the row, then has the most words.
    """
    keys = set(map(_key, wanted))
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    usual = sorted(filled)[len(filled) * 3 // 4] if rows else 0

    likeness = [
        (len(keys.intersection(_key("\0".join(row)).split("\0"))), min(count, usual - 1))
        for row, count in zip(rows, filled, strict=True)
    ]
    best = max(likeness, default=())
    words = {k: sum(map(_is_word, rows[k])) for k, found in enumerate(likeness) if found == best}
    return max((((*best, n), k) for k, n in words.items()), key=lambda x: x[0], default=((), 0))
