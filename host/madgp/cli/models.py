"""`madgp predict` and `madgp export`: the commands that use a saved model."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from madgp.cli.options import Decimal, DropMissing, ModelFile, OwnSet, Pick, Sheet
from madgp.cli.sets import own_set
from madgp.errors import MadgpError


def _load(path: Path, pick: int | None, primitives: Path | None) -> Any:
    from madgp import load

    estimator = load(path, primitives=own_set(primitives) if primitives else None)
    return estimator if pick is None else estimator.pick(pick)


def predict(
    model: ModelFile,
    data: Annotated[Path, typer.Argument(help="A table with the columns that the formula uses.")],
    pick: Pick = None,
    primitives: OwnSet = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class.")
    ] = False,
    drop_missing: DropMissing = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Predict a table's rows, as CSV on standard output."""
    import pandas as pd

    from madgp.tables import Reading, find_column, read_table, without_missing

    estimator = _load(model, pick, primitives)
    layout, chosen = estimator.layout_, estimator.model_
    if probabilities and not chosen.discriminant:
        raise MadgpError("only a classifier has probabilities: leave out --probabilities")
    used = {chosen.context.columns[j] for j in chosen.used_columns}
    needed = [name for name in layout.inputs if used.intersection(layout.columns_of(name))]

    def select(columns: list[str]) -> list[str]:
        return [find_column(columns, name) for name in needed]

    table = read_table(data, layout.inputs, Reading(decimal, sheet), select)
    table = table.set_axis(needed, axis=1)
    table = without_missing(table) if drop_missing else table
    # The formula never reads the other columns, so any valid value will do for them.
    stand_ins = {name: layout.categories.get(name, [0.0])[0] for name in layout.inputs}
    X = pd.DataFrame(stand_ins | dict(table.items()), index=table.index)

    if hasattr(estimator, "predict"):
        result = pd.DataFrame(estimator.predict(X), X.index, list(estimator.targets_))
    else:
        result = pd.DataFrame(estimator.transform(X), X.index, list(chosen.names))
    if probabilities:
        result[[f"P({label})" for label in chosen.outputs]] = estimator.predict_proba(X)
    result.to_csv(sys.stdout, index=drop_missing, index_label="row", lineterminator="\n")


def export(
    model: ModelFile,
    format: Annotated[
        str, typer.Option(help="text, sympy, latex, python, c, or image (a program for the core).")
    ] = "text",
    pick: Pick = None,
    primitives: OwnSet = None,
) -> None:
    """Print a model in another language."""
    print(_load(model, pick, primitives).export(format), end="")
