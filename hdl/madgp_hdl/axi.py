"""The accelerator as an AXI-Stream block."""

from typing import Any

from amaranth.hdl import ClockDomain, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from madgp_hdl.accelerator import Accelerator
from madgp_hdl.design import Design
from madgp_hdl.packets import join, new_stream, queued


class AxiAccelerator(wiring.Component):
    """Its packets are those of `madgp_golden.wire`. The reset is synchronous."""

    aclk: In(1)
    aresetn: In(1)
    s_axis_tdata: In(32)
    s_axis_tlast: In(1)
    s_axis_tvalid: In(1)
    s_axis_tready: Out(1)
    m_axis_tdata: Out(32)
    m_axis_tlast: Out(1)
    m_axis_tvalid: Out(1)
    m_axis_tready: In(1)

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = domain = ClockDomain()
        m.submodules.accelerator = accelerator = Accelerator(self._design)
        commands, replies = new_stream("arriving"), accelerator.replies
        join(m, queued(m, "window", commands, self._design.window), accelerator.commands)
        m.d.comb += [
            domain.clk.eq(self.aclk),
            domain.rst.eq(~self.aresetn),
            commands.p.word.eq(self.s_axis_tdata),
            commands.p.last.eq(self.s_axis_tlast),
            commands.valid.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(commands.ready),
            self.m_axis_tdata.eq(replies.p.word),
            self.m_axis_tlast.eq(replies.p.last),
            # AXI wants it low all through reset.
            self.m_axis_tvalid.eq(replies.valid & self.aresetn),
            replies.ready.eq(self.m_axis_tready),
        ]
        return m
