"""All that an entry of the table says must agree with its true function."""

import numpy as np
import pytest

from madgp import evaluate
from madgp.formulas.nodes import Column, call, values
from madgp.formulas.operators import OPERATORS, SEARCHABLE
from madgp.formulas.parsing import table_formula
from madgp.formulas.tape import Tape
from madgp_golden import sets
from madgp_golden.floats import to_values
from madgp_golden.operands import sample_operands
from madgp_golden.operators import BY_LABEL

OPERANDS = np.random.default_rng(0).uniform(-4, 4, (400, 2))
PROGRAMS = [f"{each.name}({', '.join(['x0', 'x1'][: each.arity])})" for each in SEARCHABLE]


def those(test=lambda operator: True):
    chosen = [operator for operator in SEARCHABLE if test(operator)]
    return pytest.mark.parametrize("operator", chosen, ids=lambda operator: operator.name)


def applied(operator):
    return call(operator.name, *map(Column, range(operator.arity)))


def truth(operator, rows):
    return values([applied(operator)], rows)[:, 0]


def domain(operator):
    rows = OPERANDS[np.isfinite(truth(operator, OPERANDS))]
    assert len(rows) > 150
    return rows


def assert_text_gives(text, rows, wanted):
    found = values([table_formula(text)], rows)[:, 0]
    np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-14)


def test_an_operator_has_either_an_opcode_or_a_program():
    assert {name for name, each in OPERATORS.items() if not each.program} == set(BY_LABEL)
    assert all(OPERATORS[name].arity == op.arity for name, op in BY_LABEL.items())


@those()
def test_the_portable_and_the_platforms_values(operator):
    rows = domain(operator)
    wanted = truth(operator, rows)
    np.testing.assert_allclose(Tape([applied(operator)]).columns(rows)[0], wanted, rtol=1e-13)
    np.testing.assert_allclose([operator.platform(*r) for r in rows.tolist()], wanted, rtol=1e-13)


@those()
def test_where_there_is_no_true_value_the_rule_spells_the_portable_one(operator):
    rows = np.vstack([OPERANDS / 8, [[0.0, 0.0], [1.0, 0.0], [0.0, 0.5]]])
    found = Tape([applied(operator)]).columns(rows)[0]
    assert np.isfinite(found).all()
    assert_text_gives(
        operator.ruled or f"{operator.name}({', '.join('ab'[: operator.arity])})", rows, found
    )


@those()
def test_slopes_on_the_tape(operator):
    rows = domain(operator)
    for side, step in enumerate(1e-6 * np.eye(2)[: operator.arity]):
        args = [Column(0), Column(1)][: operator.arity]
        args[side] = call("mul", 1.0, args[side])
        tape = Tape([call(operator.name, *args)])
        tape.differentiate([tape.constants[1.0]])
        wanted = (truth(operator, rows * (1 + step)) - truth(operator, rows * (1 - step))) / 2e-6
        np.testing.assert_allclose(tape.columns(rows)[1], wanted, rtol=1e-6, atol=1e-8)


@those()
def test_a_safe_interval_holds_every_true_value(operator):
    rng, safe = np.random.default_rng(1), 0
    for box in np.sort(rng.uniform(-3, 6, (200, 2, 2)), axis=1):
        low, high = operator.interval(*box.T.ravel().tolist())
        if low <= high:
            safe += 1
            found = truth(operator, np.vstack([box, rng.uniform(*box, (200, 2))]))
            slack = 1e-12 * max(abs(low), abs(high), 1)
            assert low - slack <= found.min() and found.max() <= high + slack
    assert safe > 50


@those(lambda operator: operator.mirror)
def test_mirrors(operator):
    assert_text_gives(operator.mirror, OPERANDS, truth(operator, -OPERANDS))


@those(lambda operator: operator.normal)
def test_normal_forms(operator):
    assert_text_gives(operator.normal, OPERANDS, truth(operator, OPERANDS))


@those(lambda operator: operator.degree is not None)
def test_degrees(operator):
    wanted = 8.0**operator.degree * truth(operator, OPERANDS)
    assert (truth(operator, 8 * OPERANDS) == wanted).all()


@those(lambda operator: operator.period)
def test_periods(operator):
    moved = truth(operator, OPERANDS + operator.period)
    np.testing.assert_allclose(moved, truth(operator, OPERANDS), atol=1e-14)


@pytest.mark.parametrize(("name", "bound"), [("mad04", 2e-5), ("mad10", 3e-7), ("mad16", 3e-7)])
def test_the_error_of_atan(name, bound, operand_count):
    x = sample_operands(operand_count, seed=0)[0]
    x = np.append(x, to_values(np.tan(np.linspace(-1.57, 1.57, 20_000))))
    found = evaluate("atan(x0)", x[:, None], primitives=name)[:, 0]
    wanted = np.arctan(x.astype(np.float64))
    is_normal = np.abs(wanted) > 1e-30  # below that, the correction to a rough angle is flushed
    assert np.abs(found[is_normal] / wanted[is_normal] - 1).max() < bound


@pytest.mark.parametrize(("name", "bound"), [("mad04", 3e-7), ("mad10", 2e-7), ("mad16", 2e-7)])
def test_the_error_of_pow_grows_with_the_results_logarithm(name, bound, operand_count):
    rng = np.random.default_rng(0)
    a, b = np.exp(rng.uniform(-8, 8, operand_count)), rng.uniform(-8, 8, operand_count)
    rows = to_values([a, b]).T
    found = evaluate("pow(x0, x1)", rows, primitives=name)[:, 0]
    wanted = np.power(*rows.T.astype(np.float64))
    assert (np.abs(found / wanted - 1) / (1 + np.abs(np.log(wanted)))).max() < bound


def test_a_power_of_zero():
    assert evaluate("pow(x0, x1)", [[0.0, 2.0], [0.0, 0.0]])[:, 0].tolist() == [0, 1]


@pytest.mark.parametrize("name", sets.NAMES)
@pytest.mark.parametrize("backend", ["cpu", "sim"])
def test_every_operator_has_goldens_bits(name, backend):
    rows = sample_operands(2000, seed=3).T
    found, wanted = (
        evaluate(PROGRAMS, rows, primitives=name, backend=b) for b in (backend, "golden")
    )
    assert found.tobytes() == wanted.tobytes()
