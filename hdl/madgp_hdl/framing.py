"""Between packets of words and the checked frames of bytes that `madgp_golden.wire` defines."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_hdl.layouts import PACKETS
from madgp_hdl.packets import Inbox, join


class Deframer(wiring.Component):
    """Passes a packet on only when all of it has come intact. It has room for so many `words`."""

    bytes: In(stream.Signature(8, always_ready=True))
    packets: Out(PACKETS)

    def __init__(self, words: int = 512) -> None:
        self._words = words
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=8).create()
        m.submodules.inbox = inbox = Inbox(self._words)
        join(m, inbox.packets, self.packets)
        place = Signal(2)
        is_escaped = Signal()

        byte = self.bytes.payload ^ Mux(is_escaped, wire.ESCAPED, 0)
        is_flag = self.bytes.valid & (self.bytes.payload == wire.FLAG)
        m.d.comb += [crc.data.eq(byte), crc.start.eq(is_flag)]
        m.d.sync += [
            inbox.stores.eq(0),
            inbox.ends.eq(is_flag),
            inbox.is_intact.eq((place == 0) & crc.match_detected),
        ]
        with m.If(is_flag):
            m.d.sync += [place.eq(0), is_escaped.eq(0)]
        with m.Elif(self.bytes.valid & (self.bytes.payload == wire.ESCAPE)):
            m.d.sync += is_escaped.eq(1)
        with m.Elif(self.bytes.valid):
            m.d.comb += crc.valid.eq(1)
            m.d.sync += [inbox.word.eq(Cat(inbox.word[8:], byte)), inbox.stores.eq(place.all())]
            m.d.sync += [place.eq(place + 1), is_escaped.eq(0)]
        return m


class Framer(wiring.Component):
    packets: In(PACKETS)
    bytes: Out(stream.Signature(8))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=8).create()
        word = Signal(32)
        is_last = Signal()
        is_check = Signal()
        place = Signal(2)
        is_escaped = Signal()
        with m.If(self.bytes.ready):
            m.d.sync += self.bytes.valid.eq(0)
        may_send = ~self.bytes.valid

        def send(byte: Any) -> None:
            m.d.sync += [self.bytes.payload.eq(byte), self.bytes.valid.eq(1)]

        byte = word[:8]
        m.d.comb += crc.data.eq(byte)
        with m.FSM():
            with m.State("open"):
                m.d.comb += crc.start.eq(1)
                with m.If(self.packets.valid & may_send):
                    send(wire.FLAG)
                    m.next = "take"
            with m.State("take"):
                m.d.comb += self.packets.ready.eq(1)
                m.d.sync += [Cat(word, is_last).eq(self.packets.p), is_check.eq(0)]
                with m.If(self.packets.valid):
                    m.next = "send"
            with m.State("send"), m.If(may_send):
                with m.If(byte.matches(*wire.RESERVED) & ~is_escaped):
                    send(wire.ESCAPE)
                    m.d.sync += is_escaped.eq(1)
                with m.Else():
                    send(byte ^ Mux(is_escaped, wire.ESCAPED, 0))
                    m.d.comb += crc.valid.eq(1)
                    m.d.sync += [word.eq(word[8:]), place.eq(place + 1), is_escaped.eq(0)]
                    with m.If(place.all() & is_check):
                        m.next = "close"
                    with m.Elif(place.all() & is_last):
                        m.next = "check"
                    with m.Elif(place.all()):
                        m.next = "take"
            with m.State("check"):
                m.d.sync += [word.eq(crc.crc), is_check.eq(1)]
                m.next = "send"
            with m.State("close"), m.If(may_send):
                send(wire.FLAG)
                m.next = "open"
        return m
