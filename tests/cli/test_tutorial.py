import re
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
    assert len(blocks) == 8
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
