"""A cluster: a controller and a chain of cores, which share the rows and run one program."""

from typing import Any

from amaranth.hdl import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_hdl.chain import HIGHEST_KEY, LOWEST_KEY
from madgp_hdl.control import Controller
from madgp_hdl.core import Core
from madgp_hdl.design import Design
from madgp_hdl.layouts import CONTROL, PACKETS
from madgp_hdl.packets import join, merged, moves, new_stream, queued, registered
from madgp_hdl.parts import part

QUEUE_WORDS = 512  # so that a command for a busy cluster seldom holds up those behind it


class Cluster(wiring.Component):
    """In a design of several, it hands `onward` the commands of later ones, and merges replies."""

    def __init__(self, design: Design) -> None:
        self._design = design
        ports = {"commands": In(PACKETS), "replies": Out(PACKETS), "busy": Out(1)}
        if design.clusters > 1:
            ports |= {"onward": Out(PACKETS), "later_replies": In(PACKETS)}
        super().__init__(ports | {"index": In(wire.CONTROL["cluster"])})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        m.submodules.controller = controller = Controller(design)
        commands, replies = self.commands, controller.replies
        if design.clusters > 1:
            commands = queued(m, "own_commands", self._fork(m), QUEUE_WORDS)
            replies = merged(m, "all_replies", replies, self.later_replies)
        join(m, commands, controller.commands)
        join(m, replies, self.replies)

        control, products = controller.control, 0
        extremes = controller.extremes.shape().const({"low": HIGHEST_KEY, "high": LOWEST_KEY})
        for index in range(design.cluster_cores):
            core = part(m, platform, "core", f"core{index}", lambda: Core(design))
            m.d.comb += [
                core.index.eq(index),
                core.control_in.eq(control),
                core.extremes_in.eq(extremes),
                core.products_in.eq(products),
            ]
            control, extremes, products = core.control_out, core.extremes_out, core.products_out
        m.d.comb += [
            controller.index.eq(self.index),
            controller.extremes.eq(extremes),
            controller.products.eq(products),
            self.busy.eq(controller.busy),
        ]
        return m

    def _fork(self, m: Module) -> Any:
        """Drive `onward`, and return this cluster's own commands."""
        source, own, others = self.commands, new_stream("own"), new_stream("others")
        stays = Signal()
        goes = Signal()
        with m.If(~(stays | goes) & source.valid):
            control = CONTROL(source.p.word[: CONTROL.size])
            is_own = control.cluster == self.index
            m.d.sync += [
                stays.eq(is_own | (control.command == wire.Command.LOAD)),
                goes.eq(~is_own),
            ]
        with m.Elif(moves(source) & source.p.last):
            m.d.sync += [stays.eq(0), goes.eq(0)]
        m.d.comb += source.ready.eq((stays | goes) & own.ready & others.ready)
        for out, is_chosen in ((own, stays), (others, goes)):
            m.d.comb += [out.p.eq(source.p), out.valid.eq(is_chosen & moves(source))]
        join(m, registered(m, "passing", others), self.onward)
        return own
