"""The study of Crary et al. (PPSN 2024), with madgp's search in place of Operon's."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from sklearn.base import clone

from madgp import M5GPRegressor
from madgp.exports.figures import plot
from madgp.formulas.primitives import EXACT, Primitives
from madgp.studies.benchmarks.fits import r2, timed_fit
from madgp.studies.benchmarks.runs import Run, Task, set_key
from madgp.studies.benchmarks.suites import Problem, Suite

SIGNIFICANCE = 0.05
DEPLOYMENTS = ("exact", "same")
NOTABLE_LOSS = 0.1  # in hundredths of R²; on a solved problem the test sees mere rounding
RESAMPLES = 2000
FEWEST_RESAMPLED = 5  # seeds; fewer would give a margin that is far too small
# The paper's mean change of test R², in percent.
PUBLISHED = {"mad04-published": -1.3, "mad10-published": -0.7, "mad16-published": -0.3}


def tasks(
    suite: Suite, chosen: Sequence[Primitives], seeds: int, generations: int | None
) -> Iterator[Task]:
    """Seed by seed, so that an interrupted study is a whole one with fewer seeds."""
    contenders: list[Primitives] = [EXACT, *chosen]
    cases = product(range(seeds), suite.problems().items(), (False, True), contenders)
    for seed, (name, problem), tuned, primitives in cases:
        key = suite.key | {"generations": generations or "default", "tuned": tuned}
        key |= set_key(primitives) | {"name": name, "seed": seed}
        model = M5GPRegressor(generations=generations, primitives=primitives, tune_constants=tuned)
        yield Task(key, partial(_run, model, problem, seed))


def _run(unfitted: M5GPRegressor, problem: Problem, seed: int) -> Run:
    model, split = clone(unfitted).set_params(backend="cpu", random_state=seed), problem(0)
    model.set_params(warm_start=True, validate=False, undefined="clamp")
    run = timed_fit(model, split.X, split.y)
    run |= {"operations": model.progress_[-1].operations, "size": model.model_.size}
    run["r2_exact"] = r2(split.y_test, model.predict(split.X_test))
    # With its generations done, a warm start only deploys the same search's result anew.
    with warnings.catch_warnings(action="ignore"):
        model.set_params(deploy="same").fit(split.X, split.y)
    return run | {"r2_same": r2(split.y_test, model.predict(split.X_test))}


def by_problem(runs: pd.DataFrame) -> pd.DataFrame:
    """Each set against exact functions, with the same tuning and deployment.

    `change` is that of the median test R², floored at 0, in hundredths. `p` is from a one-sided
    Mann-Whitney U test, whose alternative is that the set does worse. `variance` is that of
    `change` when the seeds are drawn again from among themselves.
    """
    rng, lines = np.random.default_rng(0), []

    def variance(scores: pd.Series) -> float:
        medians = np.median(rng.choice(scores, (RESAMPLES, len(scores))), axis=1)
        is_telling = len(scores) >= FEWEST_RESAMPLED
        return float(np.var(100 * medians.clip(min=0))) if is_telling else np.nan

    for deploy, ((tuned, name), own) in product(DEPLOYMENTS, runs.groupby(["tuned", "name"])):
        scores = dict(list(own.groupby("primitives", sort=False)[f"r2_{deploy}"]))
        exact = scores.pop(EXACT)
        for primitives, found in scores.items():
            median, exact_median = max(found.median(), 0), max(exact.median(), 0)
            lines.append(
                {"primitives": primitives, "tuned": tuned, "deploy": deploy, "name": name}
                | {"r2": median, "r2_of_exact": exact_median}
                | {"change": 100 * (median - exact_median)}
                | {"variance": variance(found) + variance(exact)}
                | {"p": mannwhitneyu(found, exact, alternative="less").pvalue}
            )
    return pd.DataFrame(lines)


def accuracy(problems: pd.DataFrame) -> pd.DataFrame:
    """`by_problem`, over all problems.

    `margin` is half the width of the mean change's 95% interval. Holm's correction allows for
    testing many problems. `worse_notably` leaves out the losses below `NOTABLE_LOSS`.
    """

    def holm(p: pd.Series) -> int:
        limits = SIGNIFICANCE / np.arange(len(p), 0, -1)
        return int(np.cumprod(np.sort(p) < limits).sum())

    return (
        problems.assign(
            notable=problems["p"].lt(SIGNIFICANCE) & problems["change"].le(-NOTABLE_LOSS)
        )
        .groupby(["primitives", "tuned", "deploy"])
        .agg(
            mean_r2=("r2", "mean"),
            mean_change=("change", "mean"),
            margin=("variance", lambda each: 1.96 * np.sqrt(each.sum(skipna=False)) / len(each)),
            worst_change=("change", "min"),
            worse=("p", lambda p: int((p < SIGNIFICANCE).sum())),
            worse_by_holm=("p", holm),
            worse_notably=("notable", "sum"),
        )
        .reset_index()
        .assign(published_change=lambda table: table["primitives"].map(PUBLISHED))
    )


def rates(runs: pd.DataFrame) -> pd.DataFrame:
    """Ratios of totals over all runs. A node is one operator on one row, and leaves are free."""
    amounts = runs.assign(nodes=runs["operations"], r2=runs["r2_exact"].clip(lower=0))
    columns = ["nodes", "r2", "cpu_s", "joules"]
    totals = amounts.groupby(["primitives", "tuned"])[columns].sum(min_count=1)
    ratios = {
        f"{amount}_per_{unit}": totals[amount] / totals[cost]
        for unit, cost in (("second", "cpu_s"), ("joule", "joules"))
        for amount in ("nodes", "r2")
        if runs[cost].notna().all()
    }
    return pd.DataFrame(ratios).reset_index()


def draw(problems: pd.DataFrame, path: Path) -> None:
    with plot(path, 2) as panels:
        for axes, (tuned, own) in zip(panels, problems.groupby("tuned"), strict=True):
            names = sorted(set(own["primitives"]))
            for offset, (deploy, points) in zip((-0.15, 0.15), own.groupby("deploy"), strict=True):
                places = points["primitives"].map(names.index) + offset
                axes.scatter(points["change"], places, s=14, alpha=0.6, label=f"deploy={deploy}")
            axes.set_xscale("symlog", linthresh=1)
            axes.set(xlim=(-100, 100), yticks=range(len(names)), yticklabels=names)
            axes.xaxis.set_major_formatter("{x:g}")
            axes.set_title("With tuned constants" if tuned else "Without tuned constants")
            axes.set_xlabel("each problem's change in median test R², in hundredths")
        panels[0].figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2
        )
