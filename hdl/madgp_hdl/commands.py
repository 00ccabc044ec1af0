"""The command decoder: takes one packet, stores what it carries and checks its length and sizes."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_golden.wire import Command, Status
from madgp_hdl.design import Design
from madgp_hdl.layouts import EXTENT, HEADER, LINE, PACKET_WORD
from madgp_hdl.logic import register
from madgp_hdl.sequencer import run_layout

RUNS = (Command.VALUES, Command.RANGES, Command.MOMENTS)


class Decoder(wiring.Component):
    """After a packet, `waiting` is set and the outputs hold until `done`.

    While a packet arrives, each `store_` pulse stores `word`, or `line`, at `address`.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__(
            {
                "commands": In(stream.Signature(PACKET_WORD)),
                "header": Out(HEADER),
                "status": Out(wire.TRAILER["status"]),
                "run": Out(run_layout(design)),
                "waiting": Out(1),
                "done": In(1),
                "address": Out(range(design.row_words)),
                "word": Out(32),
                "line": Out(LINE),
                "store_value": Out(1),
                "store_line": Out(1),
                "store_scale": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        packet = self.commands
        count = Signal(range(wire.MAX_COMMAND_WORDS + 1))  # the words after the header
        phase = Signal(range(wire.LINE_WORDS))
        extent = Signal(EXTENT)
        is_outside = Signal()
        m.d.sync += [s.eq(0) for s in (self.store_value, self.store_line, self.store_scale)]
        address = Signal(len(self.address) + 1)  # of the next store

        def store(pulse: Value, capacity: int) -> None:
            with m.If((address < capacity) & ~is_outside):
                m.d.sync += [pulse.eq(1), self.address.eq(address), address.eq(address + 1)]
            with m.Else():
                m.d.sync += is_outside.eq(1)

        def take_body(word: Value) -> None:
            with m.Switch(self.header.command):
                with m.Case(Command.LOAD):
                    with m.If(count == 0):
                        m.d.sync += address.eq(word)
                        with m.If(word[len(address) :].any() | self._has_no_such_core()):
                            m.d.sync += is_outside.eq(1)
                    with m.Else():
                        store(self.store_value, self._design.row_words)
                with m.Case(Command.PROGRAM):
                    m.d.sync += phase.eq(phase + 1)
                    with m.If(phase == 0):
                        m.d.sync += self.line.instruction.eq(word)
                    with m.Elif(phase == 1):
                        m.d.sync += self.line.left.eq(word)
                    with m.Else():
                        m.d.sync += phase.eq(0)
                        store(self.store_line, self._design.lines)
                with m.Case(*RUNS):
                    with m.If(count == 0):
                        m.d.sync += [extent.eq(word), address.eq(0)]
                    with m.Elif(count == 1):
                        m.d.sync += self.run.last_row.eq(word - 1)
                        with m.If((word == 0) | (word > self._design.description.core_rows)):
                            m.d.sync += is_outside.eq(1)
                    with m.Else():
                        store(self.store_scale, self._design.columns)

        with m.FSM():
            with m.State("header"):
                m.d.comb += packet.ready.eq(1)
                first_line = HEADER(packet.p.word).argument
                m.d.sync += [
                    self.header.eq(packet.p.word),
                    address.eq(Mux(first_line[len(address) :].any(), -1, first_line)),
                    *(value.eq(0) for value in (count, phase, is_outside)),
                ]
                with m.If(packet.valid & packet.p.last):
                    m.next = "check"
                with m.Elif(packet.valid):
                    m.next = "body"
            with m.State("body"):
                m.d.comb += packet.ready.eq(1)
                with m.If(packet.valid):
                    m.d.sync += [self.word.eq(packet.p.word), count.eq(count + ~count.all())]
                    take_body(packet.p.word)
                    with m.If(packet.p.last):
                        m.next = "check"
            with m.State("check"):
                m.next = "wait"
            with m.State("wait"):
                m.d.comb += self.waiting.eq(1)
                with m.If(self.done):
                    m.next = "header"

        m.d.comb += [
            self.line.right.eq(self.word),
            self.status.eq(register(m, self._check(m, count, phase, extent, is_outside))),
            self.run.last_line.eq(register(m, extent.lines - 1)),
            self.run.last_column.eq(register(m, extent.columns - 1)),
        ]
        return m

    def _has_no_such_core(self) -> Value:
        return self.header.argument >= self._design.cores

    def _check(
        self, m: Module, count: Value, phase: Value, extent: Any, is_outside: Value
    ) -> Value:
        design = self._design
        bad_lines = (extent.lines == 0) | (extent.lines > design.lines)
        bad_columns = (extent.columns == 0) | (extent.columns > design.columns)
        bad_core = self._has_no_such_core()
        rules = {  # the right length, and what else can be out of range
            Command.HELLO: (count == 0, []),
            Command.LOAD: (count != 0, []),
            Command.ROWS: (count == 1, [bad_core, self.word > design.description.core_rows]),
            Command.PROGRAM: (phase == 0, []),
            Command.VALUES: (count == 2, [bad_lines, bad_core]),
            Command.RANGES: (count == 2, [bad_lines, bad_columns]),
            Command.MOMENTS: (count == extent.columns + 2, [bad_lines, bad_columns]),
            Command.COUNTERS: (count == 0, []),
        }
        status = Signal.like(self.status, init=Status.UNKNOWN_COMMAND)
        with m.Switch(self.header.command):
            for command, (has_length, faults) in rules.items():
                with m.Case(command):
                    sizes = Mux(Cat(is_outside, *faults).any(), Status.OUT_OF_RANGE, Status.OK)
                    m.d.comb += status.eq(Mux(has_length, sizes, Status.WRONG_LENGTH))
        return status
