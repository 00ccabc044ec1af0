"""The datapath: all operators of a set in one pipeline, built clock by clock from a schedule."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any

from amaranth.hdl import Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from madgp_golden.operators import Op
from madgp_golden.recipe import Step
from madgp_hdl import convert
from madgp_hdl.datapath.cells import Bit, Cell, Word, bits_of, constant, extended, unknown_bits
from madgp_hdl.datapath.nets import Nets, value_of, word_of
from madgp_hdl.datapath.schedule import Schedule
from madgp_hdl.logic import as_signal, read, register
from madgp_hdl.mad import Mad

_SHORTEST_PARKING = 6  # clocks. Registers are plentiful, and need no multiplexers.
OPERAND_NAMES = ("left", "right", "third")
GLUE: dict[Step, Callable[..., Value]] = {
    Step.ADD: lambda a, b: a + b,
    Step.SUB: lambda a, b: a - b,
    Step.AND: lambda a, b: a & b,
    Step.OR: lambda a, b: a | b,
    Step.XOR: lambda a, b: a ^ b,
    Step.LESS: lambda a, b: a.as_signed() < b.as_signed(),
    Step.EQUAL: lambda a, b: a == b,
    Step.SELECT: lambda a, b, condition: Mux(condition, a, b),
}


def datapath_latency(schedule: Schedule) -> int:
    """The operands' register, the schedule, the choice of result and its `finish`."""
    return 1 + schedule.result_clock + 2


class Datapath(wiring.Component):
    """Takes any operator on every clock, and gives its `result` after `latency` clocks."""

    def __init__(self, schedule: Schedule, make_mad: type[Mad]) -> None:
        self._schedule = schedule
        self._make_mad = make_mad
        self.latency = datapath_latency(schedule)
        operands = {name: In(32) for name in OPERAND_NAMES}
        super().__init__(
            {"op": In(range(max(schedule.operators) + 1)), **operands, "result": Out(32)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        operands = [word_of(register(m, getattr(self, n), f"{n}_at0")) for n in OPERAND_NAMES]
        builder = _Builder(m, self._schedule, self._make_mad, Nets(m, self.op), operands)
        m.d.comb += self.result.eq(register(m, convert.finish(builder.build()), "finished"))
        return m


class _Builder:
    """Follows where each bit of each operator's cells is, as the clocks go by."""

    def __init__(
        self,
        m: Module,
        schedule: Schedule,
        make_mad: type[Mad],
        nets: Nets,
        operands: list[Word],
    ) -> None:
        self._m, self._schedule, self._make_mad, self._nets = m, schedule, make_mad, nets
        self._operands = operands
        self._clock = 0
        self._counts: dict[Step, Iterator[int]] = defaultdict(count)
        self._glue: dict[tuple[Step, tuple[Word, ...]], Word] = {}
        # By clock, then by operator: the bit of a signal that holds each bit of a cell.
        self._places: dict[int, dict[int, dict[Bit, Bit]]] = defaultdict(lambda: defaultdict(dict))
        self._uses: dict[Bit, list[int]] = defaultdict(list)
        for op, operator in schedule.operators.items():
            for clock in range(schedule.result_clock + 1):
                inputs = [word for cell in schedule.cells_at(op, clock) for word in cell.inputs]
                for bit in unknown_bits(*inputs):
                    self._uses[bit].append(clock)
            for bit in unknown_bits(operator.result):
                self._uses[bit].append(schedule.result_clock)

    def build(self) -> Value:
        self._work()
        while self._clock < self._schedule.result_clock:
            self._advance()
            self._work()
        results = {op: o.result for op, o in self._schedule.operators.items()}
        return self._unit_input(results, "unfinished")

    def _work(self) -> None:
        """Build this clock's glue, and start its units."""
        for op in self._schedule.operators:
            for cell in self._schedule.cells_at(op, self._clock):
                if cell.step is Step.OPERAND:
                    self._put(op, cell, self._operands[cell.params[0]], self._clock)
                elif cell.step in GLUE:
                    self._put(op, cell, self._glue_output(op, cell), self._clock)
        for step, users in self._schedule.units_at(self._clock):
            output = word_of(self._unit(step, users))
            for op, cell in users.items():
                self._put(op, cell, output, self._clock + self._schedule.unit_clocks[step])

    def _glue_output(self, op: int, cell: Cell) -> Word:
        """Operators that do the same to the same signals share the logic."""
        key = (cell.step, tuple(self._find(op, word) for word in cell.inputs))
        if key not in self._glue:
            output = GLUE[cell.step](*map(value_of, key[1]))
            name = f"{Op(op).label if op in list(Op) else 'fused'}_{cell.step.name.lower()}"
            self._glue[key] = word_of(as_signal(self._m, output[: cell.width], name))
        return self._glue[key]

    def _unit(self, step: Step, users: dict[int, Cell]) -> Value:
        def port(word: Callable[[Cell], Word]) -> Value:
            return self._unit_input({op: word(cell) for op, cell in users.items()}, f"{name}_in")

        m, kind = self._m, step.name.lower()
        name = f"{kind}{next(self._counts[step])}"
        if step is Step.MAD:
            mad = m.submodules[name] = self._make_mad()
            for i, letter in enumerate("abc"):
                words = {op: cell.inputs[i] for op, cell in users.items()}
                m.d.comb += getattr(mad, letter).eq(self._unit_input(words, f"{name}_{letter}"))
            return as_signal(m, mad.result.as_value(), f"{name}_result")
        if step is Step.TO_FIXED:
            bias = port(lambda cell: constant(convert.fixed_bias(*cell.params), 8))
            return convert.to_fixed(m, port(lambda cell: cell.inputs[0]), bias)
        if step is Step.TO_FLOAT:
            width = max(cell.params[0] for cell in users.values())
            bias = port(lambda cell: constant(convert.float_bias(width, cell.params[1]), 8))
            return convert.to_float(m, port(lambda cell: extended(cell.inputs[0], width)), bias)

        # Longest first, each column starts at a multiple of its length: no address needs an adder.
        entries: list[int] = []
        starts = {}
        for column in sorted({cell.params for cell in users.values()}, key=lambda c: (-len(c), c)):
            starts[column] = len(entries)
            entries += column
        table = m.submodules[name] = Memory(shape=32, depth=max(len(entries), 2), init=entries)

        def address(cell: Cell) -> Word:
            row = cell.inputs[0]
            return row + constant(starts[cell.params], (table.depth - 1).bit_length())[len(row) :]

        return register(m, read(m, table, port(address)), f"{name}_entry")

    def _unit_input(self, words: Mapping[int, Word], name: str) -> Value:
        """The passing operator's word, on the next clock."""
        found = {op: self._find(op, word) for op, word in words.items()}
        choice = self._nets.chosen(found, self._clock, name)
        chosen = tuple(self._nets.registered(bit, self._clock + 1) for bit in choice)
        # Whatever is needed again travels on from this register. So the variables of all the
        # polynomials end up in one place, and the next MAD needs no multiplexer for them.
        for op, word in words.items():
            for bit, place in zip(word, chosen, strict=True):
                if bit.source and place.source:
                    self._places[self._clock + 1][op][bit.plain] = place.flipped(bit.inverted)
        return value_of(chosen)

    def _advance(self) -> None:
        """Carry each bit that is still needed to the next clock, or park it until its use."""
        before = self._places.pop(self._clock, {})
        self._clock += 1
        now = self._places[self._clock]
        for op, places in before.items():
            for bit, place in places.items():
                if bit not in now[op] and self._uses[bit][-1] >= self._clock:
                    now[op][bit] = self._nets.registered(place, self._clock)

        # Bits surface at each MAD, where those of operators that have finished can join a lane.
        stops = [*self._schedule.mad_clocks, self._schedule.result_clock]
        stop = min(clock for clock in stops if clock >= self._clock)
        parked: dict[int, list[tuple[int, Bit, Bit]]] = defaultdict(list)
        for op, places in now.items():
            for bit in list(places):
                uses = self._uses[bit]
                if uses[-1] >= self._clock:
                    until = min(uses[bisect_left(uses, self._clock)], stop)
                    if until - self._clock >= _SHORTEST_PARKING:
                        parked[until].append((op, bit, places.pop(bit)))
        for until, bits in parked.items():
            needed = ((op, place.plain) for op, _, place in bits)
            later = self._nets.delayed(needed, self._clock, until - self._clock)
            for op, bit, place in bits:
                self._places[until][op][bit] = later[place.plain].flipped(place.inverted)

    def _put(self, op: int, cell: Cell, output: Word, clock: int) -> None:
        places = zip(bits_of(cell, cell.width), output, strict=True)
        self._places[clock][op].update((bit, at) for bit, at in places if bit in self._uses)

    def _find(self, op: int, word: Word) -> Word:
        places = self._places[self._clock][op]
        return tuple(places[b.plain].flipped(b.inverted) if b.source else b for b in word)
