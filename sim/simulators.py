"""Builds a component for cocotb, once for each Verilog text."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from unittest.mock import patch

import cocotb
from cocotb_tools.runner import get_runner
from filelock import FileLock

from madgp.backends.accelerator.toolchain import find_compiler, find_verilator
from madgp.backends.accelerator.verilator import cache_folder
from madgp_hdl.verilog import TOP, to_verilog


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def built_for_cocotb(component, waves):
    verilator, compiler = find_verilator(), find_compiler()
    tools = subprocess.check_output([verilator, "--version"]), compiler, cocotb.__file__
    common = cache_folder() / f"benches-{digest(tools, cocotb.__version__, waves)}"
    sources = {
        "ports.vlt": f'`verilator_config\npublic_flat_rw -module "{TOP}" -var "*"\n',
        "design.v": component if isinstance(component, str) else to_verilog(component, TOP),
    }
    folder = common / digest(sources)
    folder.mkdir(parents=True, exist_ok=True)
    # Benches are short, so compiling quickly matters more than running quickly.
    levels = " ".join(f"OPT_{part}=-O0" for part in ("FAST", "SLOW", "GLOBAL"))
    environment = {
        "PATH": os.pathsep.join([*os.get_exec_path(), str(verilator.parent)]),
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
