"""A board without the board: its design, LiteEth included, simulated behind a loopback socket."""

import ctypes
import select
import signal
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from ipaddress import IPv4Address
from pathlib import Path
from typing import NoReturn

from madgp.backends.accelerator import frames, verilator
from madgp.backends.accelerator.frames import Datagram
from madgp_boards import liteeth
from madgp_boards.export import ethernet_instances
from madgp_boards.network import Address
from madgp_golden import wire
from madgp_hdl.datagrams import DatagramAccelerator
from madgp_hdl.design import Design
from madgp_hdl.verilog import TOP, design_verilog

BOARD = Address()
_PREAMBLE = bytes.fromhex("55555555555555d5")
_STEP_CLOCKS = 500
_CLOCK_HZ = 100_000  # for LiteEth's timers: about as fast as the simulation runs
_MTU_PAYLOAD = 4 * (wire.PACKET_WORDS + 1)
_MOST_WAITING = 1024  # frames, like a switch's buffer


def _verilog(design: Design) -> str:
    name, pins = f"{TOP}_board", ("eth_rx_dv", "eth_rx_data", "eth_tx_en", "eth_tx_data")
    return f"""\
{design_verilog(DatagramAccelerator(design), design.mad, name)}
{liteeth.stack_verilog(f"{name}_liteeth", None, BOARD, _CLOCK_HZ, "simulation")}
module {TOP} (
    input clock, reset, eth_rx_dv, input [7:0] eth_rx_data,
    output busy, eth_tx_en, output [7:0] eth_tx_data
);
{ethernet_instances(name, pins)}endmodule
"""


class EthernetEmulator:
    """Each `step` moves `incoming` frames to the design, and its datagrams to `outgoing`.

    It answers ARP for every address but those that are `absent`.
    """

    def __init__(self, design: Design) -> None:
        self.incoming: deque[bytes] = deque(maxlen=_MOST_WAITING)
        self.outgoing: deque[Datagram] = deque()
        self.absent: set[str] = set()
        stack = version("liteeth"), version("litex"), Path(liteeth.__file__).read_bytes()
        self._library = verilator.compiled(
            f"{design} behind Ethernet",
            (design.description, design.mad.latency, stack, Path(__file__).read_bytes()),
            lambda: _verilog(design),
            "harness_ethernet.cpp",
        )
        self._cable = ctypes.c_void_p(self._library.create())
        self._frame = ctypes.create_string_buffer(2048)

    @property
    def is_idle(self) -> bool:
        return not self.incoming and self._library.quiet_clocks(self._cable) >= _STEP_CLOCKS

    def send(self, datagram: Datagram) -> None:
        self.incoming.append(frames.udp_frame(BOARD, datagram))

    def step(self) -> None:
        while self.incoming and self._library.backlog(self._cable) < _STEP_CLOCKS:
            frame = _PREAMBLE + wire.with_check(self.incoming.popleft())
            self._library.send_frame(self._cable, frame, len(frame))
        size = self._library.receive_frame(self._cable, self._frame, len(self._frame), _STEP_CLOCKS)
        frame = self._frame.raw[len(_PREAMBLE) : size]
        if not size or wire.with_check(frame[:-4]) != frame:  # a reset can cut one short
            return
        match frames.parsed(frame):
            case Datagram() as datagram:
                self.outgoing.append(datagram)
            case frames.Arp(frames.ARP_REQUEST, _, ip) if ip not in self.absent:
                self.incoming.appendleft(frames.arp_frame(BOARD, frames.ARP_REPLY, ip))

    def reset(self) -> None:
        self._library.reset(self._cable)

    def close(self) -> None:
        self._library.destroy(self._cable)
        self._cable = ctypes.c_void_p()


def serve(emulator: EthernetEmulator, announce: Callable[[str], None]) -> NoReturn:
    """Serve until interrupted, after announcing the URL. SIGUSR1 resets the design."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as ours:
        ours.bind(("127.0.0.1", 0))
        if hasattr(signal, "SIGUSR1"):
            signal.signal(signal.SIGUSR1, lambda *_: emulator.reset())
        announce(f"udp://127.0.0.1:{ours.getsockname()[1]}")
        while True:
            if select.select([ours], [], [], None if emulator.is_idle else 0)[0]:
                with suppress(OSError):
                    payload, peer = ours.recvfrom(2**16)
                    if len(payload) <= _MTU_PAYLOAD:
                        emulator.send(Datagram(peer, payload))
            emulator.step()
            while emulator.outgoing:
                peer, payload = emulator.outgoing.popleft()
                if IPv4Address(peer[0]).is_loopback:
                    with suppress(OSError):
                        ours.sendto(payload, peer)
