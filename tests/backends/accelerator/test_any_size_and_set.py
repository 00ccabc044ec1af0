"""A tiny chip with random recipes, so that every table is tiled and every program is cut."""

import numpy as np
import pytest

from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.sim import SimLink
from madgp.backends.base import Batch
from madgp.backends.golden import GoldenBackend
from madgp_golden import recipe
from madgp_golden.floats import ONE, to_values
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.program import EMIT, KEEP, OP, REGISTER, RIGHT, VARIABLE, operand
from madgp_golden.recipe import PrimitiveSet, Step
from madgp_golden.sample_programs import sample_program
from madgp_golden.wire import Command
from madgp_hdl.design import Design
from madgp_hdl.hard_mads import VersalMad


def random_recipe(seed):
    def function(*operands):
        rng, nodes, mads = np.random.default_rng(seed), list(operands), 0

        def node():
            return nodes[-1 - min(rng.geometric(0.4) - 1, len(nodes) - 1)]

        def up_to(limit):
            return int(rng.integers(limit))

        def mask():
            return ((1 << up_to(33)) - 1) << up_to(32)

        def either():
            return node() if rng.random() < 0.6 else mask()

        steps = [
            lambda: node() + either(),
            lambda: either() - node(),
            lambda: node() & either(),
            lambda: node() | either(),
            lambda: node() ^ either(),
            lambda: node() << up_to(32),
            lambda: node() >> up_to(32),
            lambda: recipe.shift_signed(node(), up_to(32)),
            lambda: recipe.less(either(), either()),
            lambda: recipe.equal(node() & 3, either() & 3),
            lambda: recipe.select(node(), either(), either()),
            lambda: recipe.to_fixed(node(), up_to(65)),
            lambda: recipe.to_float(node(), 2 + up_to(23), up_to(30)),
            lambda: recipe.lookup(rng.normal(size=(1 << up_to(5), 1)), node())[0],
        ]
        for _ in range(14):
            if mads < 2 and rng.random() < 0.15:
                mads += 1  # clearing the exponent's top bit keeps infinities out
                nodes.append(recipe.mad(*(node() & ~(1 << 30) for _ in range(3))))
            else:
                nodes.append(steps[up_to(len(steps))]())
        # Every step counts in the result, which neither the flush nor the saturation may hide.
        total = nodes[-1] ^ nodes[-5] ^ nodes[-9] ^ nodes[-13] ^ operands[0]
        return (total ^ total >> 9) & 0x81FF_FFFF | ONE

    return function


def tiny_chip(seed):
    primitives = PrimitiveSet(f"random{seed}", 2, {op: random_recipe([seed, op]) for op in Op})
    design = Design(primitives, 6, 2, row_words=200, program_words=24, columns=5, mad=VersalMad)
    return AcceleratorBackend(SimLink(design), primitives), GoldenBackend(primitives), primitives


@pytest.fixture(scope="module")
def devices():
    chip, golden, _ = tiny_chip(seed=0)
    with chip, golden:
        yield chip, golden


def assert_same_answers(devices, table, programs):
    answers = []
    for device in devices:
        device.load(table)
        batch = Batch.of(device.engine, programs)
        device.measure(batch)
        answers.append([*batch, *map(device.values, programs)])
    for found, wanted in zip(*answers, strict=True):
        assert found.shape == wanted.shape and found.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in (1, 2, 3))])
def test_any_recipes_have_goldens_bits(seed):
    *devices, primitives = tiny_chip(seed)
    assert {n.step for r in primitives.recipes.values() for n in r.nodes} == set(Step)
    program = np.array([[op, 0, operand(VARIABLE, 0), operand(VARIABLE, 1), 1] for op in Op])
    with devices[0], devices[1]:
        assert_same_answers(devices, sample_operands(3000, seed), [program])


@pytest.mark.parametrize("rows", [1, 8, 23, 25, 97, 700])
@pytest.mark.parametrize("variables", [1, 4, 3000])
def test_any_table_and_programs_give_goldens_answers(devices, rows, variables):
    rng = np.random.default_rng([rows, variables])
    sizes = [(1, 1), (12, 5), (13, 1), (9, 6), (40, 4), (30, 9), (3, 2)]
    programs = [sample_program(rng, lines, columns, variables) for lines, columns in sizes]
    assert_same_answers(devices, to_values(rng.normal(size=(variables, rows))), programs)


@pytest.mark.parametrize("lines", [5, 30])
def test_idle_jobs_programs_without_columns_and_ignored_operands(devices, lines):
    rng = np.random.default_rng(lines)
    silent, unary = (sample_program(rng, lines, 2, 2) for _ in range(2))
    silent[:, EMIT] = KEEP
    unary[:, OP] = Op.LOG
    unary[:, RIGHT] = np.resize([operand(VARIABLE, 10**6), operand(REGISTER, 31)], lines)
    assert_same_answers(devices, to_values(rng.normal(size=(2, 30))), [silent, unary[:0], unary])


def test_more_live_results_than_a_core_has_registers(devices):
    kept = [[Op.SIN, r, operand(VARIABLE, r), 0, KEEP] for r in range(32)]
    used = [[Op.MUL, 0, operand(REGISTER, 0), operand(REGISTER, r), r > 28] for r in range(32)]
    table = to_values(np.random.default_rng(0).normal(size=(32, 30)))
    assert_same_answers(devices, table, [np.array(kept + used)])


@pytest.mark.parametrize(("variables", "most"), [(6, 6), (8, 16)])
def test_only_columns_that_the_cores_lack_are_sent(devices, monkeypatch, variables, most):
    """They hold six."""
    chip, rng, asked = devices[0], np.random.default_rng(0), []
    exchange = chip.driver.exchange
    monkeypatch.setattr(chip.driver, "exchange", lambda some: asked.extend(some) or exchange(some))
    chip.load(to_values(rng.normal(size=(variables, 96))))
    programs = [
        [Op.ADD, 0, operand(VARIABLE, 0), operand(VARIABLE, v), 1] for v in range(variables)
    ]
    for _ in range(2):
        chip.measure(Batch.of(chip.engine, np.array(programs)[:, None]))
    sent = sum(len(each.body) - 4 for each in asked if each.command is Command.LOAD)
    assert variables <= sent / (4 * 96) <= most
