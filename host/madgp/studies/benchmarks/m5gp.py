"""The twelve configurations of the M5GP paper (2024), on the black-box problems."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
from scipy.stats import quantile_test

from madgp import M5GPRegressor
from madgp.exports.figures import plot
from madgp.studies.benchmarks.fits import r2, timed_fit
from madgp.studies.benchmarks.runs import Run, Task, code_stamp
from madgp.studies.benchmarks.suites import SRBENCH_SEEDS, Problem, Suite

# Medians over SRBench's 122 problems, on a Quadro P4000.
PUBLISHED = pd.DataFrame(
    {
        "r2": (0.880, 0.822, 0.834, 0.840, 0.815, 0.584, 0.713, 0.570, 0.544, 0.706, 0.325, 0.627),
        "size": (262, 234, 211, 444, 831, 1600, 235, 205, 204, 55, 20, 365),
        "seconds": (167, 151, 156, 232, 375, 632, 132, 106, 119, 397, 141, 223),
    },
    index=range(1, 13),
)
_LABELS = {"r2": "median test R²", "size": "median size", "seconds": "median seconds"}


def tasks(suite: Suite, configurations: Sequence[int], seeds: int, backend: str) -> Iterator[Task]:
    """Seed by seed, so that an interrupted study is a whole one with fewer seeds."""
    common = suite.key | {"code": code_stamp(), "backend": backend}
    numbers = configurations or list(PUBLISHED.index)
    cases = product(SRBENCH_SEEDS[:seeds], suite.problems().items(), numbers)
    for seed, (name, problem), number in cases:
        key = common | {"configuration": number, "name": name, "seed": seed}
        yield Task(key, partial(_run, problem, number, seed, backend))


def _run(problem: Problem, number: int, seed: int, backend: str) -> Run:
    model, split = M5GPRegressor.paper(number, validate=False, undefined="clamp"), problem(seed)
    run = timed_fit(model.set_params(random_state=seed, backend=backend), split.X, split.y)
    run["size"] = model.model_.size
    return run | {"r2": r2(split.y_test, model.predict(split.X_test))}


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Medians over problems of the medians over seeds, each beside the published one.

    `r2_low` to `r2_high` is the median's 95% interval, were the problems a sample of all such.
    """
    runs = runs.rename(columns={"cpu_s": "seconds"})
    each = runs.groupby(["configuration", "name"])[list(PUBLISHED)].median()
    by_number = each.groupby("configuration")
    table = by_number.median().join(PUBLISHED.add_prefix("published_"))
    table = table[[prefix + name for name in PUBLISHED for prefix in ("", "published_")]]
    intervals = [quantile_test(r2).confidence_interval() for _, r2 in by_number["r2"]]
    table.insert(1, "r2_low", [interval.low for interval in intervals])
    table.insert(2, "r2_high", [interval.high for interval in intervals])
    return table.assign(r2_below_0=by_number["r2"].agg(lambda r2: int(r2.lt(0).sum())))


def draw(summary: pd.DataFrame, path: Path) -> None:
    with plot(path, len(_LABELS)) as panels:
        for axes, (name, label) in zip(panels, _LABELS.items(), strict=True):
            pair = summary[[name, f"published_{name}"]].set_axis(["madgp", "published"], axis=1)
            pair.plot.bar(ax=axes, ylabel=label, logy=name == "seconds", rot=0, color=["C3", "C0"])
        places = [bar.get_center()[0] for bar in panels[0].containers[0]]
        panels[0].vlines(places, summary["r2_low"], summary["r2_high"], color="black")
        panels[0].legend(loc="lower left", framealpha=1)
