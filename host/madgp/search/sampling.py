"""Which rows make a sample."""

import math

import numpy as np
from numpy.typing import NDArray

from madgp.search.random import mix


def sample_order(rows: int, count: int, seed: int) -> NDArray[np.int64]:
    """`count` distinct rows spread over the table, shuffled. It costs nothing per row left out."""
    stride = max(int(rows * 0.6180339887), 1)
    while math.gcd(stride, rows) > 1:
        stride += 1
    key = mix(mix(seed) + (seed >> 32))
    shuffled = np.argsort(mix(np.arange(count) + key), kind="stable")  # type: ignore[arg-type]
    return (shuffled * stride + key) % rows
