"""Faults that users of other symbolic regression tools report."""

import gc
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPClassifier, M5GPRegressor, M5GPTransformer

KINDS = [M5GPRegressor, M5GPClassifier, M5GPTransformer]


def outputs(model, X):
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(model, m))
    return getattr(model, method)(X)


@pytest.mark.parametrize("search", ["terms", "paper"])
@pytest.mark.parametrize("seed", range(4))
def test_the_printed_formula_is_what_predict_computes(quick, formula_values, search, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        rng.normal(size=(400, 3)) * 10.0 ** rng.integers(-2, 3, 3), columns=list("abc")
    )
    X["d"] = rng.integers(0, 4, 400)
    y = np.tanh(X.a / X.a.std()) * X.d + np.sqrt(np.abs(X.b / X.b.std()))
    model = quick(search=search, random_state=seed, generations=5).fit(X[:300], y[:300])
    values = formula_values(model.sympy(), X)
    defined = np.isfinite(values)
    assert defined[:300].all()
    np.testing.assert_allclose(values[defined], model.predict(X)[defined], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("deploy", ["exact", "same"])
@pytest.mark.parametrize("kind", KINDS)
def test_clamped_rows_never_give_nan_or_infinity(quick, table, kind, deploy):
    X = table[0].to_numpy()
    y = np.round(3 * np.log(X[:, 0]) / X[:, 1] + np.exp(X[:, 2]) / 4)
    model = quick(kind, deploy=deploy, undefined="clamp").fit(X, y)
    extremes = [0.0, -1.0, 1e-320, 1e30, -1e30, 1.7e308, -1.7e308]
    wild = np.random.default_rng(0).choice(extremes, (500, 3))
    for index in model.front_.index:
        assert np.isfinite(outputs(model.pick(index), wild)).all()


def test_a_seed_repeats_with_two_threads_and_in_a_new_process(quick, table, tmp_path):
    X, y = table
    models = [quick(population_size=128, n_jobs=n).fit(X, y).export("python") for n in (1, 2)]
    assert (
        models[0]
        == models[1]
        != quick(population_size=128, random_state=1).fit(X, y).export("python")
    )
    pd.to_pickle((quick(population_size=128), X, y), tmp_path / "job.pickle")
    script = "import pandas as p; m, *data = p.read_pickle('job.pickle'); "
    script += "print(m.fit(*data).export('python'), end='')"
    assert run_python(script, tmp_path) == models[0]


def run_python(script, folder):
    paths = f"import sys; sys.path[:0] = {sys.path!r}; "
    command = [sys.executable, "-c", paths + script]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_a_model_loads_in_another_process_and_folder(quick, table, tmp_path):
    model = quick().fit(*table)
    model.save(tmp_path / "model.json")
    script = "import madgp; print(madgp.load('model.json').predict([[1, 2, 3]])[0])"
    assert float(run_python(script, tmp_path)) == model.predict([[1, 2, 3]])[0]


def test_importing_loads_no_heavy_package(tmp_path):
    script = "from madgp import *; print(*{m.split('.')[0] for m in sys.modules})"
    loaded = set(run_python(script, tmp_path).split())
    assert "madgp" in loaded
    assert not loaded & {"dask", "distributed", "amaranth", "cupy", "matplotlib", "sympy"}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (2, 1), (50, 1), (5, 200)])
def test_odd_shapes_fit(quick, kind, shape):
    X = np.random.default_rng(0).normal(size=shape)
    assert np.isfinite(outputs(quick(kind).fit(X, np.sign(X[:, 0])), X)).all()


@pytest.mark.parametrize("value", [0.0, 7.0, 0.1, -1 / 3, 123456.789, 1e300])
def test_a_constant_target_is_predicted_exactly(quick, table, value):
    X = table[0]
    assert quick().fit(X, np.full(300, value)).predict(X).tolist() == [value] * 300


def test_constant_columns_alone_give_the_mean(quick, table):
    y = table[1]
    predicted = quick().fit(np.ones((300, 2)), y).predict([[5, 5]])
    assert predicted == pytest.approx(y.mean(), abs=0.01)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [100, 300])
def test_constant_and_duplicate_columns_change_nothing(quick, table, kind, rows):
    X, y = table[0][:rows], table[1][:rows].round()
    padded = X.assign(again=X.a, still=3.0)[["still", "a", "b", "again", "c"]]
    assert quick(kind).fit(padded, y).export("text") == quick(kind).fit(X, y).export("text")


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.int8),
        lambda X: X.astype(np.uint64),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(">f8"),
        lambda X: X.astype(bool),
        lambda X: X.astype(object),
        lambda X: X.tolist(),
        lambda X: np.asfortranarray(X),
        lambda X: X.repeat(2, axis=0)[::2],
        lambda X: pd.DataFrame(X).astype("Int64"),
        lambda X: pd.DataFrame(X).astype("boolean"),
        read_only,
    ],
)
def test_the_type_and_layout_of_the_input_change_nothing(quick, convert):
    X = np.random.default_rng(0).integers(0, 2, (300, 5)).astype(float)
    y = X[:, 0] * (1 - X[:, 1] * X[:, 2])
    plain, other = quick(generations=3).fit(X, y), quick(generations=3).fit(convert(X), convert(y))
    assert other.sympy() == plain.sympy()
    assert (other.predict(convert(X)) == plain.predict(X)).all()


@pytest.mark.parametrize("deploy", ["exact", "same"])
@pytest.mark.parametrize(
    ("x_unit", "y_unit"), [(1e30, 1), (1e-30, 1e30), (1, 1e-30), (1e100, 1e-100)]
)
def test_huge_and_tiny_values_fit(quick, table, formula_values, deploy, x_unit, y_unit):
    X, y = table
    model = quick(deploy=deploy).fit(X * x_unit, y * y_unit)
    predicted = model.predict(X * x_unit) / y_unit
    assert np.std(predicted - y) < 0.15 and abs(np.mean(predicted - y)) < 0.01
    values = formula_values(model.sympy(), X * x_unit) / y_unit
    np.testing.assert_allclose(values, predicted, atol=1e-9 if deploy == "exact" else 0.01)


@pytest.mark.parametrize("unit", [1, 10**9])
def test_timestamps_fit(quick, formula_values, unit):
    seconds = np.arange(0, 3000, 10)
    X, y = pd.DataFrame({"t": (1_700_000_000 + seconds) * unit}), (seconds / 1000 - 1) ** 2
    model = quick(generations=15).fit(X, y)
    assert model.score(X, y) > 0.9999
    np.testing.assert_allclose(formula_values(model.sympy(), X), model.predict(X), atol=1e-9)


def test_dates_count_seconds_and_may_be_the_target(quick):
    steps = np.arange(300.0)
    dates = pd.DataFrame({"t": pd.to_datetime(1_700_000_000 + 60 * steps, unit="s")})
    assert quick().fit(dates, steps).score(dates, steps) > 0.99999
    predicted = quick().fit(steps[:, None], dates["t"]).predict(steps[:, None])
    np.testing.assert_allclose(predicted, 1_700_000_000 + 60 * steps, rtol=0, atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_leaves_the_callers_arrays_and_folder_alone(
    quick, table, kind, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    arrays = [table[0].to_numpy(copy=True), table[1].round().to_numpy(copy=True), np.arange(300.0)]
    before = [array.copy() for array in arrays]
    outputs(quick(kind).fit(*arrays), arrays[0])
    assert all((now == then).all() for now, then in zip(arrays, before, strict=True))
    assert not list(tmp_path.iterdir())


def test_memory_grows_with_neither_fits_nor_generations(quick, table):
    def kept_and_peak(**parameters):
        tracemalloc.reset_peak()
        quick(n_jobs=2, **parameters).fit(*table).predict(table[0])
        sys._clear_type_cache()  # it holds up to 4,096 attribute names
        gc.collect()
        return np.array(tracemalloc.get_traced_memory())

    quick(n_jobs=2, generations=300).fit(*table)
    threads = threading.active_count()
    tracemalloc.start()
    try:
        first = kept_and_peak(generations=5)
        repeated = [kept_and_peak(generations=5) for _ in range(4)][-1]
        longer = kept_and_peak(generations=300)
    finally:
        tracemalloc.stop()
    assert repeated[0] - first[0] < 50_000
    assert longer[1] < 1.2 * first[1]
    assert threading.active_count() <= threads
