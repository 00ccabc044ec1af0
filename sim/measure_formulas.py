"""Fits the prices in `madgp_hdl.formula.cost` to nextpnr's counts for random formulas.

Run it as `python sim/measure_formulas.py [COUNT]`. Each formula takes about ten seconds.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from formulas import model_of, random_discriminant, random_formulas
from scipy.optimize import nnls

from madgp.exports.circuit import NAME, Circuit
from madgp.exports.verilog import module
from madgp_boards.bitstream import yowasp
from madgp_boards.families.ecp5 import ECP5_SYNTHESIS
from madgp_golden.operators import Op
from madgp_hdl.formula.cost import parts

OPERATORS = [op.label for op in Op] + ["add", "mul"] * 3


def random_circuit(seed):
    rng = np.random.default_rng(seed)
    outputs, primitives = rng.choice([1, 1, 2]), rng.choice(["mad04", "mad04", "mad10"])
    operators = rng.choice(OPERATORS, rng.integers(outputs, 7 if primitives == "mad04" else 4))
    classes = random_discriminant(rng, rng.integers(2, 4), outputs) if seed % 8 == 7 else None
    inputs, interval = rng.choice(["float32"] * 3 + ["int16"]), rng.choice([1, 1, 1, 2, 5, 16])
    model = model_of(
        random_formulas(rng, operators, outputs), primitives, [(-999, 999)] * 3, classes
    )
    return Circuit(model, inputs=str(inputs), interval=int(interval))


def counted(circuit):
    """nextpnr's cells, which placing does not change."""
    with TemporaryDirectory() as folder:
        Path(folder, "top.v").write_text(module(circuit))
        synthesis = f"read_verilog top.v; {ECP5_SYNTHESIS} -top {NAME} -json top.json"
        packing = "--85k --json top.json --out-of-context --pack-only --report report.json"
        for tool, *options in (["yosys", "-p", synthesis], ["nextpnr-ecp5", *packing.split()]):
            subprocess.run([*yowasp(tool), *options], cwd=folder, check=True, capture_output=True)
        cells = json.loads(Path(folder, "report.json").read_text())["utilization"]
    return {name: cell["used"] for name, cell in cells.items()}


def fitted(circuits, luts):
    """The prices with the least relative error."""
    table = pd.DataFrame([parts(circuit.schedule) for circuit in circuits]).fillna(0)
    prices, _ = nnls(table.div(luts, axis=0), np.ones(len(luts)))
    return dict(zip(table, prices.round(2).tolist(), strict=True))


if __name__ == "__main__":
    circuits, luts = list(map(random_circuit, range(int([*sys.argv, 48][1])))), []
    for circuit in circuits:
        luts.append(counted(circuit)["TRELLIS_COMB"])
        print(f"{luts[-1]:6} LUTs, {circuit.cost.luts:6} by the present prices", flush=True)
    print(fitted(circuits, luts))
