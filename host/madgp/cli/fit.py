"""`madgp fit`."""

import math
import sys
import time
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer

from madgp.cli import knowledge, sets
from madgp.cli.options import FILE_PANEL, UNDEFINED_HELP, Decimal, DropMissing, Sheet
from madgp.errors import MadgpError
from madgp.numerics.compiling import COMPILING, watching_compiler


def _output(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Results")


def _search(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="The search")


def _running(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Running")


def _example(targets: list[str], ignored: list[str]) -> tuple[Any, Any]:
    from madgp.data.tables import find_column
    from madgp.examples import pendulums

    table = pendulums()
    wanted, unwanted = ([find_column(table.columns, n) for n in ns] for ns in (targets, ignored))
    return table.drop(columns=wanted + unwanted), table[wanted]


def _check_outputs(out: Path | None, plot: Path | None, checkpoint: Path | None) -> None:
    from madgp.estimators.saving import holds_model
    from madgp.files import check_writable

    paths = [path.resolve() for path in (out, plot, checkpoint) if path]
    if len(set(paths)) < len(paths):
        raise MadgpError("--out, --plot and --checkpoint need a file each: name different ones")
    if out:
        check_writable(out)
        if out.is_file() and out.stat().st_size and not holds_model(out):
            raise MadgpError(f"{out} exists and is not a madgp model: name another file for --out")
    if plot:
        from madgp.exports.figures import check_path

        check_path(plot)


@cache
def _note_compiling() -> None:
    """Once. A terminal has a bar instead."""
    if not sys.stderr.isatty():
        print(COMPILING, file=sys.stderr)


def _report(estimator: Any, rows: int, seconds: float) -> None:
    notes = {
        "converged": ", when the fit could gain no more",
        "max_time": ", when the time was up",
        "interrupt": ", when interrupted",
    }
    ending = notes.get(estimator.stopped_by_, "")
    generations = f"stopped after {estimator.n_generations_} generations{ending}"
    print(f"{rows:,} rows, {seconds:.1f} s, {generations}", file=sys.stderr)


def _print_model(estimator: Any, notes: list[str]) -> None:
    from madgp.exports.text import equations

    model = estimator.model_
    is_quadratic = model.discriminant is not None and not model.discriminant.is_linear
    print(equations(model, with_scores=not is_quadratic), end="")
    if model.discriminant:
        rule = (
            "nearest to the features by Mahalanobis distance"
            if is_quadratic
            else "of the top score"
        )
        print(f"{estimator.targets_[0]} is the class {rule}")
    measure, score = "accuracy" if model.discriminant else "R²", estimator.validation_score_
    verdict = "not validated" if math.isnan(score) else f"held-out {measure} {score:.6f}"
    if not math.isnan(error := estimator.relative_error_):
        verdict += f", typical relative error {100 * error:.3g}%"
    print(", ".join([f"size {model.size}", verdict, *notes]))


def _deliver(estimator: Any, front: bool, out: Path | None, errors: bool, notes: list[str]) -> None:
    """The result reaches the screen if the disk is full, and the disk if the pipe is closed."""
    from madgp.exports.text import constants

    try:
        _print_model(estimator, notes)
        if errors and len(estimator.constants_):
            print(constants(estimator.model_), end="")
        if front:
            estimator.print_front()
        sys.stdout.flush()
    finally:
        if out:
            estimator.save(out)


def fit(
    data: Annotated[
        Path | None, typer.Argument(help="A CSV, TSV, Parquet or xlsx file with a header.")
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(help="The column to predict. Repeat it for several.")
    ] = None,
    task: Annotated[str, typer.Option(help="regress or classify.")] = "regress",
    example: Annotated[
        bool, typer.Option("--example", help="Fit a generated table of pendulums instead.")
    ] = False,
    ignore: Annotated[
        list[str] | None,
        typer.Option(help="A column to leave out. Repeat it.", rich_help_panel=FILE_PANEL),
    ] = None,
    weight: Annotated[
        str | None, typer.Option(help="A column of row weights.", rich_help_panel=FILE_PANEL)
    ] = None,
    drop_missing: DropMissing = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
    out: Annotated[Path | None, _output("Save the model here, as JSON.")] = None,
    plot: Annotated[Path | None, _output("Plot to this .png, .svg or .pdf file.")] = None,
    front: Annotated[bool, _output("Also list the best formula of each size.", "--front")] = False,
    deploy: Annotated[
        str, _output("Predict with true functions (exact) or the primitives (same).")
    ] = "exact",
    undefined: Annotated[str, _output(UNDEFINED_HELP)] = "nan",
    errors: Annotated[
        bool, _output("Also list the constants with standard errors.", "--errors")
    ] = False,
    template: knowledge.Template = None,
    guesses: knowledge.Guesses = None,
    units: knowledge.Units = None,
    target_unit: knowledge.TargetUnit = None,
    monotonic_cst: knowledge.Monotonic = None,
    require: knowledge.Require = None,
    by: knowledge.By = None,
    functions: knowledge.Functions = None,
    sigma: knowledge.Sigma = None,
    seed: Annotated[int, _search("One seed gives one model.")] = 0,
    loss: Annotated[
        str, _search("The noise: auto, squared, relative, poisson or robust.")
    ] = "auto",
    outliers: Annotated[
        str, _search("auto sets aside far rows that nothing explains; or keep.")
    ] = "auto",
    validate: Annotated[bool, _search("Estimate the score on fresh rows.")] = True,
    effort: Annotated[float, _search("Multiplies the search's work.")] = 1.0,
    generations: Annotated[int | None, _search("How many in all.")] = None,
    population_size: Annotated[int | None, _search("Formulas in a generation.")] = None,
    max_size: Annotated[int | None, _search("The most nodes in a formula.")] = None,
    operators: Annotated[
        str | None, _search("Such as add,mul,exp. `madgp info` lists all.")
    ] = None,
    primitives: Annotated[str, _search(f"{sets.HELP}; or exact.")] = "mad10",
    selection: Annotated[str, _search("tournament, lexicase or age-fitness.")] = "tournament",
    search_rows: Annotated[str, _search("Rows to search on: a count, auto or all.")] = "auto",
    tune_constants: Annotated[bool, _search("Tune the constants inside terms.")] = True,
    search: Annotated[str, _search("terms, or paper for M5GP as published.")] = "terms",
    configuration: Annotated[int | None, _search("The paper's, from 1 to 12.")] = None,
    balanced: Annotated[
        bool,
        typer.Option("--balanced", help="Weigh all classes alike.", rich_help_panel="The search"),
    ] = False,
    backend: Annotated[str, _running("auto, cpu, cuda, golden, sim, fpga:PORT or dask.")] = "auto",
    n_jobs: Annotated[int, _running("Threads; -1 is one for each core.")] = -1,
    max_time: Annotated[
        float | None, _running("Seconds to spend on the search and its validation.")
    ] = None,
    checkpoint: Annotated[Path | None, _running("Keep the run here, and resume from it.")] = None,
) -> None:
    """Find a formula for a column of a table."""
    if example == (data is not None):
        raise MadgpError("name one table, as in `madgp fit data.csv --target y`, or use --example")
    if data and not target:
        raise MadgpError("name the column to predict, as in --target y")

    from madgp.data.tables import Reading, find_column, read_training_table
    from madgp.estimators.classifier import Classifier
    from madgp.estimators.parameters import check_choice
    from madgp.estimators.regressor import Regressor

    check_choice("task", task, ["regress", "classify"])
    if balanced and task != "classify":
        raise MadgpError("--balanced weighs classes: add --task classify")
    _check_outputs(out, plot, checkpoint)
    estimator: Any = Regressor()
    if task == "classify":
        estimator = Classifier(class_weight="balanced" if balanced else None)
    estimator.set_params(
        effort=effort,
        generations=generations,
        population_size=population_size,
        max_size=max_size,
        operators=operators,
        functions=knowledge.pairs("--functions", functions, "'ramp=max(u, 0)'") or None,
        primitives=sets.chosen_set(primitives),
        backend=backend,
        search="paper" if configuration else search,
        configuration=configuration,
        deploy=deploy,
        undefined=undefined,
        loss=loss,
        outliers=outliers,
        validate=validate,
        selection=selection,
        search_rows=int(search_rows) if search_rows.isdecimal() else search_rows,
        tune_constants=tune_constants,
        max_time=max_time,
        checkpoint=checkpoint,
        n_jobs=n_jobs,
        random_state=seed,
        verbose=sys.stderr.isatty(),
    )
    if data:
        reading = Reading(decimal, sheet, units == [knowledge.ROW])
        X, Y = read_training_table(
            data, target or [], reading, ignore or [], drop_missing, task == "classify", by
        )
    else:
        X, Y = _example(target or ["period"], ignore or [])
    weights = X.pop(find_column(X.columns, weight)) if weight else None
    bars = knowledge.error_bars(X, sigma) if sigma else None
    if bars is not None:
        if (
            weight
            or task == "classify"
            or Y.shape[1] > 1
            or loss not in ("auto", "squared", "robust")
        ):
            raise MadgpError(
                "--sigma is for one quantity, without --weight or a loss that sets the noise"
            )
        weights = (bars.min() / bars) ** 2
        estimator.set_params(loss="squared" if loss == "auto" else loss)
    given = {"template": template, "guesses": guesses, "units": units, "target_unit": target_unit}
    given |= {"monotonic_cst": monotonic_cst, "require": require, "by": by}
    known = knowledge.with_columns_found(X, Y, given)
    if task == "classify" and (unfit := [*known, *["errors"] * errors]):
        raise MadgpError(f"--{unfit[0].replace('_', '-')} is for quantities, not for classes")
    estimator.set_params(**known)
    y = Y if Y.shape[1] > 1 else Y.iloc[:, 0]

    started = time.perf_counter()
    try:
        with watching_compiler(lambda *_: _note_compiling()):
            estimator.fit(X, y, weights)
    finally:
        if hasattr(estimator, "models_"):  # as it has even if its checkpoint was not written
            _report(estimator, len(X), time.perf_counter() - started)
            notes = (
                []
                if bars is None
                else [f"reduced χ² {knowledge.reduced_chi_square(estimator, X, y, bars):.3g}"]
            )
            _deliver(
                estimator,
                front,
                out,
                errors or bool({"template", "units"} & known.keys()) or bool(notes),
                notes,
            )
    if plot:
        estimator.plot(X, y, plot)
