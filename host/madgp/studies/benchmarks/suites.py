"""Reads a folder of problems, and splits each into training and test rows as its suite does."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

from madgp.data.tables.exact import read_csv
from madgp.errors import MadgpError
from madgp.studies.benchmarks.laws import parse_law, values
from madgp.studies.benchmarks.runs import Run

SRBENCH_SEEDS = (23654, 15795, 860, 5390, 16850, 29910, 4426, 21962, 14423, 28020)
TRAINING_ROWS = 10_000
DRAWN_ROWS = 13_334  # three quarters of them are TRAINING_ROWS
TABLE_ENDING = ".tsv.gz"

# Each problem's target, and where its training rows and then its test rows end.
CRARY_PROBLEMS = {
    "AirfoilSelfNoise": ("Y", 1000, 1503),
    "Chemical-II": ("target", 711, 1066),
    "Concrete": ("Y", 500, 1000),
    "Friedman-I": ("Y", 5000, 10000),
    "Friedman-II": ("Y", 5000, 10000),
    "Poly-10": ("Y", 250, 500),
    "Pagie-1": ("F", 676, 1676),
    "Vladislavleva-1": ("Y", 100, 2125),
    "Vladislavleva-2": ("Y", 100, 321),
    "Vladislavleva-3": ("Y", 600, 5683),
    "Vladislavleva-4": ("Y", 1024, 6024),
    "Vladislavleva-5": ("Y", 300, 3000),
    "Vladislavleva-6": ("Y", 30, 93666),
    "Vladislavleva-7": ("Y", 300, 1300),
    "Vladislavleva-8": ("Y", 50, 1206),
}


class Split(NamedTuple):
    X: pd.DataFrame
    y: NDArray[Any]
    X_test: pd.DataFrame
    y_test: NDArray[Any]
    law: Any = None  # the true formula in SymPy, where it is known


Problem = Callable[[int], Split]
"""Takes a seed."""


@dataclass(frozen=True)
class Suite:
    """The problems in a folder. docs/benchmarks.md gives each suite's layout."""

    name: str
    folder: Path
    every: int = 1  # take only every so many problems
    noise: float = 0.0  # `truth`: as a share of the target's root mean square
    max_rows: int = TRAINING_ROWS  # `blackbox`

    def problems(self) -> dict[str, Problem]:
        if self.name in ("blackbox", "classes"):
            split = self._standardised if self.name == "blackbox" else self._stratified
            paths = sorted(self.folder.rglob(f"*{TABLE_ENDING}"), key=lambda path: path.name)
            found = {p.name.removesuffix(TABLE_ENDING): partial(split, p) for p in paths}
            lacking = f"{TABLE_ENDING} files"
        else:
            index = self.folder / "problems.json"
            build = self._from_law if self.name == "truth" else self._as_given
            with _reading(index):
                entries = json.loads(index.read_bytes()) if index.exists() else self._known()
                found = {entry["name"]: partial(build, entry) for entry in entries}
            lacking = index.name
        if not found:
            raise MadgpError(f"{self.folder} has no {lacking}: name the {self.name} suite's folder")
        return dict(list(found.items())[:: self.every])

    @property
    def key(self) -> Run:
        """What a run's rows depend on, but for its problem and seed."""
        return {"folder": self.folder.resolve(), "noise": self.noise, "max_rows": self.max_rows}

    def published(self, *columns: str) -> pd.DataFrame:
        """Other methods' results by problem, if the folder has them."""
        path, wanted = self.folder / "published.csv", ["name", "method", *columns]
        with _reading(path):
            return read_csv(path)[wanted] if path.exists() else pd.DataFrame(columns=wanted)

    def _known(self) -> list[dict[str, Any]]:
        """Operon's data folder has no index, but holds the problems of Crary et al."""
        if self.name != "mad15" or not any(self._csv(name).exists() for name in CRARY_PROBLEMS):
            return []
        return [
            {"name": name, "target": target, "train": (0, border), "test": (border, end)}
            for name, (target, border, end) in CRARY_PROBLEMS.items()
        ]

    def _csv(self, name: str) -> Path:
        packed = self.folder / f"{name}.csv.gz"
        return packed if packed.exists() else self.folder / f"{name}.csv"

    def _standardised(self, path: Path, seed: int) -> Split:
        X, X_test, y, y_test = train_test_split(*_read(path), train_size=0.75, random_state=seed)
        X, y = X[: self.max_rows], y[: self.max_rows]
        centres, spreads = X.mean(), X.std(ddof=0).replace(0, 1)
        X, X_test = ((part - centres) / spreads for part in (X, X_test))
        y_train, y_test = ((part - y.mean()) / (y.std() or 1) for part in (y, y_test))
        return Split(X, y_train, X_test, y_test)

    def _stratified(self, path: Path, seed: int) -> Split:
        X, y = _read(path)
        X, X_test, y, y_test = train_test_split(X, y, train_size=0.7, random_state=seed, stratify=y)
        return Split(X, y, X_test, y_test)

    def _from_law(self, entry: dict[str, Any], seed: int) -> Split:
        rng = np.random.default_rng(seed)
        with _reading(self.folder / "problems.json", entry["name"]):
            ranges = entry["ranges"]
            law = parse_law(entry["formula"], ranges or ("x", "y"))
            X = pd.DataFrame({v: rng.uniform(a, b, DRAWN_ROWS) for v, (a, b) in ranges.items()})
        if not ranges:
            with _reading(path := self.folder / f"{entry['name']}.csv"):
                X = read_csv(path)[["x", "y"]].astype(float)
        parts = train_test_split(X, values(law, X), train_size=0.75, random_state=seed)
        X, X_test, y, y_test = parts
        noise = rng.normal(0, self.noise * np.sqrt(np.mean(y**2)), len(y))
        return Split(X, y + noise, X_test, y_test, law)

    def _as_given(self, entry: dict[str, Any], seed: int) -> Split:
        with _reading(self.folder / "problems.json", entry["name"]):
            target, train, test = entry["target"], slice(*entry["train"]), slice(*entry["test"])
        X, y = _read(self._csv(entry["name"]), target, ",")
        return Split(X[train], y[train], X[test], y[test])


@lru_cache(maxsize=1)  # a problem's runs follow each other
def _read(path: Path, target: str = "target", separator: str = "\t") -> tuple[pd.DataFrame, Any]:
    with _reading(path):
        table = read_csv(path, sep=separator)
        y = table.pop(target).to_numpy()
        return table.astype(float).set_axis([f"x{j}" for j in range(table.shape[1])], axis=1), y


@contextmanager
def _reading(path: Path, problem: str = "") -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, SyntaxError, EOFError, OSError) as e:
        cause = f"it has no {e}" if isinstance(e, KeyError) else getattr(e, "strerror", None) or e
        place = f"{problem} in {path}" if problem else path
        raise MadgpError(
            f"cannot read {place}: {cause}. docs/benchmarks.md gives the folder's layout"
        ) from e
