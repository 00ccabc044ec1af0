"""A board's whole design, from its UART's pins inwards, on a line that damages bytes."""

from contextlib import closing
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from formulas import model_of
from sessions import MAD04, answers, envelope, goldens, hello, work

from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.emulator import Emulator
from madgp.backends.accelerator.fpga import SerialLink
from madgp.backends.circuit import CircuitDriver
from madgp.backends.circuit_emulator import CircuitEmulator
from madgp.errors import DeviceError
from madgp.exports.circuit import Circuit
from madgp.exports.testbench import vectors
from madgp.exports.verilog import module
from madgp.formulas.nodes import Column, call
from madgp_boards import find_board
from madgp_golden import wire
from madgp_golden.operators import Op
from madgp_golden.program import CENTRED, VARIABLE, operand
from madgp_golden.sets import primitive_set
from madgp_golden.wire import Command
from madgp_hdl.formula.verilog import link_verilog
from madgp_hdl.uart import FEWEST_BIT_CLOCKS

JOB = work()
HOST_BUFFER = 4095  # bytes: Linux's terminals hold that many, and pyserial asks Windows for 4,096
FAULTS = {
    "dropped": lambda byte: [],
    "changed": lambda byte: [byte ^ 0x10],
    "repeated": lambda byte: [byte, byte],
    **{f"became {other:x}": lambda byte, other=other: [other] for other in wire.RESERVED},
}


class Line:
    """A serial port on an emulator. `fault` acts on the bytes, in either direction, at `places`."""

    in_waiting = 0

    def __init__(self, emulator, fault=None, places=()):
        self.emulator, self.fault, self.places = emulator, fault, places
        self.carried = count()

    def carry(self, data):
        return bytes(
            arrived
            for byte, place in zip(data, self.carried, strict=False)
            for arrived in (self.fault(byte) if place in self.places else [byte])
        )

    def write(self, data):
        self.emulator.incoming += self.carry(data)

    def read(self, size):
        while not (self.emulator.outgoing or self.emulator.is_idle):
            self.emulator.step()
        data, self.emulator.outgoing = self.emulator.outgoing, bytearray()
        return self.carry(data) or (b"" if self.emulator.is_idle else self.read(size))

    def close(self):
        pass


class LateReader(Line):
    """A host that reads only once the device has finished. What its buffer cannot hold is lost."""

    fullest = 0

    def write(self, data):
        super().write(data)
        while not self.emulator.is_idle:
            self.emulator.step()
        self.fullest = max(self.fullest, len(self.emulator.outgoing))
        del self.emulator.outgoing[HOST_BUFFER:]


@pytest.fixture(autouse=True)
def frozen_time(monkeypatch):
    """Only an idle design is silent, so that a slow simulator draws no second attempt."""
    monkeypatch.setattr("madgp.backends.accelerator.fpga.time", SimpleNamespace(monotonic=float))


@pytest.fixture
def emulator():
    emulator = Emulator(find_board("ulx3s-25f").design(MAD04), FEWEST_BIT_CLOCKS)
    yield emulator
    emulator.close()


def connect(line, primitives=MAD04):
    return AcceleratorBackend(SerialLink(line, "the line"), primitives)


def clean_length(emulator):
    line = Line(emulator)
    assert answers(connect(line), *JOB) == goldens(*JOB)
    return next(line.carried)


def test_a_clean_line_needs_no_second_attempt_even_for_the_longest_frames(emulator):
    backend, job = connect(Line(emulator)), work(rows=600)
    assert answers(backend, *job) == goldens(*job)
    assert backend.driver.traffic.retries == 0


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("step", [61, pytest.param(1, marks=pytest.mark.long)])
def test_a_damaged_byte_anywhere_changes_no_result(emulator, fault, step):
    wanted, lengths, clean = goldens(*JOB), [], clean_length(emulator)
    for place in range(list(FAULTS).index(fault) % step, clean, step):
        line = Line(emulator, FAULTS[fault], [place])
        assert answers(connect(line), *JOB) == wanted, place
        lengths.append(next(line.carried))
    assert np.count_nonzero(np.array(lengths) > clean + 20) > 0.8 * len(lengths) > 10


def test_a_reset_at_any_time_changes_no_result(emulator):
    wanted, places = goldens(*JOB), range(0, clean_length(emulator), 37)
    for place in places:
        line = Line(emulator, lambda byte: emulator.reset() or [byte], [place])
        assert answers(connect(line), *JOB) == wanted, place
    assert len(places) > 20


def test_a_line_that_damages_every_frame_is_a_clear_error(emulator):
    with pytest.raises(DeviceError, match="no intact reply to HELLO"):
        connect(Line(emulator, FAULTS["changed"], range(3, 10**6, 9)))


def test_a_board_that_keeps_being_reset_is_a_clear_error(emulator):
    class Resetting(Line):
        def write(self, data):
            if len(data) > 1 and data[1] % 16 == Command.MEASURE:
                emulator.reset()
            super().write(data)

    with pytest.raises(DeviceError, match="keeps being reset"):
        answers(connect(Resetting(emulator)), *JOB)


def test_other_primitives_are_refused(emulator):
    with pytest.raises(DeviceError, match="holds the mad04 primitives, not mad10"):
        connect(Line(emulator), primitive_set("mad10"))


@pytest.mark.parametrize("size", [0, 4, 8, 87, 4 * 2050])
def test_a_frame_that_is_too_short_ragged_or_too_long_is_ignored(emulator, size):
    link = SerialLink(Line(emulator), "the line")
    link.send(hello(1).ljust(size)[:size])
    link.send(hello(2))
    assert envelope(link.receive(60))[1] == 2 and link.receive(0.1) is None


def test_any_byte_may_be_escaped(emulator):
    link, body = SerialLink(line := Line(emulator), "the line"), hello(0x2021)
    escaped = [each for byte in body[:12] for each in (wire.ESCAPE, byte ^ wire.ESCAPED)]
    line.write(bytes([wire.FLAG, *escaped]) + wire.frame(body)[13:])
    assert envelope(link.receive(60))[1] == 0x2021


@pytest.mark.parametrize("case", ["escapes", "many columns"])
def test_a_host_that_reads_late_loses_nothing(emulator, case):
    table, programs = work(rows=20, sizes=[(20, 16)] * 2)
    if case == "escapes":
        table = np.uint32([[0x7C7D7E7C] * 700, [0] * 700]).view(np.float32)
        programs = [np.array([[Op.ADD, 0, *(operand(VARIABLE, v) for v in (0, 1)), CENTRED]])]
    backend = connect(line := LateReader(emulator))
    assert answers(backend, table, programs) == goldens(table, programs)
    assert backend.driver.traffic.retries == 0 and backend.driver.traffic.bytes > 2 * HOST_BUFFER
    assert wire.ALLOWANCE <= line.fullest <= 3 * wire.ALLOWANCE <= HOST_BUFFER


def served(circuit):
    link = link_verilog(circuit.schedule, circuit.name, circuit.label, FEWEST_BIT_CLOCKS)
    return closing(CircuitEmulator(module(circuit) + link, FEWEST_BIT_CLOCKS))


def test_a_formula_is_served_through_damage_and_after_a_ragged_row():
    circuit = Circuit(model_of([call("max", Column(0), Column(2)), Column(2), Column(0)]))
    with served(circuit) as emulator:
        driver = CircuitDriver(
            SerialLink(Line(emulator, FAULTS["changed"], [900, 4000]), "the line")
        )
        assert driver.label == circuit.label
        X = vectors(circuit, 400)
        rows = circuit.port.lanes(X[:, [0, 2]])
        assert (driver.results(rows, 3) == circuit.results(X)).all()
        with pytest.raises(DeviceError, match="changed its design"):
            driver.results(rows[:3, :1], 3)
        assert (driver.results(rows[:2], 3) == circuit.results(X[:2])).all()


def test_a_formula_of_one_column_answers_its_last_row():
    circuit = Circuit(model_of([call("abs", Column(1))]))
    with served(circuit) as emulator:
        driver, X = CircuitDriver(SerialLink(Line(emulator), "the line")), vectors(circuit, 9)
        assert (driver.results(circuit.port.lanes(X[:, [1]]), 1) == circuit.results(X)).all()
