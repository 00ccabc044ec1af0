"""A formula's cells, built where and when its schedule says. The pipeline never stalls."""

from collections import defaultdict
from typing import Any

from amaranth.hdl import ClockSignal, Const, EnableInserter, Instance, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from madgp_golden.recipe import Step
from madgp_hdl import convert
from madgp_hdl.datapath.cells import Bit, Cell, Word, bits_of
from madgp_hdl.datapath.nets import value_of, word_of
from madgp_hdl.datapath.pipeline import GLUE
from madgp_hdl.formula.cost import SHORTEST_RING
from madgp_hdl.formula.schedule import Delay, Schedule, common_bits
from madgp_hdl.logic import delay, one_of, read


class Pipeline(wiring.Component):
    """It reads `row` when it `starts`. `result_clock` + 1 clocks later it has the `results`.

    Its MADs are instances of the modules `{prefix}_{kind}`.
    """

    def __init__(self, schedule: Schedule, prefix: str) -> None:
        self._schedule, self._prefix, netlist = schedule, prefix, schedule.netlist
        row = data.ArrayLayout(netlist.lane_bits, len(netlist.lanes))
        super().__init__(
            {"row": In(row), "starts": Out(1), "results": Out(32 * len(netlist.outputs))}
        )

    def elaborate(self, platform: Any) -> Module:
        m, schedule = Module(), self._schedule
        builder = _Builder(m, schedule)
        lanes = dict(zip(schedule.netlist.lanes, self.row, strict=True))
        builder.build(lanes, self._prefix)
        outputs = builder.find(sum(schedule.netlist.outputs, ()), schedule.result_clock)
        m.d.comb += [
            self.starts.eq(builder.is_clock(0)),
            self.results.eq(builder.register("outputs", outputs)),
        ]
        return m


class _Builder:
    def __init__(self, m: Module, schedule: Schedule) -> None:
        self._m, self._schedule, self._names = m, schedule, schedule.netlist.names
        self._copies: dict[tuple[Bit, int], Bit] = {}
        self._strobes: dict[int, Value] = {}
        self._phase = Signal(range(schedule.interval), name="phase")
        if schedule.interval > 1:
            m.d.sync += self._phase.eq(
                Mux(self._phase == schedule.interval - 1, 0, self._phase + 1)
            )

    def build(self, lanes: dict[int, Value], prefix: str) -> None:
        schedule, delays = self._schedule, defaultdict(list)
        for each in schedule.delays():
            delays[each.cell].append(each)
        names = [
            f"mad{index}" if schedule.interval > 1 else self._names[mad.users[0]]
            for index, mad in enumerate(schedule.mads)
        ]
        results = [Signal(32, name=f"{name}_result") for name in names]
        outputs = {c: r for mad, r in zip(schedule.mads, results, strict=True) for c in mad.users}
        outputs |= {c: lanes[c.params[0]] for c in self._names if c.step is Step.OPERAND}
        for cell in self._names:
            output = outputs[cell] if cell in outputs else self._cell(cell)
            self._put(bits_of(cell, cell.width), 0, output)
            for each in delays[cell]:
                self._delay(each)
        for name, (kind, users), result in zip(names, schedule.mads, results, strict=True):
            operands = {
                f"i_{port}": self._operand(f"{name}_{port}", users, index)
                for index, port in enumerate("abc")
            }
            self._m.submodules[name] = Instance(
                f"{prefix}_{kind}", i_clk=ClockSignal(), i_rst=0, **operands, o_result=result
            )

    def is_clock(self, clock: int) -> Value:
        """Whether this is that clock for some row."""
        interval = self._schedule.interval
        if interval == 1:
            return Const(1)
        if (phase := clock % interval) not in self._strobes:
            self._strobes[phase] = Signal(name=f"is_phase{phase}")
            self._m.d.sync += self._strobes[phase].eq(self._phase == phase)
        return self._strobes[phase]

    def find(self, word: Word, clock: int) -> Value:
        copies = {
            bit.source: self._schedule.copy_at(bit.source, clock) for bit in word if bit.source
        }
        return value_of(
            tuple(
                self._copies[b.plain, copies[b.source]].flipped(b.inverted) if b.source else b
                for b in word
            )
        )

    def register(self, name: str, value: Value) -> Value:
        signal = Signal(len(value), name=name, reset_less=True)
        self._m.d.sync += signal.eq(value)
        return signal

    def _operand(self, name: str, users: list[Cell], index: int) -> Value:
        """Each user's own, a clock later. Constants pass the register, for synthesis to fold."""
        starts = {cell: self._schedule.start(cell) for cell in users}
        words = [(self.is_clock(t), self.find(cell.inputs[index], t)) for cell, t in starts.items()]
        later = word_of(self.register(name, one_of(words) if len(users) > 1 else words[0][1]))
        known = common_bits(users, index)
        return value_of(tuple(bit or held for bit, held in zip(known, later, strict=True)))

    def _cell(self, cell: Cell) -> Value:
        m, name = self._m, self._names[cell]
        inputs = [self.find(word, self._schedule.start(cell)) for word in cell.inputs]
        output = Signal(cell.width, name=name)
        if cell.step in GLUE:
            m.d.comb += output.eq(GLUE[cell.step](*inputs))
            return output
        unit = m.submodules[f"{name}_unit"] = Module()
        operand = self.register(f"{name}_operand", inputs[0])
        if cell.step is Step.TO_FIXED:
            result = convert.to_fixed(unit, operand, Const(convert.fixed_bias(*cell.params), 8))
        elif cell.step is Step.TO_FLOAT:
            result = convert.to_float(unit, operand, Const(convert.float_bias(*cell.params), 8))
        else:
            table = unit.submodules.table = Memory(
                shape=32,
                depth=max(len(cell.params), 2),
                init=cell.params,
                attrs={"rom_style": "block"},
            )
            result = self.register(f"{name}_word", read(unit, table, operand))
        m.d.comb += output.eq(result)
        return output

    def _delay(self, span: Delay) -> None:
        m, bits = self._m, tuple(Bit(span.cell, place) for place in span.places)
        value = value_of(tuple(self._copies[bit, span.start] for bit in bits))
        name, moves = self._names[span.cell], self.is_clock(self._schedule.end(span.cell))
        if span.stop - span.start < SHORTEST_RING:
            for copy in range(span.start + 1, span.stop + 1):
                later = Signal(len(bits), name=f"{name}_after{copy}", reset_less=True)
                m.d.sync += later.eq(
                    Mux(moves, value, later) if self._schedule.interval > 1 else value
                )
                value = later
        else:
            ring = Module()
            value = delay(ring, value, span.stop - span.start)
            m.submodules[f"{name}_after{span.start}to{span.stop}"] = EnableInserter(moves)(ring)
        self._put(bits, span.stop, value)

    def _put(self, bits: Word, copy: int, value: Value) -> None:
        self._copies.update(zip(((bit, copy) for bit in bits), word_of(value), strict=True))
