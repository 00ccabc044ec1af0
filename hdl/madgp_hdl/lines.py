"""The program's memory, and the reader that makes lines of its words."""

from typing import Any

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_golden.program import REGISTER
from madgp_hdl.layouts import INSTRUCTION
from madgp_hdl.logic import block_ram, read, register, write

LINE = data.StructLayout(
    {"instruction": INSTRUCTION, "payloads": data.ArrayLayout(32, wire.OPERANDS), "is_last": 1}
)


class LineReader(wiring.Component):
    """Has the next `line` ready 14 clocks after one is `taken`. The first follows the last."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        super().__init__(
            {
                "address": In(range(capacity)),
                "word": In(32),
                "stores": In(1),
                "words": In(range(capacity + 1)),
                "enable": In(1),
                "line": Out(LINE),
                "is_ready": Out(1),
                "taken": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        program = block_ram(m, "program", 32, self._capacity)
        write(m, program, self.address, self.word, self.stores)
        place = Signal(range(self._capacity + wire.OPERANDS + 1))
        fetched = register(m, read(m, program, place))

        # The word at a new place is there on the third clock.
        parts = 1 + wire.OPERANDS
        step = Signal(range(3 * parts + 2))
        m.d.comb += self.is_ready.eq(step == 3 * parts + 1)
        m.d.sync += step.eq(Mux(self.taken, 0, step + ~self.is_ready))
        with m.Switch(step):
            with m.Case(2):
                m.d.sync += [self.line.instruction.eq(fetched), place.eq(place + 1)]
            for index, source in enumerate(self.line.instruction.sources):
                with m.Case(5 + 3 * index), m.If(source.kind != REGISTER):
                    m.d.sync += [self.line.payloads[index].eq(fetched), place.eq(place + 1)]
            with m.Case(3 * parts):
                is_last = place >= self.words
                m.d.sync += [self.line.is_last.eq(is_last), place.eq(Mux(is_last, 0, place))]
        with m.If(~self.enable):
            m.d.sync += [step.eq(0), place.eq(0)]
        return m
