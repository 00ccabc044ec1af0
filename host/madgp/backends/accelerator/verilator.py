"""Compiles Verilog and a C++ harness into a shared library, once for each content."""

import ctypes
import hashlib
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from platformdirs import user_cache_path

import madgp_golden
import madgp_hdl
from madgp.backends.accelerator.toolchain import INSTALL, find_compiler, find_verilator
from madgp.errors import MadgpError
from madgp.files import writable_cache
from madgp_hdl.verilog import TOP

_HERE, _GOLDEN = Path(__file__).parent, Path(madgp_golden.__file__).parent
_VERILATOR_FLAGS = ["--cc", "-O3", "--x-assign", "fast", "--x-initial", "fast", "--no-timing"]
_CXX_FLAGS = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-w"]


def cache_folder() -> Path:
    return writable_cache(user_cache_path("madgp"))


def compiled(label: str, choices: object, verilog: Callable[[], str], harness: str) -> ctypes.CDLL:
    """The library for a module named `TOP`, whose text `choices` and madgp's source determine."""
    verilator = find_verilator()
    packages = (Path(madgp_hdl.__file__).parent.rglob("*.py"), _GOLDEN.glob("*.py"))
    ours = [_HERE / name for name in (harness, "harness.h", "verilator.py")]
    texts = [path.read_bytes() for paths in (*packages, ours) for path in sorted(paths)]
    stamp = _digest(choices, version("amaranth"), platform.machine(), *texts)
    library = cache_folder() / f"simulator-{stamp}.so"
    with FileLock(library.with_suffix(".lock")):
        if not library.exists():
            print(f"Compiling the simulator of {label}, once…", file=sys.stderr)
            with TemporaryDirectory(dir=library.parent) as folder:
                _build(verilator, Path(folder), verilog(), _HERE / harness).replace(library)
    loaded = ctypes.CDLL(str(library))
    loaded.create.restype = ctypes.c_void_p
    return loaded


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _build(verilator: Path, folder: Path, verilog: str, harness: Path) -> Path:
    (folder / "design.v").write_text(verilog, encoding="utf-8")
    _run(
        folder, verilator, *_VERILATOR_FLAGS, "-Wno-fatal", "--Mdir", ".", "--top", TOP, "design.v"
    )
    include = Path(_run(folder, verilator, "--getenv", "VERILATOR_ROOT").strip(), "include")
    compiler = [str(find_compiler()), *_CXX_FLAGS, "-I.", f"-I{include}", f"-I{include / 'vltstd'}"]

    def one_file(name: str, sources: list[Path]) -> str:
        """Verilator's headers are slow to parse, so they are read once."""
        includes = "".join(f'#include "{source}"\n' for source in sources)
        (folder / name).write_text(includes)
        return name

    runtime = folder.parent / f"runtime-{_digest(compiler, _run(folder, verilator, '--version'))}.o"
    if not runtime.exists():
        sources = [include / "verilated.cpp", include / "verilated_threads.cpp"]
        _run(folder, *compiler, "-c", one_file("runtime.cc", sources), "-o", "runtime.o")
        (folder / "runtime.o").replace(runtime)
    model = one_file("model.cc", [*sorted(folder.glob("*.cpp")), harness])
    linking = ["-shared", "-pthread", str(runtime), "-o", "model.so"]
    if compiler[0] != shutil.which("c++"):
        linking.append("-static-libstdc++")  # it may be newer than the one that Python has loaded
    _run(folder, *compiler, "-O1", model, *linking)
    return folder / "model.so"


def _run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        complaint = next(iter(done.stderr.splitlines()), "no message")
        raise MadgpError(
            f"{command[0]} failed to build the simulator ({complaint}): "
            f"it needs Verilator 5 and a C++17 compiler, as from {INSTALL}"
        )
    return done.stdout
