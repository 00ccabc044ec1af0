"""Sums of products and their eliminations, in a fixed order, which no BLAS would promise."""

from collections.abc import Callable, Iterator

import numpy as np

from madgp.numerics.arrays import Array
from madgp.numerics.compiled import on_cpu, shared
from madgp.numerics.team import barrier, spread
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
    with np.errstate(over="ignore"):  # callers reject what has overflowed
        return np.ascontiguousarray(np.add.accumulate(products, axis=-1)[..., -1])


@shared
def sweep(matrix: Array, k: int, size: int, pivot: Array) -> None:
    """Take column k into a regression of all the others, or out of it if it is in.

    Among the columns that are in, the matrix holds minus the inverse of their products; between
    those and the rest, the coefficients; and among the rest, the products of the residuals.
    """
    inverse = 1.0 / matrix[k, k]
    for j in spread(0, size):
        pivot[j] = matrix[k, j]
    barrier()
    for i in range(size):
        ratio, row = pivot[i] * inverse, matrix[i]
        for j in spread(0, size):
            row[j] -= ratio * pivot[j]
    barrier()
    for j in spread(0, size):
        matrix[k, j] = matrix[j, k] = -inverse if j == k else pivot[j] * abs(inverse)
    barrier()


@shared
def _sweep_novel(matrix: Array, norms: Array, pivot: Array) -> None:
    for k in range(len(norms)):
        if matrix[k, k] > _LEAST_NOVELTY * norms[k]:
            sweep(matrix, k, len(matrix), pivot)
        else:
            for j in range(len(matrix)):
                matrix[k, j] = matrix[j, k] = 0.0


def regressed(products: Array, count: int, damping: float = 0.0) -> Array:
    """With the first `count` columns swept."""
    matrix, norms = products.copy(), np.diagonal(products)[:count].copy()
    with np.errstate(over="ignore"):  # a step that is not finite is then rejected
        matrix[range(count), range(count)] += damping * norms
    on_cpu(_sweep_novel)(matrix, norms, np.empty(len(matrix)))
    return matrix


@shared
def _add_each_stacks_products(stacks: Array, sums: Array) -> None:
    for k in range(len(stacks)):
        _add_products(stacks[k], sums[k])


def batch_products(stacks: Array) -> Array:
    """For each stack of columns × rows, their products: infinite if any overflows."""
    sums = np.zeros((len(stacks), stacks.shape[1], stacks.shape[1], GROUPS))
    on_cpu(_add_each_stacks_products)(np.ascontiguousarray(stacks), sums)
    with np.errstate(invalid="ignore"):
        products = all_groups(sums)
    products[~np.isfinite(products).all(axis=(1, 2))] = np.inf
    return products


@shared
def _sweep_each(matrices: Array, norms: Array, pivot: Array) -> None:
    for k in range(len(matrices)):
        _sweep_novel(matrices[k], norms[k], pivot)


def batch_steps(products: Array, dampings: Array) -> tuple[Array, Array]:
    """For each matrix, the last column's coefficients on the others, and the squares left."""
    matrices, own = products.copy(), range(products.shape[1] - 1)
    norms = np.ascontiguousarray(matrices[:, own, own])
    with np.errstate(all="ignore"):
        matrices[:, own, own] += dampings[:, None] * norms
    on_cpu(_sweep_each)(matrices, norms, np.empty(products.shape[1]))
    return np.nan_to_num(matrices[:, :-1, -1]), np.nan_to_num(
        matrices[:, -1, -1], nan=np.inf, posinf=np.inf
    )


def hold_at_zero(matrix: Array, k: int) -> None:
    """Take a swept column out for good."""
    on_cpu(sweep)(matrix, k, len(matrix), np.empty(len(matrix)))
    matrix[k] = matrix[:, k] = 0.0


def _triangular(systems: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """For so many systems at once, whose entries lie side by side. A sixth of sweeping's work."""

    @shared
    def eliminate(matrix: Array, floors: Array, count: int, rows: int, columns: int) -> None:
        """Gaussian elimination of the upper triangle. A pivot becomes its inverse, or 0."""
        for k in range(count):
            source, own = matrix[k], k * systems
            for s in spread(0, systems):
                source[own + s] = 1.0 / source[own + s] if source[own + s] > floors[k] else 0.0
            barrier()
            for i in spread(k + 1, rows):
                ratios, to, above = matrix[i, own:], matrix[i, i * systems :], source[i * systems :]
                for s in range(systems):
                    ratios[s] = above[s] * source[own + s]
                for j in range(columns - i):
                    for s in range(systems):
                        to[j * systems + s] -= ratios[s] * above[j * systems + s]
            barrier()

    @shared
    def substitute(matrix: Array, count: int, column: int, solution: Array) -> None:
        for k in range(count - 1, -1, -1):
            for s in spread(0, systems):
                rest = matrix[k, column * systems + s]
                for j in range(k + 1, count):
                    rest -= matrix[k, j * systems + s] * solution[j * systems + s]
                solution[k * systems + s] = rest * matrix[k, k * systems + s]
        barrier()

    return eliminate, substitute


eliminate, substitute = _triangular(1)
eliminate_groups, substitute_groups = _triangular(GROUPS)


@shared
def _orthogonalise(matrix: Array, triangle: Array, first: int, least: float) -> int:
    for k in range(first, matrix.shape[1]):
        products = triangle[k, k:]
        for row in range(len(matrix)):
            source = matrix[row, k:]
            for j in range(len(products)):
                products[j] += source[0] * source[j]
        norm = products[0]
        if not norm > least:
            return k
        for row in range(len(matrix)):
            to = matrix[row, k:]
            ratio = to[0] / norm
            for j in range(len(products)):
                to[j] -= ratio * products[j]
        products[0] = 1.0 / norm
    return -1


def dependencies(columns: Array, least: float) -> Iterator[tuple[Array, Array]]:
    """Each vanishing combination of the first columns, with the squared norms left of each.

    This is Gram-Schmidt on rows × unit columns, which keeps twice the digits that products would.
    """
    matrix, triangle, k = np.array(columns, order="C"), np.zeros((columns.shape[1],) * 2), -1
    while (k := on_cpu(_orthogonalise)(matrix, triangle, k + 1, least)) >= 0:
        weights, inverses = np.full(k + 1, -1.0), np.diagonal(triangle)[:k]
        on_cpu(substitute)(triangle, k, k, weights)
        yield weights, np.append(1 / inverses[inverses > 0], triangle[k, k])
        triangle[k] = 0.0
