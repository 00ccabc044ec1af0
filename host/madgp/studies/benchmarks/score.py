"""Scores madgp or a peer on a suite, by SRBench's methods (La Cava et al., 2021)."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

import madgp
from madgp.errors import MadgpError
from madgp.exports.figures import plot
from madgp.studies.benchmarks import laws
from madgp.studies.benchmarks.fits import r2, timed_fit
from madgp.studies.benchmarks.operon import OperonRegressor
from madgp.studies.benchmarks.runs import Run, Task, code_stamp
from madgp.studies.benchmarks.suites import SRBENCH_SEEDS, Problem, Suite

LAW_ROWS = 500  # test rows on which a formula is compared with its law


def tasks(suite: Suite, method: str, settings: Mapping[str, Any], seeds: int) -> Iterator[Task]:
    """`method` is "madgp" or "operon", and `settings` are its estimator's parameters."""
    if method == "operon" and suite.name == "classes":
        raise MadgpError("Operon cannot classify: leave out --operon")
    described = " ".join(f"{key}={value}" for key, value in sorted(settings.items()))
    code = code_stamp() if method == "madgp" else ""
    key = suite.key | {"code": code, "settings": described, "method": method}
    for name, problem in suite.problems().items():
        for seed in SRBENCH_SEEDS[:seeds]:
            run = partial(_run, suite, method, settings, problem, seed)
            yield Task(key | {"name": name, "seed": seed}, run)


def _estimator(suite: Suite, method: str, settings: Mapping[str, Any], seed: int) -> Any:
    if method == "operon":
        return OperonRegressor(seed)
    own = "M5GPClassifier" if suite.name == "classes" else "M5GPRegressor"
    model = getattr(madgp, own)(random_state=seed)
    if unknown := settings.keys() - model.get_params().keys():
        choices = ", ".join(model.get_params())
        raise MadgpError(f"unknown parameter {min(unknown)!r}: choose from {choices}")
    return model.set_params(**settings)


def _run(
    suite: Suite, method: str, settings: Mapping[str, Any], problem: Problem, seed: int
) -> Run:
    model, split = _estimator(suite, method, settings, seed), problem(seed)
    run = timed_fit(model, split.X, split.y)
    predicted = model.predict(split.X_test)
    if suite.name == "classes":
        return run | {"accuracy": balanced_accuracy_score(split.y_test, predicted)}
    predicted, formula = np.asarray(predicted, float), model.sympy()
    run |= {
        "r2": r2(split.y_test, predicted),
        "size": laws.size(formula),
        "formula_agrees": laws.agrees(formula, split.X_test, predicted, float(np.std(split.y))),
    }
    if split.law is not None:
        rows = split.X_test[:LAW_ROWS]
        run["solved"] = run["r2"] > 0.5 and laws.is_law(formula, split.law, rows)
    return run | {"formula": str(formula)}


def summarise(runs: pd.DataFrame, suite: Suite) -> dict[str, float]:
    """Of one method. A plain name is the median over problems of the median over seeds."""
    each = runs.groupby("name").median(numeric_only=True)
    summary = {"problems": len(each), **each[["wall_s", "cpu_s"]].median()}
    summary["slowest_wall_s"] = runs["wall_s"].max()
    if suite.name == "classes":
        return summary | {"mean_accuracy": each["accuracy"].mean()}
    summary["r2"], summary["size"] = each["r2"].median(), each["size"].median()
    summary["mean_r2_floored"] = runs["r2"].clip(lower=0).mean()
    summary["share_r2_below_minus_1"] = runs["r2"].lt(-1).mean()
    summary["share_formula_agrees"] = runs["formula_agrees"].mean()
    if suite.name == "truth":
        summary["share_solved"] = runs["solved"].mean()
        summary["share_r2_over_0.999"] = runs["r2"].gt(0.999).mean()
    if suite.name == "blackbox":
        is_friedman = each.index.str.contains("_fri_")
        summary["r2_friedman"] = each["r2"][is_friedman].median()
        summary["r2_other"] = each["r2"][~is_friedman].median()
        operon = suite.published("r2").query("method == 'Operon'").set_index("name")["r2"]
        if each.index.isin(operon.index).all():
            summary["published_operon_r2"] = operon[each.index].median()
            summary["share_above_published_operon"] = each["r2"].gt(operon[each.index]).mean()
    return summary


def draw(runs: pd.DataFrame, suite: Suite, path: Path) -> None:
    """Accuracy against size and time, beside the published results on the same problems."""
    if suite.name == "classes":
        _draw_bars(runs.groupby("name")["accuracy"].median(), [], "balanced accuracy", path)
    elif suite.name == "truth":
        theirs = _published(runs, suite, ["noise", "percent_solved"])
        shares = theirs[theirs["noise"] == suite.noise].groupby("method")["percent_solved"].mean()
        ours = 100 * runs.groupby("method")["solved"].mean()
        label = f"laws solved, % (noise {suite.noise:g})"
        _draw_bars(pd.concat([ours, shares.add_suffix(", published")]), ours.index, label, path)
    else:
        columns = ["r2", "size", "seconds"]
        each = runs.rename(columns={"cpu_s": "seconds"}).groupby(["method", "name"])[columns]
        ours = each.median().groupby("method").median()
        theirs = _published(runs, suite, columns).groupby("method")[columns].median()
        _draw_points({"run here": ours, "published, on other machines": theirs}, path)


def _published(runs: pd.DataFrame, suite: Suite, columns: list[str]) -> pd.DataFrame:
    table = suite.published(*columns)
    return table[table["name"].isin(runs["name"])]


def _draw_points(groups: Mapping[str, pd.DataFrame], path: Path) -> None:
    with plot(path, 2) as panels:
        for axes, cost in zip(panels, ("size", "seconds"), strict=True):
            for (label, medians), colour in zip(groups.items(), ("C3", "C0"), strict=True):
                shown = medians[medians["r2"] > 0]
                if len(shown):
                    axes.scatter(shown[cost], shown["r2"], s=18, label=label, color=colour)
                for name, *point in shown[[cost, "r2"]].itertuples():
                    axes.annotate(name, point, (3, 3), textcoords="offset points", fontsize=7)
            axes.set(xscale="log", xlabel=f"median {cost}", ylabel="median test R², where above 0")
        if panels[1].has_data():
            panels[1].legend(loc="lower left")


def _draw_bars(heights: pd.Series, stressed: Sequence[str], label: str, path: Path) -> None:
    heights = heights.sort_values()
    with plot(path, 1) as (axes,):
        axes.barh(
            heights.index, heights, color=["C3" if n in stressed else "C0" for n in heights.index]
        )
        axes.set(xlabel=label)
