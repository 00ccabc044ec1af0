"""Rows in which a formula has no value."""

import warnings

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPClassifier, M5GPRegressor, M5GPTransformer, MadgpError, load

X = pd.DataFrame({"x": np.linspace(0.5, 9, 200)})
OUTSIDE = pd.DataFrame({"x": [2.0, -5.0, 0.0]}, index=["fine", "negative", "zero"])


def exported(model, rows):
    module = {}
    exec(model.export("python"), module)
    return module["predict"](rows)


def silently(call, *args):
    with warnings.catch_warnings(action="error"):
        return call(*args)


@pytest.fixture
def logarithm(quick):
    return quick().fit(X, np.log(X.x))


def test_predict_gives_the_formulas_own_value_and_names_the_first_row(logarithm):
    with pytest.warns(UserWarning, match=r"^log\(x\) .* row negative \(the first of 2 ") as caught:
        found = logarithm.predict(OUTSIDE)
    assert [warning.filename for warning in caught] == [__file__]
    for values in (found, exported(logarithm, OUTSIDE)):
        np.testing.assert_allclose(values, [np.log(2), np.nan, -np.inf])
    assert np.isfinite(silently(logarithm.predict, X)).all()


def test_a_long_array_gets_one_warning(logarithm):
    rows = np.ones((30_000, 1))
    rows[[9000, 20_000]] = -1
    with pytest.warns(UserWarning, match="row 9000 ") as caught:
        assert np.isnan(logarithm.predict(rows)).nonzero()[0].tolist() == [9000, 20_000]
    assert len(caught) == 1


def test_overflow_is_infinite(quick):
    model = quick().fit(X, -np.exp(X.x))
    with pytest.warns(UserWarning, match=r"^exp\(x\) has no finite value in row 0, so"):
        assert model.predict([[710.0]]).tolist() == [-np.inf]


def test_clamping_can_be_set_after_the_fit_and_is_saved(logarithm, tmp_path):
    logarithm.set_params(undefined="clamp").save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    for model in (logarithm, loaded, loaded.pick(loaded.chosen_)):
        for values in (silently(model.predict, OUTSIDE), exported(model, OUTSIDE)):
            np.testing.assert_allclose(values, np.log([2, 0.5, 0.5]))
    assert np.isnan(exported(loaded.set_params(undefined="nan"), OUTSIDE)[1])


def test_the_python_export_makes_no_number_of_a_date_or_a_masked_cell(logarithm):
    hidden = np.ma.array([[1], [2]], mask=[[False], [True]])
    np.testing.assert_equal(exported(logarithm, hidden), [0, np.nan])
    for times in (pd.to_datetime(["2024-01-01"]), pd.to_timedelta(["1h"])):
        with pytest.raises(TypeError, match="as seconds"):
            exported(logarithm, pd.DataFrame({"x": times}))


def test_an_unknown_rule_is_refused(logarithm, tmp_path):
    logarithm.set_params(undefined="zero")
    for use in (
        lambda: logarithm.predict(X),
        lambda: logarithm.export("c"),
        lambda: logarithm.save(tmp_path / "model.json"),
        lambda: M5GPRegressor(undefined="zero").fit(X, X.x),
    ):
        with pytest.raises(MadgpError, match="unknown undefined 'zero'"):
            use()


def test_a_feature_without_a_value_is_nan(quick):
    model = quick(M5GPTransformer).fit(X, np.log(X.x))
    with pytest.warns(UserWarning, match="row negative"):
        assert np.isnan(model.transform(OUTSIDE)[1]).any()
    assert np.isfinite(silently(model.set_params(undefined="clamp").transform, OUTSIDE)).all()


def test_a_classifier_names_a_class_and_warns(quick):
    model = quick(M5GPClassifier).fit(X, np.where(X.x > 4, "high", "low"))
    rows = [[1.0], [1.7e308]]
    with pytest.warns(UserWarning, match="row 1, so the class is") as caught:
        assert model.predict(rows).tolist() == ["low", "high"]
    assert len(caught) == 1
    assert exported(model, rows).tolist() == ["low", "high"]
    model.set_params(undefined="clamp")
    np.testing.assert_allclose(silently(model.predict_proba, rows).sum(axis=1), 1)


def test_deploying_the_same_keeps_the_primitives_rules(quick):
    model = quick(deploy="same").fit(X, np.log(X.x))
    assert np.isfinite(silently(model.predict, OUTSIDE)).all()
