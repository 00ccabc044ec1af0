"""Reads a CSV, TSV, Parquet or xlsx file into typed batches, and says why if it cannot."""

import csv
import errno
import lzma
import os
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import NamedTuple, TypeVar

from madgp.data.tables.batches import Source
from madgp.data.tables.body import Body
from madgp.data.tables.delimited import open_delimited
from madgp.data.tables.frames import Typed
from madgp.data.tables.kinds import Kinds
from madgp.data.tables.numbers import DecimalMark
from madgp.data.tables.parquet import open_parquet
from madgp.data.tables.workbook import open_workbook
from madgp.errors import MadgpError

_ENCODINGS = ["utf-8-sig", "utf-16", "cp1252"]  # the first that fits is taken
_DAMAGE = (
    ValueError,
    KeyError,
    EOFError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)
Kept = TypeVar("Kept")


class Reading(NamedTuple):
    """The user's answers, for files that are ambiguous."""

    decimal: str | None = None
    sheet: str | None = None
    has_units: bool = False  # in the row under the header


def read_table(
    path: Path,
    wanted: Sequence[str],
    reading: Reading,
    select: Callable[[list[str]], list[str]],
    labels: Sequence[str],
    keep: Callable[[Iterator[Typed]], Kept],
) -> tuple[Kept, dict[str, str]]:
    """What `keep` makes of the batches, in its last call, and the columns' units.

    The header is the row that holds the `wanted` names, give or take case and spaces.
    `select` picks from the header's names, so that no other column's cells can be at fault.
    The columns named in `labels` stay text, as the file spells it.
    """

    def read(source: Source) -> tuple[Kept, dict[str, str]]:
        no_rows = MadgpError(
            f"{path} has no rows: it needs a header, and at least one row under it"
        )
        body = Body(source, labels, reading.has_units)
        if not source.names:
            raise no_rows
        place_of = {name: j for j, name in body.names.items()}
        places = {name: place_of[name] for name in select(list(place_of))}
        verbatim = {name for name, j in places.items() if j in body.verbatim}
        kinds = Kinds(DecimalMark(reading.decimal, source.usual_decimal), verbatim)
        while True:
            batches = (
                kinds.typed({name: batch.columns[j] for name, j in places.items()}, batch.rows)
                for batch in body.batches(set(places.values()))
            )
            # A pass that is overturned still runs to the end, to learn all that the next needs.
            kept = keep(batch for batch in batches if not kinds.must_start_over)
            if not kinds.must_start_over:
                break
            del kept
            kinds.start_over()
        if body.has_index:
            warnings.warn("left out the first column, which has no name", stacklevel=2)
        if not body.head:
            raise no_rows
        body.check_last_row()
        body.check_first_row([j for name, j in places.items() if name not in verbatim])
        kinds.check()
        return kept, body.units

    def read_file(file: Path) -> tuple[Kept, dict[str, str]]:
        if suffix in (".xlsx", ".xlsm"):
            return read(open_workbook(file, wanted, reading.sheet, labels))
        if suffix in (".parquet", ".pq"):
            return read(open_parquet(file))
        for encoding in _ENCODINGS:
            with suppress(UnicodeError):
                return read(open_delimited(file, wanted, encoding))
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252")

    if reading.decimal not in (None, ".", ","):
        raise MadgpError(f"unknown decimal mark {reading.decimal!r}: choose . or ,")
    if not path.exists():
        raise MadgpError(f"there is no file {path}: check its name and folder")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise MadgpError(f"cannot read {suffix} files: save {path} as .xlsx or .csv")
    try:
        if path.is_file():
            return read_file(path)
        with TemporaryDirectory() as folder, path.open("rb") as pipe:  # which is read only once
            with (copy := Path(folder, path.name)).open("wb") as file:
                shutil.copyfileobj(pipe, file)
            return read_file(copy)
    except MadgpError:
        raise
    except (*_DAMAGE, OSError, ImportError) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:  # no fault of the file's
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), gettempdir()) from None
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise MadgpError(
            f"cannot read {path} ({cause}): it must be a whole CSV, TSV, Parquet or xlsx file, "
            "with the ending that fits its kind"
        ) from None
