"""Constants for each group, and dimensions."""

import numpy as np
import pandas as pd
import pytest
import sympy

from madgp import M5GPRegressor, MadgpError
from madgp.forms.dimensions import dimensionless_template
from madgp.formulas.curves import Curve
from madgp.formulas.nodes import values
from madgp.formulas.parsing import parse
from madgp.formulas.units import Unit, Units
from madgp.search.knowledge import FIRST_PART


def fit(X, y, **known):
    return M5GPRegressor(random_state=0, validate=False, **known).fit(X, y)


@pytest.fixture
def subjects():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": np.repeat([3, 7, 8, 81, 9], 14), "dose": rng.uniform(0.2, 9, 70)})
    tops = rng.uniform(2, 9, 5)
    return X, np.repeat(tops, 14) * X.dose / (1.8 + X.dose) + rng.normal(0, 0.02, 70), tops


@pytest.mark.parametrize("template", [None, "top*dose/(half + dose)"])
def test_only_a_constant_that_differs_is_fitted_for_each_group(subjects, template):
    X, y, tops = subjects
    model = fit(X, y, by="id", template=template, generations=None if template else 320)
    table = model.constants_
    own = table[table.index.str.contains("id=")]
    assert len(own) == 5 and len(table) == 6 and own.index[2].endswith("[id=8]")
    assert model.score(X, y) > 0.9995 and len(model.sympy().free_symbols) == 2
    assert "where `id=7`" in model.export("text")
    if template:
        assert (abs(own["value"] - tops) < 4 * own["stderr"]).all()
    exec(model.export("python"), scope := {})
    matrix = model.layout_.matrix(X, "test")
    np.testing.assert_allclose(scope["predict"](matrix), model.predict(X), rtol=1e-12)
    with pytest.raises(MadgpError, match="never saw"):
        model.predict(X.assign(id=4))


def test_groups_whose_peaks_lie_far_apart():
    x, centres = np.tile(np.linspace(0, 100, 60), 40), np.repeat(np.linspace(10, 90, 40), 60)
    y = 3 * np.exp(-(((x - centres) / 4) ** 2)) + np.random.default_rng(0).normal(0, 0.02, 2400)
    model = fit(np.column_stack([centres, x]), y, by=0, template="h*exp(-((x1 - m)/w)**2)")
    assert len(model.constants_) == 42 and model.score(np.column_stack([centres, x]), y) > 0.998


def units(*texts):
    *columns, target = (Unit.named(text, "a test") for text in texts)
    return Units(tuple(columns), target)


def test_groups_do_not_depend_on_the_choice_of_units():
    X = np.random.default_rng(0).uniform(1, 3, (20, 5))
    others = X * [100, 3.6, 1e-3, 1, 1] - [0, 0, 0, 273.15, 0]
    found = []
    for rows, own in (
        (X, ("m", "m/s", "s", "K", "K")),
        (others, ("cm", "km/h", "ks", "degC", "K")),
    ):
        template = dimensionless_template(units(*own, "m/s^2"), range(5), rows)
        scale = Curve(template.form, FIRST_PART, (), X[0, :0]).filled([1.0])
        found.append(values([scale, *template.parts[0]], rows))
    assert found[0].shape == (20, 3)
    np.testing.assert_allclose(*found, rtol=1e-9)


@pytest.mark.parametrize(
    ("form", "wanted"),
    [
        ("a*exp(-b*t) + c", ("cm", "1/s", "cm")),
        ("a*x/(b + x) + c*x", ("cm", "cm", "")),
        ("a*sin(t/b + c)", ("cm", "s", "")),
        ("a*t**2 + b*sqrt(x) + max(x, c)", ("cm/s**2", "cm**0.5", "cm")),
    ],
)
def test_constants_get_the_tables_units(form, wanted):
    curve = Curve(parse(form, "xtabc"), 2, tuple("abc"), np.full(3, 1.3))
    assert units("cm", "s", "cm").of_constants(curve) == wanted


def test_a_change_of_scale_is_a_unit_too():
    assert units("mV", "V").of_constants(Curve(parse("a*v", "va"), 1, ("a",), np.ones(1))) == (
        "V/mV",
    )
    for form in ("x/100", "0.01*x", "2*x/100"):
        assert units("cm", "m").suit(Curve(parse(form, "x"), 1, (), np.ones(0)))


def test_a_minus_sign_has_no_dimension():
    curve = Curve(parse("x*exp(-t*x/(x*t))", "xt"), 2, (), np.zeros(0))
    assert units("cm", "s", "m").dimensioned(curve) == 0


def test_a_constant_has_a_dimension_only_where_the_rows_demand_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"length [cm]": rng.uniform(20, 200, 40), "g (m/s^2)": rng.uniform(9.78, 9.83, 40)}
    )
    y = 2 * np.pi * np.sqrt(X.iloc[:, 0] / 100 / X.iloc[:, 1]) * rng.lognormal(0, 0.01, 40)
    both = fit(X, y.rename("period [s]"), units="header", generations=320)
    assert len(both.sympy().free_symbols) == 2 and "s" not in "".join(
        both.constants_.get("unit", "")
    )
    alone = fit(X.iloc[:, :1], y.rename("period [s]"), units="header", generations=320)
    assert alone.constants_["unit"].tolist() == ["s/cm**0.5"]
    assert sympy.degree(alone.sympy() ** 2) == 1


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"units": {"a": "flurb"}, "target_unit": "m"}, "'flurb' for 'a'"),
        ({"units": {"a": "m**9**9**9"}, "target_unit": "m"}, "unknown unit"),
        ({"units": {"z": "m"}, "target_unit": "m"}, "unknown column 'z'"),
        ({"units": {"a": "m"}}, "target_unit"),
        ({"units": "header"}, "no column has a unit"),
        (
            {"units": {"a": "m", "b": "s"}, "target_unit": "m", "template": "k*(a + b)"},
            "cannot agree",
        ),
        ({"units": {"a": "cm"}, "target_unit": "m", "template": "2*a"}, "cannot agree"),
        ({"units": {"a": "degree"}, "target_unit": "m", "template": "k*sin(a)"}, "cannot agree"),
        ({"by": "z"}, "unknown column 'z'"),
        ({"by": "a"}, "over the limit of 100"),
        ({"by": "a", "search": "paper"}, "paper search takes no by"),
    ],
)
def test_a_mistake_is_named(known, message):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (150, 2)), columns=["a", "b"])
    with pytest.raises(MadgpError, match=message):
        fit(X, X.a, **known)
