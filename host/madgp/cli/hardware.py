"""The commands that make and emulate a board's design."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from madgp.cli import sets
from madgp.errors import MadgpError, needing_extra

if TYPE_CHECKING:
    from madgp_boards import Board
    from madgp_hdl.design import Design

BoardName = Annotated[
    str, typer.Option(help="A board such as ulx3s-85f, or a Python file that defines BOARD.")
]
SetName = Annotated[str, typer.Option(help=f"{sets.HELP}.")]
Cores = Annotated[int | None, typer.Option(help="By default, as many as the board holds.")]
Clock = Annotated[int | None, typer.Option(min=10, max=1000, help="MHz, in place of the board's.")]
Folder = Annotated[Path, typer.Option(help="The folder to write to.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files of the same names.")]


def verilog(
    board: BoardName,
    out: Folder,
    primitives: SetName = "mad10",
    cores: Cores = None,
    clock: Clock = None,
    mad: Annotated[str, typer.Option(help="soft, or a hard block: versal or agilex.")] = "soft",
    force: Force = False,
) -> None:
    """Write a board's Verilog, constraints and build script."""
    with _chosen(board, primitives, cores, clock, mad) as (target, design):
        from madgp_boards.export import export
        from madgp_boards.resources import estimate

        files = export(target, design)
        _write(out, files, force)
        cost = f"; by estimate, {estimate(design)}" if mad == "soft" else ""
        print(f"Wrote {design}{cost}.", file=sys.stderr)
        if problem := target.misfit(design):
            print(f"Warning: {problem}.", file=sys.stderr)
    if mad != "soft":
        print(f"Warning: the {mad} MAD has never been through its vendor's tools.", file=sys.stderr)
    print(*(out / name for name in files), sep="\n")


def build(
    board: BoardName,
    out: Folder,
    primitives: SetName = "mad10",
    cores: Cores = None,
    clock: Clock = None,
    seed: Annotated[int, typer.Option(min=1, help="For the placer.")] = 1,
    force: Force = False,
) -> None:
    """Make an ECP5 board's bitstream, top.bit, and print the report.json that describes it."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    with _chosen(board, primitives, cores, clock) as (target, design):
        from madgp_boards import bitstream
        from madgp_boards.export import export

        bitstream.check_buildable(target, design)
        with needing_extra("build"):
            bitstream.tool_versions()
        print(f"Building {design} for {target.name}.", file=sys.stderr)
        _write(out, export(target, design), force, also=bitstream.PRODUCTS)

        columns = (
            SpinnerColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        )
        with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
            task, stages = progress.add_task(""), set()

            def watch(stage: str, line: str) -> None:
                if stage not in stages:
                    stages.add(stage)
                    progress.console.print(f"{stage}…")
                progress.update(task, description=line[:70])

            report = bitstream.build(target, design, out, seed, watch)
    print(json.dumps(report, indent=2))


def emulate(
    board: BoardName,
    primitives: SetName = "mad10",
    cores: Cores = None,
    real_baud: Annotated[
        bool, typer.Option("--real-baud", help="Give each bit the board's own count of clocks.")
    ] = False,
) -> None:
    """Serve a board's simulated design on a pseudo-terminal, for --backend fpga:PATH."""
    if os.name != "posix":
        raise MadgpError("this system has no pseudo-terminals: use --backend sim instead")
    with _chosen(board, primitives, cores) as (target, design):
        from madgp.backends.accelerator.emulator import Emulator, serve
        from madgp_hdl.uart import FEWEST_BIT_CLOCKS

        if target.platform is None:
            raise MadgpError(f"{target.name} has no UART to emulate: use --backend sim instead")
        if problem := target.misfit(design):
            print(f"Warning: {problem}.", file=sys.stderr)
        emulator = Emulator(design, target.bit_clocks if real_baud else FEWEST_BIT_CLOCKS)
    serve(emulator, lambda path: print(path, flush=True))


@contextmanager
def _chosen(
    board: str, primitives: str, cores: int | None, clock: int | None = None, mad: str = "soft"
) -> Iterator[tuple[Board, Design]]:
    """The board and its design. Within the block, a board's errors become madgp's."""
    from madgp.formulas.primitives import find_primitives, require_recipes

    with needing_extra("hdl"):
        from madgp_boards import BoardError, find_board
        from madgp_boards.families import at_clock
        from madgp_hdl.hard_mads import MADS

        if mad not in MADS:
            raise MadgpError(f"unknown MAD {mad!r}: choose from {', '.join(MADS)}")
        recipes = require_recipes(find_primitives(sets.chosen_set(primitives)), "fpga")
        try:
            target = find_board(board)
            target = at_clock(target, clock) if clock else target
            yield target, target.design(recipes, cores, MADS[mad])
        except BoardError as error:
            raise MadgpError(str(error)) from error


def _write(folder: Path, files: Mapping[str, str], force: bool, also: Iterable[str] = ()) -> None:
    """Refuses to change any of these files, or of those that are `also` about to be written."""
    for name in (*files, *also):
        path = folder / name
        is_same = name in files and path.is_file() and path.read_bytes() == files[name].encode()
        if path.exists() and not is_same and not force:
            raise MadgpError(f"{path} exists: choose another --out, or replace it with --force")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    (folder / "build.sh").chmod(0o755)
