"""Checks that take more clocks than cocotb has time for, through the `sim` back end's simulator."""

import numpy as np
import pytest
from sessions import MAD04, answers, goldens, work

from madgp.backends import open_backend
from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.sim import SimLink
from madgp.backends.base import Batch
from madgp.formulas.assembler import assemble, each_operator
from madgp.formulas.nodes import Column, call
from madgp_golden import moments, wire
from madgp_golden.floats import to_values
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.program import EMIT, UNCENTRED, run
from madgp_hdl.design import Design

EACH_OPERATOR = each_operator()


@pytest.fixture(scope="module")
def sim():
    with open_backend("sim", MAD04) as backend:
        yield backend


def scaled_moments(backend, table, program, shifts, offsets):
    backend.load(to_values(table))
    batch = Batch.of(backend.engine, [program])
    batch.shifts[0], batch.offsets[0] = shifts, offsets
    backend.moments(batch)
    return batch.moments[0]


def test_every_row_of_every_table(sim):
    """The finest table has 256 rows over [0, 16) or [1, 4), so each gets dozens of operands."""
    rng = np.random.default_rng(0)
    sweeps = [rng.uniform(0, end, (2, 15_000)) for end in (4, 16)]
    table = np.hstack([*map(to_values, sweeps), sample_operands(10_000, seed=0)])
    sim.load(table)
    found = sim.values(EACH_OPERATOR)
    assert found.shape == (len(Op), 40_000)
    assert found.tobytes() == run(MAD04, EACH_OPERATOR, table).tobytes()


def test_sums_of_the_largest_levels_over_more_rows_than_one_command_takes(sim):
    rows, level = wire.MAX_RUN_ROWS + moments.GROUPS, moments.LARGEST_LEVEL
    program = assemble([float(level), -float(level)])
    found = scaled_moments(sim, np.zeros((1, rows)), program, 0, 0)
    assert (found == np.array([[1], [-1], [1]]) * level**2 * (rows // moments.GROUPS)).all()


@pytest.mark.parametrize(
    ("shift", "offset"), [(0, 0), (-100, 0), (126, 0), (9, 2**20), (3, -(2**29))]
)
def test_levels_round_to_nearest_even(sim, shift, offset):
    rng = np.random.default_rng(0)
    steps = rng.integers(-(2**10), 2**10, 2000) + rng.choice([0, 0.25, 0.5, 0.5 + 2**-13], 2000)
    steps[:40] = np.outer([-1, 1], 2.0 ** -np.arange(0, 80, 4)).ravel()
    steps[40] = 0
    table = to_values([(offset + steps) * 2.0**-shift, rng.integers(1, 99, len(steps))])
    shifts, offsets = np.int32([shift, 0]), np.int32([offset, 0])
    found = scaled_moments(sim, table, assemble([Column(0), Column(1)]), shifts, offsets)
    assert (found == moments.moments(moments.quantise(table, shifts, offsets))).all()


def test_evaluation_waits_when_the_moments_are_slower(sim):
    table = np.random.default_rng(0).integers(-99, 99, (40, 400))
    copies = assemble([Column(index) for index in range(len(table))])
    assert (scaled_moments(sim, table, copies, 0, 0) == moments.moments(table)).all()


def clocks_of(sim, table, program):
    sim.load(table)
    sim.measure(batch := Batch.of(sim.engine, [program]))
    before = sim.driver.link.clocks
    sim.measure(batch)
    return sim.driver.link.clocks - before


@pytest.mark.parametrize(("rows", "passes"), [(64, 1), (640, 2)])
def test_a_job_is_evaluated_once_if_its_rows_make_one_block(sim, rows, passes):
    term = Column(0)
    for _ in range(100):
        term = call("sin", term)
    clocks = clocks_of(sim, sample_operands(rows, seed=0), assemble([term]))
    assert passes < clocks / (100 * rows) < passes + 0.1


@pytest.mark.parametrize("rows", [1, 16, 17, 256, 257, 4096, 4097])
def test_the_largest_sums_fit_the_planes_for_their_rows(sim, rows):
    level = moments.LARGEST_LEVEL
    table = np.array([[level], [-level]]).repeat(rows, axis=1)
    found = scaled_moments(sim, table, assemble([Column(0), Column(1)]), 0, 0)
    assert (found == moments.moments(table)).all()


def test_the_chip_chooses_the_hosts_scale_but_for_rare_ranges(sim, monkeypatch):
    """Each column has two rows: any values, close ones, round ones, or ones at a power of two."""
    rng, count, asked = np.random.default_rng(0), 1200, []
    ends = sample_operands(count, seed=0)
    near = ends[0].view(np.uint32) + (
        rng.integers(2**12, size=count) << rng.integers(9, size=count)
    )
    edges = 2.0 ** rng.integers(-125, 127, count) * (1 - rng.integers(1030, size=count) * 2.0**-24)
    small = edges * rng.choice([-1, 0, 1], count) * 2.0 ** -rng.integers(50, size=count)
    pairs = [
        ends,
        [ends[0], to_values(near.astype(np.uint32).view(np.float32))],
        [edges, small],
        [-edges, small],
    ]
    table = to_values(np.hstack(pairs).T[rng.permutation(4 * count)[:count]])
    programs = [assemble([Column(index)]) for index in range(count)]
    for program in programs[::3]:
        program[-1, EMIT] = UNCENTRED
    rare = len(programs)
    table, programs = (
        np.vstack([table, np.float32([1, -(2.0**-54)])]),
        [*programs, assemble([Column(rare)])],
    )

    exchange, batches = sim.driver.exchange, []
    monkeypatch.setattr(sim.driver, "exchange", lambda some: asked.extend(some) or exchange(some))
    for backend in (sim, open_backend("golden", MAD04)):
        backend.load(table)
        backend.measure(batch := Batch.of(backend.engine, programs))
        batches.append([array.tobytes() for array in batch])
    assert batches[0] == batches[1]
    assert 1 <= sum(request.command is wire.Command.MOMENTS for request in asked) <= 3


def test_clusters_share_a_batch():
    table, programs = work(rows=128, sizes=[(40, 4)] * 12)
    clocks = []
    for clusters in (1, 2):
        link = SimLink(Design(MAD04, 2 * clusters, clusters, row_words=2048))
        with AcceleratorBackend(link, MAD04) as backend:
            assert answers(backend, table, programs) == goldens(table, programs)
            clocks.append(link.clocks)
    assert clocks[1] < 0.65 * clocks[0]
