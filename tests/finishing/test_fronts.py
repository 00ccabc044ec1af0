import numpy as np
import pytest

from madgp import M5GPClassifier
from madgp.finishing.front import front_with
from madgp.search.linear import LinearModel


def assert_is_a_front(model):
    assert (np.diff(model.front_["size"]) > 0).all()
    assert (np.diff(model.front_["error"]) < 0).all()


def test_a_front_passes_through_the_chosen_point():
    points = [(9, 0.1), (1, 1.0), (5, 0.3), (4, 0.2), (5, 0.25), (7, 0.4), (3, np.inf), (2, 0.5)]
    models = [LinearModel((), size=size, error=error) for size, error in points]
    assert front_with(2, models) == [1, 7, 2, 0]


@pytest.mark.parametrize("seed", range(3))
def test_fronts_rise_in_size_and_fall_in_error(quick, table, rings, seed):
    assert_is_a_front(quick(M5GPClassifier, random_state=seed).fit(*rings))
    rough = quick(primitives="mad04-published", deploy="same", random_state=seed)
    assert_is_a_front(rough.fit(*table))


def test_a_classifier_keeps_to_max_size(quick):
    X = np.random.default_rng(0).normal(size=(300, 30))
    model = quick(M5GPClassifier, max_size=10).fit(X, X.sum(axis=1) > 0)
    assert model.front_["size"].max() <= 10
