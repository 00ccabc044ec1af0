"""A formula's pipeline as an AXI-Stream block."""

from typing import Any

from amaranth.hdl import Cat, ClockDomain, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from madgp_hdl.formula.pipeline import Pipeline
from madgp_hdl.formula.schedule import Schedule


class AxiFormula(wiring.Component):
    """A transfer is one row. The reset is synchronous.

    A row is taken only while the queue of results has room for all that are under way. So
    back-pressure needs no clock enable across the pipeline, which hard MADs would not have.
    """

    def __init__(self, schedule: Schedule, name: str) -> None:
        self._schedule, self._name, netlist = schedule, name, schedule.netlist
        super().__init__(
            {
                "aclk": In(1),
                "aresetn": In(1),
                "s_axis_tdata": In(netlist.columns * netlist.lane_bits),
                "s_axis_tvalid": In(1),
                "s_axis_tready": Out(1),
                "m_axis_tdata": Out(32 * len(netlist.outputs)),
                "m_axis_tvalid": Out(1),
                "m_axis_tready": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, schedule, netlist = Module(), self._schedule, self._schedule.netlist
        m.domains.sync = domain = ClockDomain()
        m.d.comb += [domain.clk.eq(self.aclk), domain.rst.eq(~self.aresetn)]
        m.submodules.pipeline = pipeline = Pipeline(schedule, self._name)
        m.submodules.results = queue = SyncFIFOBuffered(
            width=len(self.m_axis_tdata), depth=schedule.queue_rows + 1
        )

        has_room, has_row = Signal(), Signal()
        row = Signal(pipeline.row.shape().size, reset_less=True)
        is_free = ~has_row | pipeline.starts
        takes = self.s_axis_tvalid & self.s_axis_tready
        with m.If(is_free):
            lanes = (self.s_axis_tdata.word_select(k, netlist.lane_bits) for k in netlist.lanes)
            m.d.sync += [row.eq(Cat(lanes)), has_row.eq(takes)]
        under_way = Signal(schedule.result_clock + 1)
        m.d.sync += under_way.eq(Cat(has_row & pipeline.starts, under_way))
        m.d.comb += [
            self.s_axis_tready.eq(has_room & is_free & self.aresetn),
            pipeline.row.eq(row),
            queue.w_en.eq(under_way[-1]),
            queue.w_data.eq(pipeline.results),
        ]

        result, has_result = Signal(len(self.m_axis_tdata), reset_less=True), Signal()
        with m.If(~has_result | self.m_axis_tready):
            m.d.comb += queue.r_en.eq(1)
            m.d.sync += [result.eq(queue.r_data), has_result.eq(queue.r_rdy)]
        m.d.comb += [self.m_axis_tdata.eq(result), self.m_axis_tvalid.eq(has_result & self.aresetn)]

        # The count is a clock late, and `has_room` another, so two rows can come past the limit.
        took, gave, inside = Signal(), Signal(), Signal(range(schedule.queue_rows + 3))
        m.d.sync += [
            took.eq(takes),
            gave.eq(has_result & self.m_axis_tready),
            inside.eq(inside + took - gave),
            has_room.eq(inside < schedule.queue_rows - 1),
        ]
        return m
