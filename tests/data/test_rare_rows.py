"""No row is ignored, and one is set aside only if no good formula explains it."""

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPClassifier, M5GPRegressor
from madgp.data.replicates import merged
from madgp.data.rows import BLOCK_ROWS, ArrayRows
from madgp.data.sampling import Sample


def fit(X, y, weights=None, kind=M5GPRegressor, **settings):
    return kind(**{"random_state": 0, "generations": 200} | settings).fit(X, y, weights)


def columns(rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).uniform(1, 5, (rows, 2)), columns=["a", "b"])


@pytest.mark.parametrize(("rows", "flagged"), [(5000, 1), (30_000, 8), (150_000, 30)])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_rare_flag_is_found(rows, flagged, noise):
    X = columns(rows).assign(flag=1.0 * (np.arange(rows) % (rows // flagged) == 17))
    law = X.a / X.b + 7 * X.flag
    model = fit(X, law + np.random.default_rng(1).normal(0, noise, rows))
    assert np.abs(model.predict(X) - law).max() < 0.05 and model.n_outliers_ == 0


def test_heavy_rows_outside_the_sample_decide():
    X = columns(100_000)
    heavy = X.index % 4000 == 9
    y = np.where(heavy, X.a * X.b + np.random.default_rng(1).normal(0, 0.1, len(X)), -X.a)
    model = fit(X, y, np.where(heavy, 1e12, 1.0))
    assert model.score(X, X.a * X.b) > 0.999


def test_a_rare_class_is_learnt():
    X = columns(40_000)
    rare = X.a * X.b > 23.8
    model = fit(X, rare, kind=M5GPClassifier, class_weight="balanced", generations=60)
    assert min(model.score(X[rare], rare[rare]), model.score(X[~rare], rare[~rare])) > 0.95


@pytest.mark.parametrize("marker", [-9999, 999])
@pytest.mark.parametrize("where", [["a"], ["y"], ["a", "b"], ["a", "b", "y"]])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_markers_are_set_aside_and_named(where, marker, noise):
    X = columns(300).set_axis(range(1000, 1300))
    table = X.assign(y=X.a * X.b + np.random.default_rng(1).normal(0, noise, 300))
    wrong = [1003, 1100, 1101, 1250, 1299]
    table.loc[wrong, where] = marker
    with pytest.warns(UserWarning, match=r"set aside 5 of the rows \(1003, 1100, 1101, 1250, 1299"):
        model = fit(table[["a", "b"]], table.y)
    assert model.outlier_rows_.tolist() == wrong and model.score(X, X.a * X.b) > 0.999


def test_rows_are_named_through_sorting_and_zero_weights():
    X, weights = columns(60), np.arange(60) % 3
    y = (X.a * X.b).mask(X.index == 41, -9999)
    with pytest.warns(UserWarning, match=r"1 of the rows \(41\)"):
        fit(X.to_numpy(), y.to_numpy(), weights)


@pytest.mark.parametrize("giants", [[300.0], [400.0, 900.0]])
@pytest.mark.parametrize("bend", [0, 0.001])
def test_giants_on_the_law_stay_beside_markers(giants, bend):
    X = columns(400)
    X.loc[: len(giants) - 1, "a"] = giants
    law = 2 * X.a + bend * X.a**2 + X.b
    y = (law + np.random.default_rng(1).normal(0, 0.2, 400)).mask(X.index > 396, -9999)
    with pytest.warns(UserWarning, match="set aside 3 "):
        model = fit(X, y)
    np.testing.assert_allclose(model.predict(X[:2]), law[:2], rtol=0.03)


def test_a_marker_in_a_column_that_does_not_matter_is_harmless():
    X = columns(200)
    X.loc[:2, "b"] = -9999
    assert fit(X, X.a**2).n_outliers_ == 0


def test_outliers_may_be_kept():
    X = columns(200)
    assert (
        fit(X, (X.a * X.b).mask(X.index == 5, 1e6), outliers="keep", generations=5).n_outliers_ == 0
    )


@pytest.mark.parametrize("far", [[80.0], [-999.0] * 3])
def test_a_class_is_never_dropped(far):
    X = columns(400)
    X.loc[: len(far) - 1, "a"] = far
    labels = np.where(X.index < len(far), "fault", np.where(X.b > 3, "high", "low"))
    model = fit(X, labels, kind=M5GPClassifier, generations=30)
    assert set(model.predict(X[: len(far)])) == {"fault"} and model.score(X, labels) > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_rows_left_out_are_gone_from_blocks_and_samples(seed):
    rng, count = np.random.default_rng(seed), BLOCK_ROWS + 500
    numbers = np.arange(count, dtype=float)[:, None]
    left_out = np.unique(np.r_[rng.integers(0, count, 300), 0, BLOCK_ROWS - 1, BLOCK_ROWS])
    whole, kept = ArrayRows(numbers, numbers), np.delete(numbers, left_out, axis=0)
    rows, sample = whole.without(left_out), Sample.drawn(whole, 9000, seed).without(left_out)
    assert (np.vstack(rows.map_blocks(lambda block: block.X)) == kept).all()
    assert (kept[sample.places] == rows.take(sample.places).X).all()
    assert (kept[sample.places] == sample.block.X).all()


@pytest.mark.parametrize("seed", range(5))
def test_merging_keeps_every_squared_error(seed):
    rng, count = np.random.default_rng(seed), BLOCK_ROWS + 500
    X, Y = rng.integers(0, 9, (count, 2)), rng.normal(5, 2, (count, 2))
    rows = ArrayRows(X, Y, rng.uniform(1, 3, count))
    few = merged(rows, Sample.drawn(rows, 1000, seed).block, by_target=False)
    assert len(few) == 81
    found = few.weights @ (np.square(few.Y - few.X) + np.square(few.scatter))
    np.testing.assert_allclose(found, rows.weights @ np.square(Y - X))


def test_notable_rows_leave_a_mean_unbiased():
    values = np.where(np.arange(50_000) % 5000 == 0, 1e6, 1.0)[:, None]
    rows = ArrayRows(values, values)
    block = Sample.drawn(rows, 16_000, 0).noting(rows, np.arange(0, 50_000, 5000)).first(256)
    assert np.mean(block.weights * block.Y[:, 0]) == pytest.approx(values.mean())


@pytest.mark.parametrize("where", ["a", "y"])
@pytest.mark.parametrize("far", [[-9997, -9998, -9999], [-999, -9999, -99999], [-9999] * 40])
def test_markers_may_be_several_or_many(where, far):
    X = columns(300)
    table = X.assign(y=X.a * X.b)
    table.loc[: len(far) - 1, where] = far
    with pytest.warns(UserWarning, match=f"set aside {len(far)} "):
        assert fit(table[["a", "b"]], table.y).score(X, X.a * X.b) > 1 - 1e-12


def test_a_poor_formula_clears_no_marker():
    X = columns(300)
    y = X.a * X.b + np.random.default_rng(2).normal(0, 2, 300)
    with pytest.warns(UserWarning, match="set aside 3 "):
        model = fit(X.assign(a=X.a.mask(X.index < 3, -9999)), y)
    assert model.score(X, X.a * X.b) > 0.99


def test_a_marker_in_a_target_over_many_decades_is_set_aside():
    rng = np.random.default_rng(0)
    x = 10 ** rng.uniform(-2, 6, (200, 1))
    y = 3 * x[:, 0] ** 0.75 * rng.lognormal(0, 0.2, 200)
    y[:3] = -9999
    with pytest.warns(UserWarning, match="set aside 3 "):
        assert fit(x, y).loss_ == "relative"


def test_a_few_heavy_rows_are_not_interpolated():
    X = columns(3000)
    y = X.a * X.b + np.random.default_rng(1).normal(0, 1, 3000)
    model = fit(X, y, np.where(X.index < 10, 1e9, 1.0))
    assert model.validation_score_ < 0.99 and model.model_.size < 12


def test_rows_whose_target_is_zero_count_too():
    X = columns(400) - 3
    model = fit(X, 1.0 * (X.a * X.b > 0) * (X.index % 10 > 0))
    assert model.stopped_by_ == "generations" and model.validation_score_ < 0.9


@pytest.mark.parametrize("seed", range(4))
def test_the_exact_law_beats_its_near_copies(seed):
    X = columns(20_000, seed).assign(flag=1.0 * (np.arange(20_000) % 1000 == seed))
    model = fit(X, X.a * X.b + 50 * X.flag, random_state=seed)
    assert model.model_.size == 7


def test_giants_stay_under_heavy_noise_in_proportion():
    rng = np.random.default_rng(0)
    x = np.r_[10 ** rng.uniform(-2, 2.5, 60), 2500, 7000]
    y = 8 * x**0.75 * np.r_[rng.lognormal(0, 0.7, 60), 1, 0.6]
    assert fit(x[:, None], y).n_outliers_ == 0
