"""The normal form and the tape, on random formulas."""

import math

import numpy as np
import pytest

from madgp.formulas.algebra import simplify
from madgp.formulas.nodes import (
    Column,
    Function,
    call,
    columns_of,
    map_numbers,
    raised,
    values,
    walk,
)
from madgp.formulas.operators import INDEX, OPERATORS
from madgp.formulas.parsing import parse
from madgp.formulas.printing import as_text
from madgp.formulas.tape import Tape

X = np.random.default_rng(0).uniform(1, 2, (300, 3))
NAMES = ["x", "y", "z"]


def random_formula(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return Column(int(rng.integers(3))) if rng.random() < 0.7 else rng.uniform(-2, 2)
    name = str(rng.choice([*INDEX, "add", "sub", "mul", "mul", "div"]))
    return call(name, *(random_formula(rng, depth - 1) for _ in range(OPERATORS[name].arity)))


def well_defined(count, rows=X):
    """With no pole among the rows, and no need of a rule for special values."""
    rng, box = np.random.default_rng(1), np.array([rows.min(axis=0), rows.max(axis=0)])
    while count:
        formula = random_formula(rng, 4)
        parts = [node for node in walk(formula) if isinstance(node, Function)]
        if Tape([formula]).is_safe(box) and np.isfinite(values(parts, rows)).all():
            count -= 1
            yield formula


@pytest.mark.parametrize(
    "rows", [X, X * [1, -1, 1], 2 * X - 3], ids=["positive", "negative", "both"]
)
def test_simplifying_keeps_the_values(rows):
    for formula in well_defined(1000, rows):
        found, wanted = values([simplify(formula), formula], rows).T
        assert np.allclose(found, wanted, rtol=1e-8, atol=1e-9), as_text(formula, NAMES)


def test_a_normal_form_stays_as_it_is():
    for formula in well_defined(2000):
        once = simplify(formula)
        assert as_text(simplify(once), NAMES) == as_text(once, NAMES), as_text(formula, NAMES)


def test_what_is_printed_can_be_read_whatever_its_exponents():
    rng = np.random.default_rng(3)
    for formula in well_defined(300):
        power = simplify(raised(call("tanh", formula), round(10 ** rng.uniform(0, 6), 1)))
        found, wanted = values([parse(as_text(power, NAMES), NAMES), power], X).T
        np.testing.assert_allclose(found, wanted, rtol=1e-6, atol=1e-300)


def test_numbers_that_overflow_or_vanish_are_carried_along():
    rng = np.random.default_rng(2)
    extremes = [0.0, 1.0, 1e308, -1e308, 1e200, 1e-200, 5e-324, math.inf, -math.inf, math.nan]
    for _ in range(4000):
        formula = map_numbers(random_formula(rng, 4), lambda _: float(rng.choice(extremes)))
        assert columns_of([simplify(simplify(formula))]) <= columns_of([formula])


@pytest.mark.parametrize("name", ["sin", "cos", "abs", "tanh", "exp", "log"])
def test_an_argument_that_vanishes_or_overflows_keeps_its_value(name):
    for text in ("1e-200*(1e-200*x + 1)", "x + 1e308*1e308"):
        formula = call(name, parse(text, NAMES))
        found, wanted = values([simplify(formula), formula], X).T
        assert np.allclose(found, wanted, rtol=1e-12, atol=0, equal_nan=True)


def test_a_printed_formula_reads_back_with_its_values():
    for formula in map(simplify, well_defined(500)):
        text = as_text(formula, NAMES)
        found, wanted = values([parse(text, NAMES), formula], X).T
        assert np.allclose(found, wanted, rtol=1e-9, atol=1e-10), text


@pytest.mark.parametrize(
    ("written", "simplest"),
    [
        ("x*y/x", "y"),
        ("x*y + y*x", "2*x*y"),
        ("x - x", "0"),
        ("1/sqrt(x/y)", "sqrt(y/x)"),
        ("exp(0.5*log(x))", "sqrt(x)"),
        (f"sin(x + {math.pi / 2})", "cos(x)"),
        ("cos(y - x)", "cos(x - y)"),
        (f"2048*sqrt({2.0**-22}*x*y)/sqrt(z)", "sqrt(x*y/z)"),
        ("exp(y*log(x))", "x**y"),
        ("sqrt(x**2)", "abs(x)"),
        ("max(0, 2*x)", "2*max(x, 0)"),
        ("step(3*x - 6)", "step(x - 2)"),
        ("abs(2*abs(x))", "2*abs(x)"),
        ("atan(-x)", "-atan(x)"),
    ],
)
def test_simplest_forms(written, simplest):
    assert as_text(simplify(parse(written, NAMES)), NAMES) == simplest


def test_a_tape_gives_values_and_derivatives():
    for formula in well_defined(200):
        tape = Tape([formula])
        tape.differentiate(steps := list(tape.constants.values()))
        own, *slopes = tape.columns(X)
        np.testing.assert_allclose(own, values([formula], X)[:, 0], rtol=1e-10, atol=1e-12)
        for step, slope in zip(steps, slopes, strict=True):
            tape.numbers[step] += 1e-8
            difference = (tape.columns(X)[0] - own) / 1e-8
            tape.numbers[step] -= 1e-8
            error = np.abs(difference - slope) / (1 + np.abs(slope) + np.abs(own))
            assert np.median(error) < 1e-4, as_text(formula, NAMES)


@pytest.mark.parametrize("seed", range(5))
def test_a_row_alone_has_the_bits_that_it_has_in_a_table(random_term, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(0, 3, (40, 3)) * rng.choice([0, 1, 1e200], (40, 3), p=[0.05, 0.9, 0.05])
    terms = [random_term(rng, 4) for _ in range(30)]
    terms += [raised(terms[k], p, 1.5) for k, p in enumerate((2.0, 0.5, -1.0, 3.0, -0.37, 1.5))]
    terms += [call(name, *terms[: operator.arity]) for name, operator in OPERATORS.items()]
    alone = np.vstack([values(terms, row[None]) for row in X])
    np.testing.assert_array_equal(alone, values(terms, X))
