import numpy as np
import pandas as pd
import pytest

from madgp import MadgpError, evaluate
from madgp_golden.operators import Op

A, B = np.array([0.5, 2.0, 3.0]), np.array([1.5, 0.25, 4.0])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sin(x0)*x1", np.sin(A) * B),
        ("aq(x0, x1)", A / np.hypot(1, B)),
        (" -x0**2 + 1e-1\n - pi", -(A**2) + 0.1 - np.pi),
        ("x0**-1.5 * x1**(3/2) * x0**21 / x0**20", A**-0.5 * B**1.5),
        ("(x0 - 3)**0 + x0**x1 + x1**0.3", 1 + A**B + B**0.3),
        ("x1", B),
        ("2", [2, 2, 2]),
        ("x0/0 + log(-x1) + sqrt(-x0)", 1 - B + np.sqrt(A)),
    ],
)
def test_a_formula_means_what_it_says(formula, expected):
    values = evaluate([formula], np.column_stack([A, B]))
    assert values.dtype == np.float32
    np.testing.assert_allclose(values[:, 0], expected, rtol=1e-5)


@pytest.mark.parametrize("exponent", [256, 257, 300, -301, 1e9, 1e300])
def test_a_high_whole_power_keeps_its_sign(exponent):
    x = np.float32([-1.0, 1.0, -1.01, 0.99] if abs(exponent) < 1000 else [-1.0, -0.5])
    values = evaluate([f"x0**{exponent}"], x[:, None])[:, 0]
    np.testing.assert_allclose(values, x.astype(float) ** exponent, rtol=1e-4, atol=1e-30)


def test_columns_go_by_name():
    X = pd.DataFrame({"lambda": A, "sin": B, "flow `m³`": A})
    values = evaluate("lambda + sin(sin) * `flow ``m³```", X)
    np.testing.assert_allclose(values[:, 0], A + np.sin(B) * A, rtol=1e-5)


@pytest.mark.parametrize("primitives", ["mad04", "mad10", "mad16"])
def test_any_bit_pattern_gives_the_same_bits_on_cpu_and_golden(primitives):
    X = np.random.default_rng(0).integers(0, 2**32, (5000, 2), np.uint32).view(np.float32)
    formulas = [f"{op.label}({', '.join(['x0', 'x1'][: op.arity])})" for op in Op]
    cpu, golden = (
        evaluate(formulas, X, primitives=primitives, backend=b) for b in ("cpu", "golden")
    )
    assert cpu.shape == (5000, len(Op)) and np.isfinite(cpu).all()
    assert cpu.tobytes() == golden.tobytes()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x2", "unknown column 'x2': choose from 'x0', 'x1'"),
        ("tan(x0)", "unknown operator 'tan': choose from add"),
        ("aq(x0)", "aq takes 2 arguments, not 1"),
        ("sin(x0", "check its brackets"),
        ("", "check its brackets"),
        ("x0^2", r"power with \*\*"),
        ("x0.real", "use only"),
        pytest.param("x0+" * 5000 + "1", "split it", id="long"),
    ],
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(MadgpError, match=message):
        evaluate([formula], [[1.0, 2.0]])
