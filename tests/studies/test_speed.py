import sys
from collections import Counter

import numpy as np
import pytest
from typer.testing import CliRunner

from madgp.cli import app
from madgp.formulas.assembler import assemble
from madgp.formulas.nodes import Function, walk
from madgp.formulas.nodes import values as true_values
from madgp.studies.benchmarks import operon
from madgp.studies.benchmarks.speed import MIX, Workload

SMALL = ["bench", "--rows", "100", "--formulas", "3", "--rounds", "1"]


def test_the_operations_counted_are_those_run_and_each_operator_has_its_share():
    workload = Workload.random(len(MIX), 30)
    assert workload.operations == len(assemble(workload.formulas)) * 30
    nodes = (node for formula in workload.formulas for node in walk(formula))
    assert Counter(n.name for n in nodes if isinstance(n, Function)) == {op.label: 24 for op in MIX}


@pytest.mark.usefixtures("pyoperon")
def test_operon_evaluates_the_same_formulas():
    workload = Workload.random(8, 100, seed=1)
    wanted = true_values(workload.formulas, workload.table.T.astype(float)).T
    found = operon.evaluator(workload.formulas, workload.table)()
    np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.usefixtures("pyoperon")
def test_bench_sets_the_cpu_beside_operon():
    result = CliRunner().invoke(app, SMALL)
    assert result.exit_code == 0
    assert "times pyoperon" in result.stdout and "cpu, mad10" in result.stdout


def test_a_missing_operon_is_reported_and_the_rest_runs(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyoperon", None)
    result = CliRunner().invoke(app, SMALL)
    assert result.exit_code == 0
    assert "pip install pyoperon" in result.stderr
    assert "cpu, mad10" in result.stdout and "pyoperon" not in result.stdout
