"""The portable functions, the random numbers and the intervals."""

import numpy as np
import pytest

from madgp.numerics import portable, random
from madgp.numerics.compiled import on_cpu
from madgp.search import genes
from madgp.search.intervals import bound
from madgp_golden.operators import Op
from madgp_golden.program import operand


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("exp", -600, 600), ("sin", -1e4, 1e4), ("cos", -1e4, 1e4), ("tanh", -30, 30), ("log", 0, 9)],
)
def test_portable_functions_match_the_library(name, low, high):
    rng = np.random.default_rng(0)
    x = rng.uniform(low, high, 2000) * 10.0 ** rng.integers(-9, 1, 2000)
    function = getattr(portable, name)
    found = np.array([on_cpu(function)(value) for value in x])
    np.testing.assert_allclose(found, getattr(np, name)(x), rtol=2e-15)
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


@pytest.mark.parametrize(
    "gene",
    [operand(genes.OPERATOR, op) for op in Op] + [genes.power_gene(k) for k in (-2, -1, 2, 3)],
)
def test_an_interval_holds_every_value_and_little_else(gene):
    rng = np.random.default_rng(1)
    safe = 0
    for a, b in np.sort(rng.uniform(-3, 6, (40, 2, 2))):
        low, high = bound(gene, *a, *b, 1e30)
        if low <= high:
            safe += 1
            xs, ys = np.linspace(*a, 60), [*b, np.clip(0, *b)]
            values = [genes.apply(gene, x, y) for x in xs for y in ys]
            assert low - 1e-12 <= min(values) < low + 0.1
            assert high - 0.1 < max(values) <= high + 1e-12
    assert safe > 10


@pytest.mark.parametrize("gene", [genes.DIV, genes.LOG, genes.SQRT, genes.power_gene(-1)])
def test_a_pole_or_a_domain_error_is_unsafe(gene):
    low, high = bound(gene, -1.0, 1.0, -1.0, 1.0, 1e30)
    assert low > high
