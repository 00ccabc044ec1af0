"""Builds a component for cocotb, once for each Verilog text."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import cocotb
from cocotb_tools.runner import get_runner
from filelock import FileLock

from madgp.backends.accelerator import verilator
from madgp.backends.accelerator.toolchain import find_compiler, find_verilator
from madgp_hdl.verilog import TOP, to_verilog

SIMULATIONS = [
    str(Path(__file__).with_name(f"test_{name}.py"))
    for name in ("benches", "bulk", "ethernet", "formulas", "serial")
]
"""The tests that run under Verilator."""


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _verilog(part):
    return part if isinstance(part, str) else to_verilog(part, TOP)


def built_for_cocotb(component, waves):
    program, compiler = find_verilator(), find_compiler()
    tools = subprocess.check_output([program, "--version"]), compiler, cocotb.__file__
    common = verilator.cache_folder() / f"benches-{digest(tools, cocotb.__version__, waves)}"
    sources = {
        "ports.vlt": f'`verilator_config\npublic_flat_rw -module "{TOP}" -var "*"\n',
        "design.v": _verilog(component),
    }
    folder = common / digest(sources)
    folder.mkdir(parents=True, exist_ok=True)
    # Benches are short, so compiling quickly matters more than running quickly.
    levels = " ".join(f"OPT_{part}=-O0" for part in ("FAST", "SLOW", "GLOBAL"))
    environment = {
        "PATH": os.pathsep.join([*os.get_exec_path(), str(program.parent)]),
        "MAKEFLAGS": f"CXX={compiler} LINK={compiler} PYTHON3={sys.executable} "
        f"VM_PARALLEL_BUILDS=0 {levels}",
    }
    with FileLock(common / "lock"), patch.dict(os.environ, environment):
        if not (folder / TOP).exists():
            for name, text in sources.items():
                (folder / name).write_text(text)
            # Verilator's runtime is the same for every bench. Dated ahead, make leaves it alone.
            for runtime in common.glob("verilated*.o"):
                os.utime(shutil.copy(runtime, folder), (time.time() + 3600,) * 2)
            get_runner("verilator").build(
                sources=[folder / name for name in sources],
                hdl_toplevel=TOP,
                build_args=["--no-public-flat-rw"],
                build_dir=folder,
                waves=waves,
            )
            for runtime in folder.glob("verilated*.o"):
                runtime.replace(common / runtime.name)
    return folder


@contextmanager
def rewriting(change):
    """Every simulator is built from `change` of its Verilog. Gives a list of those texts."""
    compiled, built, made, used = verilator.compiled, built_for_cocotb, {}, []

    def text_of(key, verilog):
        if key not in made:  # which takes longer than most tests
            made[key] = change(verilog())
        used.append(made[key])
        return made[key]

    def compiled_anew(label, choices, verilog, harness):
        text = text_of(repr((choices, harness)), verilog)
        return compiled(label, text, lambda: text, harness)

    def built_anew(part, waves):
        test = os.environ["PYTEST_CURRENT_TEST"]
        return built(text_of(test, lambda: _verilog(part)), waves)

    with (
        patch.object(verilator, "compiled", compiled_anew),
        patch(f"{__name__}.built_for_cocotb", built_anew),
    ):
        yield used
