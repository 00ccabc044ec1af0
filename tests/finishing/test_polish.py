import math

import numpy as np
import pytest

from madgp.data.rows import ArrayRows
from madgp.finishing.polish import Polisher
from madgp.formulas.nodes import numbers_of
from madgp.formulas.parsing import parse
from madgp.search.losses import Loss
from madgp.search.problem import Problem
from madgp.search.settings import Settings

X = np.random.default_rng(0).uniform(1, 2, (300, 3))


def polished_constants(amplitude, rate, noise):
    target = amplitude * np.sin(rate * X[:, 0]) + np.random.default_rng(2).normal(0, noise, len(X))
    start = parse(f"{amplitude * 1.0123}*sin({rate * 0.9987}*x) + 0.0123", ["x"])
    model = (
        Polisher(Problem(ArrayRows(X, target[:, None]), Settings(0)), Loss(), 0.01)
        .finish(start)
        .model
    )
    return sorted(set(numbers_of(model)) - {1.0})


@pytest.mark.parametrize("noise", [0, 0.003])
def test_constants_snap_where_the_data_cannot_tell(noise):
    assert polished_constants(0.5, 2 * math.pi, noise) == [0.5, 2 * math.pi]


def test_constants_do_not_snap_where_it_can():
    assert polished_constants(0.501, 6.28, 0) == pytest.approx([0.501, 6.28], rel=1e-7)
