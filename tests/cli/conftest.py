import sys
import warnings

import pytest

from madgp.cli import main
from madgp.examples import pendulums


@pytest.fixture
def madgp(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds data.csv. Gives its failure, output and notes."""
    monkeypatch.chdir(tmp_path)
    pendulums(300).to_csv("data.csv", index=False)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["madgp", *command.split()])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run
