"""Levenberg-Marquardt on a formula's constants, in float64.

A constant that is exactly a simple number stays as it is. All others are free.
"""

from typing import NamedTuple

import numpy as np

from madgp.data.products import products_over
from madgp.data.rows import Block
from madgp.formulas.nodes import Node, map_numbers, numbers_of
from madgp.formulas.simple_numbers import is_simple
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import all_groups, regressed
from madgp.search.losses import Loss

STEPS = 16
ROUNDING_ERROR = 1e-29  # of float64
# Below this error a table may well follow a law, whose poles and simple numbers are then believed.
LAWFUL_ERROR = 0.01
LAWFUL_ROWS = 50
POLE_GAIN = 4.0


def pole_gain(error: float, rows: int) -> float:
    """By how much a pole in the box must divide the error, for the rows to show it."""
    return 1.0 if error < LAWFUL_ERROR and rows >= LAWFUL_ROWS else POLE_GAIN


class Fit(NamedTuple):
    model: Node
    constants: Array  # the free ones
    units: Array  # of their steps
    products: Array  # of their derivatives and the residual
    error: float
    is_safe: bool


def substituted(model: Node, old: Array, new: Array) -> Node:
    changes = dict(zip(old.tolist(), new.tolist(), strict=True))
    return map_numbers(model, lambda number: changes.get(number, number))


class Descent:
    def __init__(self, sample: Block, loss: Loss, box: Array) -> None:
        self.sample, self._loss, self._box = sample, loss, box
        self.total_squares = float(loss.variances(sample)[0]) * len(sample.X)

    def __call__(self, model: Node) -> Fit | None:
        """None if the formula overflows."""
        tape = Tape([model])
        free = [n for n in numbers_of(model) if n in tape.constants and not is_simple(n)]
        tape.differentiate(steps := [tape.constants[number] for number in free])
        best = start = np.array(free)
        count, units, was_safe, damping = len(free), np.abs(start), tape.is_safe(self._box), 1e-10
        products, error = self._measure(tape, units)
        if error == np.inf:
            return None
        for _ in range(STEPS):
            swept = regressed(products, count, damping)
            promised = (products[-1, -1] - swept[-1, -1]) / self.total_squares
            if promised < 0.03 * error / len(self.sample.X) + ROUNDING_ERROR:
                break
            tape.numbers[steps] = best + swept[:count, -1] * units
            is_safe, trial = tape.is_safe(self._box), self._measure(tape, units)
            if (
                trial[1] * (pole_gain(error, len(self.sample.X)) if was_safe > is_safe else 1.0)
                < error
            ):
                (products, error), best, was_safe = trial, tape.numbers[steps], is_safe
                damping /= 30
            else:
                damping = max(30 * damping, 1e-6)
        return Fit(substituted(model, start, best), best, units, products, error, was_safe)

    def _measure(self, tape: Tape, units: Array) -> tuple[Array, float]:
        def stack(block: Block) -> list[tuple[Array, Array | None]]:
            columns = tape.columns(block.X)
            residuals, slopes = self._loss.residuals(block.Y.T, columns[:1])
            return [(np.vstack([columns[1:] * units[:, None] * slopes, residuals]), block.weights)]

        with np.errstate(over="ignore", invalid="ignore"):
            products = all_groups(products_over(self.sample, stack)[0])
            error = products[-1, -1] / self.total_squares
        return products, float(error if np.isfinite(products).all() else np.inf)
