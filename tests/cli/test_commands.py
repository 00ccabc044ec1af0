import io
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy

from madgp import M5GPRegressor, load
from madgp.examples import pendulums
from madgp.exports import FORMATS

FIT = "fit data.csv --target period --generations 5"


def test_the_example_finds_its_law(madgp):
    failure, out, err = madgp("fit --example")
    assert not failure and "500 rows" in err
    formula = re.fullmatch(r"period = (.*)\nsize \d+, held-out R² 0.9999\d+\n", out)[1]
    assert sympy.sympify(formula).subs({"length": 9, "gravity": 4}) == 3 * sympy.pi
    assert os.listdir() == ["data.csv"]


def test_fit_predict_export_and_info_agree_with_python(madgp):
    table = pendulums(300)
    expected = M5GPRegressor(generations=5, random_state=0).fit(table.iloc[:, :3], table["period"])
    failure, out, _ = madgp(f"{FIT} --out model.json --plot plot.svg --front")
    assert not failure and out.startswith(expected.export("text")) and "formula" in out
    assert "Residuals" in Path("plot.svg").read_text()
    assert madgp(f"{FIT} --out model.json --front --n-jobs 1")[:2] == (0, out)

    new = (
        table[["mass", "gravity", "length"]].rename(columns={"length": " Length"}).assign(note="-")
    )
    new.to_csv("new.csv", sep=";", decimal=",", index=False)
    for option, model in (("", expected), ("--pick 0", expected.pick(0))):
        out = madgp(f"predict model.json new.csv {option}")[1]
        predicted = pd.read_csv(io.StringIO(out), converters={"period": float})
        assert predicted.to_dict("list") == {"period": model.predict(table).tolist()}
    for kind in FORMATS:
        assert madgp(f"export model.json --format {kind}")[1] == expected.export(kind)
    assert "M5GPRegressor" in madgp("info model.json")[1]
    assert "mad04, mad10" in madgp("info")[1]
    assert "ready" in madgp("info --backend golden")[1]


@pytest.mark.parametrize("labels", [["slow", "quick"], [2, 1], ["3+", 1], [False, True]])
def test_classes_come_back_as_the_file_spells_them(madgp, labels):
    table = pendulums(300).assign(rod=np.resize(["oak", "steel", "brass"], 300))
    table["period"] = [labels[is_quick] for is_quick in table["period"] < 2]
    Path("data.csv").write_text(table.to_csv(index=False).replace("\n", "\n\n", 5))
    failure, out, _ = madgp(f"{FIT} --task classify --balanced --out model.json --plot plot.png")
    assert not failure and "held-out accuracy 0.9" in out
    out = madgp("predict model.json data.csv --probabilities")[1]
    predicted = pd.read_csv(io.StringIO(out), dtype={"period": str})
    assert (predicted["period"] == table["period"].astype(str)).mean() > 0.9
    assert set(predicted.columns[1:]) == {f"P({label})" for label in labels}


def test_several_targets_weights_and_ignored_columns(madgp):
    pendulums(300).assign(name=[f"p{k}" for k in range(300)]).to_csv("data.csv", index=False)
    out = madgp(f"{FIT} --target Length --weight mass --ignore name --out model.json")[1]
    assert re.match("period = .*\nlength = .*\nsize", out)
    assert load("model.json").feature_names_in_.tolist() == ["gravity"]


def test_dropped_and_wild_rows_are_counted(madgp):
    with open("data.csv", "a") as file:
        file.write("1,,1,1\n1e9,2,1,1\n")
    assert "column 'gravity' has a missing value (NaN) in row 302" in madgp(FIT)[0]
    failure, _, err = madgp(f"{FIT} --drop-missing --out model.json")
    assert not failure and "dropped 1 of 302 rows" in err and "set aside 1 of" in err
    out = madgp("predict model.json data.csv --drop-missing")[1]
    assert pd.read_csv(io.StringIO(out))["row"].tolist() == [*range(2, 302), 303]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit", "or use --example"),
        ("fit data.csv", "--target"),
        ("fit data.csv --target speed", "unknown column 'speed'"),
        ("fit absent.csv --target y", "there is no file absent.csv"),
        ("fit . --target y", "cannot read"),
        (f"{FIT} --operators add,tan", "unknown operator 'tan'"),
        (f"{FIT} --backend tpu", "unknown back end 'tpu'"),
        (f"{FIT} --task cluster", "unknown task 'cluster'"),
        (f"{FIT} --task classify", "is continuous"),
        (f"{FIT} --out data.csv", "data.csv exists and is not a madgp model"),
        (f"{FIT} --checkpoint data.csv", "not a whole madgp checkpoint"),
        (f"{FIT} --plot data.csv", "end the name with .png"),
        (f"{FIT} --out a.png --plot a.png", "a file each"),
        (f"{FIT} --out absent/model.json", "the folder absent does not exist"),
        ("predict data.csv data.csv", "not a whole madgp model"),
        ("export absent.json", "absent.json"),
    ],
)
def test_bad_input_gets_one_message_and_harms_no_file(madgp, command, message):
    before = Path("data.csv").read_bytes()
    failure, out, err = madgp(command)
    assert failure.startswith("madgp: ") and message in failure and "\n" not in failure
    assert not out and not err
    assert os.listdir() == ["data.csv"] and Path("data.csv").read_bytes() == before


def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_best(madgp):
    screen, terminal = pty.openpty()
    start = "import signal; signal.signal(2, signal.default_int_handler); "
    start += "from madgp.cli import main; main()"
    command = [sys.executable, "-c", start, *f"{FIT}000000 --out model.json".split()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as run:
        os.close(terminal)
        shown = b""
        while b"/5000000" not in shown:
            shown += os.read(screen, 4096)
        run.send_signal(signal.SIGINT)
        assert run.communicate()[0].startswith(b"period = ")
    os.close(screen)
    assert run.returncode == 0
    assert load("model.json").stopped_by_ == "interrupt"


def test_fitting_and_info_need_no_extra(tmp_path):
    extras = [
        "amaranth",
        "cupy",
        "dask",
        "distributed",
        "filelock",
        "platformdirs",
        "pyoperon",
        "serial",
    ]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({extras})); from madgp.cli import app\n"
        "for command in ('info', 'fit --example --generations 3'):\n"
        "    app(command.split(), standalone_mode=False)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "verilator:" in done.stdout
    assert "period = " in done.stdout
