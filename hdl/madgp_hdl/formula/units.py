"""The kinds of MAD in a formula's circuit. With no core around them, they are cut for 100 MHz."""

from typing import Any

from amaranth.hdl import Module

from madgp_hdl.formula.schedule import MAD_CLOCKS
from madgp_hdl.logic import register
from madgp_hdl.mad import SoftMad, flushed


class DeepMad(SoftMad):
    latency = MAD_CLOCKS["mad"]
    is_deep = True
    multipliers = 4


class Multiplier(DeepMad):
    """For a c of −0, which it does not read."""

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.result.eq(register(m, self._multiply(m)))
        return m


class Adder(DeepMad):
    """For a b of 1, which it does not read."""

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.result.eq(
            self._add(m, *(register(m, flushed(x)) for x in (self.a, self.c)))
        )
        return m


SOFT_MADS = {"mad": DeepMad, "multiplier": Multiplier, "adder": Adder}
