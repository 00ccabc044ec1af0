"""The gate: lets in only the commands of the one host that has a session, and only in order.

HELLO gets an offer of a session, whose number nobody else can know. The first command that bears
that number opens it, and ends any other. Until then no reply is longer than what drew it, so a
forged sender's address gains nothing.
"""

from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_golden.wire import Command, Status
from madgp_hdl.layouts import CONTROL, PACKETS
from madgp_hdl.logic import register
from madgp_hdl.packets import join, merged, moves, new_stream, prefixed, registered


def _secret(m: Module, noise: Value) -> Value:
    """The latest 32 bits from the Trivium cipher, whose state takes in when each packet came."""
    a, b, c = (
        Signal(width, name=f"cipher_{name}", init=3**200 % 2**width)
        for name, width in (("a", 93), ("b", 84), ("c", 111))
    )
    from_a, from_b, from_c = a[65] ^ a[92], b[68] ^ b[83], c[65] ^ c[110]
    secret = Signal(32)
    m.d.sync += [
        a.eq(Cat(from_c ^ c[108] & c[109] ^ a[68] ^ noise, a)),
        b.eq(Cat(from_a ^ a[90] & a[91] ^ b[77], b)),
        c.eq(Cat(from_b ^ b[81] & b[82] ^ c[86], c)),
        secret.eq(Cat(from_a ^ from_b ^ from_c, secret)),
    ]
    return secret


class Gate(wiring.Component):
    """A packet that is `arriving` or `leaving` begins with `peer_words` of the host's address."""

    arriving: In(PACKETS)
    commands: Out(PACKETS)
    replies: In(PACKETS)
    leaving: Out(PACKETS)
    busy: Out(1)

    def __init__(self, description: wire.Description, peer_words: int) -> None:
        self._description, self._peer_bits = description, 32 * peer_words
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        packet, own, passed = self.arriving, new_stream("own"), new_stream("passed")
        head = Signal(self._peer_bits + 32 * wire.ENVELOPE_WORDS, reset_less=True)
        peer, envelope = head[: self._peer_bits], head[self._peer_bits :]
        control, claimed, sequence = (
            CONTROL(envelope[: CONTROL.size]),
            envelope[32:64],
            envelope[64:],
        )
        index = Signal(range(32))
        has_body = Signal()
        status = Signal(wire.OUTCOME["status"])

        # A repeated HELLO gets the same offer, as it has the same number in its session's place.
        asker = Signal(len(peer) + 32)
        offer = Signal(32)
        has_offer = Signal()
        owner = Signal(32 + len(peer))
        session, host = owner[:32], owner[32:]
        has_session = Signal()
        latest = Signal(32)
        is_unfinished = Signal()
        secret = _secret(m, packet.valid)

        is_asker = register(m, has_offer & (peer == asker[32:]))
        asks_again = register(m, claimed == asker[:32])
        takes_offer = register(m, claimed == offer)
        is_host = register(m, has_session & (peer == host) & (claimed == session))
        step = register(m, (sequence - latest)[:32].as_signed())
        is_in_order = register(m, Mux(control.is_first, step > 0, is_unfinished & (step == 1)))

        description = [Const(word, 32) for word in self._description.encode().tolist()]
        is_last = wire.unit(wire.OUTCOME, "is_last")
        answer = Array([*description, claimed, sequence, status | is_last])

        def after_body(state: str) -> None:
            with m.If(has_body):
                m.d.comb += packet.ready.eq(1)
                with m.If(packet.valid):
                    m.d.sync += has_body.eq(~packet.p.last)
                    m.d.sync += index.eq(index + (index != len(description)))
            with m.Else():
                m.next = state

        with m.FSM() as fsm:
            with m.State("idle"):
                m.d.sync += index.eq(0)
                with m.If(packet.valid):
                    m.next = "head"
            with m.State("head"):
                m.d.comb += packet.ready.eq(1)
                with m.If(packet.valid):
                    m.d.sync += [head.eq(Cat(head[32:], packet.p.word)), index.eq(index + 1)]
                    m.d.sync += has_body.eq(~packet.p.last)
                    with m.If(index == len(head) // 32 - 1):
                        m.next = "compare"
                    with m.Elif(packet.p.last):
                        m.next = "idle"
            with m.State("compare"):
                m.d.sync += index.eq(0)
                m.next = "order"
            with m.State("order"):
                m.next = "decide"
            with m.State("decide"):
                with m.If(control.command == Command.HELLO):
                    m.next = "hello"
                with m.Elif(control.cluster >= self._description.clusters):
                    m.d.sync += status.eq(Status.OUT_OF_RANGE)
                    m.next = "refuse"
                with m.Elif(is_host & ~is_in_order):
                    m.next = "ignore"
                with m.Elif(is_host):
                    m.next = "admit"
                with m.Elif(is_asker & takes_offer & control.is_first):
                    m.d.sync += [host.eq(peer), session.eq(offer)]
                    m.d.sync += [has_session.eq(1), has_offer.eq(0)]
                    m.next = "admit"
                with m.Else():
                    m.d.sync += status.eq(Status.NO_SESSION)
                    m.next = "refuse"

            with m.State("admit"):
                m.d.sync += [latest.eq(sequence), is_unfinished.eq(~control.is_last)]
                is_done = index == wire.ENVELOPE_WORDS - 1
                m.d.comb += passed.p.eq(
                    Cat(envelope.word_select(index[:2], 32), is_done & ~has_body)
                )
                m.d.comb += passed.valid.eq(1)
                with m.If(passed.ready):
                    m.d.sync += index.eq(index + 1)
                    with m.If(is_done & has_body):
                        m.next = "body"
                    with m.Elif(is_done):
                        m.next = "idle"
            with m.State("body"):
                join(m, packet, passed)
                with m.If(moves(packet) & packet.p.last):
                    m.next = "idle"

            with m.State("ignore"):
                after_body("idle")
            with m.State("refuse"):
                after_body("refusal")
            with m.State("refusal"):
                m.d.sync += index.eq(len(description))
                m.next = "answer"
            with m.State("hello"):
                after_body("offer")
            with m.State("offer"):
                with m.If(index != len(description)):
                    m.d.sync += status.eq(Status.WRONG_LENGTH)
                    m.next = "refusal"
                with m.Else():
                    m.d.sync += [asker.eq(Cat(claimed, peer)), has_offer.eq(1)]
                    with m.If(~(is_asker & asks_again)):
                        m.d.sync += offer.eq(secret)
                    m.next = "describe"
            with m.State("describe"):
                m.d.sync += [claimed.eq(offer), status.eq(Status.OK), index.eq(0)]
                m.next = "answer"
            with m.State("answer"):
                m.d.comb += [
                    own.p.eq(Cat(answer[index], index == len(answer) - 1)),
                    own.valid.eq(1),
                ]
                with m.If(own.ready):
                    m.d.sync += index.eq(index + 1)
                    with m.If(own.p.last):
                        m.next = "idle"

        join(m, registered(m, "admitted", passed), self.commands)
        answers = registered(m, "answers", prefixed(m, "to_sender", peer, own))
        replies = prefixed(m, "to_host", host, self.replies)
        join(m, merged(m, "both", answers, replies), self.leaving)
        m.d.sync += self.busy.eq(~fsm.ongoing("idle") | self.leaving.valid)
        return m
