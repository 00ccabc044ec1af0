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

_LIVE = weakref.WeakValueDictionary()  # arrays and slices of them, by their address and size


class _Bytes:
    def __init__(self, memory):
        self._bytes = memory
        self.data = SimpleNamespace(ptr=memory.ctypes.data, bytes=memory)
        _LIVE.setdefault((self.data.ptr, len(memory)), self)

    def __getitem__(self, part):
        return _Bytes(self._bytes[part])

    def set(self, array):
        assert (array.shape, array.dtype) == (self._bytes.shape, np.uint8)
        self._bytes[:] = array

    def get(self):
        return self._bytes.copy()


def zeros(size, dtype):
    assert dtype is np.uint8
    if size > MEMORY:
        raise MemoryError("std::bad_alloc")  # as under RMM's allocator, which cuML installs
    room = np.zeros(size + ALIGNMENT, np.uint8)
    return _Bytes(room[-room.ctypes.data % ALIGNMENT :][:size])


def ndarray(shape, dtype, memptr):
    return np.ndarray(shape, dtype, memptr.bytes)


class RawModule:
    """It is also its one kernel."""

    max_dynamic_shared_size_bytes = 48 * 1024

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
        return self

    def __call__(self, grid, block, args, *, shared_mem):
        assert shared_mem <= self.max_dynamic_shared_size_bytes
        assert type(grid) is type(block) is type(args) is tuple
        assert all(type(word) is np.int64 for word in args)
        given = set(map(int, args))
        spans = [span for span in _LIVE if span[0] in given]
        sizes = (np.array((*shape, 1, 1)[:3], np.uint32).ctypes for shape in (grid, block))
        words, spans = np.array(args), np.array([*reversed(spans), (0, 0)])
        self._library.launch(*sizes, shared_mem, words.ctypes, len(args), spans.ctypes)


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


cuda = SimpleNamespace(
    Device=lambda: SimpleNamespace(
        id=0,
        compute_capability="90",
        mem_info=(MEMORY, MEMORY),
        attributes={"MaxSharedMemoryPerBlockOptin": 227 * 1024},
    ),
    driver=SimpleNamespace(CUDADriverError=type("CUDADriverError", (RuntimeError,), {})),
    runtime=SimpleNamespace(
        CUDARuntimeError=type("CUDARuntimeError", (RuntimeError,), {}),
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda device: {"name": b"PTX on the host"},
    ),
)
