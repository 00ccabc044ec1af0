"""The accelerator: a gate and its clusters, behind a stream of commands and replies."""

from typing import Any

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from madgp_hdl.cluster import Cluster
from madgp_hdl.design import Design
from madgp_hdl.layouts import PACKETS
from madgp_hdl.logic import register
from madgp_hdl.packets import join
from madgp_hdl.parts import part
from madgp_hdl.sessions import Gate


class Accelerator(wiring.Component):
    """Speaks `madgp_golden.wire`, with `peer_words` of the host's address before each packet."""

    commands: In(PACKETS)
    replies: Out(PACKETS)
    busy: Out(1)

    def __init__(self, design: Design, peer_words: int = 0) -> None:
        self._design, self._peer_words = design, peer_words
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        m.submodules.gate = gate = Gate(design.description, self._peer_words)
        join(m, self.commands, gate.arriving)
        join(m, gate.leaving, self.replies)

        commands, replies, busy = gate.commands, gate.replies, gate.busy
        for index in range(design.clusters):
            cluster = part(m, platform, "cluster", f"cluster{index}", lambda: Cluster(design))
            m.d.comb += cluster.index.eq(index)
            join(m, commands, cluster.commands)
            join(m, cluster.replies, replies)
            busy = register(m, busy | cluster.busy, f"busy{index}")
            if design.clusters > 1:
                commands, replies = cluster.onward, cluster.later_replies
        m.d.comb += self.busy.eq(busy)
        return m
