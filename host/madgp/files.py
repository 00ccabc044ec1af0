"""Finds where files can go, and writes them so that a failure leaves the old one whole."""

import atexit
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from madgp.errors import MadgpError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """For use before a long run, so that its result has somewhere to go."""
    path = Path(path)
    if path.is_dir():
        raise MadgpError(f"{path} is a folder: name a file")
    if not path.parent.is_dir():
        raise MadgpError(f"cannot write {path}: the folder {path.parent} does not exist")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise MadgpError(f"cannot write {path}: it is read-only, so choose another place")


@cache
def writable_cache(folder: Path) -> Path:
    """`folder`, or if it cannot be written a private one that lasts as long as this process."""
    with suppress(OSError):
        if folder.is_absolute():  # without a home folder it begins with ~
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    private = tempfile.mkdtemp(prefix="madgp-")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    return Path(private)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    check_writable(path)
    try:
        with _drafting(Path(path)) as stream:
            yield stream
    except OSError as error:  # a failed write names no file, and a failed open names the draft
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


@contextmanager
def _drafting(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    draft = path.with_name(f".madgp-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
