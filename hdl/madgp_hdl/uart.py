"""A UART: eight data bits, no parity, one stop bit and no flow control."""

from typing import Any

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

FEWEST_BIT_CLOCKS = 4
BYTE_BITS = 10


class Receiver(wiring.Component):
    """Samples each bit in its middle, and drops a byte that has no stop bit."""

    line: In(1, init=1)
    bytes: Out(stream.Signature(8, always_ready=True))

    def __init__(self, bit_clocks: int) -> None:
        if bit_clocks < FEWEST_BIT_CLOCKS:
            raise ValueError(f"a bit needs at least {FEWEST_BIT_CLOCKS} clocks, not {bit_clocks}")
        self._bit_clocks = bit_clocks
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        level = Signal(init=1)
        m.submodules.synchroniser = FFSynchronizer(self.line, level, init=1)
        timer = Signal(range(self._bit_clocks))
        bits_left = Signal(range(BYTE_BITS + 1))
        m.d.sync += [timer.eq(timer - 1), self.bytes.valid.eq(0)]
        with m.If(bits_left == 0):
            m.d.sync += timer.eq((self._bit_clocks - 3) // 2)
            with m.If(~level):
                m.d.sync += bits_left.eq(BYTE_BITS)
        with m.Elif(timer == 0):
            m.d.sync += [timer.eq(self._bit_clocks - 1), bits_left.eq(bits_left - 1)]
            with m.If((bits_left == BYTE_BITS) & level):  # a glitch, not a start bit
                m.d.sync += bits_left.eq(0)
            with m.Elif(bits_left == 1):
                m.d.sync += self.bytes.valid.eq(level)
            with m.Else():
                m.d.sync += self.bytes.payload.eq(Cat(self.bytes.payload[1:], level))
        return m


class Transmitter(wiring.Component):
    bytes: In(stream.Signature(8))
    line: Out(1, init=1)

    def __init__(self, bit_clocks: int) -> None:
        self._bit_clocks = bit_clocks
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        timer = Signal(range(self._bit_clocks))
        bits_left = Signal(range(BYTE_BITS))
        rest = Signal(8)
        with m.If(timer != 0):
            m.d.sync += timer.eq(timer - 1)
        with m.Elif(bits_left != 0):
            m.d.sync += [timer.eq(self._bit_clocks - 1), bits_left.eq(bits_left - 1)]
            m.d.sync += Cat(self.line, rest).eq(Cat(rest, 1))
        with m.Else():
            m.d.comb += self.bytes.ready.eq(1)
            with m.If(self.bytes.valid):
                m.d.sync += [timer.eq(self._bit_clocks - 1), bits_left.eq(BYTE_BITS - 1)]
                m.d.sync += [self.line.eq(0), rest.eq(self.bytes.payload)]
        return m
