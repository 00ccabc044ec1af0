"""Templates: as a curve fitter, and with parts to find."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit

from madgp import M5GPRegressor, MadgpError

RNG = np.random.default_rng(0)


def fit(X, y, weights=None, **known):
    return M5GPRegressor(**{"random_state": 0, "validate": False} | known).fit(X, y, weights)


@pytest.mark.parametrize(
    ("template", "truth", "span"),
    [
        (
            "top/(1 + exp((middle - x)/width))",
            {"top": 3e4, "middle": 1950, "width": 12},
            (1900, 2000),
        ),
        (
            "a*exp(-k*x) + h*exp(-(x - m)**2/w)",
            {"a": 9, "k": 0.02, "h": 4, "m": 170, "w": 90},
            (0, 250),
        ),
        ("a*x**p/(h + x**p)", {"a": 2e-6, "p": 2.6, "h": 4e-14}, (1e-6, 3e-5)),
        ("a*exp(-k*x)*(sin(w*x) + b*cos(w*x))", {"a": 2, "k": 0.3, "w": 23, "b": 0.4}, (0, 5)),
        ("a*exp(b/(x + c))", {"a": 0.0056, "b": 6181, "c": 345}, (50, 125)),
    ],
)
def test_without_starting_values_it_reaches_what_scipy_does_from_the_truth(template, truth, span):
    law = sympy.lambdify(["x", *truth], template)
    x = np.linspace(*span, 120)
    y = law(x, *truth.values())
    y += 0.003 * y.std() * np.random.default_rng(1).normal(size=len(x))
    values, covariance = curve_fit(law, x, y, list(truth.values()), xtol=1e-14, ftol=1e-14)
    model = fit(pd.DataFrame({"x": x}), y, template=template, loss="squared")
    squares = [np.square(own - y).sum() for own in (model.predict(x[:, None]), law(x, *values))]
    assert squares[0] < squares[1] * (1 + 1e-7)
    errors = model.constants_["stderr"][list(truth)]
    np.testing.assert_allclose(errors, np.sqrt(np.diag(covariance)), rtol=0.01)


def test_weights_and_repeated_rows_give_scipys_errors():
    x, sigma = np.repeat(np.linspace(1, 9, 8), 3), RNG.uniform(0.05, 0.3, 24)
    y = 5 * x / (2 + x) + sigma * RNG.normal(size=24)
    values, covariance = curve_fit(lambda x, a, b: a * x / (b + x), x, y, [5, 2], sigma)
    found = fit(x[:, None], y, sigma**-2, template="a*x0/(b + x0)", loss="squared").constants_
    np.testing.assert_allclose(found["value"], values, rtol=1e-5)
    np.testing.assert_allclose(found["stderr"], np.sqrt(np.diag(covariance)), rtol=1e-4)


def test_all_rows_of_a_large_table_count():
    x = RNG.uniform(0, 1, 60_000)
    y = 2 * x + 1 + RNG.normal(size=len(x))
    values, covariance = np.polyfit(x, y, 1, cov=True)
    found = fit(x[:, None], y, template="a*x0 + b", validate=True).constants_
    np.testing.assert_allclose(found["value"], values, rtol=1e-7)
    np.testing.assert_allclose(found["stderr"], np.sqrt(np.diag(covariance)), rtol=0.05)


@pytest.mark.parametrize("loss", ["squared", "relative", "poisson", "robust"])
def test_two_standard_errors_cover_the_truth(loss):
    x, rng, inside = np.linspace(0, 4, 60)[:, None], np.random.default_rng(2), []
    law = 300 * np.exp(-0.7 * x[:, 0])
    for _ in range(25):
        normal = rng.normal(size=60)
        y = {
            "squared": law + 3 * normal,
            "relative": law * np.exp(0.1 * normal),
            "poisson": rng.poisson(law),
            "robust": np.where(rng.random(60) < 0.1, rng.uniform(0, 300, 60), law + 3 * normal),
        }[loss]
        model = fit(x, y, template="a*exp(-k*x0)", loss=loss, effort=0.3, outliers="keep")
        mean, spread = model.predict(x, return_std=True)
        inside.append((abs(mean - law) / spread) ** 2)
    assert 0.55 < np.mean(inside) < 1.7


def test_a_template_may_have_no_constant_or_a_needless_one():
    X = RNG.uniform(1, 2, (30, 2))
    assert fit(X, X[:, 0] * X[:, 1], template="x0*x1").export("text") == "y = x0*x1\n"
    errors = fit(X, X[:, 0] + RNG.normal(0, 0.1, 30), template="a*b*x0").constants_["stderr"]
    assert errors.isna().all()


def test_the_search_stays_inside_the_form():
    X = pd.DataFrame(RNG.uniform(1, 3, (200, 3)), columns=["t", "a", "b"])
    y = np.exp(-1.37 * X.t) * (X.a / X.b + 2.5)
    model = fit(X, y, template="exp(-rate*t)*f(a, b)")
    assert model.score(X, y) > 1 - 1e-15 and model.stopped_by_ == "converged"
    assert model.constants_.loc["rate", "value"] == pytest.approx(1.37)
    wrong = fit(X, y, template="f(t) + g(a, b)", generations=330, effort=0.2)
    t, a, b = sympy.symbols("t a b")
    for formula in (wrong.pick(k).sympy() for k in wrong.front_.index):
        assert all(
            own.free_symbols <= {t} or t not in own.free_symbols
            for own in sympy.Add.make_args(formula.expand())
        )
    assert wrong.score(X, y) > 0.8


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("a*exp(-e/kelvn)", "nearly 'kelvin'"),
        ("a*Kelvin", "nearly 'kelvin'"),
        ("a*ln(kelvin)", "ln is no operator"),
        ("cosh(kelvin)", "cosh is no operator"),
        ("a*f(z)", "unknown column 'z'"),
        ("f(kelvin) + f(2*kelvin)", "same arguments"),
        ("a*kelvin^2", r"with \*\*"),
        ("rate*kelvin", "'rate' is the target"),
        ("a*kind", "holds categories"),
        ("__import__('os').getcwd()", "use only numbers"),
        ("a*exp(exp(kelvin))", "no finite value"),
        ("a*sqrt(-kelvin)", "no finite value"),
        ("a*b", "none of the columns"),
        (3, "must be a formula"),
    ],
)
def test_a_mistake_is_named(template, message):
    X = pd.DataFrame({"kelvin": np.linspace(300, 400, 20), "kind": list("AB") * 10})
    with pytest.raises(MadgpError, match=message):
        fit(X, pd.Series(X.kelvin / 7, name="rate"), template=template)


def test_a_dose_of_zero_has_the_value_that_arithmetic_gives():
    dose = np.array([0, 0, 0.1, 0.3, 1, 2, 3, 5, 10, 30, 100])
    y = 1 + 8 * dose**1.7 / (2**1.7 + dose**1.7) + np.random.default_rng(0).normal(0, 0.02, 11)
    model = fit(dose[:, None], y, template="low + rise/(1 + (half/x0)**slope)", loss="squared")
    assert model.constants_["value"].tolist() == pytest.approx([1, 8, 2, 1.7], rel=0.03)
    mean, spread = model.predict([[0.0]], return_std=True)
    assert [mean[0], spread[0]] == pytest.approx(model.constants_.loc["low"].tolist())


def test_a_period_is_not_one_of_its_aliases():
    x = np.arange(1.0, 150)
    y = 2 * np.sin(2 * np.pi * x / 37) + np.cos(2 * np.pi * x / 11) + RNG.normal(0, 0.3, len(x))
    model = fit(x[:, None], y, template="a*sin(2*pi*x0/p) + b*cos(2*pi*x0/q)", loss="squared")
    assert model.constants_["value"][["p", "q"]].abs().tolist() == pytest.approx([37, 11], rel=0.01)


@pytest.mark.parametrize(("offset", "span"), [(1.7e9, 600), (2_460_000, 1), (1980, 39)])
def test_a_column_far_from_zero_loses_no_constant(offset, span):
    t = np.linspace(0, span, 40)
    y = 5 * t / span + np.random.default_rng(0).normal(0, 0.1, 40)
    near, far = (fit(x[:, None], y, template="a*x0 + b", loss="squared") for x in (t, t + offset))
    np.testing.assert_allclose(far.constants_.loc["a"], near.constants_.loc["a"], rtol=1e-4)
    found = far.predict(t[:, None] + offset, return_std=True)
    np.testing.assert_allclose(found, near.predict(t[:, None], return_std=True), atol=1e-4)


def test_a_template_may_leave_out_a_columns_unit():
    X = pd.DataFrame({"t [s]": np.arange(1.0, 20)})
    model = fit(X, (0.7 * X["t [s]"]).rename("y [mm]"), template="a*t", units="header")
    assert model.constants_.loc["a", ["value", "unit"]].tolist() == [pytest.approx(0.7), "mm/s"]


def test_a_required_column_of_a_part_gets_a_fitted_slope():
    X = RNG.uniform(1, 3, (60, 2))
    y = 2 * X[:, 0] + RNG.normal(0, 0.02, 60)
    model = fit(X, y, template="x0*f(x1)", require=[1], generations=20)
    assert model.score(X, y) > 0.99 and model.model_.used_columns == [0, 1]
