"""Kinds of law that small steps from a sum of terms do not reach."""

import numpy as np
import pandas as pd
import pytest
import sympy

from madgp import M5GPRegressor, MadgpError, evaluate, load
from madgp.data.rows import Block
from madgp.formulas.algebra import simplify
from madgp.formulas.nodes import values
from madgp.formulas.parsing import parse
from madgp.formulas.tape import Tape
from madgp.search import genes
from madgp.search.losses import RelativeLoss
from madgp.search.terms import evidence, hints
from madgp.search.terms.implicit import implicit_laws


def rows(count, seed=0, **ranges):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.uniform(*span, count) for name, span in ranges.items()})


def truth(law, X):
    return values([parse(law, list(X))], X.to_numpy())[:, 0]


def size(formula):
    return len(list(sympy.preorder_traversal(formula)))


LAWS = {
    "a lens": ("u*f/(u - f)", {"u": (0.2, 5), "f": (0.5, 2)}),
    "signs and decades": ("p*q**3/r", {"p": (-9, 9), "q": (-50, 50), "r": (0.01, 1)}),
    "a real exponent": ("2.4*c**1.8/(3.1 + c**1.8)", {"c": (0.1, 9)}),
    "a variable exponent": ("3*g**h", {"g": (1, 4), "h": (-2, 1)}),
    "a ratio of sums": ("(1.7*u + v)/(2.3 + u*v + 0.6*w)", dict.fromkeys("uvw", (0.1, 4))),
    "a kink": ("2*min(t, 3.7) + 5", {"t": (0, 9)}),
    "a switch": ("v + 3*u*step(v - 1.3)", {"u": (1, 2), "v": (0, 3)}),
    "a fast cycle": ("0.1*t + sin(31.7*t + 0.8)", {"t": (0, 10)}),
    "a plain product of waves": ("cos(u**2)*sin(u) + 4", {"u": (-1, 1)}),
}


@pytest.mark.parametrize("kind", LAWS)
def test_a_law_is_found_exactly(kind):
    law, ranges = LAWS[kind]
    X = rows(250, **ranges)
    model = M5GPRegressor(random_state=0, validate=False).fit(X, truth(law, X))
    fresh = rows(250, seed=1, **ranges)
    errors = np.abs(model.predict(fresh) / truth(law, fresh) - 1)
    assert np.quantile(errors, 0.95) < 1e-8, model.sympy()
    assert size(model.sympy()) <= 24
    assert model.stopped_by_ == "converged"


def test_a_root_is_found_where_the_box_but_no_row_leaves_its_domain():
    X = rows(600, u=(-3, 3), v=(-3, 3)).query("u + v > 0")
    model = M5GPRegressor(random_state=0, validate=False).fit(X, X.u * np.sqrt(X.u + X.v))
    assert model.export("text") == "y = u*sqrt(u + v)\n"


def test_with_noise_such_a_root_has_a_value_on_all_of_the_box():
    X = rows(600, u=(-3, 3), v=(-3, 3)).query("u + v > 0")
    y = X.u * np.sqrt(X.u + X.v) + np.random.default_rng(0).normal(0, 0.02, len(X))
    model = M5GPRegressor(random_state=0, validate=False, effort=0.3).fit(X, y)
    assert model.score(X, y) > 0.999
    assert np.isfinite(model.predict(rows(500, seed=1, u=(-2, 2), v=(-2, 2)))).all()


@pytest.mark.parametrize("seed", range(3))
def test_noisy_rows_get_no_pole(seed):
    X = rows(150, seed, u=(-2, 2), v=(-2, 2))
    y = X.u + X.v**2 + np.random.default_rng(seed).standard_t(3, 150)
    model = M5GPRegressor(random_state=seed, validate=False, effort=0.3).fit(X, y)
    assert Tape(model.model_.formulas).is_safe(np.array([X.min(), X.max()]))


@pytest.mark.parametrize(
    "law",
    [
        "(x**5 - 0.3*x)/(x**4 + 2.1*x + 7)",
        "x*sqrt((1 + 0.4*z**2)/(2 + x*z))",
        "x*sin(z)/(1.5 + cos(z)**2)",
    ],
)
def test_an_implicit_fit_gives_a_quotient_outright(law):
    X = rows(300, x=(0.5, 3), z=(0.2, 3))
    y = truth(law, X)
    found = list(implicit_laws(simplify(parse("x + z", ["x", "z"])), X.to_numpy(), y))
    assert (np.abs(values(found, X.to_numpy()) / y[:, None] - 1).max(axis=0) < 1e-7).any()


def test_an_implicit_fit_imitates_nothing():
    X = rows(300, x=(0.5, 3)).to_numpy()
    noise = np.random.default_rng(0).normal(0, 1e-4, 300)
    for y in (np.exp(np.sin(X[:, 0] ** 2)), X[:, 0] ** 2 + noise):
        assert not list(implicit_laws(simplify(parse("x + 1", ["x"])), X, y))


@pytest.mark.parametrize(
    "term", ["cos(23*x + 1)", "step(x - 2.2)", "exp(-((x - 3.1)/0.15)**2)"], ids=str
)
def test_the_first_hint_is_like_the_term_that_the_residuals_hold(term):
    X = rows(400, x=(0, 5), z=(0, 1))
    wanted = truth(term, X)
    first = hints.terms(X.to_numpy(), wanted + np.random.default_rng(1).normal(0, 0.1, 400))[0]
    assert np.corrcoef(values([genes.decode(first)], X.to_numpy())[:, 0], wanted)[0, 1] > 0.85


@pytest.mark.parametrize("seed", range(5))
def test_noise_gives_no_hint_and_has_no_structure(seed):
    X = rows(400, seed, x=(0, 5), z=(0, 1)).to_numpy()
    noise = np.random.default_rng(seed + 9).normal(size=400)
    assert not hints.terms(X, noise)
    assert not evidence.has_structure(noise, X)
    assert evidence.has_structure(np.sin(X[:, 0] * X[:, 1] * 3), X)


def test_the_relative_loss_is_smooth_across_zero():
    Y = np.random.default_rng(0).normal(size=(1, 50)) ** 5
    loss, F = RelativeLoss.of(Y), np.linspace(-1, 1, 50)[None]
    residuals, slopes = loss.residuals(Y, F)
    np.testing.assert_allclose(residuals, np.arcsinh(Y / loss.floors) - np.arcsinh(F / loss.floors))
    np.testing.assert_allclose((residuals - loss.residuals(Y, F + 1e-7)[0]) / 1e-7, slopes, 1e-4)
    assert loss.variances(Block(Y.T, Y.T, None)) > 1


@pytest.fixture
def noisy():
    X = rows(120, u=(1, 3), v=(1, 3))
    return X, X.u * np.sin(3 * X.v) + np.random.default_rng(0).normal(0, 0.3, 120)


def test_effort_multiplies_the_work_mostly_in_width(noisy):
    little, more = (
        M5GPRegressor(random_state=0, validate=False, effort=effort, generations=5).fit(*noisy)
        for effort in (1, 10)
    )
    assert 5 < more.progress_[-1].operations / little.progress_[-1].operations < 8
    least = M5GPRegressor(random_state=0, validate=False, effort=0.02).fit(*noisy)
    assert least.n_generations_ < 120 and least.stopped_by_ == "generations"


def test_effort_is_saved_and_binds_a_checkpoint(noisy, tmp_path):
    model = M5GPRegressor(random_state=0, effort=0.5, generations=3, checkpoint=tmp_path / "run")
    model.fit(*noisy).save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").effort == 0.5
    with pytest.raises(MadgpError, match="differs in its effort"):
        model.set_params(effort=2).fit(*noisy)


@pytest.mark.parametrize("effort", [0, -1, "ten", True, np.nan, np.inf])
def test_a_wrong_effort_is_refused(noisy, effort):
    with pytest.raises(MadgpError, match="effort must be"):
        M5GPRegressor(effort=effort).fit(*noisy)


def test_max_time_alone_is_spent(noisy):
    settings = {"random_state": 0, "validate": False, "effort": 0.02}
    own = M5GPRegressor(**settings).fit(*noisy).n_generations_
    model = M5GPRegressor(**settings, max_time=2).fit(*noisy)
    assert model.stopped_by_ == "max_time" and model.n_generations_ > own


@pytest.mark.parametrize("kind", ["a ratio of sums", "a fast cycle"])
@pytest.mark.parametrize("pause", [65, 141])
def test_a_resumed_run_keeps_its_hints_and_proofs(kind, pause, tmp_path):
    law, ranges = LAWS[kind]
    X = rows(250, **ranges)
    y, settings = truth(law, X), {"random_state": 1, "validate": False, "population_size": 16}
    whole = M5GPRegressor(**settings, generations=170).fit(X, y)
    for generations in (pause, 170):
        parts = M5GPRegressor(**settings, generations=generations, checkpoint=tmp_path / "run")
        parts.fit(X, y)
    assert parts.front_.equals(whole.front_) and parts.history_.equals(whole.history_)


def test_grafts_poles_and_hints_give_one_model_on_golden_and_cpu():
    X = rows(60, u=(0.2, 5), f=(0.5, 2))
    y = evaluate("u*f/(u - f) + step(u - 3)", X)[:, 0]
    cpu, golden = (
        M5GPRegressor(random_state=0, generations=65, population_size=8, backend=backend).fit(X, y)
        for backend in ("cpu", "golden")
    )
    assert cpu.front_.equals(golden.front_) and cpu.history_.equals(golden.history_)
