import numpy as np
import pytest

from madgp.data.outliers import Screen
from madgp.data.rows import Block
from madgp.data.sampling import sample_order


def test_samples_hold_distinct_rows():
    for rows in (1, 2, 10, 1024, 99_991):
        order = sample_order(rows, min(rows, 5000), seed=rows)
        assert len(set(order.tolist())) == min(rows, 5000)
        assert order.min() >= 0
        assert order.max() < rows


def suspects(table):
    block = Block(table[:, :-1], table[:, -1:], None)
    return Screen.of(block).sides(block).any(axis=1).sum()


def test_heavy_tails_are_not_suspect():
    assert suspects(np.random.default_rng(4).lognormal(0, 1.5, (5000, 3))) <= 1


@pytest.mark.parametrize(
    ("far_values", "count"),
    [
        ([9e3, 7e3], 2),
        ([-999] * 5, 5),
        ([-999] * 150 + [999] * 20, 170),
        ([90, 91, 92], 3),
        ([90, 91, 92, 93, 94, 95], 0),
    ],
)
def test_only_isolated_or_marker_values_are_suspect(far_values, count):
    table = np.random.default_rng(5).normal(size=(2000, 2))
    table[: len(far_values), 1] = far_values
    assert suspects(table) == count
