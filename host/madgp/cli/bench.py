"""`madgp bench`: the speed of evaluation, the scaling of whole fits, and scores on data sets."""

import ast
import json
import math
import sys
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from madgp.cli.printing import print_table
from madgp.cli.sets import chosen_set, chosen_sets
from madgp.cli.studies import RESULTS, Every, Folder, Generations, Jobs, Out, Seeds, open_suite
from madgp.errors import MadgpError, needing_extra

Rounds = Annotated[int, typer.Option(min=1, help="The quickest one counts.")]

app = typer.Typer(invoke_without_command=True)


@app.callback()
def speed(
    context: typer.Context,
    primitives: Annotated[
        list[str] | None, typer.Option(help="Repeat it for several sets. Default: mad10.")
    ] = None,
    rows: Annotated[
        list[int] | None,
        typer.Option(
            min=1, max=100_000, help="Repeat it for several sizes. Default: 1000 and 10000."
        ),
    ] = None,
    formulas: Annotated[int, typer.Option(min=1, max=1000)] = 110,
    rounds: Rounds = 50,
) -> None:
    """Measure the speed of evaluation beside Operon's, or run another benchmark."""
    if context.invoked_subcommand:
        return
    from madgp.backends import cuda, open_backend
    from madgp.formulas.primitives import find_primitives
    from madgp.studies.benchmarks import operon
    from madgp.studies.benchmarks.speed import Workload, compare

    sets = chosen_sets(primitives or ["mad10"])
    backends = {name: open_backend("cpu", find_primitives(each)) for name, each in sets.items()}
    lines: list[dict[str, object]] = []
    for count in rows or [1000, 10_000]:
        workload = Workload.random(formulas, count)
        evaluators = {f"cpu, {name}": workload.evaluator(each) for name, each in backends.items()}
        try:
            evaluators["pyoperon"] = operon.evaluator(workload.formulas, workload.table)
        except MadgpError as error:
            if not lines:
                print(f"madgp: {error}", file=sys.stderr)
        lines += compare(workload, evaluators, rounds, peer="pyoperon")
    print_table(lines)
    if cuda.obstacle() is None:
        gpu()


@app.command()
def gpu(
    primitives: str = "mad10",
    scale: Annotated[
        float, typer.Option(min=1e-4, max=1, help="Shrinks the rows, generations and effort.")
    ] = 1.0,
) -> None:
    """Measure a GPU beside one CPU core. Plain `madgp bench` does so too if it finds a GPU."""
    from madgp.formulas.primitives import find_primitives
    from madgp.studies.benchmarks.gpu import Benchmark

    benchmark = Benchmark(find_primitives(chosen_set(primitives)), scale)
    print_table(list(benchmark.cases()))
    print_table(benchmark.kernels)


@app.command()
def scaling(
    rows: Annotated[int, typer.Option(min=100, max=1_000_000)] = 10_000,
    threads: Annotated[int, typer.Option(min=2)] = 2,
    generations: Generations = None,
    rounds: Rounds = 3,
) -> None:
    """Time whole fits on more threads, and on ten times the rows. It needs idle cores."""
    from madgp.studies.benchmarks.scaling import measure

    print_table(measure(rows, threads, generations, rounds))


@app.command()
def waits(
    scale: Annotated[
        float, typer.Option(min=1e-3, max=1, help="Shrinks the rows, and the fits' effort.")
    ] = 1.0,
    only: Annotated[
        list[str] | None,
        typer.Option(help="first-fit, commands, files, outputs, row or evaluation. Repeat it."),
    ] = None,
    mad15: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help="That suite's folder, to race Operon on it too."
        ),
    ] = None,
    rounds: Rounds = 3,
) -> None:
    """Time what users wait for, each beside a yardstick, and again on ten times the input."""
    from madgp.estimators.parameters import check_choice
    from madgp.studies.benchmarks.race import race
    from madgp.studies.benchmarks.suites import Suite
    from madgp.studies.benchmarks.waits import PARTS, measure

    for part in only or ():
        check_choice("part", part, PARTS)
    for part in only or PARTS:
        print_table(measure(part, scale, rounds))
    if mad15:
        runs = race(Suite("mad15", mad15))
        print_table(runs)
        print(f"In the median, Operon takes {runs['ratio'].median():.3g} times as long.")


@app.command()
def offload(
    board: Annotated[
        list[str] | None, typer.Option(help="Repeat it for several boards. Default: all.")
    ] = None,
    primitives: str = "mad04",
    generations: Annotated[int, typer.Option(min=1)] = 600,
    samples: Annotated[int, typer.Option(min=1, help="The generations to simulate.")] = 10,
) -> None:
    """Project the time of a search on the example, for each board and link."""
    from madgp.examples import pendulums
    from madgp.formulas.primitives import find_primitives, require_recipes

    recipes = require_recipes(find_primitives(chosen_set(primitives)), "fpga")
    with needing_extra("hdl"):
        from madgp.studies.benchmarks.offload import project
        from madgp_boards import NAMES, BoardError, find_board
    try:
        boards = [each for each in map(find_board, board or NAMES) if each.platform]
    except BoardError as error:
        raise MadgpError(str(error)) from error
    if not (lines := list(project(pendulums().to_numpy(), boards, recipes, generations, samples))):
        raise MadgpError(f"no such board has a link and holds a core of {recipes.name}")
    print_table(lines)
    note = "Waits and kB are for one generation. No physical board has confirmed these times."
    print(note, file=sys.stderr)


@app.command()
def units(seeds: Seeds = 1, jobs: Jobs = 1, out: Out = RESULTS) -> None:
    """Count the laws of physics that are found without their units, and with them."""
    from madgp.studies.benchmarks.runs import complete
    from madgp.studies.benchmarks.units import tasks

    runs = complete(tasks(seeds), out / "units.csv", jobs).groupby("units")
    print_table(
        runs.agg(
            runs=("found", "size"), found=("found", "sum"), cpu_s=("cpu_s", "median")
        ).reset_index()
    )


class SuiteName(StrEnum):
    blackbox = auto()
    truth = auto()
    mad15 = auto()
    classes = auto()


@app.command()
def score(
    suite: SuiteName,
    data: Folder = None,
    seeds: Seeds = 1,
    every: Every = 1,
    noise: Annotated[
        float, typer.Option(min=0, help="For truth: a share of the target's RMS.")
    ] = 0,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="An estimator's parameter."),
    ] = None,
    operon: Annotated[bool, typer.Option("--operon", help="Run Operon as well.")] = False,
    jobs: Jobs = 1,
    out: Out = RESULTS,
) -> None:
    """Score the estimator on a suite of problems. Prints one line of JSON for each method."""
    from madgp.studies.benchmarks import score
    from madgp.studies.benchmarks.runs import complete

    if noise and suite != SuiteName.truth:
        raise MadgpError("only the truth suite takes noise: leave out --noise")
    problems = open_suite(suite.value, data, out, every, noise=noise)
    # Operon goes first, so that its absence shows at once.
    tasks = [*score.tasks(problems, "operon", {}, seeds)] if operon else []
    tasks += score.tasks(problems, "madgp", dict(map(_setting, settings or [])), seeds)
    runs = complete(tasks, out / f"{suite}.csv", jobs)
    for method, own in runs.groupby("method"):
        summary = score.summarise(own, problems).items()
        figures = {name: round(float(x), 4) for name, x in summary if not math.isnan(x)}
        print(json.dumps({"method": method} | figures))
    score.draw(runs, problems, out / f"{suite}.png")


def _setting(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not equals:
        raise MadgpError(f"--set takes KEY=VALUE, such as primitives=mad04, not {text!r}")
    try:
        return key, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return key, chosen_set(value) if key == "primitives" else value
