"""Cells that would give a wrong number unseen: masked ones, and those of another kind."""

import itertools

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPClassifier, M5GPTransformer, MadgpError, evaluate, load

COUNTS = np.arange(60)
DAYS = pd.to_timedelta(COUNTS, unit="D")
FORMS = {
    "numbers": [pd.Series(COUNTS, dtype=t) for t in (float, object, "Int64", "int64[pyarrow]")],
    "dates": [
        dates := pd.Series(pd.Timestamp("2024-01-01") + DAYS),
        dates.dt.date,
        dates.dt.tz_localize("UTC"),
        dates.astype("datetime64[s]"),
        dates.astype("timestamp[ms][pyarrow]"),
    ],
    "durations": [pd.Series(DAYS), pd.Series(DAYS.to_pytimedelta(), dtype=object)],
}


def masked(array, place):
    result = np.ma.array(array)
    result[place] = np.ma.masked
    return result


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_a_masked_cell_of_x_is_missing(quick, dtype):
    X = np.arange(120).reshape(60, 2).astype(dtype)
    model, hidden = quick().fit(np.ma.array(X, mask=False), COUNTS), masked(X, (7, 1))
    for use in (
        lambda: quick().fit(hidden, COUNTS),
        lambda: quick().fit(list(hidden), COUNTS),
        lambda: model.predict(hidden),
        lambda: evaluate("x0 + x1", hidden),
    ):
        with pytest.raises(MadgpError, match="'x1' has a missing value .* row 7"):
            use()


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_a_masked_target_or_weight_is_missing(quick):
    X, labels = COUNTS[:, None], np.resize(["on", "off"], 60)
    for name, model, y, weights in [
        ("y", quick(), masked(COUNTS, 7), None),
        ("y1", quick(), masked(np.ones((60, 2)), (7, 1)), None),
        ("y", quick(M5GPClassifier), masked(labels, 7), None),
        ("y", quick(M5GPTransformer), masked(COUNTS % 2, 7), None),
        ("sample_weight", quick(), COUNTS, masked(np.ones(60), 7)),
    ]:
        with pytest.raises(MadgpError, match=f"'{name}' has a missing value .* row 7"):
            model.fit(X, y, weights)
    for model in (quick(), quick(M5GPClassifier)):
        with pytest.raises(ValueError, match="NaN"):
            model.fit(X, COUNTS // 30).score(X, masked(COUNTS // 30, 7))


def test_a_masked_cell_in_dask_is_missing(quick):
    da = pytest.importorskip("dask.array")
    X = da.ma.masked_equal(da.from_array(COUNTS[:, None], chunks=20), 47)
    with pytest.raises(MadgpError, match="'x0' has a missing value .* row 47"):
        quick().fit(X, COUNTS)


@pytest.mark.parametrize("trained", FORMS)
def test_a_column_may_change_its_type_but_not_its_kind(quick, tmp_path, trained):
    fitted = quick().fit(FORMS[trained][-1].to_frame("t"), 2.0 * COUNTS)
    fitted.save(tmp_path / "model.json")
    for model, kind in itertools.product((fitted, load(tmp_path / "model.json")), FORMS):
        for column in (*FORMS[kind], FORMS[kind][0].astype("category")):
            if kind == trained:
                np.testing.assert_allclose(model.predict(column.to_frame("t")), 2 * COUNTS, 0, 1e-6)
            else:
                with pytest.raises(MadgpError, match=f"'t' held {trained} .* in row 0"):
                    model.predict(column.to_frame("t"))


def test_dates_are_refused_as_an_array_of_numbers_or_as_text(quick):
    model = quick().fit(dates.to_frame("t"), 2.0 * COUNTS)
    for rows in (np.array([[45320.0]]), [[45320]], pd.DataFrame({"t": ["45320"]})):
        with pytest.raises(MadgpError, match="'t' held dates"):
            model.predict(rows)
    with pytest.raises(MadgpError, match="has 45320 in row 1"):
        model.predict(pd.DataFrame({"t": [dates[0], 45320]}))
    with pytest.raises(MadgpError, match="missing value"):
        model.predict(pd.DataFrame({"t": [np.nan]}))


def test_a_model_of_an_array_refuses_dates(quick):
    model = quick().fit(COUNTS[:, None], COUNTS)
    for rows in (dates.to_frame(), dates.to_numpy()[:, None], dates.to_numpy(object)[:, None]):
        with pytest.raises(MadgpError, match="'x0' held numbers"):
            model.predict(rows)


def test_labels_that_look_like_numbers_are_not_matched_with_numbers(quick):
    X = pd.DataFrame({"site": pd.Categorical(np.resize(["01", "1", "7"], 60))})
    model = quick().fit(X, np.resize([10.0, 20.0, 30.0], 60))
    np.testing.assert_allclose(model.predict(pd.DataFrame({"site": ["1", "01"]})), [20, 10])
    with pytest.raises(MadgpError, match="'site' held text .* has 1 in row 0"):
        model.predict(pd.DataFrame({"site": [1]}))


def test_categories_that_are_numbers_are_matched_by_value(quick):
    X = pd.DataFrame({"gear": pd.Categorical(np.resize([3, 4, 10], 60))})
    model = quick().fit(X, np.resize([10.0, 20.0, 5.0], 60))
    np.testing.assert_allclose(model.predict(pd.DataFrame({"gear": [10.0, 3.0]})), [5, 10])
    with pytest.raises(MadgpError, match="which training never saw"):
        model.predict(pd.DataFrame({"gear": [3.5]}))
