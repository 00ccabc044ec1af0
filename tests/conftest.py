"""Fixtures import what they need themselves, since `pytest -m gpu` runs on a bare machine."""

import numpy as np
import pytest


def pytest_addoption(parser):
    parser.addoption("--operands", type=int, default=100_000, help="operands per operator and set")


@pytest.fixture
def operand_count(request):
    return request.config.getoption("--operands")


@pytest.fixture
def quick():
    """An estimator with a small budget and a fixed seed."""
    from madgp import M5GPRegressor

    def make(kind=M5GPRegressor, **parameters):
        return kind(**{"generations": 8, "population_size": 32, "random_state": 0} | parameters)

    return make


@pytest.fixture
def table():
    import pandas as pd

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (300, 3)), columns=["a", "b", "c"])
    return X, (X.a * X.b + np.sin(2 * X.c) + rng.normal(0, 0.05, len(X))).rename("y")


@pytest.fixture
def rings():
    """Three classes that no straight line separates."""
    import pandas as pd

    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (600, 3)), columns=["a", "b", "c"])
    return X, np.array(["core", "mantle", "crust"])[np.digitize(X.a**2 + X.b**2, [0.4, 0.8])]


@pytest.fixture
def classifier(quick, rings):
    from madgp import M5GPClassifier

    return quick(M5GPClassifier, generations=15).fit(*rings)


@pytest.fixture
def formula_values():
    """A SymPy expression on a DataFrame's rows."""
    import sympy

    def values(formula, X):
        symbols = sorted(formula.free_symbols, key=str)
        function = sympy.lambdify(symbols, formula, "numpy", dummify=True)
        with np.errstate(all="ignore"):
            result = function(*(X[symbol.name].to_numpy(float) for symbol in symbols))
        return np.broadcast_to(np.asarray(result, float), len(X))

    return values


@pytest.fixture
def random_term():
    """Draws a formula of three columns from the operators that have an opcode."""
    from madgp.formulas.nodes import Column, call
    from madgp_golden.operators import Op

    def draw(rng, depth):
        if depth == 0 or rng.random() < 0.2:
            return Column(int(rng.integers(3))) if rng.random() < 0.7 else rng.normal()
        op = Op(rng.integers(len(Op)))
        return call(op.label, *(draw(rng, depth - 1) for _ in range(op.arity)))

    return draw
