"""An evaluation core: rows, registers, the datapath, and its share of ranges and moments."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from madgp_golden import moments, wire
from madgp_golden.program import CONSTANT, REGISTER, VARIABLE
from madgp_hdl.chain import EXTREMES, Chain, to_key
from madgp_hdl.convert import quantise
from madgp_hdl.datapath.pipeline import OPERAND_NAMES, Datapath
from madgp_hdl.design import MOMENT_LANES, OPERAND_CLOCKS, Design
from madgp_hdl.logic import IN_BLOCKS, block_ram, delay, read, register, write

EXTREMES_CLOCKS = 2  # from `retire` leaving a core to its extremes leaving
PRODUCTS_CLOCKS = 5  # from `scan` leaving a core to its products leaving
_KINDS = {CONSTANT: "constant", VARIABLE: "variable", REGISTER: "register"}


class Core(wiring.Component):
    """Applies one line to one row on every clock. `chain.py` describes its ports."""

    def __init__(self, design: Design) -> None:
        self._design = design
        chain = self._chain = Chain(design)
        shapes = {"control": chain.control, "extremes": EXTREMES, "products": chain.products}
        super().__init__(
            {"index": In(chain.core)}
            | {f"{name}_in": In(shape) for name, shape in shapes.items()}
            | {f"{name}_out": Out(shape) for name, shape in shapes.items()}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        control, index = self.control_in, self.index
        m.d.comb += self.control_out.eq(register(m, control, "control"))
        is_among = (index >= control.core) & (index < control.retire.limit)
        is_row = register(m, control.retire.valid & is_among)

        result = self._evaluate(m, control.stores & (index == control.core))
        self._add_to_extremes(m, register(m, to_key(result), "key"), register(m, is_row))
        ring = delay(m, Cat(result, is_row), self._chain.hold_clocks - 1, "held", IN_BLOCKS)
        held = register(m, ring)
        self._add_to_products(m, quantise(m, held[:32], control.scale, held[32]))
        return m

    def _evaluate(self, m: Module, stores: Value) -> Value:
        design, later = self._design, self.control_out
        left, right, third = self.control_in.issue.operands
        m.submodules.datapath = datapath = Datapath(design.schedule, design.mad)
        rows = block_ram(m, "rows", 32, design.row_words)
        registers = block_ram(m, "registers", 32, wire.REGISTERS * design.block_rows)
        write(
            m,
            registers,
            Cat(later.retire.dest, later.retire.slot),
            datapath.result,
            later.retire.valid,
        )

        # Each memory has two ports. The third operand has the one that the left does not need.
        row_address, register_address = (
            Mux(left.kind == kind, left.word, third.word) for kind in (VARIABLE, REGISTER)
        )
        write(m, rows, row_address, right.word, stores)
        ports = [
            {VARIABLE: read(m, rows, in_rows), REGISTER: read(m, registers, in_registers)}
            for in_rows, in_registers in ((row_address, register_address), (right.word,) * 2)
        ]
        for name, source, port in zip(OPERAND_NAMES, later.issue.operands, (0, 1, 0), strict=True):
            # A flip-flop's reset makes the choice, so no logic follows the slow block RAMs.
            constant, variable, stored = (
                register(m, Mux(source.kind == kind, word, 0), f"{name}_{_KINDS[kind]}")
                for kind, word in ({CONSTANT: source.word} | ports[port]).items()
            )
            m.d.comb += getattr(datapath, name).eq(constant | variable | stored)
        m.d.comb += datapath.op.eq(delay(m, later.issue.op, OPERAND_CLOCKS - 1, "op"))
        return datapath.result

    def _add_to_extremes(self, m: Module, key: Value, is_row: Value) -> None:
        before = self.extremes_in
        low = register(m, Mux(is_row & (key < before.low), key, before.low))
        high = register(m, Mux(is_row & (key > before.high), key, before.high))
        m.d.comb += self.extremes_out.eq(Cat(low, high))

    def _add_to_products(self, m: Module, level: Value) -> None:
        """A scan reads column i and then each earlier one, so one read a clock gives each pair."""
        target, products = self.control_in.level, []
        for lane in range(MOMENT_LANES):
            depth = 1 << self._chain.level_address.size
            levels = block_ram(m, f"levels{lane}", signed(moments.BITS), depth)
            write(m, levels, target.address, level, target.valid & (target.lane == lane))
            scanned = read(m, levels, self.control_in.scan.address, name=f"scanned{lane}")
            first = Signal(levels.shape, name=f"first{lane}", reset_less=True)
            with m.If(self.control_out.scan.is_first):
                m.d.sync += first.eq(scanned)
            products.append(register(m, first * register(m, scanned), f"product{lane}"))
        while len(products) > 1:
            pairs = zip(products[::2], products[1::2], strict=True)
            products = [register(m, a + b, f"{a.name}_sum") for a, b in pairs]
        total = register(m, self.products_in + products[0])
        m.d.comb += self.products_out.eq(total)
