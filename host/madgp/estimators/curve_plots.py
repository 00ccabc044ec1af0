"""Draws a fitted curve and its band over the data, in a panel for each input."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from madgp.exports.figures import literal
from madgp.models.model import Model
from madgp.numerics.arrays import Array
from madgp.numerics.portable import middle_of

MOST_PANELS, MOST_CURVES, MOST_POINTS, STEPS = 8, 10, 2000, 300


def drawn_inputs(estimator: Any) -> list[int]:
    """The numeric columns that the formula uses, or the first of all if it uses none."""
    model, inputs = estimator.model_, estimator.layout_.inputs
    numeric = [j for j, name in enumerate(model.context.columns) if name in inputs]
    return ([j for j in numeric if j in model.used_columns] or numeric[:1])[:MOST_PANELS]


def _panel(axes: Axes, model: Model, X: Array, y: Array, j: int, is_relative: bool) -> None:
    """Other inputs stand at their medians, and each point is moved there by the formula."""
    curve = model.fitted[0].curve
    usual = middle_of(X, axis=0)
    if is_logarithmic := is_relative and 0 < 10 * X[:, j].min() < X[:, j].max():
        axes.set_xscale("log")
    grid = (np.geomspace if is_logarithmic else np.linspace)(X[:, j].min(), X[:, j].max(), STEPS)
    groups, shown = curve.group_of(X), list(curve.groups) if curve.varying else []
    for k, group in enumerate(shown[:MOST_CURVES] or [None]):
        if group is not None:
            usual[shown], usual[group] = 0.0, 1.0
        rows, targets = (X, y) if group is None else (X[groups == k], y[groups == k])
        line, moved = np.tile(usual, (STEPS, 1)), np.tile(usual, (len(rows), 1))
        line[:, j], moved[:, j] = grid, rows[:, j]
        own, there, along = (model.values(each)[:, 0] for each in (rows, moved, line))
        with np.errstate(all="ignore"):
            points = (
                targets * np.nan_to_num(there / own, nan=1.0)
                if is_relative
                else targets + there - own
            )
        label = None if group is None else literal(model.context.columns[group])
        axes.plot(
            rows[:, j],
            points,
            ".",
            color=f"C{k}" if shown else "0.35",
            markersize=5 if len(X) < 200 else 2,
        )
        axes.plot(grid, along, color=f"C{k}", label=label)
        band = 2 * model.deviations(line)[:, 0]
        axes.fill_between(grid, along - band, along + band, color=f"C{k}", alpha=0.25, linewidth=0)
    if is_relative and y.min() > 0:
        axes.set_yscale("log")
    axes.set(xlabel=literal(model.context.columns[j]), ylabel=literal(model.names[0]))
    if shown:
        axes.legend(fontsize=7)


def draw_curves(panels: list[Axes], estimator: Any, X: Any, y: Any) -> None:
    matrix = estimator.layout_.matrix(X, type(estimator).__name__).astype(np.float64)
    some = slice(None, None, -(-len(matrix) // MOST_POINTS))
    targets, inputs = np.asarray(y, np.float64).reshape(len(matrix))[some], drawn_inputs(estimator)
    for axes, j in zip(panels, inputs, strict=True):
        _panel(axes, estimator.model_, matrix[some], targets, j, estimator.loss_ == "relative")
        axes.set_title(
            "Fit ± 2 standard errors" + ", others at their medians" * (len(inputs) > 1), size=10
        )
        axes.grid(alpha=0.3)
