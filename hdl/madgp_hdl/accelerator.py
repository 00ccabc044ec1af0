"""The accelerator: a controller and a chain of cores, behind a stream of commands and replies."""

from typing import Any

from amaranth.hdl import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from madgp_hdl.chain import HIGHEST_KEY, LOWEST_KEY
from madgp_hdl.control import Controller
from madgp_hdl.core import Core
from madgp_hdl.design import Design
from madgp_hdl.layouts import PACKET_WORD


class Accelerator(wiring.Component):
    """Speaks `madgp_golden.wire`. It is `busy` from a command's end until its reply is queued."""

    commands: In(stream.Signature(PACKET_WORD))
    replies: Out(stream.Signature(PACKET_WORD))
    busy: Out(1)

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.controller = controller = Controller(self._design)
        wiring.connect(m, wiring.flipped(self.commands), controller.commands)
        wiring.connect(m, controller.replies, wiring.flipped(self.replies))

        control, products = controller.control, 0
        extremes = controller.extremes.shape().const({"low": HIGHEST_KEY, "high": LOWEST_KEY})
        for index in range(self._design.cores):
            m.submodules[f"core{index}"] = core = Core(self._design, index)
            m.d.comb += [
                core.control_in.eq(control),
                core.extremes_in.eq(extremes),
                core.products_in.eq(products),
            ]
            control, extremes, products = core.control_out, core.extremes_out, core.products_out
        m.d.comb += [
            controller.retire.eq(control.retire),
            controller.extremes.eq(extremes),
            controller.products.eq(products),
            self.busy.eq(controller.busy),
        ]
        return m
