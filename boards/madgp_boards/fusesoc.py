"""The core file by which FuseSoC takes a design into another, lints it and simulates it."""

from collections.abc import Sequence
from typing import Any

import yaml

from madgp_boards.block import is_for_quartus
from madgp_boards.board import Board
from madgp_hdl.design import Design


def core_file(board: Board, design: Design, names: Sequence[str]) -> str:
    """The default target is the accelerator's module alone, without a board's top level."""
    name = board.module

    def sources(*files: str) -> dict[str, Any]:
        return {"files": list(files), "file_type": "verilogSource"}

    def target(toplevel: str, *filesets: str, **tools: Any) -> dict[str, Any]:
        choice = {"default_tool": next(iter(tools)), "tools": tools} if tools else {}
        return {"filesets": list(filesets), "toplevel": toplevel, **choice}

    filesets = {"rtl": sources(f"{name}.v")}
    targets = {
        "default": target(name, "rtl"),
        "lint": target(name, "rtl", verilator={"mode": "lint-only"}),
    }
    if f"{name}_tb.v" in names:
        filesets["tb"] = sources(f"{name}_tb.v")
        targets["sim"] = target(f"{name}_tb", "rtl", "tb", icarus={"iverilog_options": ["-g2012"]})
    if board.part:
        filesets["timing"] = {"files": [f"{name}.sdc"], "file_type": "SDC"}
        tools: dict[str, Any] = {"vivado": {"part": board.part, "pnr": "none"}}
        if is_for_quartus(design):
            tools = {"quartus": {"family": "Agilex 7", "device": board.part, "pnr": "none"}}
        targets["synth"] = target(name, "rtl", "timing", **tools)
    core = {
        "name": f"madgp:accelerator:{name}:0",
        "description": f"{design}, with the recipes {design.primitives.fingerprint}",
        "filesets": filesets,
        "targets": targets,
    }
    return "CAPI=2:\n" + yaml.safe_dump(core, sort_keys=False)
