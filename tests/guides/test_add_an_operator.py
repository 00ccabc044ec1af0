import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ("host", "golden")
GUIDE = (ROOT / "docs/guides/add-an-operator.md").read_text("utf-8")
PROGRAM, RECIPE, FIT = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
EDITS = re.findall(r"^--- (\S+)\n((?:(?!--- )[-+ ].*\n)+)", GUIDE, re.MULTILINE)
CHECK = f"""
import pytest
tests = [{str(ROOT / "tests/formulas/test_operators.py")!r}, "-k", "sinh or floor or opcode"]
raise SystemExit(pytest.main([*tests, "-o", "pythonpath=", "-p", "no:cacheprovider"]))
"""


def test_a_recipe_takes_three_files_and_a_program_one():
    program = GUIDE[: GUIDE.index("## The entry")]
    assert len({name for name, _ in EDITS}) == 3 and program.count("\n--- ") == 1


# The fit compiles the whole search anew.
@pytest.mark.parametrize(
    "example",
    [PROGRAM + RECIPE + CHECK, pytest.param(FIT, marks=pytest.mark.long)],
    ids=["evaluate", "fit"],
)
def test_the_edits_apply_and_the_example_meets_its_own_assertions(tmp_path, example):
    for name in PACKAGES:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    assert len(EDITS) == GUIDE.count("\n--- ")
    for name, edit in EDITS:
        old, new = (
            "\n".join(line[1:] for line in edit.splitlines() if line[0] != dropped)
            for dropped in "+-"
        )
        source = (tmp_path / name).read_text("utf-8")
        assert source.count(old) == 1, f"the guide no longer fits {name}: {old}"
        (tmp_path / name).write_text(source.replace(old, new), "utf-8")
    path = os.pathsep.join(str(tmp_path / name) for name in PACKAGES)
    environment = os.environ | {"PYTHONPATH": path}
    subprocess.run([sys.executable, "-c", example], env=environment, cwd=tmp_path, check=True)
