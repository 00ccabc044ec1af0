"""Cuts replies into packets, and ends each with its envelope."""

from typing import Any

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_hdl.layouts import PACKETS
from madgp_hdl.packets import moves


class Cutter(wiring.Component):
    """Each of `replies` is the session, the sequence number, the status, the body and a filler."""

    replies: In(PACKETS)
    packets: Out(PACKETS)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        reply, packet = self.replies, self.packets
        session = Signal(32, reset_less=True)
        sequence = Signal(32, reset_less=True)
        outcome = Signal(data.StructLayout(wire.OUTCOME))
        count = Signal(range(wire.BODY_WORDS))

        def take(target: Any, then: str) -> None:
            m.d.comb += reply.ready.eq(1)
            with m.If(reply.valid):
                m.d.sync += target.eq(reply.p.word)
                m.next = then

        def give(word: Any, then: str) -> None:
            m.d.comb += [packet.p.word.eq(word), packet.valid.eq(1)]
            with m.If(packet.ready):
                m.next = then

        with m.FSM():
            with m.State("take_session"):
                m.d.sync += [outcome.part.eq(0), count.eq(0)]
                take(session, "take_sequence")
            with m.State("take_sequence"):
                take(sequence, "take_status")
            with m.State("take_status"):
                take(outcome.status, "body")
            with m.State("body"):
                m.d.comb += [
                    packet.p.word.eq(reply.p.word),
                    packet.valid.eq(reply.valid & ~reply.p.last),
                    reply.ready.eq(packet.ready),
                ]
                with m.If(moves(reply)):
                    m.d.sync += [count.eq(count + 1), outcome.is_last.eq(reply.p.last)]
                    with m.If(reply.p.last | (count == wire.BODY_WORDS - 1)):
                        m.next = "give_session"
            with m.State("give_session"):
                give(session, "give_sequence")
            with m.State("give_sequence"):
                give(sequence, "give_outcome")
            with m.State("give_outcome"):
                m.d.comb += [packet.p.eq(Cat(outcome, 1)), packet.valid.eq(1)]
                with m.If(packet.ready & outcome.is_last):
                    m.next = "take_session"
                with m.Elif(packet.ready):
                    m.d.sync += [outcome.part.eq(outcome.part + 1), count.eq(0)]
                    m.next = "body"
        return m
