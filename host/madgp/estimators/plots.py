"""Plots of a fitted estimator's front, progress and errors."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from madgp.data.columns import as_frame
from madgp.data.training import is_lazy
from madgp.errors import MadgpError
from madgp.estimators.curve_plots import draw_curves, drawn_inputs
from madgp.exports.circuit import costs
from madgp.exports.figures import literal, save
from madgp.files import PathLike

MOST_POINTS = 5000
WIDEST = 4  # panels


def _scale_errors(axes: Axes, errors: Any) -> None:
    if errors.min() > 0 and errors.max() > 10 * errors.min():
        axes.set_yscale("log")
    axes.grid(alpha=0.3)


def _measure(estimator: Any) -> str:
    measure = "share misclassified" if estimator.model_.context.classes else "share unexplained"
    return f"{measure} in the training rows"


def _front(axes: Axes, estimator: Any) -> None:
    front = estimator.front_
    chosen = front[front["chosen"]]
    axes.plot(front["size"], front["error"], "o-", drawstyle="steps-post", markersize=4)
    axes.plot(chosen["size"], chosen["error"], "*", markersize=14, label="chosen")
    axes.set(title="Front", xlabel="size", ylabel=_measure(estimator))
    axes.legend()
    _scale_errors(axes, front["error"])


def _circuits(axes: Axes, estimator: Any, circuits: Any) -> None:
    front = estimator.front_.join(circuits).dropna()
    chosen = front[front["chosen"]]
    axes.plot(front["LUTs"], front["error"], "o", markersize=4)
    axes.plot(chosen["LUTs"], chosen["error"], "*", markersize=14)
    # Only those that no cheaper circuit beats are named, since the others are never worth building.
    ordered = front.sort_values(["LUTs", "error"])
    for row in ordered[(ordered["error"] == ordered["error"].cummin())].itertuples():
        label = f"#{row.Index}: {row.MADs:.0f}, {row.latency:.0f}"
        axes.annotate(label, (row.LUTs, row.error), (4, 3), textcoords="offset points", size=7)
    axes.set(
        title="Circuits (#: MADs, clocks)", xlabel="estimated LUTs", ylabel=_measure(estimator)
    )
    axes.margins(x=0.15)
    _scale_errors(axes, front["error"])


def _progress(axes: Axes, estimator: Any) -> None:
    history = estimator.history_
    axes.plot(history["generation"], history["error"], ".-", drawstyle="steps-post", markersize=2)
    axes.set(title="Progress", xlabel="generation", ylabel="share unexplained in the search")
    _scale_errors(axes, history["error"])


def _residuals(axes: Axes, estimator: Any, X: Any, y: Any) -> None:
    predicted = np.asarray(estimator.predict(X)).reshape(len(y), -1)
    actual = np.asarray(y, np.float64).reshape(predicted.shape)
    is_ratio = estimator.loss_ == "relative" and min(actual.min(), predicted.min()) > 0
    residuals = actual / predicted if is_ratio else actual - predicted
    shown = slice(None, None, -(-len(predicted) // MOST_POINTS))
    points = axes.plot(predicted[shown], residuals[shown], ".", markersize=4, alpha=0.5)
    axes.axhline(is_ratio, color="black", linewidth=0.8)
    names, sign = list(map(literal, estimator.targets_)), "/" if is_ratio else "−"
    axes.set(
        title="Residuals", xlabel=f"predicted {', '.join(names)}", ylabel=f"actual {sign} predicted"
    )
    if is_ratio:
        axes.loglog()
    if len(names) > 1:
        axes.legend(points, names)


def _confusion(axes: Axes, estimator: Any, X: Any, y: Any) -> None:
    from sklearn.metrics import confusion_matrix

    classes = estimator.classes_
    counts = confusion_matrix(y, estimator.predict(X), labels=classes)
    axes.imshow(counts, cmap="Blues", vmin=0, vmax=1.6 * counts.max())
    for actual, predicted in np.argwhere(counts):
        axes.text(predicted, actual, str(counts[actual, predicted]), ha="center", va="center")
    names = list(map(literal, classes))
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(title="Classes", xlabel="predicted", ylabel="actual")


def plot(estimator: Any, X: Any, y: Any, path: PathLike | None) -> Figure:
    if (X is None) != (y is None):
        raise MadgpError("to plot the errors on some rows, pass both X and y")
    errors = _confusion if estimator._kind == "classifier" else _residuals
    shows_errors = X is not None and (estimator._kind != "transformer")
    circuits = costs(estimator.models_)
    shows_circuits = not circuits.dropna().empty
    count = 2 + shows_errors + shows_circuits
    shows_curves = shows_errors and estimator._kind == "regressor" and len(estimator.targets_) == 1
    curves = len(drawn_inputs(estimator)) if shows_curves and not is_lazy(X) else 0
    rows = -(-(count + curves) // WIDEST)
    columns = -(-(count + curves) // rows)
    figure = Figure(figsize=(4.5 * columns, 4 * rows), layout="constrained")
    panels = [
        figure.add_subplot(rows, columns, 1 + (curves + k) % (count + curves))
        for k in range(count + curves)
    ]
    if curves:
        draw_curves(panels[count:], estimator, as_frame(X), y)
    _front(panels[0], estimator)
    _progress(panels[1], estimator)
    if shows_errors:
        errors(panels[2], estimator, X, y)
    if shows_circuits:
        _circuits(panels[count - 1], estimator, circuits)
    if path is not None:
        save(figure, path)
    return figure
