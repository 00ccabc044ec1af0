"""A board's whole design, from its UART's pins inwards, on a line that damages bytes."""

from itertools import count

import numpy as np
import pytest
from amaranth.sim import Simulator

from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.driver import Limits
from madgp.backends.accelerator.emulator import Emulator
from madgp.backends.accelerator.fpga import SerialLink
from madgp.backends.accelerator.sim import SimLink
from madgp.backends.base import Batch
from madgp.backends.golden import GoldenBackend
from madgp.errors import DeviceError
from madgp_boards import find_board
from madgp_golden import wire
from madgp_golden.floats import to_values
from madgp_golden.operators import Op
from madgp_golden.program import CENTRED, KEEP, VARIABLE, operand
from madgp_golden.sample_programs import sample_program
from madgp_golden.sets import primitive_set
from madgp_golden.wire import Command
from madgp_hdl.design import Design
from madgp_hdl.uart import FEWEST_BIT_CLOCKS, Receiver

MAD04 = primitive_set("mad04")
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


@pytest.fixture
def emulator():
    emulator = Emulator(find_board("ulx3s-25f").design(MAD04), FEWEST_BIT_CLOCKS)
    yield emulator
    emulator.close()


def connect(line, primitives=MAD04):
    return AcceleratorBackend(SerialLink(line, "the line", silence=0), primitives)


def answers(backend, rows=16):
    rng = np.random.default_rng(0)
    table = to_values(rng.normal(size=(2, rows)))
    table.view(np.uint32)[0, :3] = [0x7D7E7C7D, 0x7D5E7D5D, 0x5C7D7D7E]  # all need escapes
    programs = [sample_program(rng, 4, 2, len(table))]
    with backend:
        backend.load(table)
        batch = Batch.of(backend.engine, programs)
        backend.measure(batch)
        return [array.tobytes() for array in (*batch, backend.values(programs[0]))]


def clean_length(emulator):
    line = Line(emulator)
    assert answers(connect(line)) == answers(GoldenBackend(MAD04))
    return next(line.carried)


def test_a_clean_line_needs_no_second_attempt_even_for_the_longest_frames(emulator):
    backend = connect(Line(emulator))
    assert answers(backend, rows=600) == answers(GoldenBackend(MAD04), rows=600)
    assert backend.driver.retries == 0


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("step", [61, pytest.param(1, marks=pytest.mark.long)])
def test_a_damaged_byte_anywhere_changes_no_result(emulator, fault, step):
    wanted, retries = answers(GoldenBackend(MAD04)), []
    for place in range(list(FAULTS).index(fault) % step, clean_length(emulator), step):
        backend = connect(Line(emulator, FAULTS[fault], [place]))
        assert answers(backend) == wanted, place
        retries.append(backend.driver.retries)
    assert np.count_nonzero(retries) > 0.8 * len(retries) > 10


def test_a_reset_at_any_time_changes_no_result(emulator):
    wanted, places = answers(GoldenBackend(MAD04)), range(0, clean_length(emulator), 37)
    for place in places:
        line = Line(emulator, lambda byte: emulator.reset() or [byte], [place])
        assert answers(connect(line)) == wanted, place
    assert len(places) > 20


def test_a_line_that_damages_every_frame_is_a_clear_error(emulator):
    with pytest.raises(DeviceError, match="no intact reply to HELLO"):
        connect(Line(emulator, FAULTS["changed"], range(3, 10**6, 9)))


def test_a_board_that_keeps_being_reset_is_a_clear_error(emulator):
    class Resetting(Line):
        def write(self, data):
            if wire.unframe(data[1:-1])[0] % 16 == Command.PROGRAM:
                emulator.reset()
            super().write(data)

    with pytest.raises(DeviceError, match="keeps being reset"):
        answers(connect(Resetting(emulator)))


def test_other_primitives_are_refused(emulator):
    with pytest.raises(DeviceError, match="holds the mad04 primitives, not mad10"):
        connect(Line(emulator), primitive_set("mad10"))


@pytest.mark.parametrize("words", [0, wire.MAX_COMMAND_WORDS + 1, 3 * wire.MAX_COMMAND_WORDS])
def test_a_frame_that_is_empty_or_too_long_is_ignored(emulator, words):
    link = SerialLink(Line(emulator), "the line", silence=0)
    assert list(link.exchange(np.full(words, Command.HELLO, np.uint32), 1, 10_000)) == []
    assert clean_length(emulator)


def heavy_answers(backend, case):
    rng = np.random.default_rng(0)
    rows, program = {
        "escapes": (
            1000,
            np.array([[Op.ADD, 0, *(operand(VARIABLE, v) for v in (0, 1)), CENTRED]]),
        ),
        "many columns": (20, sample_program(rng, 70, 60, 2)),
        "long work": (8192, np.array([[Op.ADD, 0, *[operand(VARIABLE, 0)] * 2, KEEP]] * 256)),
    }[case]
    table = to_values(rng.normal(size=(1 if case == "long work" else 2, rows)))
    if case == "escapes":
        table.view(np.uint32)[:] = [[0x7C7D7E7C], [0]]
    if case == "long work":
        program[-8:, -1] = CENTRED
    with backend:
        backend.load(table)
        batch = Batch.of(backend.engine, [program])
        backend.measure(batch)
        values = [] if case == "long work" else [backend.values(program)]
        return [array.tobytes() for array in (*batch, *values)]


@pytest.mark.parametrize("case", ["escapes", "many columns"])
def test_a_host_that_reads_late_loses_nothing(emulator, case):
    backend = connect(line := LateReader(emulator))
    assert heavy_answers(backend, case) == heavy_answers(GoldenBackend(MAD04), case)
    assert backend.driver.retries == 0 and 1700 < line.fullest <= HOST_BUFFER


@pytest.mark.parametrize("case", ["escapes", "many columns"])
def test_without_the_links_limits_it_would(emulator, case, monkeypatch):
    monkeypatch.setattr(SerialLink, "limits", Limits())
    monkeypatch.setattr("madgp.backends.accelerator.driver.ATTEMPTS", 1)
    with pytest.raises(DeviceError, match="no intact reply to (VALUES|MOMENTS)"):
        heavy_answers(connect(LateReader(emulator)), case)


@pytest.mark.parametrize("case", ["escapes", "many columns", "long work"])
def test_no_exchange_could_overrun_the_host_whatever_its_bytes_and_baud(case):
    """On the largest memory that a board has, with the worst case of each exchange counted."""
    worst = []

    def longest_frame(words):
        return 2 + 2 * 4 * (words + 1)

    class Counting(SimLink):
        limits = SerialLink.limits

        def exchange(self, command, reply_words, clocks):
            # A slow line draws a BUSY for each byte, and one more can follow the reply.
            busy = longest_frame(len(command)) + clocks // wire.BUSY_CLOCKS + 2
            worst.append(busy + longest_frame(reply_words))
            return super().exchange(command, reply_words, clocks)

    backend = AcceleratorBackend(Counting(Design(MAD04)), MAD04)
    assert heavy_answers(backend, case) == heavy_answers(GoldenBackend(MAD04), case)
    assert 3500 < max(worst) <= HOST_BUFFER


def test_a_long_run_is_never_silent(emulator):
    backend = connect(Line(emulator))
    backend.driver.store(sample_program(np.random.default_rng(0), 10, 1, 1))
    header = wire.pack(wire.HEADER, command=Command.RANGES, tag=0, argument=0)
    extent = wire.pack(wire.EXTENT, lines=10, columns=1)
    emulator.incoming += wire.frame(np.uint32([header, extent, wire.BUSY_CLOCKS]))
    while not emulator.is_idle:
        emulator.step()
    assert emulator.outgoing.partition(bytes([wire.FLAG]))[0].count(wire.BUSY) in (9, 10)


@pytest.mark.parametrize("speed", [0.97, 1, 1.03])
def test_the_receiver_takes_a_rate_that_is_off_and_ignores_a_glitch(speed):
    bit_clocks, message, received = 25, [0x00, 0xFF, 0x55, 0x80, 0x01], []
    receiver = Receiver(bit_clocks)
    bits = [bit for byte in message for bit in (0, *(byte >> i & 1 for i in range(8)), 1)]
    levels = [bits[int(bit)] for bit in np.arange(0, len(bits), speed / bit_clocks)]

    async def send(context):
        for level in [1] * 9 + [0] * 3 + [1] * 30 + levels + [1] * 30:
            context.set(receiver.line, level)
            *_, valid, byte = await context.tick().sample(receiver.bytes.valid, receiver.bytes.p)
            received.extend([byte] * valid)

    simulator = Simulator(receiver)
    simulator.add_clock(1e-6)
    simulator.add_testbench(send)
    simulator.run()
    assert received == message
