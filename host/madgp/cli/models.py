"""`madgp predict` and `madgp export`: the commands that use a saved model."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from madgp.cli.options import Decimal, DropMissing, ModelFile, OwnSet, Pick, Sheet, Undefined
from madgp.cli.sets import own_set
from madgp.errors import MadgpError


def _load(path: Path, pick: int | None, primitives: Path | None, undefined: str | None) -> Any:
    from madgp import load

    estimator = load(path, primitives=own_set(primitives) if primitives else None)
    if undefined is not None:
        estimator.set_params(undefined=undefined)
    return estimator if pick is None else estimator.pick(pick)


def predict(
    model: ModelFile,
    data: Annotated[Path, typer.Argument(help="A table with the columns that the formula uses.")],
    pick: Pick = None,
    primitives: OwnSet = None,
    undefined: Undefined = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class.")
    ] = False,
    drop_missing: DropMissing = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Predict a table's rows, as CSV on standard output."""
    import pandas as pd

    from madgp.data.tables import Reading, read_rows
    from madgp.data.tables.writing import write_table

    estimator = _load(model, pick, primitives, undefined)
    chosen = estimator.model_
    if probabilities and not chosen.discriminant:
        raise MadgpError("only a classifier has probabilities: leave out --probabilities")
    used = {chosen.context.columns[j] for j in chosen.used_columns}
    X = read_rows(data, estimator.layout_, used, Reading(decimal, sheet), drop_missing)
    if hasattr(estimator, "predict"):
        result = pd.DataFrame(estimator.predict(X), X.index, list(estimator.targets_))
    else:
        result = pd.DataFrame(estimator.transform(X), X.index, list(chosen.names))
    if probabilities:
        with warnings.catch_warnings(action="ignore"):  # `predict` has given the same warning
            result[[f"P({label})" for label in chosen.outputs]] = estimator.predict_proba(X)
    write_table(result, sys.stdout, with_rows=drop_missing)


def export(
    model: ModelFile,
    format: Annotated[
        str, typer.Option(help="text, sympy, latex, python, c, or image (a program for the core).")
    ] = "text",
    pick: Pick = None,
    primitives: OwnSet = None,
    undefined: Undefined = None,
) -> None:
    """Print a model in another language."""
    print(_load(model, pick, primitives, undefined).export(format), end="")
