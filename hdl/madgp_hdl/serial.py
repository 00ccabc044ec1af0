"""The accelerator behind a UART: all of a board's design but its clock and pins."""

from typing import Any

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from madgp_hdl.accelerator import Accelerator
from madgp_hdl.design import Design
from madgp_hdl.framing import Deframer, Framer
from madgp_hdl.uart import Receiver, Transmitter


class Serial(wiring.Component):
    """Any `server` with an `Accelerator`'s ports."""

    rx: In(1, init=1)
    tx: Out(1, init=1)
    busy: Out(1)

    def __init__(self, server: wiring.Component, bit_clocks: int) -> None:
        self._server, self._bit_clocks = server, bit_clocks
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.receiver = receiver = Receiver(self._bit_clocks)
        m.submodules.deframer = deframer = Deframer()
        m.submodules.accelerator = accelerator = self._server
        m.submodules.framer = framer = Framer()
        m.submodules.transmitter = transmitter = Transmitter(self._bit_clocks)
        wiring.connect(m, receiver.bytes, deframer.bytes)
        wiring.connect(m, deframer.packets, accelerator.commands)
        wiring.connect(m, accelerator.replies, framer.packets)
        wiring.connect(m, framer.bytes, transmitter.bytes)
        m.d.sync += self.busy.eq(receiver.bytes.valid | deframer.packets.valid | accelerator.busy)
        m.d.comb += [
            receiver.line.eq(self.rx),
            self.tx.eq(transmitter.line),
            framer.busy.eq(self.busy),
        ]
        return m


class SerialAccelerator(Serial):
    def __init__(self, design: Design, bit_clocks: int) -> None:
        super().__init__(Accelerator(design), bit_clocks)
