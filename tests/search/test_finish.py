"""Simplifying, derivatives, least squares and snapping."""

import math

import numpy as np
import pytest
from madgp.formulas.expression import Constant, Variable, call, compute, walk
from madgp.search.finish.writing import simplify

from madgp.data.rows import Block
from madgp.finishing.polish import Polisher
from madgp.formulas.tape import Tape
from madgp.numerics.linear_algebra import all_groups, group_products, sweep
from madgp.search.losses import Loss
from madgp_golden.operators import Op

X = np.random.default_rng(0).uniform(1, 2, (300, 3))
BOX = np.array([[1.0] * 3, [2.0] * 3])
x, y, z = map(Variable, range(3))


def c(value):
    return Constant(float(value))


def mul(a, b):
    return call(Op.MUL, a, b)


def add(a, b):
    return call(Op.ADD, a, b)


def random_expression(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return Variable(int(rng.integers(3))) if rng.random() < 0.7 else c(rng.uniform(-2, 2))
    op = Op(rng.choice([*Op, Op.ADD, Op.SUB, Op.MUL, Op.MUL, Op.DIV]))
    return call(op, *(random_expression(rng, depth - 1) for _ in range(op.arity)))


def well_defined_expressions(count):
    rng = np.random.default_rng(1)
    while count:
        expression = random_expression(rng, 4)
        roots = [n.args[0] for n in walk(expression) if getattr(n, "op", None) is Op.SQRT]
        if Tape([expression]).is_safe(BOX) and all(compute(r, X).min() > 0 for r in roots):
            count -= 1
            yield expression


def test_simplifying_keeps_the_values():
    for expression in well_defined_expressions(400):
        np.testing.assert_allclose(
            compute(simplify(expression), X), compute(expression, X), rtol=1e-8, atol=1e-9
        )


@pytest.mark.parametrize(
    ("written", "simplest"),
    [
        (call(Op.DIV, mul(x, y), x), y),
        (add(mul(x, y), mul(y, x)), mul(mul(c(2), x), y)),
        (call(Op.SUB, x, x), c(0)),
        (call(Op.DIV, c(1), call(Op.SQRT, call(Op.DIV, x, y))), call(Op.SQRT, call(Op.DIV, y, x))),
        (call(Op.EXP, mul(c(0.5), call(Op.LOG, x))), call(Op.SQRT, x)),
        (call(Op.SIN, add(x, c(math.pi / 2))), call(Op.COS, x)),
        (call(Op.COS, call(Op.SUB, y, x)), call(Op.COS, call(Op.SUB, x, y))),
    ],
)
def test_simplest_forms(written, simplest):
    assert simplify(written) == simplest


def test_a_tape_gives_values_and_derivatives():
    for expression in well_defined_expressions(60):
        tape = Tape([expression])
        nodes = list(tape.constants.values())
        values, *slopes = tape.columns(X, nodes)
        np.testing.assert_allclose(values, compute(expression, X), rtol=1e-10, atol=1e-12)
        for node, slope in zip(nodes, slopes, strict=True):
            tape.numbers[node] += 1e-8
            difference = (tape.columns(X)[0] - values) / 1e-8
            tape.numbers[node] -= 1e-8
            error = np.abs(difference - slope) / (1 + np.abs(slope) + np.abs(values))
            assert np.median(error) < 1e-4


@pytest.mark.parametrize("rows", [21, 256, 301])
def test_least_squares(rows):
    rng = np.random.default_rng(rows)
    columns, weights = rng.normal(size=(4, rows)), rng.uniform(1, 2, rows)
    A, b = (columns[:3] * np.sqrt(weights)).T, columns[3] * np.sqrt(weights)
    products = group_products(columns, weights)
    np.testing.assert_allclose(sweep(all_groups(products), 3)[:3, 3], np.linalg.lstsq(A, b)[0])


def polished_constants(amplitude, rate, noise):
    target = amplitude * np.sin(rate * X[:, 0]) + np.random.default_rng(2).normal(0, noise, len(X))
    start = add(mul(c(amplitude * 1.0123), call(Op.SIN, mul(c(rate * 0.9987), x))), c(0.0123))
    model = Polisher(Block(X, target[:, None], None), Loss(), BOX, 0.01).finish(start)
    return sorted(node.value for node in walk(model) if isinstance(node, Constant))


@pytest.mark.parametrize("noise", [0, 0.003])
def test_constants_snap_where_the_data_cannot_tell(noise):
    assert polished_constants(0.5, 2 * math.pi, noise) == [0.5, 2 * math.pi]


def test_constants_do_not_snap_where_it_can():
    assert polished_constants(0.501, 6.28, 0) == pytest.approx([0.501, 6.28], rel=1e-7)
