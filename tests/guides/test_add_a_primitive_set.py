import json
import pickle
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from madgp.backends.cpu.operators import operator_function
from madgp.cli import app
from madgp.cli.sets import own_set
from madgp.errors import MadgpError
from madgp.examples import pendulums
from madgp_golden.sets import primitive_set

GUIDE = (Path(__file__).parents[2] / "docs/guides/add-a-primitive-set.md").read_text("utf-8")
RECIPES, USE = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
ERRORS, FIT, EXPORT, VERILOG = re.findall(r"^madgp (.*)", GUIDE, re.MULTILINE)


@pytest.fixture(autouse=True)
def in_a_folder_with_the_set(tmp_path, monkeypatch):
    (tmp_path / "mad06.py").write_text(RECIPES, "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def madgp(command):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def measure_errors():
    madgp(ERRORS)
    return pd.read_csv("madgp-results/errors.csv").set_index("operator")


def test_its_errors_are_measured():
    errors = measure_errors()
    assert errors["mads"].max() <= 6
    assert errors.loc["div", "largest_error"] < 2e-5
    assert errors.loc["tanh", "largest_error"] < 0.03


def test_the_example_meets_its_own_assertions():
    assert "assert " in USE
    exec(USE, {})


def test_every_command_takes_the_file():
    pendulums(40).to_csv("data.csv", index=False)
    assert madgp(FIT).startswith("period = ")
    assert json.loads(madgp(EXPORT))["primitives"] == "mad06"
    assert "mad06, deployed as same" in madgp("info model.json --primitives mad06.py")
    assert len(madgp("predict model.json data.csv --primitives mad06.py").splitlines()) == 41
    with pytest.raises(MadgpError, match="lacks: pass that set"):
        madgp("predict model.json data.csv")
    compare = "compare data.csv --target period --generations 1 --operands 100 --seeds 1"
    assert "Every bit agrees" in madgp(f"{compare} --primitives mad06.py")
    assert "mad06, largest error" in madgp(f"{compare} --primitives mad06.py,exact")
    madgp(VERILOG)
    assert "module madgp" in Path("rtl/madgp.v").read_text()


def test_a_saved_model_cannot_have_a_file_run():
    madgp("fit --example --generations 1 --out model.json")
    saved = Path("model.json")
    saved.write_text(saved.read_text().replace('"mad10"', '"mad06.py"'))
    with pytest.raises(MadgpError, match="unknown primitives 'mad06.py'"):
        madgp("export model.json --format image")


def test_a_copy_of_a_set_shares_its_compiled_code():
    own = own_set(Path("mad06.py"))
    assert operator_function(pickle.loads(pickle.dumps(own))) is operator_function(own)
    assert own != primitive_set("mad04-published")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("div(steps=2)", "div(steps=3)", "div uses 7 MADs, over mad06's budget of 6"),
        ("PRIMITIVES =", "MINE =", "assign a PrimitiveSet to PRIMITIVES"),
        ('"mad06"', '"mad10"', "rename it"),
        ("parts.total_tanh", "part.total_tanh", "mad06.py failed with NameError"),
    ],
)
def test_a_mistake_gets_a_message(old, new, message):
    Path("mad06.py").write_text(RECIPES.replace(old, new), "utf-8")
    with pytest.raises(MadgpError, match=message):
        measure_errors()
