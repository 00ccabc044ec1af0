"""Fitted formulas print as a person would write them."""

import re

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPTransformer

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (200, 3)), columns=["a", "b", "c"])


@pytest.fixture
def printed(quick):
    def fit(X, y, **parameters):
        model = quick(generations=150, population_size=None, validate=False, **parameters).fit(X, y)
        return model.front_["formula"][model.chosen_]

    return fit


@pytest.mark.parametrize(
    "scales",
    [
        (1, 1, 1),
        (1e7, 1, 1),
        (1e30, 1e-30, 1),
        (1e30, 1e30, 1e-30),
        (1e200, 1e-200, 1e-200),
        (1e-200, 1, 1),
    ],
    ids=str,
)
def test_no_internal_scale_shows(printed, scales):
    rows = X * scales
    assert printed(rows, np.sqrt(rows.a * rows.b / rows.c)) == "sqrt(a*b/c)"


@pytest.mark.parametrize("scale", [1, 1e7, 1e30, 1e-30, 1e200, 1e-200])
def test_nor_with_several_targets_or_in_features(printed, scale):
    rows = X * [scale, 1, 1]
    targets = np.column_stack([rows.a * rows.b, rows.a / rows.c])
    assert printed(rows, targets) == "a*b; a/c"
    assert printed(rows, rows.a * rows.b / rows.c, kind=M5GPTransformer) == "a*b/c"


def test_a_power_is_no_exponential_of_a_logarithm(printed):
    assert printed(X, X.a**X.b) == "a**b"


def test_a_magnitude_is_no_root_of_a_square(printed):
    assert printed(X - 2, np.abs(X.a - 2)) == "abs(a)"


def test_no_large_parts_cancel(printed):
    mass = 50 * X[["a"]].rename(columns={"a": "mass"})
    text = printed(mass, 0.00099 * mass.mass**2 + 2 * mass.mass)
    assert text == "0.00099*mass**2 + 2*mass"


@pytest.mark.parametrize("search", ["terms", "paper"])
def test_there_is_no_dust(quick, search):
    for y, wanted in ((X.a, "a"), (2.5 * X.b - 79.8, "5*b/2 - 79.8")):
        model = quick(search=search, max_size=32, validate=False).fit(X, y)
        assert model.front_["formula"][model.chosen_] == wanted
        assert not re.search(r"e-1\d|9{7}|0{7}", " ".join(model.front_["formula"]))
