"""The `sim` back end: the accelerator's Verilog, run by Verilator."""

import ctypes
import math

from madgp.backends.accelerator import verilator
from madgp.errors import MadgpError
from madgp_golden import wire
from madgp_golden.recipe import PrimitiveSet
from madgp_hdl.axi import AxiAccelerator
from madgp_hdl.design import Design, usual_clusters
from madgp_hdl.verilog import design_verilog

MAX_CORES = 64
_CLOCKS_PER_CALL = 10_000  # between calls, Python can answer Ctrl-C
_CALLS_PER_SECOND = 100  # of the time that the driver counts


def open_sim(cores: str, primitives: PrimitiveSet) -> "SimLink":
    """`cores` is the N of `sim:N`."""
    if not (cores.isdecimal() and 1 <= int(cores) <= MAX_CORES):
        raise MadgpError(f"sim:{cores} names no count of cores: use sim:1 to sim:{MAX_CORES}")
    sizes = {"row_words": 2**16, "program_words": 4096, "columns": 64}
    return SimLink(Design(primitives, int(cores), usual_clusters(int(cores)), **sizes))  # type: ignore[arg-type]


class SimLink:
    """A link of one word a clock in each direction."""

    name = "the simulated accelerator"

    def __init__(self, design: Design, netlist: str | None = None) -> None:
        """A `netlist` of the design takes the place of its own Verilog."""
        self._library = verilator.compiled(
            str(design),
            (design.description, design.mad.latency, netlist),
            lambda: netlist or design_verilog(AxiAccelerator(design), design.mad),
            "harness_stream.cpp",
        )
        self._library.clocks.restype = ctypes.c_uint64
        self._simulator: ctypes.c_void_p | None = ctypes.c_void_p(self._library.create())
        self._reply = ctypes.create_string_buffer(4 * wire.PACKET_WORDS)

    @property
    def clocks(self) -> int:
        """All that were simulated."""
        return int(self._library.clocks(self._open()))

    def send(self, packet: bytes) -> None:
        self._library.send_packet(self._open(), packet, len(packet) // 4)

    def receive(self, seconds: float) -> bytes | None:
        arguments = self._open(), self._reply, wire.PACKET_WORDS, _CLOCKS_PER_CALL
        for _ in range(math.ceil(seconds * _CALLS_PER_SECOND)):
            if words := self._library.receive_packet(*arguments):
                return self._reply.raw[: 4 * words]
        return None

    def reset(self) -> None:
        self._library.reset(self._open())

    def close(self) -> None:
        self._library.destroy(self._simulator)
        self._simulator = None

    def _open(self) -> ctypes.c_void_p:
        if self._simulator is None:
            raise MadgpError(f"{self.name} has been closed: open another")
        return self._simulator
