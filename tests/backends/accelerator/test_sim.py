import signal

import numpy as np
import pytest

from madgp import M5GPRegressor
from madgp.backends import open_backend
from madgp.backends.accelerator.inspection import inspect
from madgp.errors import MadgpError
from madgp.formulas.assembler import each_operator
from madgp_golden import sets
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.sets import primitive_set

EACH_OPERATOR = each_operator()


def values(backend, name, table):
    with open_backend(backend, primitive_set(name)) as device:
        device.load(table)
        return device.values(EACH_OPERATOR).view(np.uint32)


@pytest.mark.parametrize("name", sets.NAMES)
def test_every_operator_has_goldens_bits(name, operand_count):
    table = sample_operands(operand_count + 3, seed=0)
    wrong = values("sim", name, table) != values("golden", name, table)
    assert wrong.sum(axis=1).tolist() == [0] * len(Op)


def test_one_seed_gives_one_model_on_the_cpu_and_on_one_and_four_cores():
    X = np.random.default_rng(0).uniform(1, 3, (300, 3))
    y = X[:, 0] / X[:, 1] + np.sin(2 * X[:, 2]) ** 3
    settings = {"primitives": "mad04", "population_size": 8, "generations": 3, "random_state": 0}
    models = [M5GPRegressor(backend=b, **settings).fit(X, y) for b in ("cpu", "sim", "sim:4")]
    assert len({(str(model.sympy()), model.predict(X).tobytes()) for model in models}) == 1


def test_the_back_end_works_on_after_ctrl_c_in_a_long_command():
    table = sample_operands(20_000, seed=0)
    with open_backend("sim", primitive_set("mad04")) as device:
        device.load(table)
        wanted = device.values(EACH_OPERATOR)
        handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
            device.values(np.tile(EACH_OPERATOR, (50, 1)))
        signal.signal(signal.SIGVTALRM, handler)
        assert device.values(EACH_OPERATOR).tobytes() == wanted.tobytes()


def test_the_self_test_describes_the_accelerator():
    facts = dict(inspect("sim:4", primitive_set("mad04")))
    assert facts["cores"].startswith("4,") and facts["link"].startswith("0 commands")


@pytest.mark.parametrize("name", ["sim:", "sim:0", "sim:-1", "sim:65", "sim:two"])
def test_a_bad_count_of_cores_is_refused(name):
    with pytest.raises(MadgpError, match="use sim:1 to sim:64"):
        open_backend(name, primitive_set("mad04"))


def test_exact_primitives_are_refused():
    with pytest.raises(MadgpError, match="no 'exact' primitives"):
        open_backend("sim", "exact")


def test_a_missing_verilator_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.delenv("MADGP_VERILATOR", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    with pytest.raises(MadgpError, match="needs Verilator 5: install it with `conda"):
        open_backend("sim", primitive_set("mad04"))
    monkeypatch.setenv("MADGP_VERILATOR", str(tmp_path / "absent"))
    with pytest.raises(MadgpError, match="absent', which is not a program"):
        open_backend("sim", primitive_set("mad04"))
