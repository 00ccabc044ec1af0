import subprocess
import sys
from pathlib import Path

import pytest

from madgp_boards.bitstream import yowasp
from madgp_hdl.verilog import TOP

# cocotb has no release for Python 3.15.
collect_ignore = ["test_benches.py", "test_formulas.py"] if sys.version_info >= (3, 15) else []


def pytest_addoption(parser):
    parser.addoption("--waves", metavar="DIR", type=Path, help="write each bench's VCD file there")


@pytest.fixture
def run_bench(request, tmp_path):
    """Runs the cocotb tests of a module in benches/ on a component, and returns how many passed."""
    from cocotb_tools.check_results import get_results
    from cocotb_tools.runner import get_runner
    from simulators import built_for_cocotb

    waves = request.config.getoption("--waves", None)
    if waves:
        waves.mkdir(parents=True, exist_ok=True)

    def run(component, bench, **settings):
        results = get_runner("verilator").test(
            f"benches.{bench}",
            TOP,
            hdl_toplevel_lang="verilog",
            build_dir=built_for_cocotb(component, bool(waves)),
            test_dir=tmp_path,
            extra_env=settings,
            waves=bool(waves),
            test_args=["--trace-file", f"{waves.resolve() / request.node.name}.vcd"]
            if waves
            else [],
        )
        tests, failures = get_results(results)
        assert failures == 0
        return tests

    return run


@pytest.fixture
def yosys(tmp_path):
    """Runs a script on files in tmp_path."""

    def run(script):
        subprocess.run([*yowasp("yosys"), "-q", "-p", script], cwd=tmp_path, check=True)

    return run
