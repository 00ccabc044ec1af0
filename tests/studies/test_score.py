import json

import numpy as np
import pandas as pd
import pytest
import sympy

from madgp.errors import MadgpError
from madgp.studies.benchmarks import laws, score
from madgp.studies.benchmarks.fits import r2
from madgp.studies.benchmarks.operon import OperonRegressor
from madgp.studies.benchmarks.suites import Suite

QUICK = ("--set", "generations=15")
X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (50, 2)), columns=["x", "y"])


@pytest.mark.parametrize(
    ("formula", "law", "solved"),
    [
        ("x*y + 7.5", "x*y", True),
        ("0.3*x*y", "x*y", True),
        ("0.3*x*y + 7.5", "x*y", False),
        ("x*y + 0.0004*y", "x*y", True),
        ("x*y + 0.002*y", "x*y", False),
        ("3.1416*x + y", "pi*x + y", True),
        ("sqrt(-x)", "x", False),
        ("x/0.0001 + 0*y", "x", True),
        ("0.0001*x + 2", "x", False),
    ],
)
def test_what_counts_as_the_law(formula, law, solved):
    assert laws.is_law(sympy.parse_expr(formula), laws.parse_law(law, "xy"), X) is solved


def test_a_formula_must_agree_with_the_predictions():
    formula, predicted = sympy.parse_expr("x + y"), (X.x + X.y).to_numpy()
    assert laws.agrees(formula, X, predicted, 1.0)
    assert not laws.agrees(formula, X, predicted + 1e-4, 1.0)
    assert not laws.agrees(sympy.parse_expr("log(-x)"), X, predicted, 1.0)


@pytest.mark.parametrize("wild", [np.nan, np.inf, 1e200])
def test_a_wild_prediction_scores_worst(wild):
    assert r2(np.array([0.0, 1.0]), np.array([0.0, wild])) == -1e300


def test_blackbox_is_standardised_on_its_training_rows(data):
    split = Suite("blackbox", data / "blackbox", max_rows=40).problems()["2_other"](5)
    assert (len(split.X), len(split.X_test)) == (40, 20)
    train = np.column_stack([split.X, split.y])
    np.testing.assert_allclose([train.mean(axis=0), train.std(axis=0) - 1], 0, atol=1e-12)


def test_only_the_training_target_gets_noise(data):
    split = Suite("truth", data / "truth", noise=0.1).problems()["drawn"](5)
    assert len(split.X) == 10_000
    clean = split.X["I"] * split.X["gamma"]
    assert (split.y - clean).std() == pytest.approx(0.1 * np.sqrt((clean**2).mean()), rel=0.03)
    assert (split.y_test == split.X_test["I"] * split.X_test["gamma"]).all()


def test_a_summary_takes_medians_over_seeds_first(data):
    runs = pd.DataFrame({"name": ["1_fri_c0"] * 3 + ["2_other"] * 3, "r2": [-5, 0.6, 1, 0, 0, 0.9]})
    runs = runs.assign(wall_s=1.0, cpu_s=1.0, size=3, formula_agrees=True)
    summary = score.summarise(runs, Suite("blackbox", data / "blackbox"))
    assert (summary["r2"], summary["r2_friedman"], summary["r2_other"]) == (0.3, 0.6, 0)
    assert summary["mean_r2_floored"] == pytest.approx(2.5 / 6)
    assert summary["share_r2_below_minus_1"] == 1 / 6
    assert summary["share_above_published_operon"] == 0.5


@pytest.mark.parametrize(
    ("suite", "figure"),
    [("blackbox", "r2"), ("truth", "share_solved"), ("mad15", "r2"), ("classes", "mean_accuracy")],
)
def test_each_suite_is_scored_plotted_and_resumed(data, run, suite, figure):
    first, second = (run("bench", "score", suite, data / suite, *QUICK) for _ in range(2))
    assert json.loads(first.stdout)[figure] > 0.9
    assert (second.stdout, second.stderr) == (first.stdout, "")
    assert (data / "out" / f"{suite}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("pyoperon")
def test_operon_is_scored_as_a_peer(data, run, monkeypatch):
    monkeypatch.setattr(OperonRegressor, "EVALUATIONS", 5000)
    result = run("bench", "score", "mad15", data / "mad15", "--operon", *QUICK)
    own, peer = map(json.loads, result.stdout.splitlines())
    assert (own["method"], peer["method"]) == ("madgp", "operon")
    assert peer["r2"] > 0.5


@pytest.mark.parametrize(
    ("suite", "name", "content", "message"),
    [
        ("blackbox", "0.tsv.gz", "not compressed", "cannot read .*0.tsv.gz"),
        ("mad15", "problems.json", "{", "cannot read .*problems.json"),
        ("mad15", "problems.json", "[]", "has no problems.json"),
        ("mad15", "problems.json", '[{"name": "wave"}]', "wave in .*it has no 'target'"),
        ("truth", "problems.json", '[{"name": "a", "formula": "f(x)", "ranges": {}}]', "f is no"),
        ("truth", "problems.json", '[{"name": "a", "formula": "x", "ranges": {}}]', "a.csv"),
    ],
)
def test_a_bad_folder_gets_a_message(data, run, suite, name, content, message):
    (data / suite / name).write_text(content)
    with pytest.raises(MadgpError, match=message):
        run("bench", "score", suite, data / suite)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "depth=3"], "unknown parameter 'depth'"),
        (["--set", "depth"], "KEY=VALUE"),
        (["--noise", "0.1"], "only the truth suite"),
    ],
)
def test_a_bad_option_gets_a_message(data, run, options, message):
    with pytest.raises(MadgpError, match=message):
        run("bench", "score", "mad15", data / "mad15", *options)


def test_a_problems_numbers_are_read_to_the_last_bit(tmp_path):
    y = np.random.default_rng(0).normal(size=500)
    pd.DataFrame({"X": y, "Y": y}).to_csv(tmp_path / "Poly-10.csv", index=False)
    assert (Suite("mad15", tmp_path).problems()["Poly-10"](0).y == y[:250]).all()
