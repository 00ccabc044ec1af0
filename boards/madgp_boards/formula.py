"""One formula's circuit on a board, behind the board's UART."""

from bisect import bisect_left
from pathlib import Path
from typing import Any

from madgp_boards import bitstream
from madgp_boards.board import Board, BoardError
from madgp_boards.export import top_verilog
from madgp_boards.families import family_of
from madgp_boards.resources import Resources
from madgp_golden.row_wire import Label
from madgp_hdl.formula.cost import cost_of
from madgp_hdl.formula.netlist import Netlist
from madgp_hdl.formula.schedule import Schedule
from madgp_hdl.formula.units import DeepMad
from madgp_hdl.formula.verilog import link_verilog
from madgp_hdl.verilog import TOP

_LINK = Resources(luts=700, multipliers=0, block_rams=1)  # the UART, the frames and the server


def estimate(schedule: Schedule) -> Resources:
    cost = cost_of(schedule)
    circuit = cost.luts, DeepMad.multipliers * cost.products, cost.block_rams
    return Resources(*map(sum, zip(circuit, _LINK, strict=True)))


def fitting_interval(board: Board, netlist: Netlist, wanted: int | None) -> int:
    """That interval, or without one the shortest at which the board holds the circuit."""
    if board.platform is None:
        raise BoardError(f"{board.name} has no pins: use `madgp export --format verilog` instead")

    def shortages(interval: int) -> str:
        return "; ".join(estimate(Schedule(netlist, interval)).beyond(board.capacity))

    if not shortages(wanted or 1):
        return wanted or 1
    intervals = range(1, max(len(Schedule(netlist).mads), 1) + 1)  # at the last, there is one MAD
    place = bisect_left(intervals, True, key=lambda interval: not shortages(interval))
    if place == len(intervals):
        raise BoardError(
            f"{board.name} cannot hold this formula even on one MAD ({shortages(intervals[-1])}): "
            "--pick a smaller one, as `madgp info` lists them"
        )
    if wanted:
        raise BoardError(
            f"{board.name} cannot hold this formula at an interval of {wanted} "
            f"({shortages(wanted)}): --interval {intervals[place]} would fit"
        )
    return intervals[place]


def export(board: Board, schedule: Schedule, name: str, text: str, label: Label) -> dict[str, str]:
    """Each file's text by its name. `text` is the Verilog of the formula's module, `name`."""
    family = family_of(board)
    link = link_verilog(schedule, name, label, board.bit_clocks)
    return {"top.v": top_verilog(family), f"{TOP}.v": text + link, **family.files()}


def build(
    board: Board,
    schedule: Schedule,
    label: Label,
    folder: Path,
    seed: int,
    watch: bitstream.Watcher,
) -> dict[str, Any]:
    """Build what was exported to `folder`, and return what report.json then holds."""
    facts = {
        "primitives": label.primitives,
        "fingerprint": label.fingerprint,
        "inputs": label.inputs,
        "interval": schedule.interval,
        "mads": len(schedule.mads),
        "latency": schedule.latency,
        "estimated_luts": estimate(schedule).luts,
    }
    fewer = f"--interval {2 * schedule.interval}"
    return bitstream.run_tools(board, "the formula", facts, fewer, folder, seed, watch)
