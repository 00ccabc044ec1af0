"""A formula's circuit behind the packets of a link."""

from typing import Any

from amaranth.hdl import Cat, ClockSignal, Const, Instance, Module, Mux, ResetSignal, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from madgp_golden.row_wire import Label, columns_sent
from madgp_hdl.formula.netlist import Netlist
from madgp_hdl.layouts import PACKET_WORD


class RowServer(wiring.Component):
    """Speaks `madgp_golden.row_wire` for an instance of the module `name`.

    It has one row under way at a time, since a link is far slower than the circuit.
    """

    commands: In(stream.Signature(PACKET_WORD))
    replies: Out(stream.Signature(PACKET_WORD))
    busy: Out(1)

    def __init__(self, netlist: Netlist, name: str, label: Label) -> None:
        self._netlist, self._name, self._label = netlist, name, label
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m, netlist, requests, replies = Module(), self._netlist, self.commands, self.replies
        sent, bits, outputs = columns_sent(netlist.lanes), netlist.lane_bits, len(netlist.outputs)
        row, results = Signal(bits * len(sent), reset_less=True), Signal(32 * outputs)
        lanes = {column: row.word_select(k, bits) for k, column in enumerate(sent)}
        offers, takes, has_results, frees = Signal(), Signal(), Signal(), Signal()
        m.submodules.formula = Instance(
            self._name,
            i_aclk=ClockSignal(),
            i_aresetn=~ResetSignal(),
            i_s_axis_tdata=Cat(lanes.get(j, Const(0, bits)) for j in range(netlist.columns)),
            i_s_axis_tvalid=offers,
            o_s_axis_tready=takes,
            o_m_axis_tdata=results,
            o_m_axis_tvalid=has_results,
            i_m_axis_tready=frees,
        )

        label = [Const(word, 32) for word in self._label.encode().tolist()]
        tag, has_ended = Signal(32, reset_less=True), Signal()
        place = Signal(range(max(len(sent), outputs, len(label) + 1)))

        def send(words: Any) -> Any:
            """Whether the last of them goes now."""
            is_last = place == len(words) // 32 - 1
            with m.If(~replies.valid):
                m.d.sync += [replies.p.word.eq(words.word_select(place, 32)), replies.valid.eq(1)]
                m.d.sync += [replies.p.last.eq(0), place.eq(Mux(is_last, 0, place + 1))]
            return ~replies.valid & is_last

        with m.If(replies.ready):
            m.d.sync += replies.valid.eq(0)
        with m.If(requests.valid & requests.ready):
            m.d.sync += has_ended.eq(requests.p.last)
        with m.FSM() as fsm:
            with m.State("tag"):
                m.d.comb += requests.ready.eq(1)
                m.d.sync += tag.eq(requests.p.word)
                with m.If(requests.valid):
                    m.next = "gather"
            with m.State("gather"):
                m.d.comb += requests.ready.eq(~has_ended)
                with m.If(has_ended):  # part of a row gets no result
                    m.d.sync += place.eq(0)
                    m.next = "label"
                with m.Elif(requests.valid):
                    m.d.sync += [row.eq(Cat(row[bits:], requests.p.word)), place.eq(place + 1)]
                    with m.If(place == len(sent) - 1):
                        m.d.sync += place.eq(0)
                        m.next = "offer"
            with m.State("offer"):
                m.d.comb += offers.eq(1)
                with m.If(takes):
                    m.next = "results"
            with m.State("results"), m.If(has_results), m.If(send(results)):
                m.next = "free"
            with m.State("free"):
                m.d.comb += frees.eq(1)
                m.next = "gather"
            with m.State("label"), m.If(send(Cat(*label, tag))):
                m.d.sync += replies.p.last.eq(1)
                m.next = "tag"
        m.d.comb += self.busy.eq(~fsm.ongoing("tag"))
        return m
