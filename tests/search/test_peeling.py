"""Laws with a small part beside a large one, and the pauses in which that part is searched."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPRegressor
from madgp.backends import open_backend
from madgp.data.rows import ArrayRows, Block
from madgp.formulas.algebra import simplify
from madgp.formulas.nodes import values
from madgp.formulas.parsing import parse
from madgp.models.checkpoint import RunState
from madgp.search.base import Snapshot
from madgp.search.running import run
from madgp.search.settings import Settings
from madgp.search.terms import peeling
from madgp.search.terms.baselines import baselines
from madgp.search.terms.peeling import PeelingSearch
from madgp.search.terms.search import TermsSearch
from madgp_golden.sets import primitive_set

NAMES = list("uvwz")
NO_LAW = "40*u*v + sin(1.7*w + cos(2.3*z*u))*exp(sin(1.3*v*w)) + tanh(0.7*z - u)"
SMALL = {"random_state": 0, "validate": False, "population_size": 16}


def form(text):
    return simplify(parse(text, NAMES))


def table(law, seed=0, count=400):
    X = np.random.default_rng(seed).uniform(0.5, 3, (count, len(NAMES)))
    return pd.DataFrame(X, columns=NAMES), values([form(law)], X)[:, 0]


def block_of(law, seed=0):
    X, y = table(law, seed)
    return Block(X.to_numpy(), y[:, None], None)


@pytest.mark.parametrize("seed", range(4))
def test_a_baseline_has_its_coefficients_whatever_the_remainders_poles(seed):
    block = block_of("3.7*u*v + 20*w + 0.001/(z - u)", seed)
    whole = min(baselines([[form("u*v"), form("w")]], block), key=lambda each: each.left)
    assert dict(zip(whole.terms, whole.coefficients, strict=True)) == pytest.approx(
        {form("u*v"): 3.7, form("w"): 20}, rel=1e-3
    )


def test_a_baseline_is_multiplied_out_and_has_no_fitted_number_inside():
    block = block_of("50*u*(v + w) + sin(1.37*z)")
    found = baselines([[form("u*(v + w)"), form("sin(1.37*z)")]], block)[-1]
    assert found.rounded == form("50*u*v + 50*u*w")


@pytest.mark.parametrize("model", ["z", "exp(exp(exp(5*u)))", "1/(u - u)", "sin(1.37*z)"])
def test_a_model_that_explains_little_gives_no_baseline(model):
    assert baselines([[form(model)]], block_of("u*v")) == []


@pytest.mark.parametrize("part", ["1e-7*w/(z + 0.3*u*w)", "1e-6*sqrt(w + 2.7*z/u)"])
def test_a_part_under_the_searchs_18_bits_is_found(part):
    law = f"u*v + {part}"
    model = M5GPRegressor(random_state=0, validate=False).fit(*table(law))
    X, y = table(law, seed=1)
    assert model.stopped_by_ == "converged"
    np.testing.assert_allclose(model.predict(X) - X.u * X.v, y - X.u * X.v, rtol=1e-5)


def test_a_pause_keeps_to_the_operators():
    X, y = table("u*v + 1e-7*w/(z + 0.3*u*w)")
    model = M5GPRegressor(**SMALL, operators="add sub mul", generations=700).fit(X, y)
    assert model.sympy().is_polynomial()


def test_without_a_law_the_search_ends_as_it_would_have_alone():
    rows, ends = ArrayRows(*block_of(NO_LAW)), []
    with open_backend("cpu", primitive_set("mad10")) as backend:
        for kind in (TermsSearch, PeelingSearch):
            search = kind(rows, Settings(0, effort=0.2, population_size=16), backend)
            run(search, history := [], None)
            ends.append((history[-1], search.archive().candidates))
    (alone, its_models), (paused, models) = ends
    assert models == its_models and paused.error == alone.error
    assert paused.generation - alone.generation == 4 * peeling.PAUSE_GENERATIONS
    assert paused.operations > alone.operations


@pytest.mark.parametrize("stop", [260, 333, 460, 660])
def test_a_run_goes_on_from_any_point_of_a_pause(stop, tmp_path):
    X, y = table(NO_LAW)
    whole = M5GPRegressor(**SMALL, generations=700).fit(X, y)
    for generations in (stop, 700):
        parts = M5GPRegressor(**SMALL, generations=generations, checkpoint=tmp_path / "run")
        parts.fit(X, y)
    assert RunState.read(parts.checkpoint).snapshot.lasting["pauses"]["generations"] == 400
    assert parts.front_.equals(whole.front_) and parts.progress_ == whole.progress_


def test_another_release_drops_a_pause_but_counts_its_work(tmp_path):
    X, y = table(NO_LAW)
    model = M5GPRegressor(**SMALL, generations=300, checkpoint=tmp_path / "run").fit(X, y)
    state = RunState.read(model.checkpoint)
    lasting = state.snapshot.lasting | {"code": "another"}
    assert lasting["pauses"]["inner"]
    lasting["pauses"]["code"] = "another"
    replace(state, snapshot=Snapshot(lasting, {})).write(model.checkpoint)
    progress = model.set_params(generations=310).fit(X, y).progress_
    assert progress[-1].generation == 310 and model.score(X, y) > 0.99
    assert (np.diff([each.operations for each in progress]) > 0).all()


@pytest.mark.parametrize("device", [{"backend": "golden"}, {"n_jobs": 2}])
def test_a_pause_is_the_same_on_every_device(device, monkeypatch):
    monkeypatch.setattr(peeling, "FIRST_PAUSE", 60)
    monkeypatch.setattr(peeling, "PAUSE_GENERATIONS", 20)
    X, y = table("u*v + 1e-7*w/(z + 0.3*u*w)", count=60)
    settings = SMALL | {"population_size": 8, "generations": 125, "warm_start": True}
    here, there = (M5GPRegressor(**settings, **own).fit(X, y) for own in ({"n_jobs": 1}, device))
    assert here._state.snapshot.lasting["pauses"]["generations"] > 0
    assert here.front_.equals(there.front_) and here.progress_ == there.progress_
