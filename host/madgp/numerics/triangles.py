"""Least squares by orthogonal factors, which keep twice the digits that products of columns do.

A *triangle* R stands for any columns A with RᵀR = AᵀA. That matters for a column such as a date,
which is nearly a multiple of the intercept's.
"""

import math

import numpy as np

from madgp.numerics.arrays import Array
from madgp.numerics.compiled import on_cpu, shared

DEPENDENT = 1e-24  # the share of its squared norm that a column must have to itself


@shared
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for r in range(len(a)):
        total += a[r] * b[r]
    return total


@shared
def _factor(columns: Array, floors: Array, triangle: Array) -> None:
    for k in range(len(columns)):
        floors[k] = DEPENDENT * _dot(columns[k], columns[k]) if k + 1 < len(columns) else 0.0
    for k in range(len(columns)):
        own, squares = columns[k], _dot(columns[k], columns[k])
        if not squares <= floors[k] < math.inf:  # an overflow must show in the result
            triangle[k, k] = norm = math.sqrt(squares)
            for j in range(k + 1, len(columns)):
                other = columns[j]
                triangle[k, j] = _dot(own, other) / norm
                ratio = triangle[k, j] / norm
                for r in range(len(own)):
                    other[r] -= ratio * own[r]


def triangle_of(columns: Array) -> Array:
    """From columns × rows, by Gram-Schmidt. One that depends on earlier ones has a row of zeros."""
    triangle = np.zeros((len(columns), len(columns)))
    on_cpu(_factor)(np.array(columns, order="C"), np.empty(len(columns)), triangle)
    return triangle


def solved(triangle: Array, sides: Array) -> Array:
    """Of R·x = each column of `sides`, with 0 for each dependent column of R."""
    rest, solution = sides.copy(), np.zeros_like(sides)
    with np.errstate(all="ignore"):
        for k in np.flatnonzero(np.diagonal(triangle))[::-1].tolist():
            solution[k] = rest[k] / triangle[k, k]
            rest[:k] -= triangle[:k, k, None] * solution[k]
    return solution
