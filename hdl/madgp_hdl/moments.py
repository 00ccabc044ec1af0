"""The moment unit: scans one block's levels in the cores while they evaluate the next block."""

from typing import Any

from amaranth.hdl import Array, Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from madgp_golden import wire
from madgp_golden.moments import GROUPS, pair_index
from madgp_hdl.chain import GROUP_BITS, Chain
from madgp_hdl.core import PRODUCTS_CLOCKS
from madgp_hdl.design import Design
from madgp_hdl.logic import Expression, block_ram, delay, read, register, write

_READ_CLOCKS = 2


class MomentUnit(wiring.Component):
    """Adds one slice's products for one pair of columns on every clock.

    Slices take the groups in turn, so a sum is stored well before it is needed again. Each clock
    of `send` gives a `word` of the reply a few clocks later, until `sent`.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        chain = self._chain = Chain(design)
        self._pairs = pair_index(design.columns, 0)
        super().__init__(
            {
                "enable": In(1),
                "last_column": In(chain.column),
                "block_begun": In(1),
                "block_ended": In(1),
                "last_level": In(chain.level_address),  # with `block_ended`
                "planes": In(wire.EXTENT["planes"]),
                "has_room": Out(1),  # for another block
                "busy": Out(1),
                "scan": Out(chain.scan),
                "products": In(chain.products),
                "send": In(1),
                "sent": Out(1),
                "word": Out(32),
                "word_valid": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        last_pair = Signal(range(self._pairs))
        # The accelerator registers `scan` before the first core.
        travel = 1 + self._design.cluster_cores + PRODUCTS_CLOCKS
        target = delay(m, self._scan(m, last_pair), travel - _READ_CLOCKS, "target")

        address = Signal(range(self._pairs * GROUPS))
        total = Signal(signed(wire.SUM_BITS))
        m.d.comb += address.eq(Mux(target.valid, target.address, self._send(m, last_pair, total)))
        target = delay(m, target, _READ_CLOCKS, "read_target")
        new_total = register(m, Mux(target.is_fresh, 0, total) + self.products)
        target = register(m, target)
        # A memory for each byte is deep and narrow, so no slow multiplexer follows its blocks.
        for index in range(wire.SUM_BITS // 8):
            sums = block_ram(m, f"sums{index}", 8, self._pairs * GROUPS)
            m.d.comb += total.word_select(index, 8).eq(
                register(m, read(m, sums, address), f"byte{index}")
            )
            write(m, sums, target.address, new_total.word_select(index, 8), target.valid)
        return m

    def _scan(self, m: Module, last_pair: Value) -> Expression:
        """Drive `scan`, and return the sum that its products belong to."""
        chain = self._chain
        is_full = Array(Signal(name=f"is_full{half}") for half in range(2))
        last_slices = Array(Signal(chain.slice, name=f"last_slice{half}") for half in range(2))
        with m.If(self.block_ended):
            half, last_slice = self.last_level.half, self.last_level.slice
            m.d.sync += [is_full[half].eq(1), last_slices[half].eq(last_slice)]

        address = Signal(chain.level_address)
        pair = Signal(len(last_pair))
        first_column = Signal(chain.column)
        is_first_block = Signal()
        scans = is_full[address.half]
        finishes = Signal()

        def begin_slice(index: Expression) -> None:
            m.d.sync += [
                address.slice.eq(index),
                address.column.eq(self.last_column),
                first_column.eq(self.last_column),
                pair.eq(0),
            ]

        with m.If(~scans):
            begin_slice(0)
        with m.Elif(address.column != 0):
            m.d.sync += [address.column.eq(address.column - 1), pair.eq(pair + 1)]
        with m.Elif(first_column != 0):
            m.d.sync += [c.eq(first_column - 1) for c in (first_column, address.column)]
            m.d.sync += pair.eq(pair + 1)
        with m.Elif(address.slice != last_slices[address.half]):
            begin_slice(address.slice + 1)
        with m.Else():
            begin_slice(0)
            m.d.comb += finishes.eq(1)
            m.d.sync += [
                is_full[address.half].eq(0),
                address.half.eq(~address.half),
                is_first_block.eq(0),
                last_pair.eq(pair),
            ]

        blocks = Signal(range(3))
        m.d.sync += blocks.eq(blocks + self.block_begun - register(m, finishes))
        with m.If(~self.enable):
            m.d.sync += [value.eq(0) for value in (*is_full, address.half, blocks)]
            m.d.sync += is_first_block.eq(1)
        m.d.comb += [
            self.has_room.eq(blocks < 2),
            self.busy.eq(blocks != 0),
            self.scan.address.eq(address),
            self.scan.is_first.eq(address.column == first_column),
        ]
        layout = data.StructLayout({"valid": 1, "is_fresh": 1, "address": GROUP_BITS + len(pair)})
        is_fresh = is_first_block & (address.slice < GROUPS)
        return layout(Cat(scans, is_fresh, address.slice[:GROUP_BITS], pair))

    def _send(self, m: Module, last_pair: Value, total: Value) -> Value:
        """Give the words of `wire.encode_sums`. Returns the address of the sum to read."""
        pair = Signal(len(last_pair))
        step = Signal(range(GROUPS + wire.MAX_PLANES))
        last_step = register(m, GROUPS - 1 + self.planes)
        with m.If(self.send):
            m.d.sync += step.eq(step + 1)
            with m.If(step == last_step):
                m.d.comb += self.sent.eq(pair == last_pair)
                m.d.sync += [step.eq(0), pair.eq(Mux(self.sent, 0, pair + 1))]

        sends, part = (delay(m, value, _READ_CLOCKS) for value in (self.send, step))
        planes = [Signal(32, name=f"plane{i}", reset_less=True) for i in range(wire.MAX_PLANES)]
        with m.If(sends & (part < GROUPS)):
            for index, plane in enumerate(planes):
                bits = total[32:].word_select(index, wire.PLANE_BITS)
                m.d.sync += plane.eq(Cat(plane[wire.PLANE_BITS :], bits))
        high = Array(planes)[part[: exact_log2(wire.MAX_PLANES)]]
        m.d.comb += [self.word.eq(Mux(part < GROUPS, total[:32], high)), self.word_valid.eq(sends)]
        return Cat(step[:GROUP_BITS], pair)
