"""The commands that make and emulate a board's design."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from madgp.cli import circuits, sets
from madgp.cli.building import Force, watching, write_files
from madgp.cli.circuits import BoardInterval, BoardModel, Inputs
from madgp.cli.options import Pick
from madgp.errors import MadgpError, needing_extra

if TYPE_CHECKING:
    from madgp_boards import Board
    from madgp_hdl.design import Design

BoardName = Annotated[
    str, typer.Option(help="A board such as ulx3s-85f, or a Python file that defines BOARD.")
]
SetName = Annotated[
    str | None, typer.Option(help=f"{sets.HELP}. The default is mad10, or that of --model.")
]
Cores = Annotated[int | None, typer.Option(help="By default, as many as the board holds.")]
Clock = Annotated[int | None, typer.Option(min=10, max=1000, help="MHz, in place of the board's.")]
Folder = Annotated[Path, typer.Option(help="The folder to write to.")]


def verilog(
    board: BoardName,
    out: Folder,
    primitives: SetName = None,
    cores: Cores = None,
    clock: Clock = None,
    mad: Annotated[str, typer.Option(help="soft, or a hard block: versal or agilex.")] = "soft",
    force: Force = False,
    model: BoardModel = None,
    pick: Pick = None,
    inputs: Inputs = None,
    interval: BoardInterval = None,
) -> None:
    """Write a board's Verilog, constraints and build script."""
    if circuit := circuits.chosen(model, pick, primitives, inputs, cores, interval, mad):
        circuits.write(circuit, interval, board, clock, out, force)
        return
    with _chosen(board, primitives, cores, clock, mad) as (target, design):
        from madgp_boards.export import export
        from madgp_boards.resources import estimate

        files = export(target, design)
        write_files(out, files, force)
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
    primitives: SetName = None,
    cores: Cores = None,
    clock: Clock = None,
    seed: Annotated[int, typer.Option(min=1, help="For the placer.")] = 1,
    force: Force = False,
    model: BoardModel = None,
    pick: Pick = None,
    inputs: Inputs = None,
    interval: BoardInterval = None,
) -> None:
    """Make an ECP5 board's bitstream, top.bit, and print the report.json that describes it."""
    if circuit := circuits.chosen(model, pick, primitives, inputs, cores, interval):
        circuits.build(circuit, interval, board, clock, out, force, seed)
        return
    with _chosen(board, primitives, cores, clock) as (target, design):
        from madgp_boards import bitstream
        from madgp_boards.export import export

        bitstream.check_buildable(target, design)
        with needing_extra("build"):
            bitstream.tool_versions()
        print(f"Building {design} for {target.name}.", file=sys.stderr)
        write_files(out, export(target, design), force, also=bitstream.PRODUCTS)

        with watching() as watch:
            report = bitstream.build(target, design, out, seed, watch)
    print(json.dumps(report, indent=2))


def emulate(
    board: BoardName,
    primitives: SetName = None,
    cores: Cores = None,
    real_baud: Annotated[
        bool, typer.Option("--real-baud", help="Give each bit the board's own count of clocks.")
    ] = False,
    model: BoardModel = None,
    pick: Pick = None,
    inputs: Inputs = None,
    interval: BoardInterval = None,
) -> None:
    """Serve a board's simulated design on a pseudo-terminal, for --backend fpga:PATH."""
    if os.name != "posix":
        raise MadgpError("this system has no pseudo-terminals: use --backend sim instead")
    if circuit := circuits.chosen(model, pick, primitives, inputs, cores, interval):
        circuits.emulate(circuit, interval, board, real_baud)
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
    board: str,
    primitives: str | None,
    cores: int | None,
    clock: int | None = None,
    mad: str = "soft",
) -> Iterator[tuple[Board, Design]]:
    """The board and its design. Within the block, a board's errors become madgp's."""
    from madgp.formulas.primitives import find_primitives, require_recipes

    with needing_extra("hdl"):
        from madgp_boards import BoardError, find_board
        from madgp_boards.families import at_clock
        from madgp_hdl.hard_mads import MADS

        if mad not in MADS:
            raise MadgpError(f"unknown MAD {mad!r}: choose from {', '.join(MADS)}")
        recipes = require_recipes(find_primitives(sets.chosen_set(primitives or "mad10")), "fpga")
        try:
            target = find_board(board)
            target = at_clock(target, clock) if clock else target
            yield target, target.design(recipes, cores, MADS[mad])
        except BoardError as error:
            raise MadgpError(str(error)) from error
