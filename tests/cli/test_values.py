"""The commands neither make up a value nor lose one."""

import csv
import errno
import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPRegressor, load

FIT = "fit data.csv --target y --generations 5 --out model.json"


def rows(text):
    return list(csv.reader(io.StringIO(text)))


def write(path, *lines):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(lines)


def classes(labels):
    """Class k lies about x = 10·k."""
    return [(10 * k + i / 30, label) for k, label in enumerate(labels) for i in range(30)]


def test_a_row_without_a_value_is_nan_unless_it_is_clamped(madgp):
    write("data.csv", ("x", "y"), *((x, np.log(x)) for x in np.linspace(1, 9, 100)))
    write("new.csv", ["x"], [1], [-5], [0])
    madgp(FIT)
    failure, out, err = madgp("predict model.json new.csv")
    assert not failure and out == "y\n0.0\nNaN\n-inf\n"
    assert err.startswith("madgp: log(x) has no finite value in row 3") and err.count("\n") == 1
    clamped = (0, "y\n0.0\n0.0\n0.0\n", "")
    assert madgp("predict model.json new.csv --undefined clamp") == clamped
    plain = madgp("export model.json --format c")[1]
    assert "lows" not in plain
    assert "lows" in madgp("export model.json --format c --undefined clamp")[1]
    madgp(f"{FIT} --undefined clamp")
    assert madgp("predict model.json new.csv") == clamped
    assert madgp("export model.json --format c --undefined nan")[1] == plain
    assert "unknown undefined 'zero'" in madgp("predict model.json new.csv --undefined zero")[0]


@pytest.mark.parametrize("batch_bytes", [7, 100, 2**20])
def test_a_file_is_predicted_as_a_whole_whatever_its_batches(madgp, monkeypatch, batch_bytes):
    write("data.csv", ("x", "y"), *((x, np.log(x)) for x in np.linspace(1, 9, 100)))
    madgp(FIT)
    monkeypatch.setattr("madgp.data.tables.delimited.BATCH_BYTES", batch_bytes)
    monkeypatch.setattr("madgp.data.tables.delimited.COLUMN_BYTES", 0)
    lines = [("x", "note"), *[(1, "a"), (-1, "b"), ("", "c")] * 20]
    write("new.csv", *lines)
    failure, out, err = madgp("predict model.json new.csv --drop-missing")
    assert not failure
    assert out == "row,y\n" + "".join(f"{k},0.0\n{k + 1},NaN\n" for k in range(2, 62, 3))
    dropped, undefined = err.splitlines()
    assert "dropped 20 of 60 rows" in dropped and "row 3 (the first of 20 such rows)" in undefined

    write("new.csv", *lines, ("inf", "d"), ("1O", "e"))
    failure, out, _ = madgp("predict model.json new.csv --drop-missing")
    assert "infinity in row 62" in failure and not out


def test_a_classifier_warns_once_with_its_probabilities(madgp):
    write("data.csv", ("x", "y"), *classes(["low", "high"]))
    write("new.csv", ["x"], [1.7e308])
    madgp(f"{FIT} --task classify")
    _, out, err = madgp("predict model.json new.csv --probabilities")
    assert rows(out)[1][0] == "high" and err.count("no finite value in row 2") == 1


@pytest.mark.parametrize(
    "labels",
    [
        ["01", "1", "001", "007"],
        ["1.0", "1.00", "1", "1e0"],
        ["1.1", "1.10", "1,5"],
        ["TRUE", "FALSE"],
        ["2024-01-01", "2024-02-01"],
        ["5%", "$5", "(5)"],
        ["NA", "EU", "null"],
        ["0", "1", "None"],
        ["-1", "+1", "-0", "-2.5e3", "-5%"],
        ["+", "-"],
        ["12345678901234567890", "12345678901234567891"],
    ],
    ids=" ".join,
)
def test_a_label_keeps_its_spelling(madgp, labels):
    write("data.csv", ("x", "y"), *classes(labels))
    write("new.csv", ["x"], *([10 * k + 0.5] for k in range(len(labels))))
    assert not madgp(f"{FIT} --task classify")[0]
    header, *lines = rows(madgp("predict model.json new.csv --probabilities")[1])
    assert [line[0] for line in lines] == labels
    assert sorted(header[1:]) == sorted(f"P({label})" for label in labels)


def test_text_that_a_spreadsheet_would_run_is_marked_as_text(madgp):
    labels = ["=1+1", "@SUM(A1)", "+A1", "-1+2", "a;=1", "b\t=1", "plain"]
    write("data.csv", ("x", "=y"), *classes(labels))
    write("new.csv", ["x"], *([10 * k + 0.5] for k in range(len(labels))))
    assert not madgp("fit data.csv --target =y --task classify --generations 5 --out model.json")[0]
    out = madgp("predict model.json new.csv --probabilities")[1]
    header, *lines = rows(out)
    assert [line[0] for line in lines] == [*(f"'{label}" for label in labels[:4]), *labels[4:]]
    assert '"a;=1"' in out, "a spreadsheet that splits at semicolons would run the second half"
    assert header[0] == "'=y" and all(name.startswith("P(") for name in header[1:])
    assert load("model.json").classes_.tolist() == sorted(labels)


@pytest.mark.parametrize(
    "labels", [["01", "1", "1.0"], ["TRUE", "FALSE", "maybe"], ["NA", "2024-01-01", " EU "]]
)
def test_a_category_is_matched_as_it_is_spelt(madgp, labels):
    X = pd.DataFrame({"site": pd.Categorical(labels * 20)})
    M5GPRegressor(generations=5, random_state=0).fit(X, [10, 20, 40] * 20).save("model.json")
    for label, wanted in zip(labels, [10, 20, 40], strict=True):
        write("new.csv", ["site"], [label])
        assert float(rows(madgp("predict model.json new.csv")[1])[1][0]) == pytest.approx(wanted)
    write("new.csv", ["site", "other"], ["N/A", 1])
    assert "missing value" in madgp("predict model.json new.csv")[0]


CELLS = {
    "numbers": [str(45_000 + k) for k in range(40)],
    "dates": [f"{day:%Y-%m-%d}" for day in pd.date_range("2024-01-01", periods=40)],
    "durations": [str(pd.Timedelta(hours=k)) for k in range(40)],
}


@pytest.mark.parametrize("trained", CELLS)
def test_a_column_of_another_kind_is_refused(madgp, trained):
    unused = (np.random.default_rng(0).permutation(cells) for cells in CELLS.values())
    write("data.csv", ("t", "y", *CELLS), *zip(CELLS[trained], range(40), *unused, strict=True))
    madgp(FIT)
    for kind, cells in (CELLS | {"text": ["red"] * 40}).items():
        write("new.csv", ["t"], [cells[9]])
        failure, out, _ = madgp("predict model.json new.csv")
        if kind == trained:
            assert float(rows(out)[1][0]) == pytest.approx(9)
        else:
            assert "column 't'" in failure and "row 2" in failure and not out


@pytest.mark.parametrize("option", ["--out old.json", "--plot old.png", "--checkpoint run.npz"])
def test_a_full_disk_costs_neither_the_formula_nor_the_old_file(madgp, monkeypatch, option):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    formula = madgp("fit --example --generations 3 --out old.json --plot old.png")[1]
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(os, "fsync", full)
    failure, out, _ = madgp(f"fit --example --generations 3 {option}")
    assert out == formula and failure == f"madgp: {option.split()[1]}: No space left on device"
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_closed_pipe_does_not_cost_the_model(madgp, monkeypatch):
    def closed(*_):
        raise BrokenPipeError

    monkeypatch.setattr("madgp.cli.fit._print_model", closed)
    assert madgp("fit --example --generations 3 --out model.json")[0]
    assert load("model.json").n_generations_ == 3
