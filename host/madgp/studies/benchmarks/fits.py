"""What a fit costs, and how well it predicts."""

import multiprocessing
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import r2_score

from madgp.estimators.base import Estimator
from madgp.numerics.arrays import Array
from madgp.studies.benchmarks.runs import Run

POWERCAP = Path("/sys/class/powercap")
_warmed: set[str] = set()


def timed_fit(model: Any, X: Any, y: Any) -> Run:
    """Seconds, and joules where Linux reports them. Compiling is left out."""
    _warm_up(model)
    joules = energy_meter()
    wall, cpu = time.perf_counter(), time.process_time()
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, y)
    seconds = {"wall_s": time.perf_counter() - wall, "cpu_s": time.process_time() - cpu}
    return seconds | {"joules": joules()}


def r2(y: Array, predicted: Array) -> float:
    """Finite even if the predictions are not, so that medians and ranks stay defined."""
    with np.errstate(over="ignore"):
        found = r2_score(y, predicted) if np.isfinite(predicted).all() else -np.inf
    return max(float(found), -1e300)


def energy_meter() -> Callable[[], float]:
    """Returns a function that gives the joules of all CPU packages since now, or NaN."""

    def read(name: str) -> Array:
        zones = sorted(POWERCAP.glob("intel-rapl:?"))  # AMD's counters have this name too
        try:
            packages = [z for z in zones if (z / "name").read_text().startswith("package")]
            return np.array([float((zone / name).read_text()) for zone in packages] or [np.nan])
        except PermissionError:  # most systems let only root read them
            return np.array([np.nan])

    if multiprocessing.parent_process():  # the counters would include the other workers' fits
        return lambda: np.nan
    start = read("energy_uj")
    return lambda: float(((read("energy_uj") - start) % read("max_energy_range_uj")).sum() / 1e6)


def _warm_up(model: Any) -> None:
    """Have the code of one of madgp's estimators compiled and loaded, by a tiny fit."""
    if not isinstance(model, Estimator):
        return
    settings = model._parameters() | {"generations": 3, "random_state": 0, "checkpoint": None}
    if (key := f"{type(model)} {settings}") not in _warmed:
        _warmed.add(key)
        small = type(model)().set_params(**settings)
        X = np.random.default_rng(0).uniform(1, 2, (40, 2))
        y = np.sin(3 * X[:, 0]) / X[:, 1]
        small.fit(X, y > np.median(y) if is_classifier(small) else y)
