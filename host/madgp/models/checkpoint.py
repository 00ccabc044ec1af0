"""A run's state, in memory for a warm start and on disk for a checkpoint."""

import hashlib
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from madgp.data.rows import Block, Places, Rows
from madgp.errors import MadgpError
from madgp.files import PathLike, replacing
from madgp.finishing.validation import Fold
from madgp.formulas.primitives import Primitives, has_recipes
from madgp.models.migrations import checkpoint_from_version_1
from madgp.search.base import Progress, Snapshot
from madgp.search.settings import Settings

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
    operators = settings.operators and sorted(settings.operators)
    implied = "prunes", "knowledge", "scores_classes"
    steering = {k: v for k, v in vars(settings).items() if k not in implied}
    return {"data": data} | steering | {"operators": operators} | others


@dataclass(frozen=True)
class RunState:
    identity: dict[str, object]
    recipes: dict[str, str]  # the fingerprints of those that the search runs
    history: list[Progress]
    snapshot: Snapshot
    set_aside: Places | None  # None if that is still to be decided
    may_hold_out: bool
    folds: dict[str, Fold]  # the finished searches of the validation, by what steered each

    @property
    def seed(self) -> int:
        return int(str(self.identity["seed"]))

    def check(
        self,
        identity: dict[str, object],
        primitives: Primitives,
        generations: int | None,
        remedy: str,
    ) -> None:
        earlier = {"effort": 1.0} | self.identity  # a setting that it lacks had its default
        changed = [key for key in earlier | identity if identity.get(key) != earlier.get(key)]
        changed += ["primitives"] * (not has_recipes(primitives, self.recipes))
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
        set_aside = None if self.set_aside is None else self.set_aside.tolist()
        header = {"format": FORMAT, "version": VERSION} | vars(self)
        header |= {"set_aside": set_aside, "snapshot": self.snapshot.lasting}
        arrays: dict[str, Any] = {"header": json.dumps(header).encode()} | self.snapshot.arrays
        with replacing(path) as stream:
            np.savez_compressed(stream, **arrays)

    @classmethod
    def read(cls, path: PathLike) -> Self | None:
        if not Path(path).exists():
            return None
        try:
            with open(path, "rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
                arrays = {name.removeprefix("search."): array for name, array in archive.items()}
            header = json.loads(arrays.pop("header").item())
            version = {FORMAT: header["version"]}[header["format"]]
            if version == 1:
                return cls._of(*checkpoint_from_version_1(header, arrays))
            if version <= VERSION:
                return cls._of(header, Snapshot(header["snapshot"], arrays))
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError):
            raise MadgpError(
                f"{path} exists but is not a whole madgp checkpoint: name another file"
            ) from None
        raise MadgpError(f"{path} is a checkpoint of the later format {version}: upgrade madgp")

    @classmethod
    def _of(cls, header: Any, snapshot: Snapshot) -> Self:
        return cls(
            header["identity"],
            header["recipes"],
            [Progress(*entry) for entry in header["history"]],
            snapshot,
            None if header["set_aside"] is None else np.array(header["set_aside"], np.int64),
            header["may_hold_out"],
            {key: Fold(*fold) for key, fold in header["folds"].items()},
        )
