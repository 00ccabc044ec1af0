"""What a primitive set costs beside the exact functions: in each operator's error, and in R²."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from madgp.backends import open_backend
from madgp.backends.selftest import operator_values
from madgp.errors import MadgpError
from madgp.exports.figures import plot
from madgp.formulas.primitives import EXACT, find_primitives
from madgp_golden.floats import to_values
from madgp_golden.operators import Op

REACH = 10.0
FEWEST_ROWS = 8


def operator_errors(backend: str, sets: Mapping[str, Any], count: int, seed: int) -> pd.DataFrame:
    """Of each set from `exact`, as a share of the exact result or of 1, whichever is larger."""
    operands = to_values(np.random.default_rng(seed).uniform(-REACH, REACH, (2, count)))
    values = {}
    for name, choice in sets.items():
        with open_backend(backend, find_primitives(choice)) as device:
            values[name] = operator_values(device, operands).astype(np.float64)
    exact = values.pop(EXACT)
    table: dict[str, Any] = {"operator": [op.label for op in Op]}
    for name, found in values.items():
        errors = np.abs(found - exact) / np.maximum(np.abs(exact), 1.0)
        table[f"{name}, median error"] = np.median(errors, axis=1)
        table[f"{name}, largest error"] = errors.max(axis=1)
    return pd.DataFrame(table)


def scores(estimator: Any, sets: Mapping[str, Any], X: Any, y: Any, seeds: range) -> pd.DataFrame:
    """Seeds × sets: R² on a held-out quarter of the rows, predicting with the set itself."""
    if len(X) < FEWEST_ROWS:
        raise MadgpError(f"{len(X)} rows are too few to hold some out: give {FEWEST_ROWS} or more")
    table: dict[str, list[float]] = {name: [] for name in sets}
    for seed in seeds:
        A, held_A, b, held_b = train_test_split(X, y, random_state=seed % 2**32)
        for name, choice in sets.items():
            model = clone(estimator).set_params(
                primitives=choice, deploy="same", validate=False, random_state=seed
            )
            table[name].append(model.fit(A, b).score(held_A, held_b))
    return pd.DataFrame(table, index=seeds)


def summary(r2: pd.DataFrame) -> pd.DataFrame:
    """Any difference sends a search another way, so the spread over seeds is the yardstick."""
    return pd.DataFrame(
        {
            "primitives": r2.columns,
            "median R²": [f"{value:.6f}" for value in r2.median()],
            "change from exact": [f"{value:+.6f}" for value in r2.median() - r2[EXACT].median()],
            "spread over seeds": [f"{value:.6f}" for value in r2.max() - r2.min()],
        }
    )


def draw(path: Path, errors: pd.DataFrame, r2: pd.DataFrame) -> None:
    with plot(path, 2) as (left, right):
        for place, name in enumerate(r2.columns):
            style = {"marker": "os^vDP*"[place % 7], "color": f"C{place}", "linestyle": ""}
            right.plot([name] * len(r2), r2[name], **style)
            if name != EXACT:
                left.plot(errors["operator"], errors[f"{name}, largest error"], label=name, **style)
        left.set_yscale("symlog", linthresh=1e-8)
        left.set_ylim(bottom=-1e-9)
        left.set(title=f"Largest error from exact, operands within ±{REACH:g}", ylabel="error")
        left.legend()
        right.set(title="Held-out R², a point for each seed", ylabel="R²")
        right.margins(x=0.3)
        right.ticklabel_format(axis="y", useOffset=False)
