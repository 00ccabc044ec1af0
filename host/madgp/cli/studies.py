"""What `madgp bench score` and `madgp reproduce` share: their options, and where the data is."""

from pathlib import Path
from typing import Annotated, Any

import typer

from madgp.errors import MadgpError

RESULTS = Path("madgp-results")

Folder = Annotated[
    Path | None,
    typer.Argument(
        exists=True, file_okay=False, help="The suite's folder. Only blackbox can do without."
    ),
]
Out = Annotated[
    Path,
    typer.Option(file_okay=False, help="A folder for the plot and the runs, which are resumed."),
]
Every = Annotated[int, typer.Option(min=1, metavar="N", help="Take only every Nth problem.")]
Seeds = Annotated[int, typer.Option(min=1, max=10, help="How many of SRBench's seeds.")]
Generations = Annotated[int | None, typer.Option(min=1, help="Default: the search's own.")]
Jobs = Annotated[
    int, typer.Option(min=1, metavar="N", help="Fits at a time. Joules are measured only with 1.")
]


def open_suite(name: str, folder: Path | None, out: Path, every: int, **options: Any) -> Any:
    """In the folder that the user named, or else PMLB's problems, fetched into `out`."""
    from madgp.studies.benchmarks import download, suites

    if not folder and name != "blackbox":
        raise MadgpError(f"name the {name} suite's folder: docs/benchmarks.md says where to get it")
    return suites.Suite(name, folder or download.blackbox(out / "pmlb"), every, **options)
