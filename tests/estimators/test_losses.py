"""Noise of each kind, and plain formulas on few rows."""

import numpy as np
import pytest
import sympy

from madgp import M5GPClassifier, M5GPRegressor, MadgpError
from madgp.data.rows import Block
from madgp.search.losses import NAMES, first_loss
from madgp.search.problem import LEAST_ACROSS_ZERO


def fit(X, y, weights=None, generations=200, **settings):
    model = M5GPRegressor(random_state=0, generations=generations, **settings)
    return model.fit(np.reshape(X, (len(y), -1)), y, weights)


def worst_ratio(model, x, law):
    return np.abs(model.predict(np.reshape(x, (len(law), -1))) / law - 1).max()


@pytest.mark.parametrize("name", NAMES[1:])
def test_a_slope_is_the_derivative_of_its_residual(name):
    rng = np.random.default_rng(0)
    Y, F = rng.poisson(3, (2, 500)) + 0.5 * (name == "relative"), rng.uniform(-1, 9, (2, 500))
    loss, F = first_loss(name, Block(Y.T, Y.T, None)), np.abs(F) if name == "relative" else F
    residuals, slopes = loss.residuals(Y, F)
    differences = (residuals - loss.residuals(Y, F + 1e-7)[0]) / 1e-7
    np.testing.assert_allclose(differences, slopes, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("rows", [60, 3000])
def test_noise_in_proportion_is_recognised(rows, sign):
    rng = np.random.default_rng(rows)
    x = 10 ** rng.uniform(-3, 5, rows)
    law = sign * 0.4 * x**1.3
    model = fit(x, law * rng.lognormal(0, 0.2, rows))
    assert model.loss_ == "relative" and worst_ratio(model, x, law) < 0.15
    assert model.relative_error_ == pytest.approx(0.22, rel=0.25)
    assert model.model_.size <= 5


def test_noise_of_one_size_is_recognised():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 80)
    model = fit(x, 5 + x**2 + rng.normal(0, 1, 80))
    assert model.loss_ == "squared" and np.isnan(model.relative_error_)


def test_several_targets_may_err_in_proportion():
    rng = np.random.default_rng(0)
    x = 10 ** rng.uniform(-2, 3, 100)
    law = np.column_stack([3 * x, 0.5 * x**2])
    model = fit(x, law * rng.lognormal(0, 0.05, (100, 2)))
    assert model.loss_ == "relative" and worst_ratio(model, x, law) < 0.05


@pytest.mark.parametrize("rows", [25, 5000])
def test_weights_may_span_thirty_decades(rows):
    x = np.linspace(0, 35, rows)
    law = 7 * np.exp(-x)
    y = law * (1 + np.random.default_rng(0).normal(0, 0.01, rows))
    assert worst_ratio(fit(x, y, y**-2.0), x, law) < 0.03


@pytest.mark.parametrize("deploy", ["exact", "same"])
def test_small_rows_survive_rounding_and_deployment(deploy):
    x = 10 ** np.linspace(-4, 4, 50)
    law = 2.7 * x**2 + 1.3e-7
    y = law * np.random.default_rng(0).lognormal(0, 0.01, 50)
    assert worst_ratio(fit(x, y, deploy=deploy, primitives="mad04"), x, law) < 0.03


def test_counts_are_fitted_down_to_their_background():
    x = np.linspace(0, 40, 500)
    law = 900 * np.exp(-x / 3) + 1
    model = fit(x, np.random.default_rng(0).poisson(law), loss="poisson", generations=300)
    assert model.loss_ == "poisson" and worst_ratio(model, x, law) < 0.2


def test_the_robust_loss_ignores_wrong_targets():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 4, (400, 2))
    law = X[:, 0] * X[:, 1] ** 2
    y = np.where(rng.random(400) < 0.15, rng.uniform(0, 60, 400), law + rng.normal(0, 0.02, 400))
    assert worst_ratio(fit(X, y, loss="robust"), X, law) < 0.01


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"loss": "huber"}, [1, 2, 3], "unknown loss 'huber'"),
        ({"loss": "relative"}, [0, 2, 3], "which is 0 in some rows"),
        ({"loss": "poisson"}, [-1, 2, 3], "goes down to -1"),
        ({"loss": "robust", "search": "paper"}, [1, 2, 3], "paper search has no robust loss"),
        ({"outliers": "drop"}, [1, 2, 3], "unknown outliers 'drop'"),
    ],
)
def test_a_loss_that_cannot_apply_is_refused(settings, y, message):
    with pytest.raises(MadgpError, match=message):
        fit([1, 2, 3], y, **settings)


def test_classes_have_no_noise_model():
    with pytest.raises(MadgpError, match="not for classes"):
        M5GPClassifier(loss="relative").fit([[1], [2]], [0, 1])


CURVES = {
    "saturation": lambda x: 40 * x / (3 + x),
    "decay": lambda x: 6 + 30 * np.exp(-x / 4),
    "peak": lambda x: 20 * np.exp(-(((x - 7) / 3) ** 2)),
    "step": lambda x: 25 / (1 + np.exp(6 - x)),
}


@pytest.mark.parametrize("name", CURVES)
def test_a_curve_on_few_rows_is_neither_a_constant_nor_a_wave(name):
    x = np.linspace(0.5, 14, 13)
    model = fit(x, CURVES[name](x) + np.random.default_rng(1).normal(0, 0.7, 13), generations=None)
    assert model.score(x[:, None], CURVES[name](x)) > 0.97
    assert not model.sympy().has(sympy.sin, sympy.cos)


def test_a_cycle_that_the_rows_show_is_a_wave():
    x = np.linspace(0, 12, 30)
    y = 3 * np.sin(1.4 * x) + np.random.default_rng(0).normal(0, 0.4, 30)
    assert fit(x, y).sympy().has(sympy.sin, sympy.cos)


@pytest.mark.parametrize("deploy", ["exact", "same"])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_each_target_keeps_only_its_own_terms(noise, deploy):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 4, (300, 3))
    Y = np.column_stack([X[:, 0], -np.exp(X[:, 1]), X[:, 0] / X[:, 2]])
    model = fit(X, Y + rng.normal(0, noise, Y.shape), deploy=deploy, primitives="mad04")
    used = [sorted(map(str, formula.free_symbols)) for formula in model.sympy()]
    assert used == [["x0"], ["x1"], ["x0", "x2"]]


@pytest.mark.parametrize("loss", NAMES)
def test_one_seed_gives_one_model_under_each_loss(quick, table, loss):
    X, y = table[0][:40], np.exp(table[1][:40])
    settings = {"loss": loss, "primitives": "mad04", "population_size": 8, "generations": 3}
    models = [quick(backend=b, **settings).fit(X, y) for b in ("cpu", "golden", "sim")]
    assert len({(m.export("python"), m.validation_score_) for m in models}) == 1


def test_the_robust_loss_sees_each_replicate():
    rng, x = np.random.default_rng(0), np.arange(1.0, 21).repeat(5)
    y = np.where(
        rng.random(100) < 0.15, rng.uniform(0, 40, 100), 2 * x + 1 + rng.normal(0, 0.02, 100)
    )
    assert worst_ratio(fit(x, y, loss="robust"), x, 2 * x + 1) < 0.01


def test_a_target_too_wide_for_relative_weights_still_fits():
    x = np.linspace(0, 26, 200)
    assert fit(x, np.exp(-x * x)).score(x[:, None], np.exp(-x * x)) > 0.9999


def across_zero(seed, is_proportional):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0.2, 4, (600, 4))
    law = X[:, 0] * X[:, 1] - 3 * X[:, 2]
    return X, law + 0.02 * rng.normal(size=len(X)) * (law if is_proportional else 3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("loss", ["relative", "squared"])
def test_the_misses_tell_the_noise_of_a_target_that_merely_crosses_zero(loss, seed):
    X, y = across_zero(seed, loss == "relative")
    assert np.log(np.abs(y)).std() < LEAST_ACROSS_ZERO
    model = M5GPRegressor(random_state=seed, generations=200, validate=False).fit(X, y)
    assert model.loss_ == loss and model.model_.used_columns == [0, 1, 2]


@pytest.mark.parametrize("stop", [60, 61, 100])
def test_a_resumed_run_keeps_the_loss_that_it_has_admitted(stop, tmp_path):
    X, y = across_zero(0, True)
    settings = {"random_state": 0, "validate": False, "population_size": 16}
    whole = M5GPRegressor(**settings, generations=130).fit(X, y)
    for generations in (stop, 130):
        parts = M5GPRegressor(**settings, generations=generations, checkpoint=tmp_path / "run")
        parts.fit(X, y)
    assert whole.loss_ == "relative"
    assert parts.front_.equals(whole.front_) and parts.progress_ == whole.progress_


def test_the_admitted_loss_gives_one_model_on_golden_and_cpu():
    X, y = (part[:80] for part in across_zero(0, True))
    settings = {"random_state": 0, "validate": False, "population_size": 8, "generations": 100}
    cpu, golden = (M5GPRegressor(**settings, backend=b).fit(X, y) for b in ("cpu", "golden"))
    assert cpu.loss_ == "relative"
    assert cpu.front_.equals(golden.front_) and cpu.progress_ == golden.progress_


def test_a_skewed_target_that_is_centred_and_poorly_fitted_keeps_the_squared_loss():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (2000, 2))
    y = np.exp(2 * X[:, 0] + rng.normal(size=len(X)))
    y -= np.median(y)
    assert np.log(np.abs(y)).std() < LEAST_ACROSS_ZERO
    assert fit(X, y, validate=False).loss_ == "squared"
