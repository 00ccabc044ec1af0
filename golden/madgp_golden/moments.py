"""Ranges and exact moments: what a back end reports about a program's columns.

Each column is scaled to signed 18-bit integers, and the products of each pair of columns are summed
over each group of rows. Integer sums are exact, so no order of adding can change them. A column's
plain sum is its product with a column of ones. Row r of a table is in group r mod `GROUPS`.

The scalar functions here are plain enough for Numba, so that compiled code uses these very ones.
"""

import math

import numpy as np
from numpy.typing import NDArray

GROUPS = 8
BITS = 18
LARGEST_LEVEL = 2 ** (BITS - 1) - 1
MAX_ROWS = GROUPS * 2**28  # keeps every sum of a group inside an int64


def pair_index(i: int, j: int) -> int:
    """Where the moment of columns i ≥ j stands. n columns have `pair_index(n, 0)` pairs."""
    return i * (i + 1) // 2 + j


def core_share(cores: int, rows: int) -> int:
    """The rows that each core takes: a whole count for every group."""
    return -(-rows // (cores * GROUPS)) * GROUPS


def choose_scale(low: float, high: float, centred: bool) -> tuple[int, int]:
    """The shift and offset that spread a column's range over the 18 bits. Takes float64s.

    The shift is within ±126, and any value of the range times 2**shift is within ±2**30.
    """
    centre = 0.5 * (low + high) if centred else 0.0
    # The margin covers the two roundings. The floor stops at what a float32 can resolve.
    reach = max(high - centre, centre - low) * (1.0 + 2.0**-15)
    reach = max(reach, max(-low, high) * 2.0**-13)
    shift = min(BITS - 1 - math.frexp(reach)[1], 126)
    return shift, int(math.floor(math.ldexp(centre, shift)))


def ranges(columns: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    return columns.min(axis=1), columns.max(axis=1)


def quantise(
    columns: NDArray[np.float32], shifts: NDArray[np.int32], offsets: NDArray[np.int32]
) -> NDArray[np.int64]:
    """Each value times 2**shift, rounded to nearest even, less the offset."""
    levels = np.rint(np.ldexp(columns.astype(np.float64), shifts[:, None])) - offsets[:, None]
    if (np.abs(levels) > LARGEST_LEVEL).any():
        raise ValueError(f"a column does not fit {BITS} bits: its scale must come from its range")
    return levels.astype(np.int64)


def moments(levels: NDArray[np.int64]) -> NDArray[np.int64]:
    """The product sums of quantised columns, pairs × groups."""
    lower = np.tril_indices(len(levels))
    groups = (levels[:, group::GROUPS] for group in range(GROUPS))
    return np.stack([(rows @ rows.T)[lower] for rows in groups], axis=1)
