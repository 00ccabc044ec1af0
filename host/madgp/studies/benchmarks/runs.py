"""A benchmark's runs, kept in a CSV file so that an interrupted benchmark goes on from there."""

import hashlib
import os
from collections.abc import Callable, Iterable
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

import madgp
import madgp_golden
from madgp.data.tables.exact import read_csv
from madgp.errors import MadgpError
from madgp.formulas.primitives import Primitives, name_of

Run = dict[str, Any]
_AROUND = ("benchmarks", "comparison", "cli")  # the packages that no fit depends on


class Task(NamedTuple):
    key: Run  # everything that the result depends on
    perform: Callable[[], Run]  # gives the same fields for every task of a benchmark


@cache
def code_stamp() -> str:
    """For a task's key, so that no run of other code than this is ever resumed."""
    packages = (Path(package.__path__[0]) for package in (madgp, madgp_golden))
    paths = (path for folder in packages for path in sorted(folder.rglob("*")))
    sources = (p for p in paths if p.suffix in (".py", ".json") and p.parent.name not in _AROUND)
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]


def set_key(primitives: Primitives) -> Run:
    """A set from outside the package can change while madgp's code does not."""
    recipes = "" if isinstance(primitives, str) else f"-{primitives.fingerprint}"
    return {"code": code_stamp() + recipes, "primitives": name_of(primitives)}


def complete(tasks: Iterable[Task], path: Path, jobs: int = 1) -> pd.DataFrame:
    """The runs of these tasks. Those that `path` lacks are added to it, `jobs` at a time."""
    by_key = {tuple(map(str, task.key.values())): task for task in tasks}
    fields = list(next(iter(by_key.values())).key)
    kept = {tuple(run[field] for field in fields): run for run in _read(path, fields)}
    if pending := [key for key in by_key if key not in kept]:
        runs = Parallel(jobs, return_as="generator")(delayed(by_key[k].perform)() for k in pending)
        shown = track(pending, f"{len(pending):,} runs", console=Console(stderr=True))
        for key, run in zip(shown, runs, strict=True):
            kept[key] = by_key[key].key | run
            _append(path, kept[key])
    return pd.DataFrame(kept[key] | task.key for key, task in by_key.items())


def _read(path: Path, fields: list[str]) -> list[Run]:
    path.parent.mkdir(parents=True, exist_ok=True)
    content = path.read_bytes() if path.exists() else b""
    if not content:
        return []
    whole_lines = content[: content.rfind(b"\n") + 1]
    try:
        texts = read_csv(BytesIO(whole_lines), dtype=str, keep_default_na=False)
    except ValueError:
        texts = pd.DataFrame()
    if list(texts.columns[: len(fields)]) != fields:
        raise MadgpError(f"{path} does not hold runs of this benchmark: choose another --out")
    os.truncate(path, len(whole_lines))  # a kill can leave half a run
    runs: list[Run] = read_csv(path).assign(**texts[fields]).to_dict("records")
    return runs


def _append(path: Path, run: Run) -> None:
    with path.open("a", encoding="utf-8", newline="") as file:
        file.write(pd.DataFrame([run]).to_csv(index=False, header=not file.tell()))
