"""Stands in for what the back end uses of CuPy, and runs each kernel's PTX on the host."""

import ctypes
import subprocess
import tempfile
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from ptx_to_c import to_c

from madgp.backends.accelerator.toolchain import find_compiler

ALIGNMENT = 256
MEMORY = 2**30
FLAGS = ["-x", "c", "-w", "-shared", "-fPIC", "-fwrapv", "-ffp-contract=off"]

_SIZES = {}  # of each live array, by its address


class _Bytes:
    def __init__(self, size):
        room = np.zeros(size + ALIGNMENT, np.uint8)
        self._bytes = room[-room.ctypes.data % ALIGNMENT :][:size]
        self.data = SimpleNamespace(ptr=self._bytes.ctypes.data, bytes=self._bytes)
        _SIZES[self.data.ptr] = size
        weakref.finalize(self, _SIZES.pop, self.data.ptr)

    def set(self, array):
        assert (array.shape, array.dtype) == (self._bytes.shape, np.uint8)
        self._bytes[:] = array

    def get(self):
        return self._bytes.copy()


def zeros(size, dtype):
    assert dtype is np.uint8
    if size > MEMORY:
        raise MemoryError("std::bad_alloc")  # as under RMM's allocator, which cuML installs
    return _Bytes(size)


def ndarray(shape, dtype, memptr):
    return np.ndarray(shape, dtype, memptr.bytes)


class RawModule:
    def __init__(self, *, path):
        self._ptx = Path(path).with_suffix(".ptx").read_text()
        with tempfile.TemporaryDirectory() as folder:
            kernel, library = Path(folder, "kernel.c"), Path(folder, "kernel.so")
            kernel.write_text(to_c(self._ptx))
            source = Path(__file__).with_name("machine.c")
            command = [find_compiler(), *FLAGS, f'-DKERNEL="{kernel}"', source, "-o", library]
            subprocess.run(command, check=True)
            self._library = ctypes.CDLL(str(library))

    def get_function(self, name):
        assert f".entry {name}(" in self._ptx
        return self._launch

    def _launch(self, grid, block, args):
        assert type(grid) is type(block) is type(args) is tuple
        assert all(type(word) is np.int64 for word in args)
        spans = [(word, _SIZES[word]) for word in map(int, args) if word in _SIZES]
        sizes = (np.array((*shape, 1, 1)[:3], np.uint32).ctypes for shape in (grid, block))
        words, spans = np.array(args), np.array([*reversed(spans), (0, 0)])
        self._library.launch(*sizes, words.ctypes, len(args), spans.ctypes)


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


cuda = SimpleNamespace(
    Device=lambda: SimpleNamespace(id=0, compute_capability="90", mem_info=(MEMORY, MEMORY)),
    driver=SimpleNamespace(CUDADriverError=type("CUDADriverError", (RuntimeError,), {})),
    runtime=SimpleNamespace(
        CUDARuntimeError=type("CUDARuntimeError", (RuntimeError,), {}),
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda device: {"name": b"PTX on the host"},
    ),
)
