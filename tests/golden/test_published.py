"""The published sets against Table 1 of Crary et al., and madgp's rules for special values."""

import numpy as np
import pytest

from madgp.studies.benchmarks.primitive_errors import largest_errors, medians
from madgp_golden.floats import to_values
from madgp_golden.interpreter import apply
from madgp_golden.operators import Op
from madgp_golden.sets import primitive_set

SETS = ("mad04-published", "mad10-published", "mad16-published")
LARGEST = float(np.finfo(np.float32).max)

TABLE_1 = {
    Op.DIV: ((0.08353, 0.25052), (0, 0), (0, 0)),
    Op.SIN: ((6.87843, 5.30876), (0, 0), (0, 0)),
    Op.COS: ((5.30876, 6.87843), (0, 0), (0, 0)),
    Op.EXP: ((0.11890, 0.11890), (9.28e-6, 9.28e-6), (0, 0)),
    Op.TANH: ((0.00897, 100), (1.43e-4, 2.24539), (5.96e-6, 1.71e-4)),
}
# Relative, or absolute for sin, cos, tanh and a small log.
LARGEST_ERRORS = {
    Op.DIV: (3.4e-3, 3e-7, 3e-7),
    Op.AQ: (3.5e-2, 5e-6, 3e-7),
    Op.SIN: (5.7e-2, 1.3e-7, 1.3e-7),
    Op.COS: (5.7e-2, 1.3e-7, 1.3e-7),
    Op.EXP: (1.8e-3, 7e-6, 1.3e-7),
    Op.LOG: (3.5e-3, 5e-6, 1.3e-7),
    Op.SQRT: (1.8e-3, 5e-6, 3e-7),
    Op.TANH: (5.5e-2, 2.1e-2, 4e-7),
}


@pytest.mark.parametrize("op", TABLE_1, ids=lambda op: op.label)
@pytest.mark.parametrize("name", SETS)
def test_medians_are_table_1s(name, op, operand_count):
    found = medians(primitive_set(name), op, operand_count)
    assert found["median"] == pytest.approx(TABLE_1[op][SETS.index(name)][0], rel=0.1, abs=0)


@pytest.mark.parametrize("op", TABLE_1, ids=lambda op: op.label)
def test_mad04s_derivatives_are_table_1s(op, operand_count):
    found = medians(primitive_set(SETS[0]), op, operand_count)
    assert found["median_derivative"] == pytest.approx(TABLE_1[op][0][1], rel=0.1)


@pytest.mark.parametrize(("op", "in_domain"), [(Op.LOG, 0.148), (Op.SQRT, 0.102)])
def test_the_zeros_of_log_and_sqrt_come_from_negative_operands(op, in_domain, operand_count):
    found = medians(primitive_set(SETS[0]), op, operand_count)
    assert found["median_in_domain"] == pytest.approx(in_domain, rel=0.03)
    assert found["median"] < in_domain / 20


@pytest.mark.parametrize("op", LARGEST_ERRORS, ids=lambda op: op.label)
@pytest.mark.parametrize("name", SETS)
def test_largest_errors(name, op, operand_count):
    found = largest_errors(primitive_set(name), op, operand_count)
    assert found["largest_error"] <= LARGEST_ERRORS[op][SETS.index(name)]


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize(
    ("op", "operands", "wanted"),
    [
        (Op.DIV, (5, 0), 1),
        (Op.DIV, (0, -3), 0),
        (Op.DIV, (-1e30, 1e-30), -LARGEST),
        (Op.AQ, (0, 1e30), 0),
        (Op.SQRT, (0,), 0),
        (Op.LOG, (-3,), -3),
        (Op.LOG, (0,), 0),
        (Op.LOG, (1,), 0),
        (Op.EXP, (0,), 1),
        (Op.EXP, (1e30,), LARGEST),
        (Op.EXP, (-1e30,), 0),
        (Op.SIN, (0,), 0),
        (Op.COS, (0,), 1),
        (Op.TANH, (-33,), -1),
        (Op.TANH, (1e30,), 1),
    ],
)
def test_special_values(name, op, operands, wanted):
    found = apply(primitive_set(name).recipes[op], *(to_values([x]) for x in operands))
    assert found.tobytes() == np.float32(wanted).tobytes()


@pytest.mark.parametrize("name", SETS)
def test_roots_take_the_magnitude_and_waves_clamp(name):
    recipes = primitive_set(name).recipes
    for op, same in ((Op.SQRT, [-7, 7]), (Op.SIN, [1e30, 2**20]), (Op.COS, [-1e30, -(2**20)])):
        first, second = apply(recipes[op], to_values(same))
        assert first == second
