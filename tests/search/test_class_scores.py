"""The scores that stand for many classes in a search."""

import warnings

import numpy as np
import pytest

from madgp import M5GPClassifier
from madgp.data.rows import Block
from madgp.search.class_scores import SCORES, class_scores


def bands(seed, classes=12, rows=900):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 3))
    radii = np.hypot(X[:, 0], X[:, 1])
    bands = np.digitize(radii, np.quantile(radii, np.arange(1, classes) / classes))
    names = rng.permutation(classes)
    return X, names[bands], names


@pytest.mark.parametrize("seed", range(5))
def test_scores_are_orthonormal_and_recover_the_order_of_shuffled_bands(seed):
    X, labels, names = bands(seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(X))
    scores = class_scores(Block(X, np.eye(12)[labels], weights))
    columns = np.column_stack([np.ones(len(X)), scores[labels]])
    products = columns.T * weights @ columns / weights.sum()
    np.testing.assert_allclose(products, np.eye(1 + SCORES), atol=1e-9)
    assert abs(np.corrcoef(scores[names, 0], np.arange(12))[0, 1]) > 0.9


def test_scores_ignore_the_columns_units_and_order():
    X, labels, _ = bands(0)
    Y = np.eye(12)[labels]
    other = np.exp(X[:, ::-1]) * [1e-9, 1, 1e9]
    assert (class_scores(Block(X, Y, None)) == class_scores(Block(other, Y, None))).all()


@pytest.mark.parametrize(("rows", "columns"), [(4, 1), (40, 0), (40, 2)])
def test_scores_are_finite_where_the_columns_tell_nothing_or_a_class_is_absent(rows, columns):
    scores = class_scores(Block(np.zeros((rows, columns)), np.eye(6)[np.arange(rows) % 4], None))
    assert scores.shape == (6, SCORES) and np.abs(scores).max() < 1e3


def test_few_classes_keep_their_own_columns():
    X, labels, _ = bands(0, classes=SCORES)
    assert class_scores(Block(X, np.eye(SCORES)[labels], None)) is None


def test_a_grid_of_sixteen_classes_is_told_apart_by_its_two_hidden_features():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 4))
    y = 4 * np.digitize(X[:, 0] * X[:, 1], [-0.2, 0, 0.2])
    y += np.digitize(X[:, 2] ** 2 + X[:, 3], [-0.2, 0.3, 0.8])
    model = M5GPClassifier(validate=False, random_state=0).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.93


@pytest.mark.parametrize("trouble", ["far cells", "repeats", "weights", "rare class", "flat"])
def test_many_classes_bear_the_troubles_of_real_tables(quick, trouble):
    X, y, _ = bands(1, classes=6, rows=400)
    weights = np.random.default_rng(0).uniform(0.1, 9, len(y)) if trouble == "weights" else None
    rows = np.round(X, 1).repeat(2, axis=0)[: len(y)] if trouble == "repeats" else X.copy()
    labels = y.repeat(2)[: len(y)] if trouble == "repeats" else y.copy()
    if trouble == "far cells":
        rows[:2, 0] = -9999
    labels[-1] = 6 if trouble == "rare class" else labels[-1]
    with warnings.catch_warnings(action="ignore"):
        model = quick(M5GPClassifier, generations=40).fit(
            rows * (trouble != "flat"), labels, weights
        )
    assert model.n_outliers_ == 2 * (trouble == "far cells")
    assert model.score(X, y) > (0.1 if trouble == "flat" else 0.7)


def test_a_warm_start_and_the_golden_back_end_give_the_same_classifier(quick):
    X, y, _ = bands(2, classes=6, rows=200)
    whole = quick(M5GPClassifier, validate=False).fit(X, y)
    halves = quick(M5GPClassifier, validate=False, generations=4, warm_start=True, backend="golden")
    halves.fit(X, y).set_params(generations=whole.generations).fit(X, y)
    assert halves.export("c") == whole.export("c")
