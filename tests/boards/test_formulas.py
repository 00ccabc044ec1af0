"""A formula on a board: its files, and `madgp predict` against `madgp emulate --model`."""

import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from formulas import model_of
from typer.testing import CliRunner

from madgp import load
from madgp.backends.accelerator.fpga import open_port
from madgp.backends.accelerator.toolchain import find_verilator
from madgp.cli import app
from madgp.errors import DeviceError, MadgpError
from madgp.exports.circuit import Circuit
from madgp.exports.deployed import Deployed
from madgp.formulas.nodes import Column

FORMATS = Path(__file__).parents[1] / "models" / "formats"
PENDULUM = FORMATS / "model-1.json"
SMALL = "--board ulx3s-25f --model"


def madgp(arguments, *more):
    return CliRunner().invoke(app, [*arguments.split(), *map(str, more)], catch_exceptions=False)


@contextmanager
def emulated(model):
    with subprocess.Popen(
        [sys.executable, "-m", "madgp", "emulate", *SMALL.split(), model],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


class Lossy:
    """Loses every third request, and gives each reply again before the next."""

    def __init__(self, link):
        self.name, self._link = link.name, link
        self.requests, self._last, self._again = 0, None, None

    def send(self, packet):
        self.requests += 1
        self._again = self._last
        if self.requests % 3:
            self._link.send(packet)

    def receive(self, seconds):
        if self._again:
            self._again = None
        else:
            self._last = self._link.receive(seconds) if self.requests % 3 else None
        return self._last


@pytest.mark.parametrize(
    "name",
    ["transformer-terms-same", pytest.param("classifier-terms-same", marks=pytest.mark.long)],
)
def test_a_board_predicts_what_the_cpu_does(tmp_path, name):
    path, table = FORMATS / f"model-1-{name}.json", tmp_path / "rows.csv"
    rows = pd.read_csv(FORMATS / "rows.csv").sample(700, replace=True, random_state=0)
    rows.assign(a=rows.a * np.linspace(0.5, 2, len(rows))).to_csv(table, index=False)
    wanted = madgp("predict", path, table).stdout
    with emulated(path) as port:
        assert madgp(f"predict --backend fpga:{port}", path, table).stdout == wanted
        assert len(wanted.splitlines()) == 701
        with pytest.raises(DeviceError, match="holds another formula"):
            madgp(f"predict --backend fpga:{port} --pick 0", path, table)

        circuit = Circuit(load(path).model_)
        X = circuit.training_like(1000)
        with closing(open_port(port)) as link:
            found = Deployed(lossy := Lossy(link), circuit.model).results(X, pd.RangeIndex(len(X)))
        assert (found == circuit.results(X)).all() and lossy.requests > 4


class Echo:
    """A board whose formula is its one column."""

    name = "the board"

    def __init__(self, circuit):
        self._label = circuit.label.encode()

    def send(self, request):
        self._reply = request[4:] + self._label.tobytes() + request[:4]

    def receive(self, seconds):
        return self._reply


def test_cells_that_the_port_cannot_carry_are_named():
    model, rows = model_of([Column(0)], box=[(30_000, 30_050)]), pd.Index([2, 3])
    X = np.array([[30_001], [30_001.0001]])
    with pytest.warns(UserWarning, match="'x0' has 30001.0001 in row 3, .* rounded cells"):
        Deployed(Echo(Circuit(model)), model).results(X, rows)
    with pytest.raises(MadgpError, match="row 3, which the board's int16 cannot hold"):
        Deployed(Echo(Circuit(model, inputs="int16")), model).results(X, rows)


def test_a_port_that_holds_no_formula_is_an_error():
    sent = []
    loop = SimpleNamespace(name="the loop", send=sent.append, receive=lambda _: sent[-1])
    with pytest.raises(DeviceError, match="madgp build --model"):
        Deployed(loop, model_of([Column(0)])).results(np.ones((1, 3)), pd.RangeIndex(1))


def test_a_formula_shares_its_mads_until_it_fits(tmp_path):
    note = madgp(f"verilog {SMALL}", PENDULUM, "--out", tmp_path).stderr
    assert "every clock" not in note and "A row every" in note
    lint = [find_verilator(), "--lint-only", *sorted(tmp_path.glob("*.v"))]
    assert subprocess.run(lint, capture_output=True).stderr == b""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"build --interval 1 {SMALL}", r"multipliers of 28 usable\): --interval \d would fit"),
        (f"build --cores 2 {SMALL}", "a formula has no cores"),
        (f"build --inputs int8 {SMALL}", "fit on the converter's own counts"),
        (f"verilog --mad versal {SMALL}", "no board has hard MADs"),
        ("build --board generic --model", "use `madgp export --format verilog`"),
        ("build --board arty-a7-100 --model", "needs its vendor's tools"),
        ("build --interval 2 --board", "add --model"),
    ],
)
def test_what_cannot_be_made_is_an_error_that_writes_nothing(tmp_path, arguments, message):
    with pytest.raises(MadgpError, match=message):
        madgp(arguments, PENDULUM, "--out", tmp_path / "made")
    assert not (tmp_path / "made").exists()


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "options", "interval"),
    [
        ("", "--primitives mad04", 1),
        ("", "--interval 17", 17),
        ("-same", "", 1),
        ("-classifier-terms-same", "", 5),
        ("-regressor-paper-same", "", 6),
    ],
)
def test_it_closes_at_100_mhz_and_the_estimate_holds(tmp_path, name, options, interval):
    model = FORMATS / f"model-1{name}.json"
    report = json.loads(
        madgp(f"build --clock 100 {options} {SMALL}", model, "--out", tmp_path).stdout
    )
    print(report)
    assert report["fmax_mhz"] >= 100 and report["interval"] == interval
    assert report["estimated_luts"] == pytest.approx(report["luts"], rel=0.15)
    assert (tmp_path / "top.bit").stat().st_size > 50_000
