"""What `export`, `predict`, `verilog`, `build` and `emulate` do with a model's circuit."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from madgp.cli.building import watching, write_files
from madgp.cli.sets import load_model
from madgp.errors import MadgpError, needing_extra

if TYPE_CHECKING:
    from madgp.exports.circuit import Circuit
    from madgp.models.model import Model
    from madgp_boards import Board

PANEL = "A formula's circuit"
BoardModel = Annotated[
    Path | None,
    typer.Option(help="A saved model, to take the place of the cores.", rich_help_panel=PANEL),
]
Inputs = Annotated[
    str | None,
    typer.Option(
        help="float32 (the default), or int16, uint12 and the like.", rich_help_panel=PANEL
    ),
]
BoardInterval = Annotated[
    int | None,
    typer.Option(help="Clocks for a row. By default, the fewest that fit.", rich_help_panel=PANEL),
]


def _describe(circuit: Circuit) -> None:
    from madgp.exports.verilog import distance, summary

    print(summary(circuit), *distance(circuit), sep="\n", file=sys.stderr)


def export(model: Model, options: dict[str, Any], bench: Path | None, force: bool) -> None:
    from madgp.exports.circuit import Circuit
    from madgp.exports.testbench import testbench
    from madgp.exports.verilog import module

    circuit = Circuit(model, **options)
    text = module(circuit)
    if bench:
        write_files(bench, {f"{circuit.name}.v": text} | testbench(circuit), force)
    _describe(circuit)
    if circuit.mad != "soft":
        note = f"Warning: the {circuit.mad} MAD has never been through its vendor's tools."
        print(note, file=sys.stderr)
    print(text, end="")


@contextmanager
def predictor(estimator: Any, port: str) -> Iterator[Callable[[Any], Any]]:
    """In place of the estimator's `predict` or `transform`, from a board."""
    from madgp.exports.deployed import Deployed

    with needing_extra("fpga"):
        from madgp.backends.accelerator.fpga import open_port
    model = estimator.model_

    def predict(board: Deployed, X: Any) -> Any:
        matrix = estimator.layout_.matrix(X, type(estimator).__name__).astype(float)
        words = board.results(matrix, X.index)
        return estimator.classes_[words] if model.discriminant else words.view("f4").astype(float)

    with closing(open_port(port)) as link:
        yield partial(predict, Deployed(link, model))


def chosen(
    model: Path | None,
    pick: int | None,
    primitives: str | None,
    inputs: str | None,
    cores: int | None,
    interval: int | None,
    mad: str = "soft",
) -> Circuit | None:
    """The circuit that a board's options ask for, if they do."""
    if model is None:
        if (pick, inputs, interval) != (None, None, None):
            raise MadgpError("--pick, --inputs and --interval are for a formula: add --model")
        return None
    from madgp.exports.circuit import Circuit

    if cores is not None:
        raise MadgpError("a formula has no cores: to make it smaller, use --interval")
    if mad != "soft":
        raise MadgpError("no board has hard MADs: use --mad with `madgp export --format verilog`")
    found = load_model(model, pick, primitives).model_
    return Circuit(found, inputs=inputs or "float32", interval=1 if interval is None else interval)


@contextmanager
def _placed(
    circuit: Circuit, interval: int | None, board: str, clock: int | None = None
) -> Iterator[tuple[Board, Circuit]]:
    """The board, and the circuit at an interval that fits it. A board's errors become madgp's."""
    circuit.check()
    with needing_extra("hdl"):
        from madgp_boards import BoardError, find_board
        from madgp_boards.families import at_clock
        from madgp_boards.formula import fitting_interval
    try:
        target = find_board(board)
        target = at_clock(target, clock) if clock else target
        fitting = fitting_interval(target, circuit.schedule.netlist, interval)
        circuit = replace(circuit, interval=fitting)
        _describe(circuit)
        yield target, circuit
    except BoardError as error:
        raise MadgpError(str(error)) from error


def _files(board: Board, circuit: Circuit) -> dict[str, str]:
    from madgp.exports.verilog import module
    from madgp_boards import formula

    return formula.export(board, circuit.schedule, circuit.name, module(circuit), circuit.label)


def write(
    circuit: Circuit, interval: int | None, board: str, clock: int | None, out: Path, force: bool
) -> None:
    with _placed(circuit, interval, board, clock) as (target, circuit):
        write_files(out, files := _files(target, circuit), force)
    print(*(out / name for name in files), sep="\n")


def build(
    circuit: Circuit,
    interval: int | None,
    board: str,
    clock: int | None,
    out: Path,
    force: bool,
    seed: int,
) -> None:
    with _placed(circuit, interval, board, clock) as (target, circuit):
        from madgp_boards import bitstream, formula

        bitstream.ecp5_of(target)
        with needing_extra("build"):
            bitstream.tool_versions()
        write_files(out, _files(target, circuit), force, also=bitstream.PRODUCTS)
        with watching() as watch:
            report = formula.build(target, circuit.schedule, circuit.label, out, seed, watch)
    print(json.dumps(report, indent=2))


def emulate(circuit: Circuit, interval: int | None, board: str, real_baud: bool) -> NoReturn:
    with _placed(circuit, interval, board) as (target, circuit):
        from madgp.backends.accelerator.emulator import serve
        from madgp.backends.circuit_emulator import CircuitEmulator
        from madgp.exports.verilog import module
        from madgp_hdl.formula.verilog import link_verilog
        from madgp_hdl.uart import FEWEST_BIT_CLOCKS

        bit_clocks = target.bit_clocks if real_baud else FEWEST_BIT_CLOCKS
        link = link_verilog(circuit.schedule, circuit.name, circuit.label, bit_clocks)
        emulator = CircuitEmulator(module(circuit) + link, bit_clocks)
    serve(emulator, lambda path: print(path, flush=True))
