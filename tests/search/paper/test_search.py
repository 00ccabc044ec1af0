import json

import numpy as np
import pytest

from madgp.backends import engine, open_backend
from madgp.data.rows import ArrayRows
from madgp.errors import MadgpError
from madgp.search.base import Snapshot
from madgp.search.genes import spelt
from madgp.search.paper import halving
from madgp.search.paper.configurations import candidates
from madgp.search.paper.genome import NOOP, terms_of
from madgp.search.paper.search import PaperSearch
from madgp.search.settings import Settings
from madgp_golden.sets import primitive_set

X = np.random.default_rng(0).uniform(-2, 2, (90, 3))
Y = 20 * np.column_stack([X[:, 0] * X[:, 1] + np.sin(X[:, 2]), X[:, 2] ** 2])
Y += np.random.default_rng(1).normal(size=Y.shape)
SMALL = Settings(seed=3, population_size=24, max_size=32)


def run(number, generations=6, rows=None, backend="cpu", threads=1, resume=None):
    with open_backend(backend, primitive_set("mad10"), threads=threads) as device:
        search = PaperSearch(rows or ArrayRows(X, Y[:, :1]), SMALL, device, number)
        if resume is not None:
            search.restore(resume)
        history = [search.step() for _ in range(generations - search.generation)]
        return history, search.archive().settled.models[0], search.snapshot()


def predict(formula):
    return formula.values(X).T


def same_model(a, b):
    return a.terms == b.terms and a.numbers.tobytes() == b.numbers.tobytes()


@pytest.mark.parametrize("number", range(1, 13))
def test_each_configuration_learns_and_never_loses_its_best(number):
    history, formula, _ = run(number, generations=30)
    errors = [progress.error for progress in history]
    assert errors == sorted(errors, reverse=True) and errors[-1] < errors[0]
    assert np.mean((predict(formula) - Y[:, :1]) ** 2) < 0.5 * Y[:, 0].var()


@pytest.mark.parametrize("number", [2, 9])
def test_the_fitness_from_moments_is_the_error_on_the_rows(number):
    weights = np.random.default_rng(1).uniform(1, 5, len(X))
    history, formula, _ = run(number, rows=ArrayRows(X, Y, weights))
    misses = np.average((predict(formula) - Y) ** 2, axis=0, weights=weights)
    variances = np.diagonal(np.cov(Y.T, aweights=weights, bias=True))
    assert history[-1].error == pytest.approx(np.mean(misses / variances), rel=0.01)


@pytest.mark.parametrize("number", [2, 8, 11])
def test_back_end_threads_and_batching_change_nothing(number, monkeypatch):
    history, formula, _ = run(number, generations=2)
    others = [run(number, 2, backend="golden"), run(number, 2, threads=2)]
    monkeypatch.setattr(engine, "HOST_ROOM", 700_000)
    others.append(run(number, 2))
    assert all(h == history and same_model(f, formula) for h, f, _ in others)


def test_stacks_wider_than_the_accelerator_give_the_cpus_model_in_simulated_rtl():
    rows, settings = ArrayRows(X[:30], Y[:30, :1]), Settings(0, population_size=3, max_size=360)
    runs = []
    for name in ("cpu", "sim"):
        with open_backend(name, primitive_set("mad10")) as device:
            search = PaperSearch(rows, settings, device, 11)
            runs.append((search.step(), search.snapshot()))
    (progress, state), (simulated, simulated_state) = runs
    for text in state.lasting["population"]:
        genome = [NOOP if word == "-" else spelt(word) for word in text.split()]
        assert len(terms_of(np.array(genome))) > 64
    assert progress == simulated
    assert state == simulated_state


@pytest.mark.parametrize("number", [1, 11])
def test_a_restored_search_goes_on_as_an_unbroken_one(number):
    saved = Snapshot(*json.loads(json.dumps(run(number, generations=2)[2])))
    (history, formula, _), (rest, resumed, _) = run(number), run(number, resume=saved)
    assert rest == history[2:] and same_model(resumed, formula)


def test_halving_tries_all_on_a_third_of_the_rows_and_the_best_two_on_all():
    fits = []

    def train(rows, configuration):
        place = candidates(1).index(configuration)
        fits.append((place, len(rows)))
        miss = [5, 1, 4, 3, 2, 6][place] if len(rows) < 30 else 9 - place
        return lambda X: X[:, :1] + miss

    assert halving.choose(candidates(1), ArrayRows(X, X[:, :1]), 0, train) == 4
    assert fits[::5] == [*((place, 24) for place in range(6)), (1, 72), (4, 72)]


@pytest.mark.parametrize("number", [1, 2, 8, 11])
@pytest.mark.parametrize("rows", [1, 2, 12])
def test_few_rows_and_a_constant_target_give_the_constant(number, rows):
    _, formula, _ = run(number, 2, ArrayRows(X[:rows], np.full((rows, 1), 7.5)))
    assert formula.terms == () and formula.numbers.tolist() == [[7.5]]


@pytest.mark.parametrize(
    ("settings", "number", "message"),
    [
        (SMALL, 13, "choose from 1 to 12"),
        (Settings(0, selection="lexicase"), 2, "use 'tournament'"),
        (Settings(0, search_rows=64), 2, "uses all rows"),
        (Settings(0, max_size=5000), 2, "limit of 1024"),
    ],
)
def test_settings_that_it_cannot_follow_are_refused(settings, number, message):
    with pytest.raises(MadgpError, match=message):
        PaperSearch(ArrayRows(X, Y), settings, open_backend("cpu", primitive_set("mad10")), number)
