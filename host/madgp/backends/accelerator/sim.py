"""The `sim` back end: the accelerator's Verilog, run by Verilator."""

import ctypes
from collections.abc import Iterator

import numpy as np

from madgp.backends.accelerator import verilator
from madgp.errors import MadgpError
from madgp_golden.floats import Words
from madgp_golden.recipe import PrimitiveSet
from madgp_hdl.axi import AxiAccelerator
from madgp_hdl.design import Design
from madgp_hdl.verilog import design_verilog

MAX_CORES = 64
_CLOCKS_PER_CALL = 50_000  # between calls, Python can answer Ctrl-C


def open_sim(cores: str, primitives: PrimitiveSet) -> "SimLink":
    """`cores` is the N of `sim:N`."""
    if not (cores.isdecimal() and 1 <= int(cores) <= MAX_CORES):
        raise MadgpError(f"sim:{cores} names no count of cores: use sim:1 to sim:{MAX_CORES}")
    return SimLink(Design(primitives, int(cores), row_words=2**16, lines=1024, columns=64))


class _Transfer(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("sent", "received", "clocks", "is_complete")]


class SimLink:
    """A link of one word a clock in each direction. `clocks` counts all that were simulated."""

    name = "the simulated accelerator"

    def __init__(self, design: Design, netlist: str | None = None) -> None:
        """A `netlist` of the design takes the place of its own Verilog."""
        self.clocks = 0
        self._library = verilator.compiled(
            str(design),
            (design.description, design.mad.latency, netlist),
            lambda: netlist or design_verilog(AxiAccelerator(design), design.mad),
            "harness_stream.cpp",
        )
        self._simulator = ctypes.c_void_p()
        self._is_ready = False

    def exchange(self, command: Words, reply_words: int, clocks: int) -> Iterator[Words]:
        if not self._is_ready:  # it is new, or Ctrl-C cut the last exchange short
            self.close()
            self._simulator = ctypes.c_void_p(self._library.create())
        self._is_ready = False
        state, reply = _Transfer(), np.empty(reply_words, np.uint32)
        buffers = [part for b in (command, reply) for part in (b.ctypes, ctypes.c_uint64(len(b)))]
        while not state.is_complete and state.clocks < clocks:
            until = ctypes.c_uint64(state.clocks + _CLOCKS_PER_CALL)
            self._library.transfer(self._simulator, ctypes.byref(state), *buffers, until)
        self.clocks += state.clocks
        if state.is_complete:
            self._is_ready = True
            yield reply[: state.received]

    def close(self) -> None:
        self._library.destroy(self._simulator)
        self._simulator, self._is_ready = ctypes.c_void_p(), False
