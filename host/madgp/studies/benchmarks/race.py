"""How soon madgp reaches the test accuracy at which Operon ends."""

import math

import pandas as pd

from madgp import M5GPRegressor
from madgp.studies.benchmarks.fits import r2, timed_fit
from madgp.studies.benchmarks.operon import OperonRegressor
from madgp.studies.benchmarks.runs import Run
from madgp.studies.benchmarks.suites import SRBENCH_SEEDS, Split, Suite

GENERATIONS = [5 * 2**k for k in range(9)]


def _run(split: Split, seed: int) -> Run:
    """The time is of the shortest whole fit that is as accurate, and infinite without one."""
    peer = OperonRegressor(seed)
    peer_s = timed_fit(peer, split.X, split.y)["cpu_s"]
    wanted, own_s = r2(split.y_test, peer.predict(split.X_test)), math.inf
    for generations in GENERATIONS:
        model = M5GPRegressor(generations=generations, validate=False, random_state=seed)
        seconds = timed_fit(model, split.X, split.y)["cpu_s"]
        if r2(split.y_test, model.set_params(undefined="clamp").predict(split.X_test)) >= wanted:
            own_s = seconds
            break
    return {"Operon's R²": wanted, "Operon, s": peer_s, "madgp, s": own_s, "ratio": peer_s / own_s}


def race(suite: Suite, seeds: int = 3) -> pd.DataFrame:
    """Each problem's medians over the seeds."""
    runs = pd.DataFrame(
        {"problem": name} | _run(problem(seed), seed)
        for name, problem in suite.problems().items()
        for seed in SRBENCH_SEEDS[:seeds]
    )
    return runs.groupby("problem", sort=False).median().reset_index()
