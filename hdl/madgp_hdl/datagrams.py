"""The accelerator behind a UDP port, such as LiteEth's. A datagram is one packet and its CRC."""

from typing import Any

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_hdl.accelerator import Accelerator
from madgp_hdl.design import Design
from madgp_hdl.packets import Inbox, Packets, join, moves, new_stream, queued

PEER_WORDS = 2  # an IP address and a port
OUTBOX_WORDS = 1024  # one datagram fills while another leaves


class DatagramAccelerator(wiring.Component):
    """It never holds up what arrives for more than four clocks, or ARP could not get through."""

    rx_valid: In(1)
    rx_ready: Out(1)
    rx_word: In(32)
    rx_last: In(1)
    rx_ip: In(32)
    rx_port: In(16)
    tx_valid: Out(1)
    tx_ready: In(1)
    tx_word: Out(32)
    tx_last: Out(1)
    tx_ip: Out(32)
    tx_port: Out(16)
    tx_bytes: Out(16)
    busy: Out(1)

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.accelerator = accelerator = Accelerator(self._design, PEER_WORDS)
        join(m, self._receive(m), accelerator.commands)
        self._send(m, *self._store(m, accelerator.replies))
        m.d.sync += self.busy.eq(self.rx_valid | accelerator.busy | self.tx_valid)
        return m

    def _receive(self, m: Module) -> Packets:
        m.submodules.inbox = inbox = Inbox(self._design.window)
        m.submodules.rx_crc = crc = CRC32_ISO_HDLC(data_width=32).create()
        is_payload = Signal()
        has_ended = Signal()
        m.d.sync += [inbox.stores.eq(0), is_payload.eq(0), has_ended.eq(0)]
        m.d.sync += inbox.ends.eq(has_ended)
        m.d.comb += [
            crc.data.eq(inbox.word),
            crc.valid.eq(is_payload),
            crc.start.eq(inbox.ends),
            inbox.is_intact.eq(crc.match_detected),
        ]
        with m.FSM(name="rx"):
            with m.State("idle"), m.If(self.rx_valid):
                m.next = "ip"
            with m.State("ip"):
                m.d.sync += [inbox.word.eq(self.rx_ip), inbox.stores.eq(1)]
                m.next = "port"
            with m.State("port"):
                m.d.sync += [inbox.word.eq(self.rx_port), inbox.stores.eq(1)]
                m.next = "payload"
            with m.State("payload"):
                m.d.comb += self.rx_ready.eq(1)
                m.d.sync += inbox.word.eq(self.rx_word)
                with m.If(self.rx_valid):
                    m.d.sync += [inbox.stores.eq(1), is_payload.eq(1), has_ended.eq(self.rx_last)]
                    with m.If(self.rx_last):
                        m.next = "idle"
        return inbox.packets

    def _store(self, m: Module, replies: Packets) -> tuple[Packets, Any]:
        """A datagram leaves only when it is whole, as its header holds its length."""
        m.submodules.tx_crc = crc = CRC32_ISO_HDLC(data_width=32).create()
        count = Signal(range(PEER_WORDS + wire.PACKET_WORDS + 1))
        m.submodules.lengths = lengths = SyncFIFO(width=len(count), depth=8)
        stored = new_stream("stored")
        m.d.comb += [crc.data.eq(replies.p.word), lengths.w_data.eq(count - PEER_WORDS + 1)]
        with m.FSM(name="store"):
            with m.State("idle"), m.If(lengths.w_rdy):
                m.d.comb += crc.start.eq(1)
                m.d.sync += count.eq(0)
                m.next = "packet"
            with m.State("packet"):
                join(m, replies, stored)
                m.d.comb += stored.p.last.eq(0)
                with m.If(moves(replies)):
                    m.d.comb += crc.valid.eq(count >= PEER_WORDS)
                    m.d.sync += count.eq(count + 1)
                    with m.If(replies.p.last):
                        m.next = "check"
            with m.State("check"):
                m.d.comb += [stored.p.eq(Cat(crc.crc, 1)), stored.valid.eq(1)]
                with m.If(stored.ready):
                    m.d.comb += lengths.w_en.eq(1)
                    m.next = "idle"
        return queued(m, "outbox", stored, OUTBOX_WORDS), lengths.r_stream

    def _send(self, m: Module, words: Packets, lengths: Any) -> None:
        m.d.comb += Cat(self.tx_word, self.tx_last).eq(words.p)
        with m.FSM(name="tx"):
            with m.State("idle"), m.If(lengths.valid):
                m.d.comb += lengths.ready.eq(1)
                m.d.sync += self.tx_bytes.eq(lengths.p << 2)
                m.next = "ip"
            for state, target, then in (("ip", self.tx_ip, "port"), ("port", self.tx_port, "rest")):
                with m.State(state), m.If(words.valid):
                    m.d.comb += words.ready.eq(1)
                    m.d.sync += target.eq(words.p.word)
                    m.next = then
            with m.State("rest"):
                m.d.comb += [self.tx_valid.eq(words.valid), words.ready.eq(self.tx_ready)]
                with m.If(moves(words) & words.p.last):
                    m.next = "idle"
