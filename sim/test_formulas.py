"""The circuits of random formulas, against `predict`."""

import numpy as np
import pytest
from formulas import model_of, random_discriminant, random_formulas

from madgp.exports.circuit import Circuit
from madgp.exports.testbench import vectors
from madgp.exports.verilog import module
from madgp.formulas.nodes import Column, call, raised
from madgp_golden import sets
from madgp_golden.operators import Op
from madgp_hdl.verilog import TOP

EVERY_OPERATOR = [op.label for op in Op]
SETS = [pytest.param(n, marks=[pytest.mark.long] * ("published" in n)) for n in sets.NAMES]


def check(run_bench, tmp_path, model, **options):
    circuit = Circuit(model, name=TOP, **options)
    schedule = circuit.schedule
    X = vectors(circuit, max(1000 // circuit.interval, schedule.queue_rows + 200))
    lanes = circuit.port.lanes(X)[..., None].view(np.uint8)[..., : circuit.port.lane_bits // 8]
    results = np.ascontiguousarray(circuit.results(X))
    assert len(np.unique(results, axis=0)) > (2 if model.discriminant else len(X) / 2)
    np.savez(
        tmp_path / "vectors.npz",
        rows=lanes.reshape(len(X), -1),
        results=results,
        timing=[circuit.interval, schedule.latency, schedule.queue_rows],
    )
    assert run_bench(module(circuit), "formula", VECTORS=str(tmp_path / "vectors.npz")) == 6


def every_operator(name, seed):
    formulas = random_formulas(np.random.default_rng(seed), EVERY_OPERATOR, outputs=4)
    return model_of(formulas, name)


@pytest.mark.parametrize("name", SETS)
def test_every_operator_of_every_set(run_bench, tmp_path, name):
    seed = sets.NAMES.index(name)
    check(run_bench, tmp_path, every_operator(name, seed), interval=[1, 7, 16, 1, 3, 90][seed])


@pytest.mark.long
@pytest.mark.parametrize(("interval", "mad"), [(1, "soft"), (4, "soft"), (1, "agilex")])
@pytest.mark.parametrize("name", sets.NAMES)
def test_more_of_them(run_bench, tmp_path, name, interval, mad):
    seed = [sets.NAMES.index(name), interval, len(mad)]
    check(run_bench, tmp_path, every_operator(name, seed), interval=interval, mad=mad)


def test_a_classifier_of_integers_on_hard_mads(run_bench, tmp_path):
    rng = np.random.default_rng(0)
    a, b, c = (raised(Column(j), 1.0, 0.002) for j in range(3))
    features = [call("sin", call("mul", a, b)), call("tanh", c)]
    classes = random_discriminant(rng, classes=5, features=2, squares=1)
    model = model_of(features, box=[(-2048, 2047)] * 3, discriminant=classes)
    check(run_bench, tmp_path, model, inputs="int12", interval=2, mad="versal")
