"""A run's state, in memory for a warm start and on disk for a checkpoint."""

import hashlib
import json
import zipfile
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from madgp.data.rows import Block, Places, Rows
from madgp.errors import MadgpError
from madgp.estimators.validation import Fold
from madgp.files import PathLike, replacing
from madgp.search.base import Progress, Settings, Snapshot
from madgp.search.terms.state import from_version_1

FORMAT = "madgp-checkpoint"
VERSION = 2


def _block_hash(block: Block) -> bytes:
    digest = hashlib.sha256()
    for array in (part for part in block if part is not None):
        digest.update(repr(array.shape).encode())
        digest.update(array.data)
    return digest.digest()


def identify(rows: Rows, settings: Settings, **others: object) -> dict[str, object]:
    """Everything that steers a search. The back end and the threads do not."""
    data = hashlib.sha256(b"".join(rows.map_blocks(_block_hash))).hexdigest()
    operators = settings.operators and sorted(op.label for op in settings.operators)
    steering = {key: value for key, value in asdict(settings).items() if key != "prunes"}
    return {"data": data} | steering | {"operators": operators} | others


def _from_version_1(header: Any, arrays: Snapshot) -> tuple[Any, Snapshot]:
    """Its search has seen every row, so none can be held out any more."""
    identity = header["identity"] | {"loss": "auto", "outliers": "auto"}
    if identity["search"] == "terms":
        arrays = from_version_1(arrays)
    return header | {"identity": identity, "may_hold_out": False, "folds": {}}, arrays


@dataclass(frozen=True)
class RunState:
    identity: dict[str, object]
    history: list[Progress]
    snapshot: Snapshot
    set_aside: Places | None  # None if that is still to be decided
    may_hold_out: bool
    folds: dict[str, Fold]  # the finished searches of the validation, by what steered each

    @property
    def seed(self) -> int:
        return int(str(self.identity["seed"]))

    def check(self, identity: dict[str, object], generations: int | None, remedy: str) -> None:
        changed = [key for key, value in self.identity.items() if identity.get(key) != value]
        if changed:
            raise MadgpError(
                f"the run to be continued differs in its {' and '.join(changed)}: "
                f"use the same as before, or {remedy}"
            )
        done = self.history[-1].generation
        if generations is not None and generations < done:
            raise MadgpError(
                f"the run has already done {done} generations, and `generations` is the total: "
                f"ask for at least that many, or {remedy}"
            )

    def write(self, path: PathLike) -> None:
        header = {"format": FORMAT, "version": VERSION}
        header |= {"identity": self.identity, "history": self.history}
        header |= {"may_hold_out": self.may_hold_out, "folds": self.folds}
        arrays: dict[str, Any] = {"header": json.dumps(header), "set_aside": self.set_aside}
        arrays |= {f"search.{name}": array for name, array in self.snapshot.items()}
        with replacing(path) as stream:
            np.savez_compressed(stream, **arrays)

    @classmethod
    def read(cls, path: PathLike) -> Self | None:
        if not Path(path).exists():
            return None
        try:
            with open(path, "rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
                arrays = {name.removeprefix("search."): array for name, array in archive.items()}
            header = json.loads(str(arrays.pop("header")))
            version = {FORMAT: header["version"]}[header["format"]]
            if version <= VERSION:
                header, arrays = (
                    _from_version_1(header, arrays) if version == 1 else (header, arrays)
                )
                set_aside = arrays.pop("set_aside", None)
                history = [Progress(*entry) for entry in header["history"]]
                folds = {key: Fold(*fold) for key, fold in header["folds"].items()}
                return cls(
                    header["identity"], history, arrays, set_aside, header["may_hold_out"], folds
                )
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError):
            raise MadgpError(
                f"{path} exists but is not a whole madgp checkpoint: name another file"
            ) from None
        raise MadgpError(f"{path} is a checkpoint of the later format {version}: upgrade madgp")
