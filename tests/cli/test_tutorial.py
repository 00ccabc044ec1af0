import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import sympy

from madgp.cli import main

ROOT = Path(__file__).parents[2]


def test_the_tutorial_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    blocks, names = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL), {}
    assert len(blocks) == 11
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else []:
            monkeypatch.setattr(sys, "argv", line.split())
            with warnings.catch_warnings(), pytest.raises(SystemExit, match="^0$"):
                main()
    shown = sympy.sympify(re.search(r"sympy\(\)\)  # (.*)", page)[1])
    assert sympy.powdenest(shown / names["model"].sympy(), force=True) == 1
    assert r"\text{period} = " in capsys.readouterr().out


@pytest.mark.long
def test_the_circuits_tutorial_runs(tmp_path):
    page = (ROOT / "docs/circuit-tutorial.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    shown = subprocess.check_output(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, text=True
    )
    promises = "2*pi*sqrt(length/gravity)", "PASS: 1000 rows", "The board equals the CPU."
    assert all(promise in shown and promise in page for promise in promises)
    assert '"interval": 1' in shown and (tmp_path / "build" / "top.bit").exists()
