"""Between packets of words and the checked frames of bytes that `madgp_golden.wire` defines."""

import zlib
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_hdl.layouts import PACKET_WORD
from madgp_hdl.logic import block_ram, read, write

_CRC_OF_INTACT_FRAME = zlib.crc32(bytes(4))  # four zeros are the empty packet's own CRC


class Deframer(wiring.Component):
    """Passes a packet on only when all of it has come intact. Meanwhile, other frames are lost."""

    bytes: In(stream.Signature(8, always_ready=True))
    packets: Out(stream.Signature(PACKET_WORD))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=8).create()
        capacity = wire.MAX_COMMAND_WORDS + 1
        held = block_ram(m, "held", 32, capacity)
        word, is_escaped, is_spoilt = Signal(32), Signal(), Signal()
        length = Signal(range(4 * capacity + 1))  # in bytes
        place, last_place = Signal(range(capacity)), Signal(range(capacity))
        stores, begins = Signal(), Signal()

        byte = self.bytes.payload ^ Mux(is_escaped, wire.ESCAPED, 0)
        is_flag = self.bytes.valid & (self.bytes.payload == wire.FLAG)
        is_intact = ~is_spoilt & (length[:2] == 0) & (length >= 8)
        m.d.comb += [crc.data.eq(byte), crc.start.eq(is_flag)]
        with m.FSM() as fsm:
            with m.State("collect"), m.If(is_flag & is_intact & (crc.crc == _CRC_OF_INTACT_FRAME)):
                m.d.sync += [place.eq(0), last_place.eq(length[2:] - 2)]
                m.next = "read"
            with m.State("read"):
                m.next = "take"
            with m.State("take"):
                m.d.comb += begins.eq(1)
                m.next = "offer"
            with m.State("offer"):
                m.d.comb += self.packets.valid.eq(1)
                with m.If(self.packets.ready & self.packets.p.last):
                    m.next = "collect"
                with m.Elif(self.packets.ready):
                    m.d.sync += place.eq(place + 1)
                    m.next = "read"

        stored = read(m, held, place)
        with m.If(begins):
            m.d.sync += self.packets.p.eq(Cat(stored, place == last_place))

        m.d.sync += stores.eq(0)
        write(m, held, length[2:] - 1, word, stores)
        with m.If(is_flag):
            m.d.sync += [length.eq(0), is_escaped.eq(0), is_spoilt.eq(0)]
        with m.Elif(self.bytes.valid & (~fsm.ongoing("collect") | (length == 4 * capacity))):
            m.d.sync += is_spoilt.eq(1)
        with m.Elif(self.bytes.valid & (self.bytes.payload == wire.ESCAPE)):
            m.d.sync += is_escaped.eq(1)
        with m.Elif(self.bytes.valid):
            m.d.comb += crc.valid.eq(1)
            m.d.sync += [word.eq(Cat(word[8:], byte)), length.eq(length + 1), is_escaped.eq(0)]
            m.d.sync += stores.eq(length[:2].all())
        return m


class Framer(wiring.Component):
    """After a clock of `busy`, it stays silent for no longer than `wire.BUSY_CLOCKS`."""

    packets: In(stream.Signature(PACKET_WORD))
    busy: In(1)
    bytes: Out(stream.Signature(8))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=8).create()
        word, is_last, is_check = Signal(32), Signal(), Signal()
        place, is_escaped = Signal(2), Signal()
        silence, was_busy = Signal(range(wire.BUSY_CLOCKS)), Signal()
        m.d.sync += [silence.eq(silence + was_busy), was_busy.eq(was_busy | self.busy)]
        with m.If(self.bytes.ready):
            m.d.sync += self.bytes.valid.eq(0)
        may_send = ~self.bytes.valid

        def send(byte: Any) -> None:
            m.d.sync += [self.bytes.payload.eq(byte), self.bytes.valid.eq(1)]
            m.d.sync += [silence.eq(0), was_busy.eq(0)]

        def wait() -> None:
            with m.Elif(may_send & silence.all()):
                send(wire.BUSY)

        byte = word[:8]
        m.d.comb += crc.data.eq(byte)
        with m.FSM():
            with m.State("open"):
                m.d.comb += crc.start.eq(1)
                with m.If(self.packets.valid & may_send):
                    send(wire.FLAG)
                    m.next = "take"
                wait()
            with m.State("take"):
                m.d.comb += self.packets.ready.eq(1)
                m.d.sync += [Cat(word, is_last).eq(self.packets.p), is_check.eq(0)]
                with m.If(self.packets.valid):
                    m.next = "send"
                wait()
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
