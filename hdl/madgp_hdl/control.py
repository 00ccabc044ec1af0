"""The controller: carries out each decoded command on the chain of cores, and writes its reply."""

from typing import Any

from amaranth.hdl import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_golden.program import VARIABLE
from madgp_golden.wire import Command, Status
from madgp_hdl.chain import EXTREMES, Chain, from_key
from madgp_hdl.commands import RUNS, Decoder
from madgp_hdl.convert import QUANTISE_CLOCKS
from madgp_hdl.core import EXTREMES_CLOCKS
from madgp_hdl.design import Design
from madgp_hdl.layouts import PACKET_WORD, PACKETS
from madgp_hdl.logic import IN_BLOCKS, Expression, delay, one_of, register
from madgp_hdl.moments import MomentUnit
from madgp_hdl.packets import join, registered
from madgp_hdl.ranges import RangeUnit
from madgp_hdl.replies import Cutter
from madgp_hdl.sequencer import Sequencer

_SLACK = 20  # more than the clocks from the chain's end to a scale, a sum or the queue of replies


def reply_queue_words(design: Design) -> int:
    return max(512, 1 << _reserve(design).bit_length())


def _flight(design: Design) -> int:
    """More than the clocks from a line's issue to the last of its effects but a level."""
    return design.latency + design.cluster_cores + _SLACK


def _reserve(design: Design) -> int:
    return design.block_rows + _flight(design)


class Controller(wiring.Component):
    """Everything but the cores: it drives `control` into the first, and reads the last one's ports.

    The cores cannot stall. So whatever will make reply words waits to start until the queue of
    replies has room for all that may then be on their way.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        chain = self._chain = Chain(design)
        self._decoder, self._sequencer = Decoder(design), Sequencer(design)
        self._ranges, self._moments = RangeUnit(design), MomentUnit(design)
        super().__init__(
            {
                "index": In(wire.CONTROL["cluster"]),
                "commands": In(PACKETS),
                "replies": Out(PACKETS),
                "busy": Out(1),
                "control": Out(chain.control),
                "extremes": In(EXTREMES),
                "products": In(chain.products),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        m.submodules.decoder = decoder = self._decoder
        m.submodules.sequencer = sequencer = self._sequencer
        m.submodules.range_unit = ranges = self._ranges
        m.submodules.moment_unit = moments = self._moments
        m.submodules.cutter = cutter = Cutter()
        m.submodules.reply_queue = leaving = SyncFIFOBuffered(
            width=PACKET_WORD.size, depth=1 + reply_queue_words(design)
        )
        join(m, self.commands, decoder.commands)
        join(m, registered(m, "queued", leaving.r_stream), cutter.replies)
        join(m, registered(m, "cut", cutter.packets), self.replies)
        has_room = register(m, leaving.level < leaving.depth - _reserve(design))

        command = decoder.control.command
        wants_ranges = register(m, command.matches(Command.RANGES, Command.MEASURE))
        wants_sums = register(m, command.matches(Command.MOMENTS, Command.MEASURE))
        wants_values = register(m, command == Command.VALUES)
        column = Signal(self._chain.column)
        third = Signal(range(3))
        flush = _flight(design) + self._chain.hold_clocks
        timer = Signal(range(flush + 1), init=flush)
        opens = Signal()
        lists = Signal()
        ends = Signal()

        def after_timer(state: str) -> None:
            m.d.sync += timer.eq(timer - 1)
            with m.If(timer == 0):
                m.next = state

        def next_third() -> Value:
            m.d.sync += third.eq(Mux(third == 2, 0, third + 1))
            return third == 2

        with m.FSM() as fsm:
            with m.State("flush"):  # what a reset left in the pipelines
                after_timer("idle")
            with m.State("idle"):
                with m.If(decoder.waiting & (decoder.control.cluster == self.index)):
                    m.next = "open"
                with m.Else():
                    m.d.comb += decoder.done.eq(1)
            with m.State("open"), m.If(has_room):
                m.d.comb += opens.eq(1)
                with m.If(next_third()):
                    m.next = "begin"
            with m.State("begin"):
                settling = design.cluster_cores + _SLACK
                m.d.sync += [column.eq(0), timer.eq(Mux(wants_sums, settling, _flight(design)))]
                m.next = "end"
                with m.If((decoder.status == Status.OK) & command.matches(*RUNS)):
                    m.d.comb += sequencer.start.eq(1)
                    m.next = "run"
            with m.State("run"), m.If(~sequencer.busy & ~moments.busy):
                after_timer("list")
            with m.State("list"):
                with m.If(~wants_ranges):
                    m.next = "sums"
                with m.Elif(has_room):
                    m.d.comb += lists.eq(1)
                    with m.If(next_third()):
                        m.d.sync += column.eq(column + 1)
                        with m.If(column == decoder.run.last_column):
                            m.next = "sums"
            with m.State("sums"):
                m.d.comb += moments.send.eq(wants_sums & has_room)
                m.d.sync += timer.eq(1)
                with m.If(~wants_sums | moments.sent):
                    m.next = "settle"
            with m.State("settle"):
                after_timer("end")
            with m.State("end"), m.If(has_room):
                m.d.comb += [ends.eq(1), decoder.done.eq(1)]
                m.next = "idle"
        runs = fsm.ongoing("run")
        m.d.sync += self.busy.eq(~fsm.ongoing("idle") | decoder.waiting | self.replies.valid)

        # The accelerator registers `control` before the first core.
        to_end = 1 + design.cluster_cores + EXTREMES_CLOCKS
        is_value = sequencer.mark.emits & (sequencer.retire.limit > decoder.core) & wants_values
        gives_value = delay(m, is_value, to_end, "is_value")
        m.d.comb += [
            sequencer.ranges.eq(wants_ranges),
            sequencer.sums.eq(wants_sums),
            sequencer.may_begin_line.eq(has_room | ~wants_values),
            moments.enable.eq(runs & wants_sums),
            ranges.mark.eq(delay(m, sequencer.mark, to_end)),
            ranges.extremes.eq(self.extremes),
            ranges.wants_keys.eq(lists),
            ranges.asked.eq(Mux(lists, column, self._drive_cores(m))),
        ]

        opened, listed, place, ended = (register(m, v) for v in (opens, lists, third, ends))
        facts = [from_key(ranges.keys.low), from_key(ranges.keys.high), ranges.scale.as_value()]
        sources: list[tuple[Value, Expression]] = [
            (opened, Array([decoder.session, decoder.sequence, decoder.status])[place]),
            (gives_value, from_key(self.extremes.low)),
            (listed, Array(facts)[place]),
            (moments.word_valid, moments.word),
        ]
        writes = Signal()
        is_word = Cat(ended, *(valid for valid, _ in sources)).any()
        m.d.sync += writes.eq(is_word & ~fsm.ongoing("flush"))
        m.d.comb += [
            leaving.w_data.eq(register(m, Cat(one_of(sources), ended), "reply_word")),
            leaving.w_en.eq(writes),
        ]
        return m

    def _drive_cores(self, m: Module) -> Value:
        """Returns the column whose scale they need on the next clock."""
        decoder, sequencer, moments = self._decoder, self._sequencer, self._moments
        chain, ranges, mark = self._chain, self._ranges, self._sequencer.mark
        layout = data.StructLayout({"level": chain.level, "ends_block": 1})
        coming = Signal(layout)
        slot = sequencer.retire.slot
        held = register(m, delay(m, coming, chain.hold_clocks - 1, style=IN_BLOCKS))
        quantised = delay(m, held, 1 + QUANTISE_CLOCKS)
        control = Signal(self.control.shape())
        m.d.comb += [
            coming.level.valid.eq(mark.emits & mark.sums),
            coming.level.lane.eq(chain.lane_of(slot)),
            coming.level.address.eq(Cat(chain.slice_of(slot), mark.half, mark.column)),
            coming.ends_block.eq(mark.ends & mark.is_last & mark.sums),
            sequencer.address.eq(decoder.address),
            sequencer.word.eq(decoder.word),
            sequencer.stores.eq(decoder.store_program),
            sequencer.run.eq(decoder.run),
            sequencer.may_begin_block.eq(moments.has_room),
            ranges.address.eq(decoder.address),
            ranges.given.eq(decoder.word),
            ranges.stores.eq(decoder.store_scale),
            moments.last_column.eq(decoder.run.last_column),
            moments.planes.eq(decoder.run.planes),
            moments.block_begun.eq(sequencer.block_begun),
            moments.block_ended.eq(quantised.ends_block),
            moments.last_level.eq(quantised.level.address),
            moments.products.eq(self.products),
            control.core.eq(decoder.core),
            control.stores.eq(decoder.store_value),
            control.issue.eq(sequencer.issue),
            control.retire.eq(sequencer.retire),
            control.scale.eq(ranges.scale),
            control.level.eq(quantised.level),
            control.scan.eq(moments.scan),
            self.control.eq(register(m, control, "to_cores")),
        ]
        place, value, _ = control.issue.operands
        with m.If(decoder.store_value):
            m.d.comb += [place.word.eq(decoder.address), place.kind.eq(VARIABLE)]
            m.d.comb += value.word.eq(decoder.word)
        return held.level.address.column
