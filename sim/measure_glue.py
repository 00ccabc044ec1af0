"""What a core costs besides its MADs: Yosys's ECP5 cells for one whose MADs are hard blocks."""

import json
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from madgp_boards.bitstream import yowasp
from madgp_boards.families.ecp5 import ECP5_SYNTHESIS
from madgp_golden.sets import primitive_set
from madgp_hdl.core import Core
from madgp_hdl.design import Design
from madgp_hdl.hard_mads import HARD_MODULE, AgilexMad, StandIn
from madgp_hdl.verilog import TOP, to_verilog

LUTS = {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6}

for name in ("mad04", "mad10", "mad16"):
    design = Design(primitive_set(name), row_words=4096, mad=AgilexMad)
    with TemporaryDirectory() as folder:
        Path(folder, "mad.v").write_text(to_verilog(StandIn(), HARD_MODULE))
        Path(folder, "core.v").write_text(to_verilog(Core(design), TOP))
        script = (
            f"read_verilog -lib mad.v; read_verilog core.v; {ECP5_SYNTHESIS} -top {TOP}; "
            "tee -o cells.json stat -json"
        )
        subprocess.run([*yowasp("yosys"), "-q", "-p", script], cwd=folder, check=True)
        statistics = json.loads(Path(folder, "cells.json").read_text())
    cells = Counter(statistics["design"]["num_cells_by_type"])
    luts = sum(cells[cell] * size for cell, size in LUTS.items())
    print(
        f"{name}: {design.mads} MADs, {luts} LUTs, {cells['TRELLIS_FF']} flip-flops, "
        f"{cells['MULT18X18D']} multipliers, {cells['DP16KD']} block RAMs",
        flush=True,
    )
