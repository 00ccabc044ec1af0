"""From Python 3.12 on, `sum` compensates for the rounding of floats. No result may show that."""

import builtins
import math
import operator
import sys
from functools import reduce

import numpy as np
import pytest

from madgp import M5GPClassifier, M5GPRegressor, M5GPTransformer

RNG = np.random.default_rng(0)
# Offsets and scales that differ by decades give the formulas constants that are hard to add.
X = RNG.uniform(1, 3, (150, 4)) * [0.003, 1, 70, 1e4] + [0, 1e3, -140, 0]
Y = X[:, 0] * X[:, 2] / X[:, 3] * 1e5 + np.sin(X[:, 1]) + 0.1 * RNG.normal(size=len(X))
WEIGHTS = RNG.uniform(0.5, 2, len(X))
CASES = {
    "default": (M5GPRegressor, {}, Y),
    "decades": (M5GPRegressor, {}, np.exp(4 * Y / Y.std())),
    "targets": (M5GPRegressor, {}, np.column_stack([Y, X[:, 1] * X[:, 3]])),
    "float32": (M5GPRegressor, {"deploy": "same"}, Y),
    "paper": (M5GPRegressor, {"search": "paper"}, Y),
    "classes": (M5GPClassifier, {"class_weight": "balanced"}, np.digitize(Y, np.sort(Y)[30::70])),
    "features": (M5GPTransformer, {}, Y),
}


def in_order(values, /, start=0):
    return reduce(operator.add, values, start)


def compensated(values, /, start=0):
    values = [start, *values]
    total = reduce(operator.add, values)
    is_affected = {*map(type, values)} <= {int, bool, float} and type(total) is float
    return math.fsum(values) if is_affected and math.isfinite(total) else total


def results(case):
    kind, settings, y = CASES[case]
    fitted = kind(generations=12, population_size=32, random_state=0, **settings)
    fitted.fit(X, y, sample_weight=WEIGHTS)
    outputs = fitted.transform(X) if kind is M5GPTransformer else fitted.predict(X)
    return outputs.tobytes(), fitted.front_.to_csv(), fitted.export("python"), fitted.export("c")


def test_the_two_stand_ins_differ_and_this_python_is_like_one():
    found = [add([0.1] * 10) for add in (in_order, compensated)]
    assert found == [0.9999999999999999, 1.0] and sum([0.1] * 10) in found


@pytest.mark.parametrize("case", CASES)
def test_one_seed_gives_one_model_with_either_sum(case, monkeypatch):
    wanted = results(case)  # and Numba has then compiled all, with the `sum` that it knows
    for add in (in_order, compensated):
        monkeypatch.setattr(builtins, "sum", add)
        assert results(case) == wanted, add.__name__


@pytest.mark.parametrize("case", CASES)
def test_madgp_never_gives_sum_a_python_float(case, monkeypatch):
    """Finds such a call even where these rows' results happen to round alike."""
    callers = set()

    def watching(values, /, start=0):
        values, caller = list(values), sys._getframe(1)
        if caller.f_globals["__name__"].startswith("madgp") and float in map(type, values):
            callers.add(f"{caller.f_code.co_filename}:{caller.f_lineno}")
        return in_order(values, start)

    results(case)
    monkeypatch.setattr(builtins, "sum", watching)
    results(case)
    assert not callers
