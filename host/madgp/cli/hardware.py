"""The commands that make and emulate a board's design."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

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
Cores = Annotated[int | None, typer.Option(help="By default, those that do a search soonest.")]
Clusters = Annotated[
    int | None, typer.Option(min=1, help="Each runs a program of its own. By default, of 8 cores.")
]
LinkName = Annotated[str, typer.Option(help="uart, or ethernet where the board has it.")]
BoardAddress = Annotated[
    str | None, typer.Option(help="The board's IP or IP:PORT. The default is 192.168.1.50:7654.")
]
Clock = Annotated[int | None, typer.Option(min=10, max=1000, help="MHz, in place of the board's.")]
Folder = Annotated[Path, typer.Option(help="The folder to write to.")]


def verilog(
    board: BoardName,
    out: Folder,
    primitives: SetName = None,
    cores: Cores = None,
    clock: Clock = None,
    mad: Annotated[str, typer.Option(help="soft, or a hard block: versal or agilex.")] = "soft",
    clusters: Clusters = None,
    link: LinkName = "uart",
    address: BoardAddress = None,
    name: Annotated[str | None, typer.Option(help="For the modules and files, not madgp.")] = None,
    part: Annotated[str | None, typer.Option(help="The chip of the generic board.")] = None,
    testbench: Annotated[
        bool, typer.Option("--testbench", help="Also write a self-checking bench in Verilog.")
    ] = False,
    force: Force = False,
    model: BoardModel = None,
    pick: Pick = None,
    inputs: Inputs = None,
    interval: BoardInterval = None,
) -> None:
    """Write a board's Verilog, constraints, build script and FuseSoC core."""
    extras = _Extras(clusters, link, address, name, part, testbench)
    if circuit := circuits.chosen(model, pick, primitives, inputs, cores, interval, mad):
        extras.refuse()
        circuits.write(circuit, interval, board, clock, out, force)
        return
    with _chosen(board, primitives, cores, extras, clock, mad) as (target, design):
        from madgp.backends.accelerator.dialogue import dialogue
        from madgp_boards.export import export

        files = export(target, design, dialogue(design) if testbench else ())
        write_files(out, files, force)
        cost = f"; by estimate, {target.estimate(design)}" if mad == "soft" else ""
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
    clusters: Clusters = None,
    link: LinkName = "uart",
    address: BoardAddress = None,
    seed: Annotated[int, typer.Option(min=1, help="For the placer.")] = 1,
    force: Force = False,
    model: BoardModel = None,
    pick: Pick = None,
    inputs: Inputs = None,
    interval: BoardInterval = None,
) -> None:
    """Make an ECP5 board's bitstream, top.bit, and print the report.json that describes it."""
    extras = _Extras(clusters, link, address)
    if circuit := circuits.chosen(model, pick, primitives, inputs, cores, interval):
        extras.refuse()
        circuits.build(circuit, interval, board, clock, out, force, seed)
        return
    with _chosen(board, primitives, cores, extras, clock) as (target, design):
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
    clusters: Clusters = None,
    link: LinkName = "uart",
    real_baud: Annotated[
        bool, typer.Option("--real-baud", help="Give each bit the board's own count of clocks.")
    ] = False,
    model: BoardModel = None,
    pick: Pick = None,
    inputs: Inputs = None,
    interval: BoardInterval = None,
) -> None:
    """Serve a board's simulated design on this machine, and print its PORT for fpga:PORT."""
    if os.name != "posix" and link == "uart":
        raise MadgpError("this system has no pseudo-terminals: use --backend sim instead")
    extras = _Extras(clusters, link)
    if circuit := circuits.chosen(model, pick, primitives, inputs, cores, interval):
        extras.refuse()
        circuits.emulate(circuit, interval, board, real_baud)
    with _chosen(board, primitives, cores, extras) as (target, design):
        if target.platform is None:
            raise MadgpError(f"{target.name} has no UART to emulate: use --backend sim instead")
        if problem := target.misfit(design):
            print(f"Warning: {problem}.", file=sys.stderr)
    announce = partial(print, flush=True)
    if target.address:
        from madgp.backends.accelerator import ethernet_emulator

        ethernet_emulator.serve(ethernet_emulator.EthernetEmulator(design), announce)
    from madgp.backends.accelerator.emulator import Emulator, serve
    from madgp_hdl.uart import FEWEST_BIT_CLOCKS

    serve(Emulator(design, target.bit_clocks if real_baud else FEWEST_BIT_CLOCKS), announce)


class _Extras(NamedTuple):
    """The options that only an accelerator has, by their names."""

    clusters: int | None = None
    link: str = "uart"
    address: str | None = None
    name: str | None = None
    part: str | None = None
    testbench: bool = False

    def refuse(self) -> None:
        for option, default in self._field_defaults.items():
            if getattr(self, option) != default:
                raise MadgpError(
                    f"--{option} is for the cores: leave it out, or see `madgp export --help`"
                )

    def applied_to(self, board: Board) -> Board:
        from madgp_boards.network import Address

        if self.link not in ("uart", "ethernet"):
            raise MadgpError(f"unknown link {self.link!r}: choose from uart, ethernet")
        if self.link == "ethernet":
            try:
                address = Address() if self.address is None else Address.parse(self.address)
            except ValueError as error:
                raise MadgpError(f"--address takes IP or IP:PORT ({error})") from error
            board = replace(board, address=address)
        elif self.address is not None:
            raise MadgpError("--address is for Ethernet: add --link ethernet")
        module = board.module if self.name is None else self.name
        return replace(board, module=module, part=board.part if self.part is None else self.part)


@contextmanager
def _chosen(
    board: str,
    primitives: str | None,
    cores: int | None,
    extras: _Extras,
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
            target = extras.applied_to(find_board(board))
            target = at_clock(target, clock) if clock else target
            yield target, target.design(recipes, cores, MADS[mad], extras.clusters)
        except BoardError as error:
            raise MadgpError(str(error)) from error
