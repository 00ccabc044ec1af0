"""The stated score is the one that fresh rows get."""

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPClassifier, M5GPRegressor, M5GPTransformer, load
from madgp.data.rows import ArrayRows
from madgp.finishing.validation import in_memory
from madgp.search.terms.links import TableMaker


def noisy_product(rows, seed=0, noise=0.7):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 3, (rows, 4))
    return X, X[:, 0] * X[:, 1] + np.sqrt(X[:, 2]) + rng.normal(0, noise, rows)


@pytest.mark.parametrize("kind", [M5GPRegressor, M5GPTransformer])
@pytest.mark.parametrize("rows", [150, 900, 4000])
def test_the_score_is_that_of_fresh_rows(quick, kind, rows):
    stated = quick(kind, generations=60).fit(*noisy_product(rows)).validation_score_
    fresh = quick(generations=60).fit(*noisy_product(rows)).score(*noisy_product(5000, seed=1))
    assert 1 - stated == pytest.approx(1 - fresh, rel=0.3)


@pytest.mark.parametrize("rows", [200, 3000])
def test_so_is_a_classifiers(quick, rows):
    (X, y), (new_X, new_y) = noisy_product(rows), noisy_product(5000, seed=1)
    model = quick(M5GPClassifier, generations=30).fit(X, y > 3)
    assert model.validation_score_ == pytest.approx(model.score(new_X, new_y > 3), abs=0.06)


@pytest.mark.parametrize("jitter", [0, 0.01])
@pytest.mark.parametrize("copies", [10, 500])
def test_repeats_of_noise_are_no_evidence(quick, copies, jitter):
    rng = np.random.default_rng(copies)
    X, y = rng.uniform(1, 5, (14, 3)), rng.normal(size=14)
    order = rng.permutation(np.arange(14).repeat(copies))
    model = quick(generations=200).fit(X[order], y[order] + rng.normal(0, jitter, len(order)))
    assert model.validation_score_ < 0.4


def test_many_columns_of_noise_score_nothing(quick):
    rng = np.random.default_rng(0)
    model = quick(generations=200).fit(rng.normal(size=(30, 100)), rng.normal(size=30))
    assert model.validation_score_ < 0.2


def test_categories_alone_are_still_learnt(quick):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"colour": rng.choice(["red", "green"], 200)})
    model = quick().fit(X, 5.0 * (X.colour == "red") + rng.normal(0, 1, 200))
    assert model.validation_score_ == pytest.approx(6.25 / 7.25, abs=0.05)


def test_three_doses_with_replicates_give_a_line(quick):
    dose = np.repeat([1.0, 2.0, 4.0], 20)
    y = 3 * dose + np.random.default_rng(0).normal(0, 1, 60)
    model = quick(generations=60).fit(dose[:, None], y)
    np.testing.assert_allclose(model.predict([[1], [3], [4]]), [3, 9, 12], atol=0.6)
    assert model.front_["error"][model.chosen_] == pytest.approx(
        1 - model.score(dose[:, None], y), rel=0.01
    )


def test_the_search_never_sees_held_rows_or_their_twins(quick, monkeypatch):
    X, y = noisy_product(20_000)
    X, y = np.vstack([X, X]), np.append(y, y + 0.1)
    seen, scored, table, take = set(), set(), TableMaker.table, ArrayRows.take

    def tabulating(table_maker, block):
        seen.update(block.X[:, 0])
        return table(table_maker, block)

    def scoring(rows, places):
        scored.update(take(rows._rows, places).X[:, 0])
        return in_memory(rows, places)

    monkeypatch.setattr(TableMaker, "table", tabulating)
    monkeypatch.setattr("madgp.finishing.validation.in_memory", scoring)
    quick(generations=130).fit(X, y)
    assert len(scored) > 2000 and len(seen) >= 1024 and not seen & scored


def test_the_final_formula_uses_the_held_rows_too(quick):
    X, y = noisy_product(3000)
    model = quick(generations=1, max_size=1).fit(X, y)
    assert model.predict(X[:1])[0] == pytest.approx(y.mean(), abs=0.004)


def test_validation_changes_no_model(quick):
    for rows in (100, 3000):
        on, off = (quick(validate=flag).fit(*noisy_product(rows)) for flag in (True, False))
        assert on.export("python") == off.export("python") and np.isnan(off.validation_score_)


def test_the_score_is_saved_and_belongs_to_the_chosen_model(quick, table, tmp_path):
    model = quick().fit(*table)
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert (loaded.validation_score_, loaded.loss_) == (model.validation_score_, model.loss_)
    assert np.isnan(loaded.pick(0).validation_score_)


@pytest.mark.parametrize("rows", [300, 3000])
def test_the_same_deployment_states_the_float32_score(quick, rows):
    X = np.random.default_rng(0).uniform(0, 1, (rows, 1))
    y = 3e6 + X[:, 0]
    with pytest.warns(UserWarning, match="float32 cannot hold 'y'"):
        model = quick(deploy="same", generations=60).fit(X, y)
    assert model.validation_score_ == pytest.approx(model.score(X, y), abs=0.02)
    assert model.validation_score_ < 0.97


def test_repeats_of_a_few_combinations_of_flags_are_no_evidence(quick):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 2, (12, 8)), rng.normal(size=12)
    assert quick(generations=200).fit(X.repeat(10, axis=0), y.repeat(10)).validation_score_ < 0.5


def test_a_formula_through_every_point_gets_no_credit(quick):
    X = np.random.default_rng(0).uniform(1, 5, (10, 2))
    y = np.where(np.arange(10) == 3, -9999, X[:, 0] * X[:, 1])
    assert quick(generations=200).fit(X, y).validation_score_ < 0.5


def test_giants_on_the_law_do_not_spoil_the_score(quick):
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(1, 10, 200), 300, 900]
    y = 100 * x / (50 + x) + rng.normal(0, 0.2, 202)
    for seed in range(3):
        assert quick(generations=100, random_state=seed).fit(x[:, None], y).validation_score_ > 0.99
