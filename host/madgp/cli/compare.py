"""`madgp compare`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from madgp.cli.options import FILE_PANEL, Decimal, DropMissing, Sheet
from madgp.cli.printing import print_table
from madgp.cli.sets import chosen_sets
from madgp.errors import MadgpError

GENERATIONS = 10


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split()))


def _compare_backends(names: list[str], estimator: Any, X: Any, y: Any, operands: int) -> bool:
    from madgp.backends import open_backend
    from madgp.formulas.primitives import find_primitives, name_of
    from madgp.studies.comparison.agreement import SAME, agreement

    primitives = find_primitives(estimator.primitives)
    with ExitStack() as stack:
        backends = {name: stack.enter_context(open_backend(name, primitives)) for name in names}
        table = agreement(backends, X, y, estimator, operands)
    print(f"Beside {names[0]}, with {name_of(primitives)} and {operands:,} operands an operator:\n")
    print_table(table)
    differing = [name for name in names[1:] if (table[name] != SAME).any()]
    print(f"Not as {names[0]}: {', '.join(differing)}." if differing else "Every bit agrees.")
    return not differing


def compare(
    data: Annotated[Path, typer.Argument(help="A CSV, TSV, Parquet or xlsx file with a header.")],
    target: Annotated[str, typer.Option(help="The column to predict.")],
    backends: Annotated[
        str | None,
        typer.Option(help="As in cpu,cuda,sim. The first is the reference. Default: golden,cpu."),
    ] = None,
    primitives: Annotated[
        str,
        typer.Option(
            help="One set or its file; or, as in mad04,exact, sets to measure beside exact."
        ),
    ] = "mad10",
    seed: Annotated[int, typer.Option(min=0, max=2**62)] = 0,
    generations: Annotated[
        int | None, typer.Option(help=f"Default: {GENERATIONS}, or a whole fit beside exact.")
    ] = None,
    population_size: int | None = None,
    configuration: Annotated[
        int | None, typer.Option(help="Run the published search, from 1 to 12.")
    ] = None,
    operands: Annotated[int, typer.Option(min=1, max=10**7, help="For each operator.")] = 10_000,
    seeds: Annotated[int, typer.Option(min=1, help="Fits of each set beside exact.")] = 3,
    plot: Annotated[
        Path | None, typer.Option(help="Plot the sets beside exact to this .png, .svg or .pdf.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(help="A column to leave out. Repeat it.", rich_help_panel=FILE_PANEL),
    ] = None,
    drop_missing: DropMissing = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Check that back ends agree in every bit, and exit with 1 if not; or measure sets."""
    from madgp import M5GPRegressor
    from madgp.data.tables import Reading, read_training_table
    from madgp.formulas.primitives import EXACT

    sets = chosen_sets([primitives] if Path(primitives).is_file() else _names(primitives))
    measures_sets = len(sets) > 1
    devices = _names(backends or ("cpu" if measures_sets else "golden,cpu"))
    if measures_sets and (EXACT not in sets or len(devices) != 1):
        raise MadgpError(
            "sets are measured beside exact on one back end, as in --primitives mad04,exact"
        )
    if not measures_sets and (len(devices) < 2 or set(sets) <= {EXACT} or EXACT in devices or plot):
        raise MadgpError(
            "name two back ends and one MAD set, as in --backends cpu,sim; or, for errors and a "
            "--plot, sets beside exact, as in --primitives mad04,exact"
        )
    if plot:
        from madgp.exports.figures import check_path

        check_path(plot)
    X, Y = read_training_table(data, [target], Reading(decimal, sheet), ignore or [], drop_missing)
    estimator = M5GPRegressor(
        primitives=next(iter(sets.values())),
        backend=devices[0],
        random_state=seed,
        generations=GENERATIONS if generations is None and not measures_sets else generations,
        population_size=population_size,
        search="terms" if configuration is None else "paper",
        configuration=configuration,
    )
    if measures_sets:
        from madgp.studies.comparison import accuracy

        errors = accuracy.operator_errors(devices[0], sets, operands, seed)
        r2 = accuracy.scores(estimator, sets, X, Y.iloc[:, 0], range(seed, seed + seeds))
        print_table(errors)
        print_table(accuracy.summary(r2))
        if plot:
            accuracy.draw(plot, errors, r2)
    elif not _compare_backends(devices, estimator, X, Y.iloc[:, 0], operands):
        raise typer.Exit(1)
