"""What users wait for, each beside a yardstick that is timed in the same run."""

import tempfile
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from sklearn.datasets import make_blobs, make_friedman1

from madgp import M5GPClassifier, M5GPRegressor
from madgp.backends import open_backend
from madgp.formulas.primitives import find_primitives
from madgp.numerics.arrays import Array
from madgp.studies.benchmarks import operon, processes, speed
from madgp.studies.benchmarks.fits import timed_fit
from madgp.studies.benchmarks.processes import Cost
from madgp.studies.benchmarks.runs import Run

COLUMNS = 10
GROWTHS = ((1, 1), (10, 1), (1, 10))  # of the rows and the columns
_BLOCK_CELLS = 2**21
_PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1], sep=sys.argv[2], decimal=sys.argv[3])"
_READ = """
import pathlib, sys
from madgp.data.tables import read_training_table
read_training_table(pathlib.Path(sys.argv[1]), ["y"])
"""

Shape = tuple[int, int]


def _line(what: str, shape: Shape, own: Cost, yardstick: str, other: Cost) -> Run:
    return {
        "what": what,
        "rows": shape[0],
        "columns": shape[1],
        "seconds": own.seconds,
        "peak MB": own.megabytes,
        "yardstick": yardstick,
        "ratio": own.seconds / other.seconds,
    }


def _write_law(path: Path, shape: Shape) -> None:
    """A target that follows a law exactly, and columns with all their digits."""
    (rows, columns), rng = shape, np.random.default_rng(0)
    names, step = [*(f"x{j}" for j in range(columns - 1)), "y"], _BLOCK_CELLS // columns
    with csv.CSVWriter(path, pa.schema(dict.fromkeys(names, pa.float64()))) as writer:
        for start in range(0, rows, step):
            X = rng.uniform(1, 3, (columns - 1, min(step, rows - start)))
            writer.write(pa.table([*X, X[0] * np.sqrt(X[1]) / X[2]], names))


def _with_decimal_commas(path: Path, copy: Path) -> None:
    with path.open("rb") as source, copy.open("wb") as target:
        for block in iter(partial(source.read, 2**24), b""):
            target.write(block.translate(bytes.maketrans(b",.", b";,")))


def _classes(shape: Shape, count: int) -> tuple[Array, Any]:
    X, y = make_blobs(*shape, centers=count, cluster_std=2.5, random_state=0)
    return X, y


def _targets(shape: Shape, count: int, are_related: bool) -> tuple[Array, Array]:
    """Mixtures of five terms, or two terms of its own for each target."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, shape)
    a, b, c = (X[:, rng.integers(COLUMNS, size=max(count, 5))] for _ in range(3))
    Y = a * b + np.sin(2 * c)
    Y = Y[:, :5] @ rng.normal(size=(5, count)) if are_related else Y[:, :count]
    return X, Y + rng.normal(0, 0.05, Y.shape)


@dataclass
class _Bench:
    folder: Path
    scale: float
    rounds: int

    def _best(self, run: Callable[..., Cost], *arguments: Any) -> Cost:
        return min(run(*arguments) for _ in range(self.rounds))

    def _shapes(self, rows: int) -> Iterator[Shape]:
        return ((max(int(rows * self.scale), 100) * r, COLUMNS * c) for r, c in GROWTHS)

    def _law(self, shape: Shape) -> Path:
        _write_law(path := self.folder / "law.csv", shape)
        return path

    def _in_imports(self, what: str, shape: Shape, own: Cost) -> Run:
        unit = self._best(processes.python, "import pandas")
        return _line(what, shape, own, "import pandas", unit)

    @cached_property
    def _model(self) -> Path:
        path = self.folder / "model.json"
        processes.madgp("fit", self._law((200, COLUMNS)), "--target=y", "--out", path)
        return path

    def first_fit(self) -> Iterator[Run]:
        shape, cache = (200, COLUMNS), {"NUMBA_CACHE_DIR": str(self.folder / "cache")}
        own = processes.madgp("fit", self._law(shape), "--target=y", settings=cache)
        yield self._in_imports("the first fit", shape, own)

    def commands(self) -> Iterator[Run]:
        model, run = self._model, partial(self._best, processes.madgp)
        yield self._in_imports("export", (200, COLUMNS), run("export", model))
        for shape in self._shapes(200):
            path = self._law(shape)
            yield self._in_imports("fit a law", shape, run("fit", path, "--target=y"))
            yield self._in_imports("predict", shape, run("predict", model, path))

    def files(self) -> Iterator[Run]:
        model, german = self._model, self.folder / "german.csv"
        for shape in self._shapes(1_000_000):
            _with_decimal_commas(path := self._law(shape), german)
            pandas = self._best(processes.python, _PANDAS, path, ",", ".")
            own = {
                "predict": self._best(processes.madgp, "predict", model, path),
                "read": self._best(processes.python, _READ, path),
                "read decimal commas": self._best(processes.python, _READ, german),
            }
            yield from (_line(what, shape, own[what], "pandas.read_csv", pandas) for what in own)

    def outputs(self) -> Iterator[Run]:
        cases: dict[str, tuple[Any, Callable[[Shape, int], Any]]] = {
            "classes": (M5GPClassifier, _classes),
            "related targets": (M5GPRegressor, partial(_targets, are_related=True)),
            "unrelated targets": (M5GPRegressor, partial(_targets, are_related=False)),
        }
        for name, (kind, table) in cases.items():
            for shape in self._shapes(2000):
                model = kind(effort=self.scale, random_state=0)
                few, many = (Cost(timed_fit(model, *table(shape, n))["cpu_s"]) for n in (2, 32))
                yield _line(f"fit 32 {name}", shape, many, f"2 {name}", few)

    def row(self) -> Iterator[Run]:
        for columns in (COLUMNS, 10 * COLUMNS):
            X, y = make_friedman1(500, columns, noise=1.0, random_state=0)
            frame = pd.DataFrame(X).add_prefix("x")
            for name, rows in (("an array", X), ("a DataFrame", frame)):
                model = M5GPRegressor(effort=self.scale, validate=False, random_state=0)
                call = partial(model.fit(rows, y).predict, rows[:1])
                own = Cost(min(timeit.repeat(call, number=100, repeat=10 * self.rounds)) / 100)
                yield _line(f"predict from {name}", (1, columns), own, "1 µs", Cost(1e-6))

    def evaluation(self) -> Iterator[Run]:
        for rows in sorted({rows for rows, _ in self._shapes(10_000)}):
            work = speed.Workload.random(110, rows)
            with open_backend("cpu", find_primitives("mad10")) as backend:
                peer_call = operon.evaluator(work.formulas, work.table)
                calls = {"own": work.evaluator(backend), "peer": peer_call}
                runs = speed.compare(work, calls, 10 * self.rounds, "peer")
            own, peer = (Cost(work.operations / run["operators × rows a second"]) for run in runs)
            yield _line("evaluate", (rows, speed.COLUMNS), own, "pyoperon", peer)


PARTS = ("first-fit", "commands", "files", "outputs", "row", "evaluation")


def measure(part: str, scale: float, rounds: int) -> list[Run]:
    with tempfile.TemporaryDirectory(prefix="madgp-") as folder:
        bench = _Bench(Path(folder), scale, rounds)
        return list(getattr(bench, part.replace("-", "_"))())
