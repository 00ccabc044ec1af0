import numpy as np
import pandas as pd
import pytest

from madgp import M5GPRegressor
from madgp.errors import MadgpError
from madgp.studies.benchmarks import crary, m5gp, scaling
from madgp.studies.benchmarks.suites import CRARY_PROBLEMS, Suite
from madgp_golden import sets

ROUGH = "mad04-published"


def test_errors_covers_every_set(data, run):
    result = run("reproduce", "errors", "--operands", 2000)
    runs = pd.read_csv(data / "out/errors.csv").set_index(["primitives", "operator"])
    assert len(runs) == 8 * len(sets.NAMES)
    assert runs.loc[(ROUGH, "exp"), "median"] == pytest.approx(0.1189, rel=0.1)
    assert "0.119" in result.stdout
    assert (data / "out/errors.png").exists()


def test_one_fit_of_the_study_serves_both_deployments(data, run):
    options = ("--primitives", ROUGH, "--seeds", 1, "--generations", 8)
    assert "nodes_per_second" in run("reproduce", "crary", data / "mad15", *options).stdout
    runs = pd.read_csv(data / "out/crary.csv").set_index(["primitives", "tuned"])
    assert len(runs) == 4
    X, y, X_test, y_test, _ = Suite("mad15", data / "mad15").problems()["wave"](0)
    for deploy in crary.DEPLOYMENTS:
        alone = M5GPRegressor(primitives=ROUGH, generations=8, random_state=0, deploy=deploy)
        wanted = alone.fit(X, y).score(X_test, y_test)
        assert runs.loc[(ROUGH, True), f"r2_{deploy}"] == pytest.approx(wanted, abs=1e-12)
    assert (data / "out/crary.png").exists()


def test_the_study_finds_a_worse_set_and_not_a_better_one():
    scores = 0.8 + np.linspace(-0.01, 0.01, 21)
    shifts = {("exact", "a"): 0, ("exact", "b"): 0, ("x", "a"): -0.1, ("x", "b"): 0.04}
    runs = pd.concat(
        pd.DataFrame({"primitives": primitives, "name": name, "r2_exact": scores + shift})
        for (primitives, name), shift in shifts.items()
    ).assign(tuned=True, r2_same=0.5, operations=10, cpu_s=2.0, joules=5.0)
    table = crary.accuracy(crary.by_problem(runs)).set_index("deploy")
    figures = ["mean_change", "worst_change", "worse", "worse_by_holm", "worse_notably"]
    assert table.loc["exact", figures].tolist() == pytest.approx([-3, -10, 1, 1, 1])
    assert table.loc["same", figures].tolist() == [0, 0, 0, 0, 0]
    # The median of n values spread evenly over a width w has a deviation of w / (2·√(n + 2)).
    assert table["margin"].tolist() == pytest.approx([1.96 * 2.1 / (2 * 23**0.5), 0], rel=0.15)
    assert crary.accuracy(crary.by_problem(runs.loc[[0]]))["margin"].isna().all()
    assert crary.rates(runs).iloc[0, 2:].tolist() == pytest.approx([5, 0.4, 2, 0.16])
    assert "r2_per_joule" not in crary.rates(runs.assign(joules=np.nan))


def test_rounding_is_significant_but_not_notable():
    runs = pd.DataFrame({"primitives": ["exact", "x"] * 20, "r2_exact": [1, 1 - 1e-9] * 20})
    table = crary.accuracy(crary.by_problem(runs.assign(name="a", tuned=True, r2_same=1.0)))
    assert table.loc[0, ["worse", "worse_notably"]].tolist() == [1, 0]


def test_m5gp_stands_beside_its_published_figures(data, run):
    result = run("reproduce", "m5gp", data / "blackbox", "--configuration", 2, "--every", 2)
    cells = [cell.strip() for cell in result.stdout.splitlines()[2].split("|")]
    assert (cells[1], cells[5]) == ("2", "0.822")
    assert float(cells[2]) > 0.9
    assert (data / "out/m5gp.png").exists()


def test_m5gps_summary_takes_medians_over_seeds_first():
    scores = np.linspace(-0.2, 0.8, 11)
    runs = pd.concat(
        pd.DataFrame({"name": range(11), "r2": scores + shift}) for shift in (-9, 0, 0.1)
    ).assign(configuration=4, size=10, cpu_s=1.0)
    line = m5gp.summarise(runs).loc[4]
    figures = ["r2", "r2_low", "r2_high", "published_r2", "r2_below_0"]
    assert line[figures].tolist() == pytest.approx([0.3, -0.1, 0.7, 0.84, 2])


def test_operons_data_folder_needs_no_index(tmp_path):
    rows = pd.DataFrame({"X": np.arange(2000.0), "F": -np.arange(2000.0)})
    rows.to_csv(tmp_path / "Pagie-1.csv", index=False)
    problems = Suite("mad15", tmp_path).problems()
    assert list(problems) == list(CRARY_PROBLEMS) and len(problems) == 15
    split = problems["Pagie-1"](0)
    assert (split.y[-1], split.y_test[0], len(split.y_test)) == (-675, -676, 1000)
    with pytest.raises(MadgpError, match="cannot read .*Concrete.csv"):
        problems["Concrete"](0)


def test_the_study_names_the_folder_that_it_lacks(run):
    with pytest.raises(MadgpError, match="name the mad15 suite's folder"):
        run("reproduce", "crary")


def test_scaling_times_each_case_against_the_first():
    table = scaling.measure(rows=100, threads=2, generations=2, rounds=1)
    assert table[["rows", "threads"]].to_numpy().tolist() == [[100, 1], [100, 2], [1000, 1]] * 3
    assert table["time_ratio"][[0, 3]].tolist() == [1, 1]
    assert table["speed_up"][1] == table["wall_s"][0] / table["wall_s"][1]
