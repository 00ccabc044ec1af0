"""The range unit: each column's extremes so far, and the scale that suits them."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from madgp_hdl.chain import EXTREMES, Chain, from_key
from madgp_hdl.design import Design
from madgp_hdl.layouts import SCALE
from madgp_hdl.logic import IN_LUTS, Expression, delay, read, register, write
from madgp_hdl.scales import SCALE_CLOCKS, choose_scale
from madgp_hdl.sequencer import mark_layout


def _widened(old: Expression, new: Expression, is_fresh: Expression) -> Expression:
    low = Mux(is_fresh | (new.low < old.low), new.low, old.low)
    return EXTREMES(Cat(low, Mux(is_fresh | (new.high > old.high), new.high, old.high)))


class RangeUnit(wiring.Component):
    """`scale` is that of the column that was `asked` a clock before, and so are the `keys`."""

    def __init__(self, design: Design) -> None:
        self._design = design
        chain = Chain(design)
        super().__init__(
            {
                "mark": In(mark_layout(design)),
                "extremes": In(EXTREMES),  # of the marked row, over all cores
                "address": In(chain.column),
                "given": In(SCALE),
                "stores": In(1),
                "asked": In(chain.column),
                "wants_keys": In(1),
                "keys": Out(EXTREMES),
                "scale": Out(SCALE),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        keys, scales = (
            Memory(shape=shape, depth=self._design.columns, init=[], attrs=IN_LUTS)
            for shape in (EXTREMES, SCALE)
        )
        m.submodules.keys, m.submodules.scales = keys, scales
        mark, counts = self.mark, self.mark.emits & self.mark.ranges
        of_line = Signal(EXTREMES, reset_less=True)
        is_fresh = Signal()
        m.d.sync += [
            of_line.eq(_widened(of_line, self.extremes, is_fresh)),
            is_fresh.eq(~counts | mark.ends),
        ]

        # Lines end so far apart that all of this stays steady while a scale is chosen.
        ended = Signal(mark.shape())
        of_block = Signal(EXTREMES, reset_less=True)
        with m.If(counts & mark.ends):
            m.d.sync += ended.eq(mark)
        has_ended = register(m, counts & mark.ends)
        with m.If(has_ended):
            m.d.sync += of_block.eq(of_line)
        m.d.comb += self.keys.eq(read(m, keys, Mux(self.wants_keys, self.asked, ended.column)))
        so_far = register(m, _widened(self.keys, of_block, ended.is_first_block))
        is_merged = delay(m, has_ended, 2)
        write(m, keys, ended.column, so_far, is_merged)

        scale = choose_scale(m, from_key(so_far.low), from_key(so_far.high), ended.is_centred)
        is_chosen = delay(m, is_merged, SCALE_CLOCKS)
        address, word = (
            Mux(is_chosen, ended.column, self.address),
            Mux(is_chosen, scale, self.given),
        )
        write(m, scales, address, word, is_chosen | self.stores)
        m.d.comb += self.scale.eq(read(m, scales, self.asked))
        return m
