"""The portable functions, the random numbers and least squares."""

import os
import subprocess
import sys

import numpy as np
import pytest

from madgp.numerics import portable, random
from madgp.numerics.compiled import on_cpu
from madgp.numerics.linear_algebra import all_groups, group_products, regressed


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("exp", -600, 600),
        ("sin", -1e4, 1e4),
        ("cos", -1e4, 1e4),
        ("tanh", -30, 30),
        ("log", 0, 9),
        ("atan", -1e4, 1e4),
    ],
)
def test_portable_functions_match_the_library(name, low, high):
    rng = np.random.default_rng(0)
    x = rng.uniform(low, high, 2000) * 10.0 ** rng.integers(-9, 1, 2000)
    function = getattr(portable, name)
    found = np.array([on_cpu(function)(value) for value in x])
    np.testing.assert_allclose(found, getattr(np, name.replace("atan", "arctan"))(x), rtol=2e-15)
    assert found[:200].tolist() == [function(value) for value in x[:200]]


def draws(seed, generation, individual, count=2000):
    stream = np.zeros(1, random.STREAM)[0]
    random.open_stream(stream, seed, generation, individual)
    return np.array([random.uniform(stream) for _ in range(count)])


def test_streams_are_uniform_and_unrelated():
    keys = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (2**32, 0, 0), (2**63 - 2, 0, 0)]
    streams = np.array([draws(*key) for key in keys])
    assert np.abs(np.corrcoef(streams) - np.eye(len(keys))).max() < 0.08
    assert np.abs(np.sort(streams) - np.linspace(0, 1, 2000)).max() < 0.05
    assert (draws(*keys[1]) == streams[1]).all()


@pytest.mark.parametrize("rows", [21, 256, 301])
def test_least_squares(rows):
    rng = np.random.default_rng(rows)
    columns, weights = rng.normal(size=(4, rows)), rng.uniform(1, 2, rows)
    A, b = (columns[:3] * np.sqrt(weights)).T, columns[3] * np.sqrt(weights)
    products = group_products(columns, weights)
    np.testing.assert_allclose(regressed(all_groups(products), 3)[:3, 3], np.linalg.lstsq(A, b)[0])


def test_compiling_is_announced_and_loading_from_the_cache_is_not(tmp_path):
    code = (
        "import gc, numpy\n"
        "from madgp.numerics import compiling, portable\n"
        "with compiling.watching_compiler(lambda done, known: print(done, end=' ')):\n"
        "    print(portable.exps(numpy.zeros(1)), gc.isenabled())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        for _ in range(2)
    )
    assert (first, second) == ("1 2 3 4 5 [1.] True\n", "[1.] True\n")
