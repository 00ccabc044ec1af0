"""Checks that take more clocks than cocotb has time for, through the `sim` back end's simulator."""

import numpy as np
import pytest

from madgp.backends import open_backend
from madgp.backends.base import Batch
from madgp.formulas.assembler import assemble, each_operator
from madgp.formulas.nodes import Column
from madgp_golden import moments, wire
from madgp_golden.floats import to_values
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.program import run
from madgp_golden.sets import primitive_set

MAD04 = primitive_set("mad04")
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


def test_counters_count_real_rows_and_little_else(sim):
    sim.load(sample_operands(4000, seed=0))
    before = sim.driver.counters()
    sim.ranges(Batch.of(sim.engine, [EACH_OPERATOR]))
    clocks, operations = np.subtract(sim.driver.counters(), before)
    assert operations == len(Op) * 4000
    assert operations < clocks < 1.01 * operations
