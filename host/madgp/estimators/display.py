"""What a person sees: the progress of a run, and the front as a table."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import pandas as pd
from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from madgp.search.base import Progress
from madgp.search.running import UNTIL_STOPPED, Report

_LINE_SECONDS = 2.0


def _status(now: Progress, planned: int) -> str:
    total = "" if planned == UNTIL_STOPPED else f"/{planned}"
    return f"generation {now.generation}{total}, size {now.size}, error {now.error:.3g}"


@contextmanager
def reporter(verbose: int) -> Iterator[Report | None]:
    """A bar on a terminal, and elsewhere a line now and then. Both go to standard error."""
    if not verbose:
        yield None
        return
    console, due = Console(stderr=True), 0.0
    columns = progress.BarColumn(20), progress.TimeElapsedColumn(), "{task.description}"
    bar = progress.Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("starting (the first run ever also compiles)", total=None)

    def report(now: Progress, planned: int) -> None:
        nonlocal due
        if console.is_terminal:
            bar.update(
                task, completed=now.generation, total=planned, description=_status(now, planned)
            )
        elif time.monotonic() >= due or now.generation == planned:
            due = time.monotonic() + _LINE_SECONDS
            print(_status(now, planned), file=sys.stderr)

    with bar if console.is_terminal else nullcontext():
        yield report


def print_front(front: pd.DataFrame, counts: pd.DataFrame | None = None) -> None:
    """`counts` has more columns for the same rows."""
    counts = front[[]] if counts is None else counts
    titles = "", "#", "size", "error", *counts
    numbers = (Column(title, justify="right", no_wrap=True) for title in titles)
    table = Table(*numbers, Column("formula", overflow="fold"), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in front.itertuples():
        cells = ["*" * row.chosen, str(row.Index), str(row.size), f"{row.error:.3g}"]
        cells += ["-" if pd.isna(count) else f"{count:,.0f}" for count in counts.loc[row.Index]]
        table.add_row(*map(Text, [*cells, row.formula]), style="bold" if row.chosen else None)
    console = Console()
    if not (console.is_terminal or console.is_jupyter):
        console.width = 100
    console.print(table)
