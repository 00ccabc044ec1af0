"""The command decoder: takes one command, stores what it carries, and checks its sizes."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_golden.wire import Command, Status
from madgp_hdl.design import Design
from madgp_hdl.layouts import CONTROL, EXTENT, PACKETS, PLACE, SPREAD
from madgp_hdl.logic import register
from madgp_hdl.sequencer import run_layout

RUNS = (Command.RANGES, Command.MOMENTS, Command.MEASURE, Command.VALUES)


class Decoder(wiring.Component):
    """After a command's last packet, `waiting` is set and the outputs hold until `done`.

    While it arrives, each `store_` pulse stores `word` at `address`.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__(
            {
                "commands": In(PACKETS),
                "control": Out(CONTROL),
                "session": Out(32),
                "sequence": Out(32),
                "status": Out(wire.OUTCOME["status"]),
                "core": Out(wire.PLACE["core"]),
                "run": Out(run_layout(design)),
                "waiting": Out(1),
                "done": In(1),
                "address": Out(range(max(design.row_words, design.program_words))),
                "word": Out(32),
                "store_value": Out(1),
                "store_program": Out(1),
                "store_scale": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, packet, command = self._design, self.commands, self.control.command
        extent = Signal(EXTENT)
        spread = Signal(SPREAD)
        address = Signal(len(self.address) + 1)  # of the next store
        phase = Signal(2)
        is_outside = Signal()
        opening, spreading, scaling, filling = range(4)
        m.d.sync += [s.eq(0) for s in (self.store_value, self.store_program, self.store_scale)]
        last_column = register(m, (extent.columns - 1)[: len(self.run.last_column)])

        def store(pulse: Value, capacity: int) -> None:
            with m.If((address < capacity) & ~is_outside):
                m.d.sync += [pulse.eq(1), self.address.eq(address), address.eq(address + 1)]
            with m.Else():
                m.d.sync += is_outside.eq(1)

        def take_body(word: Value) -> None:
            with m.If((command == Command.LOAD) & (phase == opening)):
                place = PLACE(word)
                m.d.sync += [address.eq(place.address), self.core.eq(place.core), phase.eq(filling)]
                is_beyond = place.address[len(address) :].any()
                m.d.sync += is_outside.eq(is_beyond | (place.core >= design.cluster_cores))
            with m.Elif(command == Command.LOAD):
                store(self.store_value, design.row_words)
            with m.Elif(command.matches(*RUNS)), m.Switch(phase):
                with m.Case(opening):
                    m.d.sync += [extent.eq(word), phase.eq(spreading)]
                with m.Case(spreading):
                    m.d.sync += [spread.eq(word), self.core.eq(SPREAD(word).first)]
                    m.d.sync += phase.eq(Mux(command == Command.MOMENTS, scaling, filling))
                with m.Case(scaling):
                    store(self.store_scale, design.columns)
                    with m.If(address == last_column):
                        m.d.sync += [address.eq(0), phase.eq(filling)]
                with m.Case(filling):
                    store(self.store_program, design.program_words)

        def end_packet() -> None:
            with m.If(packet.p.last & self.control.is_last):
                m.next = "check"
            with m.Elif(packet.p.last):
                m.next = "control"

        # The gate lets in no packet that is shorter than its envelope.
        with m.FSM() as fsm:
            with m.State("control"), m.If(packet.valid):
                m.d.sync += self.control.eq(packet.p.word)
                m.next = "session"
            with m.State("session"), m.If(packet.valid):
                m.d.sync += self.session.eq(packet.p.word)
                with m.If(self.control.is_first):
                    m.d.sync += [value.eq(0) for value in (address, phase, is_outside)]
                m.next = "sequence"
            with m.State("sequence"), m.If(packet.valid):
                m.d.sync += self.sequence.eq(packet.p.word)
                m.next = "body"
                end_packet()
            with m.State("body"), m.If(packet.valid):
                m.d.sync += self.word.eq(packet.p.word)
                take_body(packet.p.word)
                end_packet()
            with m.State("check"):
                m.next = "wait"
            with m.State("wait"), m.If(self.done):
                m.next = "control"

        status = self._check(m, extent, spread, phase == filling, address != 0, is_outside)
        m.d.comb += [
            packet.ready.eq(~fsm.ongoing("check") & ~fsm.ongoing("wait")),
            self.waiting.eq(fsm.ongoing("wait")),
            self.status.eq(register(m, status, "verdict")),
            self.run.words.eq(address),
            self.run.last_column.eq(last_column),
            self.run.last_row.eq(register(m, extent.rows - 1, "last_row")),
            self.run.planes.eq(extent.planes),
            self.run.full.eq(spread.full),
            self.run.rest.eq(spread.rest),
        ]
        return m

    def _check(
        self,
        m: Module,
        extent: Any,
        spread: Any,
        is_filling: Value,
        has_lines: Value,
        is_outside: Value,
    ) -> Value:
        design, command = self._design, self.control.command
        faults = [
            is_outside,
            (extent.rows == 0) | (extent.rows > design.description.core_rows),
            (spread.first >= design.cluster_cores) | (spread.full > design.cluster_cores),
            (spread.rest > extent.rows) | (spread.full == design.cluster_cores) & spread.rest.any(),
            (command != Command.VALUES)
            & ((extent.columns == 0) | (extent.columns > design.columns)),
            extent.planes > wire.MAX_PLANES,
        ]
        rules = {  # the right length, and whether a size is out of range
            (Command.PING,): (1, 0),
            (Command.LOAD,): (is_filling, is_outside),
            RUNS: (is_filling & has_lines, Cat(faults).any()),
        }
        status = Signal.like(self.status, init=Status.UNKNOWN_COMMAND)
        with m.Switch(command):
            for commands, (has_length, is_wrong) in rules.items():
                with m.Case(*commands):
                    sizes = Mux(is_wrong, Status.OUT_OF_RANGE, Status.OK)
                    m.d.comb += status.eq(Mux(has_length, sizes, Status.WRONG_LENGTH))
        return status
