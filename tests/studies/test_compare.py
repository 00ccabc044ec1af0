import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from madgp import backends
from madgp.backends.golden import GoldenBackend
from madgp.cli import app
from madgp.errors import MadgpError
from madgp_golden import program, sets
from madgp_golden.operators import Op
from madgp_golden.recipe import PrimitiveSet
from madgp_golden.sets import mad10

ODD_CELL = 1.625


@pytest.fixture
def compare(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (40, 2)), columns=["mass", "v"])
    table.loc[16, "v"] = ODD_CELL
    table.assign(y=table.mass * np.sin(table.v) ** 2).to_csv(tmp_path / "data.csv", index=False)
    fixed = ["compare", str(tmp_path / "data.csv"), "--target", "y", "--operands", "500"]
    fixed += ["--generations", "3", "--population-size", "8"]
    return lambda *options: CliRunner().invoke(app, [*fixed, *map(str, options)])


def plant(monkeypatch, faulty):
    def open_backend(name, primitives, real=backends.open_backend):
        return faulty if name == "faulty" else real(name, primitives)

    monkeypatch.setattr(backends, "open_backend", open_backend)


def with_sine(function):
    return GoldenBackend(PrimitiveSet("faulty", 10, mad10.FUNCTIONS | {Op.SIN: function}))


@pytest.mark.parametrize("search", [[], ["--configuration", 9]])
def test_back_ends_that_agree_exit_with_0(compare, search):
    result = compare("--backends", "cpu,golden", *search)
    assert result.exit_code == 0 and result.stdout.count("| same") == len(Op) + 1
    assert result.stdout.endswith("Every bit agrees.\n")


def test_a_wrong_operator_is_named(compare, monkeypatch):
    plant(monkeypatch, with_sine(lambda x: mad10.FUNCTIONS[Op.SIN](x) | 1))
    result = compare("--backends", "cpu,golden,faulty")
    assert result.exit_code == 1 and result.stdout.endswith("Not as cpu: faulty.\n")
    assert re.findall(r"\| (\w+) +\| same +\| \d+ differ", result.stdout) == ["sin"]


@pytest.mark.parametrize("search", [[], ["--configuration", 2]])
def test_a_fault_on_one_row_is_traced_to_its_generation_term_and_row(compare, search, monkeypatch):
    class Faulty(GoldenBackend):
        def values(self, code):
            columns = super().values(code)
            if len(self._table) > 2 and (code[:, program.OP] == Op.SIN).any():
                columns[2:, self._table[1] == ODD_CELL] *= 1.5
            return columns

    plant(monkeypatch, Faulty(sets.primitive_set("mad10")))
    result = compare("--backends", "cpu,faulty", *search)
    assert result.exit_code == 1 and result.stdout.count("| same") == len(Op)
    assert re.search(r"in generation 1, the term \w+\(.*(mass|v).* on row 17 is", result.stdout)


def test_wrong_moments_are_told_from_wrong_values(compare, monkeypatch):
    class Faulty(GoldenBackend):
        def moments(self, batch):
            super().moments(batch)
            batch.moments[3, 4, 5] += 1

    plant(monkeypatch, Faulty(sets.primitive_set("mad10")))
    result = compare("--backends", "cpu,faulty", "--configuration", 2)
    assert re.search("in generation 1, the moment of .* differs in group 5", result.stdout)


def test_beside_exact_it_reports_errors_and_r2_and_plots(compare, tmp_path):
    options = ["--primitives", "mad04-published,exact", "--configuration", 2, "--seeds", 2]
    result = compare(*options, "--plot", tmp_path / "plot.png")
    assert result.exit_code == 0, result.exception
    largest = dict(re.findall(r"\| (add|sin) +\| \S+ +\| (\S+)", result.stdout))
    assert float(largest["add"]) == 0 and float(largest["sin"]) == pytest.approx(0.056, abs=0.001)
    assert re.search(r"\| exact +\| \S+ +\| \+0\.000000", result.stdout)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--backends", "cpu"], "name two back ends"),
        (["--backends", "cpu,exact"], "--primitives mad04,exact"),
        (["--backends", "cpu,tpu"], "unknown back end 'tpu'"),
        (["--primitives", "mad04,mad10"], "beside exact"),
        (["--configuration", 0], "choose from 1 to 12"),
    ],
)
def test_bad_options_get_a_message(compare, options, message):
    error = compare(*options).exception
    assert isinstance(error, MadgpError) and message in str(error)
