"""How the time of a whole fit changes with threads and rows."""

from typing import Any

import pandas as pd
from sklearn.datasets import make_friedman1

from madgp import M5GPRegressor
from madgp.studies.benchmarks.fits import timed_fit

CASES: dict[str, dict[str, Any]] = {
    "default": {},
    "effort=10": {"effort": 10},
    "all rows": {"search_rows": "all"},
}


def measure(rows: int, threads: int, generations: int | None, rounds: int) -> pd.DataFrame:
    """The quickest of several fits of Friedman's first problem, whose noise keeps them going.

    By default the search works on a sample of the rows, so it is also timed on all of them.
    """
    runs = []
    for _ in range(rounds):
        for name, settings in CASES.items():
            for count, n_jobs in ((rows, 1), (rows, threads), (10 * rows, 1)):
                X, y = make_friedman1(count, noise=1.0, random_state=0)
                model = M5GPRegressor(backend="cpu", generations=generations, random_state=0)
                model.set_params(n_jobs=n_jobs, validate=False, **settings)
                runs.append(
                    {"case": name, "rows": count, "threads": n_jobs} | timed_fit(model, X, y)
                )
    cases = pd.DataFrame(runs).groupby(["case", "rows", "threads"], sort=False)
    best = cases[["wall_s", "cpu_s"]].min().reset_index()
    first = best.groupby("case")["wall_s"].transform("first")
    return best.assign(time_ratio=best["wall_s"] / first, speed_up=first / best["wall_s"])
