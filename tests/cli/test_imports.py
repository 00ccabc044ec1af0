"""A command loads only the heavy packages that its job needs."""

import subprocess
import sys

import pytest

from madgp import M5GPClassifier

HEAVY = {"numba", "sklearn", "sympy", "matplotlib", "amaranth"}
CODE = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from madgp.cli import main
main()
"""


def run(*arguments):
    command = [sys.executable, "-c", CODE, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return HEAVY.intersection(done.stderr.split()), done.stdout


@pytest.mark.parametrize("deploy", ["exact", "same"])
def test_predict_needs_no_compiler_and_gives_the_same_bits(quick, table, tmp_path, deploy):
    X, y = table
    model = quick(deploy=deploy).fit(X, y)
    model.save(tmp_path / "m.json")
    X.to_csv(tmp_path / "rows.csv", index=False)
    loaded, output = run("predict", tmp_path / "m.json", tmp_path / "rows.csv")
    assert not loaded
    assert list(map(float, output.split()[1:])) == model.predict(X).tolist()


@pytest.mark.parametrize(("format", "needed"), [("text", ""), ("c", ""), ("latex", "sympy")])
def test_export_needs_sympy_only_for_its_own_formats(quick, rings, tmp_path, format, needed):
    quick(M5GPClassifier).fit(*rings).save(tmp_path / "m.json")
    assert run("export", tmp_path / "m.json", "--format", format)[0] == set(needed.split())


def test_fit_needs_no_scikit_learn():
    assert run("fit", "--example", "--generations", 3)[0] == {"numba"}
