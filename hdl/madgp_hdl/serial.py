"""The accelerator behind a UART: all of a board's design but its clock and pins."""

from typing import Any

from amaranth.hdl import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_hdl.accelerator import Accelerator
from madgp_hdl.design import Design
from madgp_hdl.framing import Deframer, Framer
from madgp_hdl.uart import Receiver, Transmitter


class Serial(wiring.Component):
    """Any `server` with an `Accelerator`'s ports."""

    rx: In(1, init=1)
    tx: Out(1, init=1)
    busy: Out(1)

    def __init__(self, server: wiring.Component, bit_clocks: int, window: int = 512) -> None:
        self._server, self._bit_clocks, self._window = server, bit_clocks, window
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.receiver = receiver = Receiver(self._bit_clocks)
        m.submodules.deframer = deframer = Deframer(self._window)
        m.submodules.accelerator = accelerator = self._server
        m.submodules.framer = framer = Framer()
        m.submodules.transmitter = transmitter = Transmitter(self._bit_clocks)
        wiring.connect(m, receiver.bytes, deframer.bytes)
        wiring.connect(m, deframer.packets, accelerator.commands)
        wiring.connect(m, accelerator.replies, framer.packets)

        # The line has no flow control of its own, and a host may hold few unread bytes.
        allowance = Signal(range(wire.ALLOWANCE + 1), init=wire.ALLOWANCE)
        may_send = allowance != 0
        with m.If(receiver.bytes.valid & (receiver.bytes.payload == wire.MORE)):
            m.d.sync += allowance.eq(wire.ALLOWANCE)
        with m.Elif(framer.bytes.valid & framer.bytes.ready):
            m.d.sync += allowance.eq(allowance - 1)
        m.d.sync += self.busy.eq(receiver.bytes.valid | accelerator.busy & may_send)
        m.d.comb += [
            receiver.line.eq(self.rx),
            transmitter.bytes.payload.eq(framer.bytes.payload),
            transmitter.bytes.valid.eq(framer.bytes.valid & may_send),
            framer.bytes.ready.eq(transmitter.bytes.ready & may_send),
            self.tx.eq(transmitter.line),
        ]
        return m


class SerialAccelerator(Serial):
    def __init__(self, design: Design, bit_clocks: int) -> None:
        super().__init__(Accelerator(design), bit_clocks, design.window)
