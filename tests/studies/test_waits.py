"""`madgp bench waits`, shrunk. No time is judged."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from madgp.cli import app
from madgp.errors import MadgpError
from madgp.studies.benchmarks import processes, waits
from madgp.studies.benchmarks.operon import OperonRegressor


@pytest.mark.parametrize(("part", "count"), [("files", 9), ("outputs", 9), ("row", 4)])
def test_each_wait_has_a_ratio_at_each_size(part, count):
    lines = pd.DataFrame(waits.measure(part, 0.001, 1))
    assert len(lines) == count and set(lines["columns"]) == {10, 100}
    assert np.isfinite(lines["ratio"]).all() and (lines["ratio"] > 0).all()


def test_a_process_reports_its_own_peak_and_its_failure():
    small, large = (processes.python(f"b'x' * {size}").megabytes for size in (1, 10**8))
    assert small < 50 and 95 < large - small < 110
    with pytest.raises(MadgpError, match="ZeroDivisionError"):
        processes.python("1 / 0")


@pytest.mark.usefixtures("pyoperon")
def test_the_race_ends_when_madgp_is_as_accurate(tmp_path, monkeypatch):
    monkeypatch.setattr(OperonRegressor, "EVALUATIONS", 2000)
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (200, 3)), columns=list("abc"))
    X.assign(Y=X.a * X.b / X.c).to_csv(tmp_path / "ratio.csv", index=False)
    entry = {"name": "ratio", "target": "Y", "train": [0, 100], "test": [100, 200]}
    (tmp_path / "problems.json").write_text(json.dumps([entry]))
    arguments = f"bench waits --only evaluation --scale 0.01 --rounds 1 --mad15 {tmp_path}"
    output = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    assert output.count("pyoperon") == 2 and "| ratio" in output and "inf" not in output
