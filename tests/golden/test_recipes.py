"""The recipes against float64, which is 2**29 times finer than the errors being measured."""

import numpy as np
import pytest

from madgp.backends import open_backend
from madgp.formulas.assembler import assemble
from madgp.formulas.nodes import Column, call
from madgp_golden.floats import LARGEST_VALUE, finish, to_values
from madgp_golden.interpreter import apply
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.recipe import PrimitiveSet, lookup, mad
from madgp_golden.sets import NAMES, parts, primitive_set

SETS = ("mad04", "mad10", "mad16")
WIDEST_ANGLE = 8192  # for which the waves have a bound
LARGEST = float(np.uint32(LARGEST_VALUE).view(np.float32))

TRUTH = {
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.DIV: lambda a, b: np.where(b == 0, 1, a / b),
    Op.AQ: lambda a, b: a / np.hypot(1, b),
    Op.SIN: np.sin,
    Op.COS: np.cos,
    Op.EXP: np.exp,
    Op.LOG: lambda x: np.where(x > 0, np.log(x), x),
    Op.SQRT: lambda x: np.sqrt(np.abs(x)),
    Op.TANH: np.tanh,
    Op.ABS: np.abs,
    Op.MIN: np.minimum,
    Op.MAX: np.maximum,
    Op.STEP: lambda x: np.heaviside(x, 0),
}
ULP_BOUNDS = {
    Op.ADD: (0.5, 0.5, 0.5),
    Op.SUB: (0.5, 0.5, 0.5),
    Op.MUL: (0.5, 0.5, 0.5),
    Op.ABS: (0, 0, 0),
    Op.MIN: (0, 0, 0),
    Op.MAX: (0, 0, 0),
    Op.DIV: (3, 2, 1.5),
    Op.SQRT: (1.5, 1, 1),
    Op.AQ: (4, 24, 3),
    Op.EXP: (3, 1.5, 1.5),
    Op.LOG: (3, 5, 2),
    Op.TANH: (3, 8, 2),
}


def ulp_bound(name, op, x):
    slope = 1.5 if (name, op) == ("mad04", Op.EXP) else 0
    return ULP_BOUNDS[op][SETS.index(name)] + (slope and slope * np.abs(x.astype(np.float64)))


def wave_bound(name, x):
    return 2e-7 + (1.2e-7 * np.abs(x) if name == "mad04" else 0)


def compute(name, op, *operands):
    return apply(primitive_set(name).recipes[op], *(to_values(np.atleast_1d(x)) for x in operands))


@pytest.mark.parametrize("op", ULP_BOUNDS, ids=lambda op: op.label)
@pytest.mark.parametrize("name", SETS)
def test_error_in_ulp(name, op, operand_count):
    operands = sample_operands(operand_count, seed=op)[: op.arity]
    with np.errstate(all="ignore"):
        truth = TRUTH[op](*operands.astype(np.float64))
    found = compute(name, op, *operands).astype(np.float64)
    in_range = (np.abs(truth) >= 2.0**-125 * 1.0001) & (np.abs(truth) <= LARGEST)
    bound = np.broadcast_to(ulp_bound(name, op, operands[0]), len(truth))
    ulp = 2.0 ** (np.frexp(truth[in_range])[1] - 24.0)
    assert in_range.mean() > 0.5
    assert (np.abs(found - truth)[in_range] / ulp - bound[in_range]).max() <= 0
    assert (found[np.abs(truth) < 2.0**-125 * 0.9999] == 0).all()
    over = np.abs(truth) > LARGEST * 1.0001
    assert (found[over] == np.sign(truth[over]) * LARGEST).all()


@pytest.mark.parametrize("name", NAMES)
def test_a_step_is_exact(name, operand_count):
    x = sample_operands(operand_count, seed=0)[0]
    assert (compute(name, Op.STEP, x) == TRUTH[Op.STEP](x)).all()


@pytest.mark.parametrize("op", [Op.SIN, Op.COS], ids=lambda op: op.label)
@pytest.mark.parametrize("name", SETS)
def test_absolute_error_of_waves(name, op, operand_count):
    x = sample_operands(operand_count, seed=op)[0]
    found = compute(name, op, x)
    near = np.abs(x) <= WIDEST_ANGLE
    angle = x[near].astype(np.float64)
    assert (np.abs(found[near] - TRUTH[op](angle)) / wave_bound(name, angle)).max() <= 1
    assert np.abs(found).max() <= 1
    assert compute(name, op, 1e30) == compute(name, op, 2.0**20)


def errors_and_bounds(name, op, x, truth, found):
    """In ULP, or for a wave as they are. `truth` is saturated, and may be flushed."""
    if op in (Op.SIN, Op.COS):
        assert np.abs(found).max() <= 1
        return np.abs(found - truth) * (np.abs(x) <= WIDEST_ANGLE), wave_bound(name, x)
    size = np.abs(truth)
    if size.min() < 2.0**-125 * 1.0001:
        is_flushed = (size < 2.0**-125 * 0.9999) | (size < 2.0**-125 * 1.0001) & (found == 0)
        assert not found[is_flushed].any()
        size, truth = np.where(is_flushed, 1, size), np.where(is_flushed, 0, truth)
    binade = (size.view(np.int64) & 0x7FF << 52).view(np.float64)
    return np.abs(found - truth) / binade * 2**23, 0 if op is Op.STEP else ulp_bound(name, op, x)


@pytest.mark.long
@pytest.mark.parametrize("op", [op for op in Op if op.arity == 1], ids=lambda op: op.label)
def test_the_cpus_code_on_every_operand(op):
    """All 2**32 words, each as the value that it becomes on its way in. `-s` shows the worst."""
    backends = {name: open_backend("cpu", primitive_set(name)) for name in SETS}
    program, chunk = assemble([call(op.label, Column(0))]), np.arange(2**15, dtype=np.uint32)
    worst, compared = dict.fromkeys(SETS, (0.0, 0.0)), 0
    for start in range(0, 2**32, len(chunk)):
        values = finish(chunk + start).view(np.float32)
        x = values.astype(np.float64)
        with np.errstate(all="ignore"):
            inside = np.clip(x, -(2**20), 2**20) if op in (Op.SIN, Op.COS) else x
            truth = np.clip(TRUTH[op](inside), -LARGEST, LARGEST)
        for name, backend in backends.items():
            backend.load(values[None])
            errors, bounds = errors_and_bounds(name, op, x, truth, backend.values(program)[0])
            assert (errors <= bounds).all(), (name, x[np.argmax(errors - bounds)])
            worst[name] = max(worst[name], (errors.max().item(), x[errors.argmax()].item()))
        compared += len(values)
    assert compared == 2**32
    print(op.label, worst)


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize(
    ("op", "operands", "wanted"),
    [
        (Op.DIV, (5, 0), 1),
        (Op.DIV, (0, 0), 1),
        (Op.DIV, (0, -1e-37), 0),
        (Op.SUB, (-2, -2), 0),
        (Op.MUL, (-1, 0), 0),
        (Op.MUL, (-1e30, 1e30), -LARGEST),
        (Op.AQ, (0, 1e30), 0),
        (Op.SQRT, (-4,), 2),
        (Op.SQRT, (0,), 0),
        (Op.LOG, (-3,), -3),
        (Op.LOG, (0,), 0),
        (Op.LOG, (1,), 0),
        (Op.EXP, (0,), 1),
        (Op.SIN, (0,), 0),
        (Op.SIN, (-1e-30,), -1e-30),
        (Op.MIN, (0, -1e-30), -1e-30),
        (Op.MAX, (-2, -3), -2),
        (Op.STEP, (0,), 0),
        (Op.STEP, (1e-37,), 1),
        (Op.TANH, (-1e30,), -1),
        (Op.TANH, (1e-30,), 1e-30),
    ],
)
def test_special_values(name, op, operands, wanted):
    assert compute(name, op, *operands).tobytes() == np.float32(wanted).tobytes()


@pytest.mark.parametrize("name", SETS)
def test_every_result_is_a_value(name):
    operands = sample_operands(20_000, seed=0)
    for op in Op:
        words = compute(name, op, *operands[: op.arity]).view(np.uint32)
        assert (finish(words) == words).all()


def test_a_recipe_over_budget_is_refused():
    functions = dict.fromkeys(Op, lambda *x: x[0]) | {Op.EXP: lambda x: mad(mad(x, x, x), x, x)}
    with pytest.raises(ValueError, match="exp uses 2 MADs, over tiny's budget of 1"):
        PrimitiveSet("tiny", 1, functions)


def test_a_set_needs_every_operator():
    with pytest.raises(ValueError, match="no recipe for div, aq"):
        PrimitiveSet("partial", 4, parts.ARITHMETIC)


def test_a_table_has_a_power_of_two_of_rows():
    with pytest.raises(ValueError, match="power of two, not 3"):
        lookup([[1.0]] * 3, mad(1.0, 1.0, 1.0))
