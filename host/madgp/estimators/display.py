"""What a person sees: the progress of a run, and the front as a table."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial

import pandas as pd
from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from madgp.numerics.compiling import COMPILING, watching_compiler
from madgp.search.base import Progress
from madgp.search.running import UNTIL_STOPPED, Report

_LINE_SECONDS = 2.0


def _status(now: Progress, planned: int) -> str:
    total = "" if planned == UNTIL_STOPPED else f"/{planned}"
    return f"generation {now.generation}{total}, size {now.size}, error {now.error:.3g}"


class _Bar:
    """One line on a terminal, from the first news on. It leaves no trace."""

    def __init__(self, console: Console, stack: ExitStack) -> None:
        self._console, self._stack = console, stack

    @cached_property
    def _progress(self) -> progress.Progress:
        columns = progress.BarColumn(20), progress.TimeElapsedColumn(), "{task.description}"
        bar = progress.Progress(
            *columns, console=self._console, transient=True, redirect_stdout=False
        )
        bar.add_task("starting", total=None)
        return self._stack.enter_context(bar)

    def show(self, text: str, done: int = 0, total: int | None = None) -> None:
        (task,) = self._progress.task_ids
        self._progress.update(task, description=text, completed=done, total=total)


@contextmanager
def reporter(verbose: int) -> Iterator[Report | None]:
    """A bar on a terminal, and elsewhere a line now and then. Both go to standard error.

    The bar shows compiling even unasked, since that wait would look like a hang.
    """
    console, due = Console(stderr=True), 0.0

    def report(now: Progress, planned: int) -> None:
        nonlocal due
        if console.is_terminal:
            bar.show(_status(now, planned), now.generation, planned)
        elif time.monotonic() >= due or now.generation == planned:
            due = time.monotonic() + _LINE_SECONDS
            print(_status(now, planned), file=sys.stderr)

    with ExitStack() as stack:
        bar = _Bar(console, stack)
        if console.is_terminal:
            stack.enter_context(watching_compiler(partial(bar.show, COMPILING)))
            if verbose:
                bar.show("starting")
        yield report if verbose else None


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
