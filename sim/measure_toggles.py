"""Runs the simulations in sim/ under Verilator's toggle coverage, and fails below `GOAL`.

Run it as `python sim/measure_toggles.py [-v]`. With -v it lists the signals that fall short.
A point is one bit of a named signal rising, or falling. All instances of a part count as one.
"""

import os
import re
import sys
from collections import defaultdict
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd
import pytest
import simulators

from madgp.backends.accelerator import verilator

GOAL = 0.95
_HARNESS = """\
#include "verilated_cov.cpp"
#include "{harness}"
EXPORT void write_toggles(Model* model, const char* path) {{
    model->context.coveragep()->write(path);
}}
"""


def named_only(verilog):
    """Verilator leaves out a name that begins with _. These are Yosys's, and views of fields."""
    verilog = re.sub(r"\\(\$\S+|\S*[.[]\S*) ", r"\\_\1 ", verilog)
    liteeth = r"(?ms)^module \w*liteeth\b.*?^endmodule"
    return re.sub(liteeth, r"/*verilator coverage_off*/\n\g<0>\n/*verilator coverage_on*/", verilog)


def run_tests(folder):
    """cocotb leaves a .dat file for each bench. The other simulators write theirs as they close."""
    compiled, numbers, cache = verilator.compiled, count(), verilator.cache_folder() / "toggles"
    cache.mkdir(exist_ok=True)

    def counting(label, choices, verilog, harness):
        wrapper = cache / harness
        wrapper.write_text(_HARNESS.format(harness=Path(verilator.__file__).with_name(harness)))
        library = compiled(label, choices, verilog, str(wrapper))
        destroy = library.destroy

        def write_and_destroy(model):
            if model:
                library.write_toggles(model, bytes(folder / f"{next(numbers)}.dat"))
            destroy(model)

        library.destroy = write_and_destroy
        return library

    with (
        patch.dict(os.environ, VERILATOR_TEST_FLAGS="--coverage-toggle"),
        patch.object(verilator, "compiled", counting),
        patch.object(verilator, "cache_folder", lambda: cache),
        simulators.rewriting(named_only),
    ):
        return pytest.main(["-q", f"--basetemp={folder / 'tests'}", *simulators.SIMULATIONS])


def points(path):
    """Modules with the same name and signals are one part, whatever design they are in."""
    modules = defaultdict(list)
    for line in path.read_text().splitlines()[1:]:
        text, hits = line.rsplit(" ", 1)
        keys = dict(pair.split("\x02") for pair in text[3:-1].split("\x01")[1:])
        signal = re.match(r"[^\[:]*", keys["o"])[0]
        modules[keys["page"]].append((signal, keys["o"], hits != "0"))
    for module, found in modules.items():
        part = hash(frozenset(signal for signal, *_ in found))
        yield from ((module.partition("/")[2], part, *point) for point in found)


def report(folder, is_verbose):
    found = [point for path in folder.rglob("*.dat") for point in points(path)]
    table = pd.DataFrame(found, columns=["module", "part", "signal", "point", "toggled"])
    table["module"] = table.groupby("part")["module"].transform("min")
    merged = table.groupby(["module", "part", "signal", "point"])["toggled"].any()
    totals = merged.groupby(["module", "signal"] if is_verbose else "module").agg(["sum", "size"])
    print(totals[totals["sum"] < totals["size"]].to_string(header=["toggled", "points"]))
    print(f"{merged.sum():,} of {len(merged):,} points toggled: {merged.mean():.1%}")
    return merged.mean()


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        failure, share = run_tests(Path(name)), report(Path(name), "-v" in sys.argv)
    sys.exit(failure or int(share < GOAL))
