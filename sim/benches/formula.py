"""A formula's circuit under cocotbext-axi, on the rows and results of the file VECTORS."""

import os
import random
from itertools import count

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge
from cocotb.utils import get_sim_time
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from benches import PERIOD_NS


class Bench:
    def __init__(self, dut):
        self.dut, vectors = dut, np.load(os.environ["VECTORS"])
        self.rows, self.results = (list(map(bytes, vectors[key])) for key in ("rows", "results"))
        self.interval, self.latency, self.room = vectors["timing"].tolist()
        self.source, self.sink = (
            end(AxiStreamBus.from_prefix(dut, prefix), dut.aclk, dut.aresetn, False)
            for end, prefix in ((AxiStreamSource, "s_axis"), (AxiStreamSink, "m_axis"))
        )
        for end in (self.source, self.sink):
            end.log.setLevel("ERROR")
        Clock(dut.aclk, PERIOD_NS, "ns").start()

    async def reset(self):
        await FallingEdge(self.dut.aclk)
        self.dut.aresetn.value = 0
        await FallingEdge(self.dut.aclk)
        assert not self.dut.s_axis_tready.value and not self.dut.m_axis_tvalid.value
        self.source.clear()
        self.sink.clear()
        self.dut.aresetn.value = 1

    def send(self, part):
        for row in self.rows[part]:
            self.source.send_nowait(row)

    async def check(self, part):
        """The clock of each result."""
        clocks = []
        for row, wanted in zip(self.rows[part], self.results[part], strict=True):
            assert bytes((await self.sink.recv()).tdata) == wanted, row.hex()
            clocks.append(round(get_sim_time("ns") / PERIOD_NS))
        await ClockCycles(self.dut.aclk, self.latency + self.interval + 2)
        assert self.sink.empty() and len(clocks) >= 8
        return clocks


def pauses(share, seed):
    draw = random.Random(seed).random
    return (draw() < share for _ in count())


@cocotb.test(timeout_time=2, timeout_unit="ms")
@cocotb.parametrize(gaps=[0, 1], stalls=[0, 1])
async def every_bit_is_predicts(dut, gaps, stalls):
    bench, part = Bench(dut), slice(2 * gaps + stalls, None, 4)
    await bench.reset()
    bench.source.set_pause_generator(pauses(gaps * (1 - 0.6 / bench.interval), 0))
    bench.sink.set_pause_generator(pauses(stalls * (1 - 0.4 / bench.interval), 1))
    bench.send(part)
    clocks = await bench.check(part)
    assert gaps or stalls or set(np.diff(clocks)) == {bench.interval}


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def a_stopped_sink_loses_no_row(dut):
    bench = Bench(dut)
    await bench.reset()
    bench.sink.pause = True
    bench.send(part := slice(bench.room + 8))
    await ClockCycles(dut.aclk, (bench.room + 8) * bench.interval + bench.latency)
    assert not bench.source.empty() and dut.m_axis_tvalid.value and not dut.s_axis_tready.value
    bench.sink.pause = False
    await bench.check(part)


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def a_reset_forgets_every_row(dut):
    bench = Bench(dut)
    await bench.reset()
    bench.sink.pause = True
    bench.send(slice(None))
    await ClockCycles(dut.aclk, bench.latency + 4 * bench.interval)
    await bench.reset()
    bench.sink.pause = False
    bench.send(part := slice(-8, None))
    await bench.check(part)
