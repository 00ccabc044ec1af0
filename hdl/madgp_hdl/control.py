"""The controller: carries out each decoded command on the chain of cores, and writes its reply."""

from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_golden.wire import Command, Status
from madgp_hdl.chain import Chain, from_key
from madgp_hdl.commands import RUNS, Decoder
from madgp_hdl.core import EXTREMES_CLOCKS
from madgp_hdl.design import Design
from madgp_hdl.layouts import PACKET_WORD
from madgp_hdl.logic import Expression, delay, one_of, register
from madgp_hdl.moments import MomentUnit
from madgp_hdl.ranges import RangeUnit
from madgp_hdl.sequencer import Sequencer

_SLACK = 16  # more than the registers between the chain's ends and the queue of replies


class Controller(wiring.Component):
    """Everything but the cores: it drives `control` into the first, and reads the last one's ports.

    The cores cannot stall. So whatever will make reply words waits to start until the queue of
    replies has room for all that may then be on their way.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        chain = Chain(design)
        self._decoder, self._sequencer = Decoder(design), Sequencer(design)
        self._ranges, self._moments = RangeUnit(design), MomentUnit(design)
        super().__init__(
            {
                "commands": In(stream.Signature(PACKET_WORD)),
                "replies": Out(stream.Signature(PACKET_WORD)),
                "busy": Out(1),
                "control": Out(chain.control),
                "retire": In(chain.retire),
                "extremes": In(chain.extremes),
                "products": In(chain.products),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        m.submodules.decoder = decoder = self._decoder
        m.submodules.sequencer = sequencer = self._sequencer
        m.submodules.ranges = ranges = self._ranges
        m.submodules.moments = moments = self._moments
        m.submodules.command_queue = arriving = SyncFIFOBuffered(width=PACKET_WORD.size, depth=5)
        wiring.connect(m, wiring.flipped(self.commands), arriving.w_stream)
        wiring.connect(m, arriving.r_stream, decoder.commands)

        flight = design.latency + design.cores + _SLACK
        reserve = design.block_rows + flight
        m.submodules.reply_queue = leaving = SyncFIFOBuffered(
            width=PACKET_WORD.size, depth=1 + max(512, 1 << reserve.bit_length())
        )
        wiring.connect(m, leaving.r_stream, wiring.flipped(self.replies))
        has_room = register(m, leaving.level < leaving.depth - reserve)

        command = decoder.header.command
        asks = {c: register(m, command == c) for c in Command}
        session = Signal(wire.TRAILER["session"])
        counters = Signal(data.ArrayLayout(64, len(wire.Counters._fields)))
        index = Signal(range(max(2 * design.columns, wire.DESCRIPTION_WORDS)))
        last_index = Signal.like(index)
        timer = Signal(range(flight + 1), init=flight)
        stores_rows, lists, ends = Signal(), Signal(), Signal()

        def after(clocks: Expression, state: str) -> None:
            m.d.sync += timer.eq(timer - 1)
            with m.If(timer == 0):
                m.d.sync += timer.eq(clocks)
                m.next = state

        with m.FSM() as fsm:
            with m.State("flush"):  # what a reset left in the pipelines
                after(0, "idle")
            with m.State("idle"):
                m.d.sync += [index.eq(0), timer.eq(flight)]
                with m.If(decoder.waiting & (decoder.status != Status.OK)):
                    m.next = "end"
                with m.Elif(decoder.waiting):
                    m.next = "begin"
            with m.State("begin"), m.Switch(command):
                with m.Case(Command.HELLO):
                    m.d.sync += [session.eq(decoder.header.argument), counters.eq(0)]
                    m.d.sync += last_index.eq(wire.DESCRIPTION_WORDS - 1)
                    m.next = "list"
                with m.Case(Command.COUNTERS):
                    m.d.sync += last_index.eq(len(counters.as_value()) // 32 - 1)
                    m.next = "list"
                with m.Case(*RUNS):
                    m.d.comb += sequencer.start.eq(1)
                    m.d.sync += last_index.eq(Cat(1, decoder.run.last_column))
                    m.next = "run"
                with m.Default():
                    m.d.comb += stores_rows.eq(asks[Command.ROWS])
                    m.next = "end"
            with m.State("run"), m.If(~sequencer.busy & ~moments.busy):
                after(_SLACK, "answer")
            with m.State("answer"):
                with m.If(asks[Command.RANGES]):
                    m.next = "list"
                with m.Elif(asks[Command.MOMENTS]):
                    m.next = "sums"
                with m.Else():
                    m.next = "end"
            with m.State("list"), m.If(has_room):
                m.d.comb += lists.eq(1)
                m.d.sync += index.eq(index + 1)
                with m.If(index == last_index):
                    m.next = "end"
            with m.State("sums"):
                m.d.comb += moments.send.eq(has_room)
                with m.If(moments.sent):
                    m.next = "settle"
            with m.State("settle"):
                after(0, "end")
            with m.State("end"), m.If(has_room):
                m.d.comb += [ends.eq(1), decoder.done.eq(1)]
                m.next = "idle"
        runs = fsm.ongoing("run")
        m.d.comb += self.busy.eq(register(m, ~fsm.ongoing("idle") | decoder.waiting))

        self._drive_cores(m, asks[Command.VALUES], stores_rows)
        retire = delay(m, self.retire, EXTREMES_CLOCKS - 1)
        m.d.comb += [
            sequencer.may_begin_line.eq(has_room | ~asks[Command.VALUES]),
            sequencer.whole_slices.eq(asks[Command.MOMENTS]),
            moments.enable.eq(runs & asks[Command.MOMENTS]),
            ranges.retire.eq(retire),
            ranges.extremes.eq(self.extremes),
            ranges.asking.eq(lists),
            ranges.asked.eq(index[1:]),
        ]

        clocks, operations = counters[0], counters[1]
        with m.If(register(m, runs & ~sequencer.held)):
            m.d.sync += clocks.eq(clocks + 1)
        with m.If(register(m, runs)):
            m.d.sync += operations.eq(operations + self.extremes.count)

        gives_value = register(m, runs & asks[Command.VALUES] & retire.emit)
        listed, place, ended = (register(m, value) for value in (lists, index, ends))
        description = Array(Const(word, 32) for word in design.description.encode().tolist())
        trailer = register(m, Cat(decoder.status, decoder.header.tag, session))
        sources: list[tuple[Value, Expression]] = [
            (gives_value & self.extremes.count.any(), from_key(self.extremes.low)),
            (listed & asks[Command.RANGES], from_key(Mux(place[0], ranges.high, ranges.low))),
            (listed & asks[Command.HELLO], description[place[:4]]),
            (listed & asks[Command.COUNTERS], counters.as_value().word_select(place[:2], 32)),
            (moments.word_valid, moments.word),
            (ended, trailer),
        ]
        writes = Signal()
        m.d.sync += writes.eq(Cat(valid for valid, _ in sources).any() & ~fsm.ongoing("flush"))
        m.d.comb += [
            leaving.w_data.eq(register(m, Cat(one_of(sources), ended))),
            leaving.w_en.eq(writes),
        ]
        return m

    def _drive_cores(self, m: Module, alone: Value, stores_rows: Value) -> None:
        decoder, sequencer, moments = self._decoder, self._sequencer, self._moments
        control = Signal.like(self.control)
        m.d.comb += [
            sequencer.address.eq(decoder.address),
            sequencer.new_line.eq(decoder.line),
            sequencer.store_line.eq(decoder.store_line),
            sequencer.new_scale.eq(decoder.word),
            sequencer.store_scale.eq(decoder.store_scale),
            sequencer.run.eq(decoder.run),
            sequencer.may_begin_block.eq(moments.has_room),
            moments.last_column.eq(decoder.run.last_column),
            moments.block_begun.eq(sequencer.block_begun),
            moments.block_ended.eq(sequencer.block_ended),
            moments.row.eq(sequencer.retire.row),
            moments.products.eq(self.products),
            control.core.eq(decoder.header.argument),
            control.alone.eq(alone),
            control.store.value.eq(decoder.store_value),
            control.store.rows.eq(stores_rows),
            control.issue.eq(sequencer.issue),
            control.retire.eq(sequencer.retire),
            control.scale.eq(sequencer.scale),
            control.scan.eq(moments.scan),
            self.control.eq(register(m, control)),
        ]
        with m.If(decoder.store_value | stores_rows):
            m.d.comb += [
                control.issue.left.word.eq(decoder.address),
                control.issue.right.word.eq(decoder.word),
            ]
