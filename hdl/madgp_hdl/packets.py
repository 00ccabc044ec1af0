"""Plumbing for streams of packets. Each function adds logic, and returns the stream it makes."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from madgp_hdl.layouts import PACKET_WORD, PACKETS
from madgp_hdl.logic import Expression, block_ram, register, write

Packets = Any
"""An interface of `PACKETS`."""


def new_stream(name: str) -> Packets:
    return PACKETS.create(path=(name,))


def moves(stream: Packets) -> Expression:
    return stream.valid & stream.ready


def join(m: Module, source: Packets, sink: Packets) -> None:
    """Unlike `wiring.connect`, it may stand under a condition."""
    m.d.comb += [
        sink.payload.eq(source.payload),
        sink.valid.eq(source.valid),
        source.ready.eq(sink.ready),
    ]


def registered(m: Module, name: str, source: Packets) -> Packets:
    """The same words at the same rate, with a register in the way of every signal."""
    out = new_stream(name)
    spare = Signal(PACKET_WORD, name=f"{name}_spare", reset_less=True)
    has_spare = Signal(name=f"{name}_has_spare")
    m.d.comb += source.ready.eq(~has_spare)
    with m.If(~has_spare):
        m.d.sync += [spare.eq(source.payload), has_spare.eq(source.valid)]
    with m.If(out.ready | ~out.valid):
        m.d.sync += [out.valid.eq(source.valid | has_spare), has_spare.eq(0)]
        with m.If(source.valid | has_spare):
            m.d.sync += out.payload.eq(Mux(has_spare, spare, source.payload))
    return out


def queued(m: Module, name: str, source: Packets, words: int) -> Packets:
    queue = m.submodules[name] = SyncFIFOBuffered(width=PACKET_WORD.size, depth=words + 1)
    join(m, source, queue.w_stream)
    return registered(m, f"{name}_out", queue.r_stream)


def merged(m: Module, name: str, one: Packets, other: Packets) -> Packets:
    """Whole packets, from each in turn."""
    out = new_stream(f"{name}_choice")
    turn = Signal(name=f"{name}_turn")
    is_inside = Signal(name=f"{name}_is_inside")
    with m.If(turn):
        join(m, other, out)
    with m.Else():
        join(m, one, out)
    with m.If(moves(out)):
        m.d.sync += is_inside.eq(~out.p.last)
    is_free = Mux(out.valid, out.ready & out.p.last, ~is_inside)
    with m.If(is_free & Mux(turn, one.valid, other.valid)):
        m.d.sync += turn.eq(~turn)
    return registered(m, name, out)


def prefixed(m: Module, name: str, words: Expression, source: Packets) -> Packets:
    """Each packet, after what `words` holds when it begins."""
    if not len(words):
        return source
    out = new_stream(name)
    held = Signal(len(words), name=f"{name}_held", reset_less=True)
    states: Sequence[str] = [*(f"word{i}" for i in range(len(words) // 32)), "packet"]
    with m.FSM(name=name):
        with m.State("idle"):
            m.d.sync += held.eq(words)
            with m.If(source.valid):
                m.next = states[0]
        for index, state in enumerate(states[:-1]):
            with m.State(state):
                m.d.comb += [out.p.word.eq(held.word_select(index, 32)), out.valid.eq(1)]
                with m.If(out.ready):
                    m.next = states[index + 1]
        with m.State("packet"):
            join(m, source, out)
            with m.If(moves(out) & out.p.last):
                m.next = "idle"
    return out


class Inbox(wiring.Component):
    """Holds each packet until it has come whole and intact. One without room is lost.

    It `stores` words, of which the last is a CRC and is left out, and on a later clock it `ends`.
    """

    word: In(32)
    stores: In(1)
    ends: In(1)
    is_intact: In(1)
    packets: Out(PACKETS)

    def __init__(self, words: int) -> None:
        self._address_bits = (words - 1).bit_length()
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        held = block_ram(m, "held", PACKET_WORD, 1 << self._address_bits)
        head, committed, tail = (
            Signal(self._address_bits + 1, name=name) for name in ("head", "committed", "tail")
        )
        newer, older = (Signal(32, name=name, reset_less=True) for name in ("newer", "older"))
        are_filled = Signal(2)
        is_spoilt = Signal()
        word, stores, ends, is_intact = (
            register(m, value) for value in (self.word, self.stores, self.ends, self.is_intact)
        )

        is_full = head == Cat(tail[:-1], ~tail[-1])
        writes = (stores | ends) & are_filled[1] & ~is_full
        write(m, held, head[:-1], Cat(older, ends), writes)
        with m.If(stores):
            m.d.sync += [newer.eq(word), older.eq(newer), are_filled.eq(Cat(1, are_filled[0]))]
            m.d.sync += is_spoilt.eq(is_spoilt | are_filled[1] & is_full)
            with m.If(writes):
                m.d.sync += head.eq(head + 1)
        with m.Elif(ends):
            m.d.sync += [are_filled.eq(0), is_spoilt.eq(0), head.eq(committed)]
            with m.If(writes & is_intact & ~is_spoilt):
                m.d.sync += [head.eq(head + 1), committed.eq(head + 1)]

        port, out = held.read_port(), new_stream("stored")
        m.d.comb += [port.addr.eq(tail), port.en.eq(out.ready | ~out.valid), out.p.eq(port.data)]
        with m.If(port.en):
            m.d.sync += out.valid.eq(tail != committed)
            with m.If(tail != committed):
                m.d.sync += tail.eq(tail + 1)
        join(m, registered(m, "leaving", out), self.packets)
        return m
