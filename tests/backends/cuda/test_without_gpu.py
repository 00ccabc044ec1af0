"""Runs a GPU's tests on two stand-ins. Each must be chosen at the start of a process."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
ON_THE_HOST = {"PYTHONPATH": os.pathsep.join([str(FOLDER / "host_gpu"), *sys.path])}


def run(environment, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def count_passed(environment, *arguments):
    done = run(environment, "-m", "pytest", "-q", "-s", "-m", "gpu", *arguments)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[:2000]
    return int(re.search(r"(\d+) passed", done.stdout)[1])


def test_the_back_ends_tests_pass_under_the_simulator():
    assert count_passed({"NUMBA_ENABLE_CUDASIM": "1"}, FOLDER / "test_backend.py") >= 25


def test_they_pass_with_the_kernels_ptx_run_on_the_host():
    """`exact` uses a GPU's approximate instructions, which only a GPU defines."""
    chosen = "(test_backend and not exact and not 20001) or auto_takes or full_memory or benchmark"
    files = FOLDER / "test_backend.py", FOLDER / "test_gpu.py"
    assert count_passed(ON_THE_HOST, "-k", chosen, *files) >= 38


def test_the_host_notices_a_kernel_that_overruns_its_array():
    script = (
        "from madgp.backends import selftest\n"
        "from madgp.backends.cuda import gpu; engine = gpu.GpuEngine()\n"
        "operands, results = (engine.zeros((rows, 4), float) for rows in (3, 5))\n"
        "engine.run(selftest.float64_steps, 5, operands, results)"
    )
    done = run(ON_THE_HOST, "-c", script)
    assert done.returncode and "an address outside the arrays" in done.stderr


@pytest.mark.parametrize(
    ("kernel", "barrier"), [("conclude", "bar.warp.sync"), ("evaluate", "bar.sync")]
)
def test_the_host_notices_a_missing_barrier(kernel, barrier):
    """Only one is taken out: that before the first sweep, or that between ranges and scales."""
    script = f"""
import cupy, re, sys, pytest
def without_one(ptx, to_c=cupy.to_c):
    return to_c(re.sub("{barrier}.*", "", ptx, count=1) if ".entry {kernel}(" in ptx else ptx)
cupy.to_c = without_one
pytest.main(["-s", "-m", "gpu", "-k", "in_waves", sys.argv[1]])
"""
    done = run(ON_THE_HOST, "-c", script, FOLDER / "test_backend.py")
    assert done.returncode and "a race with" in done.stderr
