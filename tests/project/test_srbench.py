"""Lays the method out in a mock checkout of SRBench, and calls it as the harness does."""

import os
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sympy
from sklearn.base import clone

from madgp.examples import pendulums

FOLDER = Path(__file__).parents[2] / "srbench"
# Notes its arguments, and makes a wheel where pip would.
PYTHON = '#!/bin/bash\necho "$*"\n[ "$3" != wheel ] || touch "$7/madgp-1-py3-none-any.whl"\n'


@pytest.fixture
def shell(tmp_path):
    for name in ("python", "python3"):
        (tmp_path / name).write_text(PYTHON)
        (tmp_path / name).chmod(0o755)

    def run(*command, **settings):
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", **settings}
        return subprocess.run(["bash", *command], env=environment, capture_output=True, text=True)

    return run


@pytest.fixture
def checkout(tmp_path, shell):
    for name in ("algorithms", "experiment/methods"):
        (tmp_path / "srbench" / name).mkdir(parents=True)
    assert shell(FOLDER / "add_to.sh", tmp_path / "srbench").returncode == 0
    return tmp_path / "srbench"


@pytest.fixture
def method(checkout):
    return runpy.run_path(checkout / "experiment/methods/madgp/regressor.py")


def fitted(method, X, y):
    est = clone(method["est"]).set_params(**method["eval_kwargs"]["test_params"])
    est.random_state, est.max_time = 0, 3600
    return est.fit(X, y)


def test_the_installer_takes_the_wheel_beside_it_or_another_source(checkout, shell):
    folder = checkout / "algorithms/madgp"
    assert {"metadata.yml", "environment.yml"} <= {path.name for path in folder.iterdir()}
    assert "pip install ./madgp-1-py3-none-any.whl\n" in shell(folder / "install.sh").stdout
    assert "pip install /clone\n" in shell(folder / "install.sh", MADGP_SOURCE="/clone").stdout
    (folder / "madgp-1-py3-none-any.whl").unlink()
    refusal = shell(folder / "install.sh")
    assert (refusal.returncode, refusal.stdout) == (1, "") and "MADGP_SOURCE" in refusal.stderr


def test_a_folder_that_is_not_srbench_is_left_alone(tmp_path, shell):
    assert shell(FOLDER / "add_to.sh", tmp_path).returncode == 2
    assert not (tmp_path / "algorithms").exists()


@pytest.mark.parametrize("use_dataframe", [True, False])
def test_each_solution_gives_its_formula_in_the_tables_names_and_its_nodes(method, use_dataframe):
    table = pendulums()
    X, y = table.drop(columns="period"), table["period"].to_numpy()
    rows = X if use_dataframe else X.to_numpy()
    est = fitted(method, rows, y)
    for each in (method["get_best_solution"](est), *method["get_population"](est)):
        formula = sympy.parse_expr(method["model"](each, X))
        assert float(formula.subs(X.iloc[0].to_dict())) == pytest.approx(each.predict(rows[:1])[0])
        assert method["complexity"](each) == len(list(sympy.preorder_traversal(formula)))


def test_nothing_is_scaled_and_every_prediction_is_finite(method):
    assert method["eval_kwargs"]["scale_x"] is method["eval_kwargs"]["scale_y"] is False
    X = np.linspace(0.1, 9, 60)[:, None]
    est = fitted(method, X, np.log(X[:, 0]))
    assert "log" in method["model"](est)
    assert np.isfinite(est.predict([[-5.0], [0.0]])).all()
