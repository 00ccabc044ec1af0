"""The AXI-Stream top under cocotbext-axi, driven by the driver that boards use."""

import logging
from collections import Counter

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource
from sessions import envelope, hello, packet

from benches import PERIOD_NS
from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.base import Batch
from madgp.backends.golden import GoldenBackend
from madgp_golden import moments, wire
from madgp_golden.floats import to_values
from madgp_golden.operands import SPECIAL_VALUES
from madgp_golden.operators import Op
from madgp_golden.program import OP
from madgp_golden.sample_programs import sample_program
from madgp_golden.sets import primitive_set
from madgp_golden.wire import Command, Status
from madgp_hdl.design import Design

DESIGN = Design(primitive_set("mad04"), cores=2, row_words=512, program_words=96, columns=7)
VARIABLES = 3
TILE_ROWS = 2 * 128  # of the rows that fit, the whole blocks

covered = Counter()


class Bench:
    """Also the driver's link."""

    name = "the bench"

    def __init__(self, dut, gaps=False, stalls=False):
        self.dut, self.rng = dut, np.random.default_rng([gaps, stalls])
        Clock(dut.aclk, PERIOD_NS, "ns").start()
        self.source, self.sink = (
            kind(AxiStreamBus.from_prefix(dut, prefix), dut.aclk, dut.aresetn, False, byte_size=32)
            for kind, prefix in ((AxiStreamSource, "s_axis"), (AxiStreamSink, "m_axis"))
        )
        for end, pauses, name in ((self.source, gaps, "gaps"), (self.sink, stalls, "stalls")):
            end.log.setLevel(logging.ERROR)
            if pauses:
                cocotb.start_soon(self._pause_in_bursts(end, name))

    async def _pause_in_bursts(self, end, name):
        while True:
            end.pause = not end.pause
            covered[name] += 1
            await ClockCycles(self.dut.aclk, int(self.rng.choice([1, 1, 2, 3, 9, 40])))

    async def reset(self):
        self.dut.aresetn.value = 0
        await RisingEdge(self.dut.aclk)
        self.dut.aresetn.value = 1
        await RisingEdge(self.dut.aclk)

    async def put(self, packet):
        await self.source.send(np.frombuffer(packet, "<u4").tolist())

    async def get(self, clocks=20_000):
        frame = await with_timeout(self.sink.recv(), clocks * PERIOD_NS, "ns")
        return np.array(frame.tdata, "<u4").tobytes()

    async def session(self):
        await self.put(hello())
        return envelope(await self.get())[0]

    def send(self, packet):
        resume(self.put)(packet)

    def receive(self, seconds):
        return resume(self.get)()

    def close(self):
        pass

    def table(self, rows):
        table = to_values(self.rng.normal(size=(VARIABLES, rows)))
        table[0] = np.resize(self.rng.permutation(SPECIAL_VALUES), rows)
        return table

    async def compare(self, table, program, wanted=("values", "moments")):
        """Returns how many numbers it compared."""
        found = await bridge(answers)(lambda p: AcceleratorBackend(self, p), table, program, wanted)
        for ours, goldens in zip(
            found, answers(GoldenBackend, table, program, wanted), strict=True
        ):
            assert ours.tobytes() == goldens.tobytes()
        await ClockCycles(self.dut.aclk, 50)
        assert self.sink.empty() and not self.dut.m_axis_tvalid.value
        covered.update(Op(op).label for op in program[:, OP])
        covered.update(float(value) for value in np.unique(table[0]))
        full, partial = divmod(table.shape[1], TILE_ROWS)
        covered.update({"full tile": full, "partial tile": bool(partial)})
        return sum(answer.size for answer in found)


def answers(make_backend, table, program, wanted):
    with make_backend(DESIGN.primitives) as backend:
        backend.load(table)
        found = [backend.values(program)] if "values" in wanted else []
        if "moments" in wanted:
            backend.measure(batch := Batch.of(backend.engine, [program]))
            found += [batch.lows, batch.highs, batch.moments]
        return found


def head(rows=8, columns=1, planes=1, rest=0, first=0, full=2):
    extent = wire.pack(wire.EXTENT, rows=rows, columns=columns, planes=planes)
    return [extent, wire.pack(wire.SPREAD, rest=rest, first=first, full=full)]


def place(address, core=0):
    return wire.pack(wire.PLACE, address=address, core=core)


@cocotb.test()
@cocotb.parametrize(gaps=[False, True], stalls=[False, True])
async def random_programs(dut, gaps, stalls):
    bench = Bench(dut, gaps, stalls)
    await bench.reset()
    sizes = [(1, 1, 1), (9, 3, 2), (70, 8, 7), (TILE_ROWS + 90, 6, 3)]
    for rows, lines, columns in sizes:
        program = sample_program(bench.rng, lines, columns, VARIABLES)
        compared = await bench.compare(bench.table(rows), program)
        assert compared == columns * (rows + 2) + moments.pair_index(columns, 0) * moments.GROUPS


@cocotb.test()
async def each_operator(dut):
    bench = Bench(dut)
    await bench.reset()
    program = sample_program(bench.rng, len(Op), len(Op), VARIABLES)
    program[:, OP] = list(Op)
    assert await bench.compare(bench.table(28), program, ["values"]) == len(Op) * 28


@cocotb.test()
async def long_replies_wait_for_a_stopped_sink(dut):
    bench = Bench(dut)
    await bench.reset()
    put = bench.put

    async def put_then_dawdle(packet):
        await put(packet)
        if packet[0] % 16 == Command.VALUES:
            bench.sink.pause = True
            await ClockCycles(dut.aclk, 1500)
            bench.sink.pause = False
            covered["full queue"] += 1

    bench.put = put_then_dawdle
    program = sample_program(bench.rng, 10, 10, VARIABLES)
    assert await bench.compare(bench.table(TILE_ROWS), program, ["values"]) == 10 * TILE_ROWS


@cocotb.test()
async def bad_commands_get_a_status_and_do_no_harm(dut):
    bench = Bench(dut)
    await bench.reset()
    session, words, line = await bench.session(), DESIGN.row_words, [0, 0, 0, 0]
    faults = [
        *({"rows": rows} for rows in (0, words + 1)),
        *({"columns": columns} for columns in (0, DESIGN.columns + 1)),
        *({"planes": 5}, {"first": 2}, {"full": 3}, {"rest": 1}, {"rest": 9, "full": 1}),
    ]
    cases = {
        Status.UNKNOWN_COMMAND: [(0, []), (8, [1, 2]), (15, range(600))],
        Status.WRONG_LENGTH: [
            *((command, []) for command in Command if command is not Command.PING),
            *((Command.RANGES, head()[:length]) for length in (1, 2)),
            *((Command.MOMENTS, [*head(columns=2), *[0] * scales]) for scales in (1, 2)),
        ],
        Status.OUT_OF_RANGE: [
            *((Command.LOAD, [start, 0, 0]) for start in (place(0, 2), place(words - 1), 2**23)),
            (Command.VALUES, head() + [0] * (DESIGN.program_words + 1)),
            *((Command.MEASURE, head(**fault) + line) for fault in faults),
        ],
    }
    packets = {
        packet(command, session, sequence, body): status
        for sequence, (status, (command, body)) in enumerate(
            (status, case) for status, each in cases.items() for case in each
        )
    }
    packets[packet(Command.PING, session, len(packets), cluster=1)] = Status.OUT_OF_RANGE
    packets[packet(Command.PING, session ^ 1, len(packets))] = Status.NO_SESSION
    # All are sent at once, so each also has to wait for the one before.
    for each in packets:
        await bench.put(each)
    replies = [await bench.get() for _ in packets]
    assert {len(reply) for reply in replies} == {4 * wire.ENVELOPE_WORDS}
    found = sorted(envelope(reply)[1:] for reply in replies)
    assert found == list(enumerate(packets.values()))
    covered.update(status.name for _, status in found)
    assert await bench.compare(bench.table(20), sample_program(bench.rng, 4, 2, VARIABLES))


@cocotb.test()
@cocotb.parametrize(command=[Command.VALUES, Command.MEASURE], clocks=[8, 150, 400])
async def a_reset_of_one_clock_leaves_nothing_behind(dut, command, clocks):
    bench = Bench(dut)
    await bench.reset()
    session, emit = await bench.session(), wire.unit(wire.INSTRUCTION, "emit")
    await ClockCycles(dut.aclk, 200)  # while the pipelines are flushed
    await bench.put(packet(command, session, 1, head(rows=64, columns=3) + [emit, 0, 0, 0] * 3))
    await ClockCycles(dut.aclk, clocks)
    await bench.reset()
    bench.sink.clear()
    await bench.put(packet(Command.PING, session, 2))
    assert envelope(await bench.get()) == (session, 2, Status.NO_SESSION)
    assert await bench.compare(bench.table(12), sample_program(bench.rng, 3, 3, VARIABLES))
    covered["reset"] += 1


@cocotb.test()
async def coverage_is_complete(dut):
    bins = [
        *(op.label for op in Op),
        *set(SPECIAL_VALUES.tolist()),
        *(status.name for status in Status if status is not Status.OK),
        *("full tile", "partial tile", "gaps", "stalls", "full queue", "reset"),
    ]
    assert [name for name in bins if not covered[name]] == []
    cocotb.log.info("all %d coverage bins were hit", len(bins))
