"""Least squares with every sum in a fixed order, which no BLAS would promise."""

import numpy as np

from madgp.numerics.arrays import Array
from madgp.numerics.compiled import on_cpu, shared
from madgp_golden.moments import GROUPS

_STRIP = 32 * GROUPS
# A column that the earlier ones explain to within this share of its norm gets no coefficient.
_LEAST_NOVELTY = 1e-13


@shared
def _add_products(columns: Array, sums: Array) -> None:
    rows = columns.shape[1]
    whole = rows - rows % GROUPS
    for start in range(0, rows, _STRIP):
        for i in range(len(columns)):
            for j in range(i + 1):
                a, b, to = columns[i, start:], columns[j, start:], sums[i, j]
                s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
                for r in range(0, min(_STRIP, whole - start), GROUPS):
                    s0, s1 = s0 + a[r] * b[r], s1 + a[r + 1] * b[r + 1]
                    s2, s3 = s2 + a[r + 2] * b[r + 2], s3 + a[r + 3] * b[r + 3]
                    s4, s5 = s4 + a[r + 4] * b[r + 4], s5 + a[r + 5] * b[r + 5]
                    s6, s7 = s6 + a[r + 6] * b[r + 6], s7 + a[r + 7] * b[r + 7]
                for group, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                    to[group] += total
                for r in range(whole, rows if start + _STRIP >= rows else 0):
                    to[r - whole] += columns[i, r] * columns[j, r]
                for group in range(GROUPS):
                    sums[j, i, group] = to[group]


def group_products(columns: Array, weights: Array | None) -> Array:
    """The weighted products of each pair of columns: columns × columns × groups of rows."""
    weighted = columns if weights is None else columns * np.sqrt(weights)
    sums = np.zeros((len(columns), len(columns), GROUPS))
    on_cpu(_add_products)(np.ascontiguousarray(weighted), sums)
    return sums


def all_groups(products: Array) -> Array:
    return np.ascontiguousarray(np.add.accumulate(products, axis=-1)[..., -1])


@shared
def _eliminate(matrix: Array, count: int, norms: Array) -> None:
    for k in range(count):
        is_novel = matrix[k, k] > _LEAST_NOVELTY * norms[k]
        inverse = 1.0 / matrix[k, k] if is_novel else 0.0
        for i in range(len(matrix)):
            ratio = matrix[i, k] * inverse
            if i != k:
                for j in range(len(matrix)):
                    matrix[i, j] -= ratio * matrix[k, j]
                matrix[i, k] = ratio
        for j in range(len(matrix)):
            matrix[k, j] *= inverse
        matrix[k, k] = -inverse


def sweep(products: Array, count: int, damping: float = 0.0) -> Array:
    """Regress the later columns on the first `count`.

    The result's upper left is minus the inverse, its upper right the coefficients, and its lower
    right the residuals' products.
    """
    matrix = products.copy()
    norms = np.diagonal(products)[:count].copy()
    matrix[range(count), range(count)] += damping * norms
    on_cpu(_eliminate)(matrix, count, norms)
    return matrix
