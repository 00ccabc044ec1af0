import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from madgp import M5GPClassifier, MadgpError
from madgp.finishing.gaussians import Covariance, fit_gaussians, judge


def test_rings_are_told_apart_on_new_rows(quick, rings):
    X, y = rings
    model = quick(M5GPClassifier, generations=15).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.9
    probabilities = model.predict_proba(X[400:])
    assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(X[400:])).all()
    assert probabilities.max(axis=1).mean() == pytest.approx(model.score(X[400:], y[400:]), abs=0.1)


def test_the_formulas_are_the_scores(classifier, rings, formula_values):
    X = rings[0][:50]
    for model in (classifier, classifier.pick(0)):
        scores = np.column_stack([formula_values(score, X) for score in model.sympy()])
        np.testing.assert_allclose(softmax(scores, axis=1), model.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("own_share", [0.0, 0.9])
def test_the_discriminant_is_that_of_normal_distributions(own_share):
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [40, 80, 20])
    rows = (
        rng.normal(size=(140, 3)) @ rng.normal(size=(3, 3)) * (1 + labels[:, None])
        + labels[:, None]
    )
    groups = [rows[labels == c] for c in range(3)]
    with_ones = [np.column_stack([np.ones(len(group)), group]) for group in groups]
    covariances = [np.cov(group.T, bias=True) for group in groups]
    pooled = np.average(covariances, axis=0, weights=[40, 80, 20])
    densities = np.column_stack(
        [
            len(group)
            * multivariate_normal(group.mean(0), own_share * own + (1 - own_share) * pooled).pdf(
                rows
            )
            for group, own in zip(groups, covariances, strict=True)
        ]
    )
    probabilities = densities / densities.sum(axis=1, keepdims=True)
    (fitted,) = fit_gaussians(
        np.array([group.T @ group for group in with_ones]), [Covariance(own_share)]
    )
    wrong, squares = judge(fitted, rows.T, labels)
    assert (wrong == (probabilities.argmax(axis=1) != labels)).all()
    np.testing.assert_allclose(
        squares, ((probabilities - np.eye(3)[labels]) ** 2).sum(1), atol=1e-3
    )


@pytest.mark.parametrize("labels", [[False, True], [-7, 10**12], [1.0, 3.0], ["no", "sí, «yes»"]])
@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical])
def test_any_labels_come_back_as_they_were(quick, table, labels, wrap):
    X = table[0]
    y = [labels[above] for above in X.a > 2]
    model = quick(M5GPClassifier, generations=1).fit(X, wrap(y))
    assert model.classes_.tolist() == labels
    assert type(model.predict(X).tolist()[0]) is type(labels[0])
    assert model.score(X, y) > 0.9


def test_a_rare_class_is_found(quick):
    X = np.random.default_rng(0).normal(size=(6000, 4))
    y = X[:, 0] * X[:, 1] > 2.5
    assert y.mean() < 0.03
    for class_weight, recall in ((None, 0.6), ("balanced", 0.95)):
        model = quick(M5GPClassifier, generations=20, class_weight=class_weight)
        predicted = model.fit(X[:3000], y[:3000]).predict(X[3000:])
        assert predicted[y[3000:]].mean() > recall
        assert predicted[~y[3000:]].mean() < 0.05


def test_one_class_and_a_class_of_one_row_are_no_error(quick, table):
    X = table[0]
    assert quick(M5GPClassifier).fit(X, ["a"] * 300).predict_proba(X).tolist() == [[1.0]] * 300
    y = np.where(X.a > 2, "high", "low")
    y[0] = "odd"
    assert quick(M5GPClassifier).fit(X, y).score(X, y) > 0.9


def test_noise_earns_no_evolved_features(quick):
    rng = np.random.default_rng(0)
    y = np.resize([0, 1], 100)
    X = rng.normal(size=(100, 3)) + y[:, None]
    model = quick(M5GPClassifier, generations=40).fit(X, y)
    assert model.front_["formula"][model.chosen_] == "x0; x1; x2"


def test_bad_labels_are_named(quick, table):
    X, y = table
    for labels, message in [
        (y, "continuous"),
        (np.arange(300), "300 classes, over the limit of 32"),
        (pd.Series(["a", None] * 150, name="kind"), "column 'kind' has a missing value .* row 1"),
        (np.array(["a", 1] * 150, object), "mixes text and numbers"),
    ]:
        with pytest.raises(MadgpError, match=message):
            quick(M5GPClassifier).fit(X, labels)
    with pytest.raises(MadgpError, match="class_weight must be"):
        quick(M5GPClassifier, class_weight={"cat": 2}).fit(X, y > 3)


def test_the_golden_back_end_gives_the_same_classifier(quick, rings):
    models = [quick(M5GPClassifier, generations=2, backend=b) for b in ("cpu", "golden")]
    cpu, golden = (model.fit(*rings).export("python") for model in models)
    assert cpu == golden


def test_deploying_the_same_primitives_classifies_as_well(quick, rings):
    model = quick(M5GPClassifier, generations=15, deploy="same", primitives="mad04-published")
    assert model.fit(*rings).score(*rings) > 0.9
