"""Files of every format version, as a release wrote them. They must always open whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPRegressor, MadgpError, load
from madgp.examples import pendulums
from madgp.models.checkpoint import RunState

FORMATS = Path(__file__).parent / "formats"
X = pendulums(60)
y = X.pop("period")
ROWS = pd.read_csv(FORMATS / "rows.csv", parse_dates=["day"])
PREDICTIONS = json.loads((FORMATS / "predictions-1.json").read_text())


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


@pytest.mark.parametrize("search", ["terms", "paper"])
def test_a_checkpoint_of_version_2_goes_on(search, tmp_path):
    path = shutil.copy(FORMATS / f"{search}-2.npz", tmp_path)
    before = RunState.read(path)
    assert run(search, 5, path).n_generations_ == 5
    layouts = [{k: v.dtype for k, v in s.snapshot.items()} for s in (before, RunState.read(path))]
    assert layouts[0] == layouts[1], "a new layout needs a new VERSION and a migration"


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
            np.testing.assert_allclose(found, wanted, rtol=0 if name == "same" else 1e-11)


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
