"""Files of every format version, as a release wrote them. They must always open whole."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPClassifier, M5GPRegressor, MadgpError, load
from madgp.examples import pendulums
from madgp.models.checkpoint import RunState
from madgp.search.base import Snapshot

FORMATS = Path(__file__).parent / "formats"
X = pendulums(60)
y = X.pop("period")
ROWS = pd.read_csv(FORMATS / "rows.csv", parse_dates=["day"])
PREDICTIONS = json.loads((FORMATS / "predictions-1.json").read_text())
RUNS = {
    "classes": (M5GPClassifier, {}, np.digitize(y, [1.5, 2.5])),
    "targets": (M5GPRegressor, {}, np.column_stack([y, X.mass * np.sin(X.length)])),
    "weights": (M5GPRegressor, {}, y + np.sin(X.mass), X.mass),
    "paper-weights": (M5GPRegressor, {"search": "paper", "max_size": 16}, y, X.mass),
}


def run(search, generations, checkpoint):
    model = M5GPRegressor(search=search, population_size=4, random_state=0)
    return model.set_params(generations=generations, checkpoint=checkpoint).fit(X, y)


@pytest.mark.parametrize("search", ["terms", "paper"])
def test_a_checkpoint_of_version_1_goes_on(search, tmp_path):
    path = shutil.copy(FORMATS / f"{search}-1.npz", tmp_path)
    before = RunState.read(path)
    model = run(search, 5, path)
    assert model.n_generations_ == 5
    assert model.progress_[0] == before.history[0]
    assert model.progress_[-1].error < 1.2 * before.history[-1].error


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize("version", [1, 2])
def test_so_does_every_kind_of_checkpoint(name, version, tmp_path):
    path = shutil.copy(FORMATS / f"{name}-{version}.npz", tmp_path)
    before, (kind, parameters, *rest) = RunState.read(path), RUNS[name]
    model = kind(population_size=8, random_state=0, generations=9, checkpoint=path, **parameters)
    model.fit(X, *rest)
    assert model.n_generations_ == 9 and model.progress_[0] == before.history[0]
    assert model.progress_[-1].error < 1.2 * before.history[-1].error


@pytest.mark.parametrize("loss", ["auto", "relative", "robust"])
def test_another_release_goes_on_from_the_population_and_the_archive(quick, table, tmp_path, loss):
    model = quick(generations=70, loss=loss, validate=False, checkpoint=tmp_path / "run.npz")
    first = model.fit(*table).score(*table)
    before = RunState.read(model.checkpoint)
    foreign = Snapshot(before.snapshot.lasting | {"code": "another"}, {"status": np.zeros(3)})
    replace(before, snapshot=foreign).write(model.checkpoint)

    assert 1 - model.fit(*table).score(*table) < 1.05 * (1 - first)
    adopted = RunState.read(model.checkpoint).snapshot.lasting
    for group in ("population", "archive"):
        old, new = (
            {(each["link"], *each["terms"]) for each in lasting[group] if each["terms"]}
            for lasting in (foreign.lasting, adopted)
        )
        assert len(old & new) >= 0.9 * len(old) > 0, group
    assert 1 - model.set_params(generations=71).fit(*table).score(*table) < 1.05 * (1 - first)
    if loss != "robust":  # whose errors are under weights that the search finds anew
        assert model.progress_[-1].error < 1.05 * before.history[-1].error


def test_a_model_of_version_1_predicts_as_it_did():
    model = load(FORMATS / "model-1.json")
    np.testing.assert_allclose(model.predict(X), 2 * np.pi * np.sqrt(X.length / X.gravity))
    assert len(model.front_) > 2


@pytest.mark.parametrize("name", PREDICTIONS)
def test_every_kind_of_model_of_version_1_opens_whole_and_saves_again(name, tmp_path):
    recorded, old = PREDICTIONS[name], load(FORMATS / f"model-1-{name}.json")
    old.save(tmp_path / "model.json")
    for model in (old, load(tmp_path / "model.json")):
        assert (model.chosen_, len(model.front_)) == (recorded["chosen"], len(recorded["front"]))
        for index, wanted in enumerate(recorded["front"]):
            found = getattr(model.pick(index), recorded["method"])(ROWS)
            np.testing.assert_allclose(found, wanted, rtol=0 if "same" in name else 1e-11)


def test_a_model_of_version_1_makes_up_no_value():
    model, rows = load(FORMATS / "model-1-log.json"), ROWS.assign(a=-5.0)
    with pytest.warns(UserWarning, match=r"log\(a\) has no finite value"):
        assert np.isnan(model.predict(rows)).all()
    lowest = np.log(model.model_.context.box[0, 0])
    np.testing.assert_allclose(model.set_params(undefined="clamp").predict(rows), lowest)


def test_a_loaded_model_goes_on_only_from_its_checkpoint(tmp_path):
    first = run("terms", 2, tmp_path / "run.npz")
    first.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json").set_params(warm_start=True, generations=4)
    for checkpoint in (None, tmp_path / "absent.npz"):
        with pytest.raises(MadgpError, match="a loaded model holds no search"):
            loaded.set_params(checkpoint=checkpoint).fit(X, y)
    assert loaded.front_.equals(first.front_)
    loaded.set_params(checkpoint=tmp_path / "run.npz").fit(X, y)
    assert loaded.front_.equals(run("terms", 4, None).front_)
    assert loaded.set_params(checkpoint=None, generations=5).fit(X, y).n_generations_ == 5
