"""Finds cycles, jumps and peaks along each column, which mutation would meet only by luck."""

import math
from collections.abc import Iterator

import numpy as np

from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import on_cpu, shared
from madgp.search.genes import ADD, EXP, MUL, constant_gene, gene_of, power_gene
from madgp_golden.program import VARIABLE, operand

OVERSAMPLING = 4  # frequencies for each further turn over the rows
FEWEST_TURNS, MOST_TURNS = 4, 256
MOST_COLUMNS = 8
SURE_POWER = 6.0  # in nats, beyond the logarithm of the count of places tried, which noise reaches

Hint = tuple[float, list[int]]
"""The squares that it explains, and the genes that follow its column's."""


@shared
def _add_waves(angles: Array, residuals: Array, state: Array, sums: Array) -> None:
    """For each multiple of the angles, the residuals' products with its cosine and sine."""
    for r in range(len(angles)):
        state[0, r], state[1, r] = residuals[r], 0.0
        state[2, r], state[3, r] = portable.cos(angles[r]), portable.sin(angles[r])
    for k in range(sums.shape[1]):
        real = imaginary = 0.0
        for r in range(len(angles)):
            a, b = state[0, r], state[1, r]
            real, imaginary = real + a, imaginary + b
            state[0, r] = a * state[2, r] - b * state[3, r]
            state[1, r] = a * state[3, r] + b * state[2, r]
        sums[0, k], sums[1, k] = real, imaginary


def _cycle(x: Array, residuals: Array) -> Iterator[Hint]:
    """The periodogram's highest peak."""
    turns = min(len(np.unique(x)) // 2, MOST_TURNS)
    if turns <= FEWEST_TURNS:
        return
    middle, step = (x[0] + x[-1]) / 2, math.tau / (OVERSAMPLING * np.ptp(x))
    sums = np.zeros((2, OVERSAMPLING * turns))
    on_cpu(_add_waves)((x - middle) * step, residuals, np.zeros((4, len(x))), sums)
    powers = sums[0] * sums[0] + sums[1] * sums[1]
    k = OVERSAMPLING * FEWEST_TURNS + int(powers[OVERSAMPLING * FEWEST_TURNS :].argmax())
    if powers[k] > powers[k - 1]:
        phase = 2 * portable.atan(sums[1, k] / (math.sqrt(powers[k]) + sums[0, k] + 1e-300))
        shift, rate = (constant_gene(c) for c in (-middle - phase / (k * step), k * step))
        yield 2 * powers[k] / len(x), [shift, ADD, rate, MUL, gene_of("cos")]


def _jump(x: Array, residuals: Array) -> Iterator[Hint]:
    counts, sums = np.arange(1, len(x)), np.add.accumulate(residuals)[:-1]
    gains = sums * sums * len(x) / (counts * (len(x) - counts)) * (x[1:] > x[:-1])
    k = int(gains.argmax())
    yield gains[k], [constant_gene(-(x[k] + x[k + 1]) / 2), ADD, gene_of("step")]


def _peak(x: Array, residuals: Array) -> Iterator[Hint]:
    """The run of rows that stands out most from the runs on either side."""
    sums, best = np.add.accumulate(np.append(0.0, residuals)), (0.0, 0, 0)
    for rows in (4 << k for k in range(8) if 12 << k < len(x)):
        runs = sums[rows:] - sums[:-rows]
        gains = np.square(2 * runs[rows:-rows] - runs[: -2 * rows] - runs[2 * rows :]) / (6 * rows)
        best = max(best, (float(gains.max()), rows + int(gains.argmax()), rows))
    gain, first, rows = best
    if gain and (width := x[first + rows] - x[first]) > 0:
        shift, rate = (constant_gene(c) for c in (-x[first] - width / 2, -3 / width / width))
        yield gain, [shift, ADD, power_gene(2), rate, MUL, EXP]


def terms(X: Array, residuals: Array) -> list[list[int]]:
    """The genes of those that noise cannot account for, strongest first."""
    limit = np.sort(np.abs(residuals))[-1 - len(X) // 50]
    residuals = residuals.clip(-limit, limit) / (limit or 1.0)
    residuals -= portable.total(residuals) / len(X)
    noise = portable.total(residuals * residuals) / len(X)
    found: list[Hint] = []
    for j, x in enumerate(X.T if X.shape[1] <= MOST_COLUMNS and len(X) > 1 else ()):
        order = np.argsort(x, kind="stable")
        for scan in (_cycle, _jump, _peak):
            own = scan(x[order], residuals[order])
            found += [(gain, [operand(VARIABLE, j), *genes]) for gain, genes in own]
    least = 2 * noise * (portable.log(len(X)) + SURE_POWER)
    return [genes for gain, genes in sorted(found, reverse=True) if gain > least]
