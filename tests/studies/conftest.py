import json
import platform
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from madgp.cli import app


@pytest.fixture
def data(tmp_path):
    """A small folder for each suite."""
    rng = np.random.default_rng(0)
    for suite in ("blackbox", "truth", "mad15", "classes"):
        (tmp_path / suite).mkdir()

    def table(name, target, rule, separator):
        X = pd.DataFrame(rng.uniform(1, 3, (80, 2)), columns=["a", "b"])
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        X.assign(**{target: rule(X.a, X.b)}).to_csv(path, sep=separator, index=False)

    table("blackbox/1_fri_c0.tsv.gz", "target", lambda a, b: a * b, "\t")
    table("blackbox/2_other/2_other.tsv.gz", "target", lambda a, b: 100 + a - b, "\t")
    table("classes/sides.tsv.gz", "target", lambda a, b: (a > b).astype(int), "\t")
    table("mad15/wave.csv.gz", "Y", lambda a, b: np.sin(a) * b, ",")
    (tmp_path / "blackbox/published.csv").write_text(
        "name,method,r2,size,seconds\n1_fri_c0,Operon,0.5,40,600\n2_other,Operon,1.5,60,700\n"
    )
    wave = {"name": "wave", "target": "Y", "train": [0, 50], "test": [50, 80]}
    (tmp_path / "mad15/problems.json").write_text(json.dumps([wave]))
    drawn = {"name": "drawn", "formula": "I*gamma", "ranges": {"I": [1, 5], "gamma": [1, 2]}}
    given = {"name": "given", "formula": "2*x - y", "ranges": {}}
    (tmp_path / "truth/problems.json").write_text(json.dumps([drawn, given]))
    points = pd.DataFrame(rng.uniform(-1, 1, (80, 2)), columns=["x", "y"])
    points.to_csv(tmp_path / "truth/given.csv")
    return tmp_path


@pytest.fixture
def run(tmp_path):
    """Runs a command whose results go to `tmp_path / "out"`."""

    def invoke(*words):
        words = [*map(str, words), "--out", str(tmp_path / "out")]
        return CliRunner().invoke(app, words, catch_exceptions=False)

    return invoke


@pytest.fixture
def pyoperon():
    if sys.version_info >= (3, 15) or platform.machine() == "aarch64":
        pytest.skip("pyoperon has no build for this platform")
