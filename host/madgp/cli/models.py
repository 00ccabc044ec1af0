"""`madgp predict` and `madgp export`: the commands that use a saved model."""

import sys
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from madgp.cli import circuits
from madgp.cli.building import Force
from madgp.cli.circuits import PANEL, Inputs
from madgp.cli.options import (
    FILE_PANEL,
    Decimal,
    DropMissing,
    ModelFile,
    OwnSet,
    Pick,
    Sheet,
    Undefined,
)
from madgp.cli.sets import load_model
from madgp.errors import MadgpError


def _load(path: Path, pick: int | None, primitives: str | None, undefined: str | None) -> Any:
    estimator = load_model(path, pick, primitives)
    return estimator if undefined is None else estimator.set_params(undefined=undefined)


def predict(
    model: ModelFile,
    data: Annotated[Path, typer.Argument(help="A table with the columns that the formula uses.")],
    pick: Pick = None,
    primitives: OwnSet = None,
    undefined: Undefined = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class.")
    ] = False,
    backend: Annotated[
        str, typer.Option(help="cpu, or fpga:PORT for a board from `madgp build --model`.")
    ] = "cpu",
    std: Annotated[bool, typer.Option("--std", help="Add the curve's standard error.")] = False,
    units: Annotated[
        str | None,
        typer.Option(help="row, if one under the header has units.", rich_help_panel=FILE_PANEL),
    ] = None,
    drop_missing: DropMissing = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Predict a table's rows, as CSV on standard output."""
    import pandas as pd

    from madgp.data.tables import Reading, read_rows
    from madgp.data.tables.writing import write_table
    from madgp.estimators.batches import as_one_table

    estimator = _load(model, pick, primitives, undefined)
    chosen = estimator.model_
    if probabilities and not chosen.discriminant:
        raise MadgpError("only a classifier has probabilities: leave out --probabilities")
    if backend != "cpu" and (probabilities or not backend.startswith("fpga:")):
        raise MadgpError(
            "a board gives only the class: leave out --probabilities or --backend"
            if backend.startswith("fpga:")
            else f"predict has no back end {backend!r}: choose cpu or fpga:PORT"
        )
    used = {chosen.context.columns[j] for j in chosen.used_columns}
    if std and not hasattr(type(estimator), "constants_"):
        raise MadgpError("only a regressor has standard errors: leave out --std")
    if units not in (None, "row"):
        raise MadgpError("the rows must be in the model's own units: --units can only be row")
    known = getattr(estimator, "units", None)
    reading = Reading(decimal, sheet, units == "row")
    batches = read_rows(
        data,
        estimator.layout_,
        used,
        reading,
        drop_missing,
        known if isinstance(known, dict) else None,
    )
    predicts = hasattr(estimator, "predict")
    on_cpu = nullcontext(estimator.predict if predicts else estimator.transform)
    port = backend.removeprefix("fpga:")

    def predicted(evaluate: Callable[[pd.DataFrame], Any], X: pd.DataFrame) -> pd.DataFrame:
        result = pd.DataFrame(
            evaluate(X), X.index, list(estimator.targets_ if predicts else chosen.names)
        )
        if probabilities:
            with warnings.catch_warnings(action="ignore"):  # `predict` has given the same warning
                result[[f"P({label})" for label in chosen.outputs]] = estimator.predict_proba(X)
        if std:
            names = [f"stderr({name})" for name in estimator.targets_]
            result[names] = chosen.deviations(estimator.layout_.matrix(X, "madgp predict"))
        return result

    with on_cpu if backend == "cpu" else circuits.predictor(estimator, port) as evaluate:
        results = as_one_table(partial(predicted, evaluate), batches, estimator.layout_)
        write_table(results, sys.stdout, with_rows=drop_missing)


def export(
    model: ModelFile,
    format: Annotated[
        str, typer.Option(help="text, sympy, latex, python, c, jax, torch, verilog or image.")
    ] = "text",
    pick: Pick = None,
    primitives: OwnSet = None,
    undefined: Undefined = None,
    inputs: Inputs = None,
    interval: Annotated[
        int | None,
        typer.Option(
            help="Take a row every so many clocks, on shared MADs.", rich_help_panel=PANEL
        ),
    ] = None,
    mad: Annotated[
        str | None,
        typer.Option(help="soft (the default), versal or agilex.", rich_help_panel=PANEL),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(help="The module's, in place of madgp_formula.", rich_help_panel=PANEL),
    ] = None,
    testbench: Annotated[
        Path | None,
        typer.Option(
            help="Also write the circuit, a bench and its vectors to this folder.",
            rich_help_panel=PANEL,
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Print a model in another language."""
    estimator = _load(model, pick, primitives, undefined)
    given = {"inputs": inputs, "interval": interval, "mad": mad, "name": name}
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if format == "verilog":
        circuits.export(estimator.model_, options, testbench, force)
    else:
        options |= {"testbench": testbench} if testbench else {}
        print(estimator.export(format, **options), end="")
