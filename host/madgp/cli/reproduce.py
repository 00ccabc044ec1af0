"""`madgp reproduce`: one command for each published result."""

from typing import Annotated, Any

import typer

from madgp.cli.printing import print_table
from madgp.cli.sets import chosen_sets
from madgp.cli.studies import RESULTS, Every, Folder, Generations, Jobs, Out, Seeds, open_suite
from madgp.errors import MadgpError

Sets = Annotated[
    list[str] | None,
    typer.Option(
        help="A set, or a Python file that defines PRIMITIVES. Repeat it for several. Default: all."
    ),
]

app = typer.Typer(help="Repeat the studies of the two papers.", no_args_is_help=True)


@app.command()
def errors(
    primitives: Sets = None,
    operands: Annotated[int, typer.Option(min=100, max=10_000_000)] = 1_000_000,
    out: Out = RESULTS,
) -> None:
    """Table 1 of Crary et al. for every set, with the largest errors beside it."""
    from madgp.studies.benchmarks import primitive_errors
    from madgp.studies.benchmarks.runs import complete

    runs = complete(primitive_errors.tasks(_find_sets(primitives), operands), out / "errors.csv")
    print_table(runs.drop(columns=["code", "operands"]))
    primitive_errors.draw(runs, out / "errors.png")


@app.command()
def crary(
    data: Folder = None,
    primitives: Sets = None,
    seeds: Annotated[int, typer.Option(min=1, help="The paper has 100.")] = 20,
    generations: Generations = None,
    every: Every = 1,
    jobs: Jobs = 1,
    out: Out = RESULTS,
) -> None:
    """Crary et al.'s study on the mad15 suite: each set against exact functions."""
    from madgp.studies.benchmarks import crary
    from madgp.studies.benchmarks.runs import complete

    suite = open_suite("mad15", data, out, every)
    tasks = crary.tasks(suite, _find_sets(primitives), seeds, generations)
    runs = complete(tasks, out / "crary.csv", jobs)
    problems = crary.by_problem(runs)
    problems.to_csv(out / "crary-problems.csv", index=False)
    print_table(crary.accuracy(problems))
    print_table(crary.rates(runs))
    crary.draw(problems, out / "crary.png")


@app.command()
def m5gp(
    data: Folder = None,
    configuration: Annotated[
        list[int] | None, typer.Option(min=1, max=12, help="Repeat it for several. Default: all.")
    ] = None,
    seeds: Seeds = 1,
    every: Every = 1,
    max_rows: Annotated[int, typer.Option(min=20, help="Most training rows.")] = 10_000,
    backend: str = "auto",
    jobs: Jobs = 1,
    out: Out = RESULTS,
) -> None:
    """M5GP's twelve configurations on the blackbox suite, beside the published figures."""
    from madgp.studies.benchmarks import m5gp
    from madgp.studies.benchmarks.runs import complete

    suite = open_suite("blackbox", data, out, every, max_rows=max_rows)
    tasks = m5gp.tasks(suite, configuration or [], seeds, backend)
    runs = complete(tasks, out / "m5gp.csv", jobs)
    summary = m5gp.summarise(runs)
    print_table(summary.reset_index())
    m5gp.draw(summary, out / "m5gp.png")


def _find_sets(texts: list[str] | None) -> list[Any]:
    from madgp.formulas.primitives import find_primitives
    from madgp_golden import sets

    found = map(find_primitives, chosen_sets(texts or sets.NAMES).values())
    if recipes := [each for each in found if not isinstance(each, str)]:
        return recipes
    raise MadgpError("sets are measured beside exact functions: name one with MADs, such as mad04")
