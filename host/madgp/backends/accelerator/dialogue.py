"""A short session with a design and the golden model's replies, for a testbench to replay."""

import struct

import numpy as np

from madgp.backends.accelerator import runs
from madgp.backends.accelerator.driver import Request, packets_of
from madgp.backends.accelerator.packing import pack
from madgp.backends.accelerator.tiles import loads, tiles
from madgp.backends.base import Batch, column_count
from madgp.backends.golden import GoldenBackend
from madgp.formulas.assembler import assemble, each_operator
from madgp.formulas.parsing import parse
from madgp_boards.testbench import Exchange
from madgp_golden import wire
from madgp_golden.floats import Words, to_values
from madgp_golden.moments import GROUPS
from madgp_golden.wire import Command
from madgp_hdl.design import Design

_TERMS = ("1", "x*y + 3", "sin((x - y)*2)")  # the last two have fused lines


def dialogue(design: Design) -> list[Exchange]:
    """HELLO, a table for all cores, every operator's values, and a job in each cluster."""
    device, golden = design.description, GoldenBackend(design.primitives)
    table = to_values(np.random.default_rng(0).normal(size=(2, GROUPS * device.cores - 3)))
    golden.load(table)
    (tile,) = tiles(device, table.shape[1], len(table))
    addresses = {variable: variable * tile.share for variable in range(len(table))}
    programs = [each_operator(), assemble([parse(term, ["x", "y"]) for term in _TERMS])]
    golden.measure(batch := Batch.of(golden.engine, programs))
    pieces = np.array([[job, 0, *[column_count(p)] * 3] for job, p in enumerate(programs)])
    every, job = (pack(design.primitives, batch.code, batch.lengths, p[None]) for p in pieces)

    nothing, last = np.empty(0, np.uint32), device.clusters - 1
    hello = Request(Command.HELLO, bytes(4 * wire.DESCRIPTION_WORDS))
    steps = [(hello, 0, device.encode())]
    steps += [(load, last, nothing) for load in loads(device, tile, dict(enumerate(table)))]
    *_, (rows, values) = runs.evaluations(device, tile, every, addresses, int(pieces[0, -1]))
    steps.append((values, last, golden.values(programs[0])[:, rows].ravel().view(np.uint32)))

    text = runs.placed(job, addresses).tobytes()
    (measure,) = runs.measurements(
        device, Command.MEASURE, tile, pieces[1:], job.lines, [text], None
    )
    scales = wire.encode_scales(batch.shifts[1], batch.offsets[1])
    ranges = np.c_[batch.lows[1].view(np.uint32), batch.highs[1].view(np.uint32), scales]
    pairs = len(_TERMS) * (len(_TERMS) + 1) // 2
    sums = wire.encode_sums(batch.moments[1, :pairs], wire.planes_for(table.shape[1]))
    reply = np.r_[ranges[: len(_TERMS)].ravel(), sums]
    steps += [(measure, cluster, reply) for cluster in range(device.clusters)]

    exchanges, sequence = [], 0
    for request, cluster, words in steps:
        commands = packets_of(request, cluster, 0, sequence)
        sequence += len(commands)
        exchanges.append(Exchange(commands, _reply_packets(words, sequence), request.clocks))
    return exchanges


def _reply_packets(words: Words, sequence: int) -> list[bytes]:
    starts = range(0, len(words) + 1, wire.BODY_WORDS)
    outcomes = (
        wire.pack(wire.OUTCOME, status=0, is_last=start == starts[-1], part=part)
        for part, start in enumerate(starts)
    )
    return [
        words[start : start + wire.BODY_WORDS].astype("<u4").tobytes()
        + struct.pack("<3I", 0, sequence, outcome)
        for start, outcome in zip(starts, outcomes, strict=True)
    ]
