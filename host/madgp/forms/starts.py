"""Finds a form's constants without starting values, by descents from many random ones.

Constants that the form is linear in are solved for at every step, so only the others are drawn.
"""

import numpy as np

from madgp.data.rows import Block, Mask
from madgp.formulas.curves import Curve
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import batch_products, batch_steps
from madgp.numerics.random import mix

ROWS = 256
KEPT, DRAWN, DESCENDED, STEPS = 6, 240, 24, 14  # in a round
WIGGLE_CHARGE = 0.01  # as a share of the squares: enough to break a tie
SAME_MINIMUM = 1e-4  # errors that differ by a smaller share


def _uniforms(key: int, *shape: int) -> Array:
    counters = np.arange(np.prod(shape)) + mix(key)
    return np.asarray(mix(mix(counters) ^ mix(key >> 32 ^ 0x9E37)) / 2**32).reshape(shape)  # type: ignore[arg-type]


class Starts:
    """Weighted least squares on a few rows, for many sets of constants at once."""

    def __init__(self, curve: Curve, X: Array, y: Array, roots: Array) -> None:
        self._X, self._y, self._roots, self._tape = X[:ROWS], y[:ROWS], roots[:ROWS], curve.tape()
        self._used = [j for j in curve.used_columns if np.ptp(self._X[:, j])]
        self._read, self._count = curve.used_columns, len(curve.names)
        self._linear = self._find_linear()

    def _columns(self, sets: Array, X: Array | None = None) -> Array:
        """Values and derivatives × sets × rows."""
        X = (self._X if X is None else X)[:, self._read]
        table = np.hstack([np.tile(X, (len(sets), 1)), np.repeat(sets, len(X), axis=0)])
        return self._tape.columns(table).reshape(-1, len(sets), len(X))

    def _wiggles(self, sets: Array) -> Array:
        """How far each curve strays between neighbouring rows of a lone column, from 0 to 1.

        On evenly spaced rows a wave has aliases that fit as well, and only this tells them apart.
        """
        if len(self._used) != 1:
            return np.zeros(len(sets))
        ordered = self._X[np.argsort(self._X[:, self._used[0]], kind="stable")]
        left, right = ordered[:-1:4], ordered[1::4]
        # Not halfway, where every other alias agrees.
        values = self._columns(sets, np.vstack([left, 0.62 * left + 0.38 * right, right]))[0]
        before, between, after = np.split(values, 3, axis=1)
        with np.errstate(all="ignore"):
            strays = portable.running_total(np.square(between - 0.62 * before - 0.38 * after))
            share = strays / len(left) / portable.variance_of(self._y, np.ones(len(self._y)))
        return np.asarray(np.nan_to_num(share, nan=1.0).clip(max=1.0))

    @np.errstate(all="ignore")
    def _find_linear(self) -> Mask:
        """A greatest set of constants on which none of their own derivatives depends."""
        base, is_linear = self._drawn(0, 8), np.zeros(self._count, bool)
        slopes = self._columns(base)[1:]
        for k in range(self._count):
            is_linear[k] = True
            moved = self._columns(base * np.where(is_linear, 1.7, 1.0))[1:]
            is_linear[k] = np.allclose(moved[is_linear], slopes[is_linear], 1e-9, 0, equal_nan=True)
        return is_linear

    def _drawn(self, key: int, count: int) -> Array:
        """Each is a place among a column's values, or a size that suits a column or the target."""
        kind, which, place, size, sign = _uniforms(key, 5, count, self._count)
        table = np.column_stack([*(self._X[:, j] for j in self._used or [0]), self._y])
        columns = (which * (table.shape[1] - 0.8)).astype(np.int64)
        columns += _uniforms(key + 1, count, self._count) > 0.9
        columns = columns.clip(max=table.shape[1] - 1)
        lows, spans = table.min(axis=0)[columns], np.ptp(table, axis=0)[columns] + 1e-100
        cells = np.abs(table[(place * len(table)).astype(np.int64), columns]) + spans / 100
        sizes = portable.exps(7 * size - 3.5) * np.where(sign < 0.7, 1.0, -1.0)
        with np.errstate(over="ignore"):
            choices = (
                *(sizes, sizes),
                *(lows + place * spans, lows + place * spans),
                *(sizes * spans / 8, sizes * cells),
                *(sizes * 4 / spans, sizes / cells, sizes / cells / cells / 8),
                place * np.pi * len(table) / spans,  # any frequency that the rows resolve
            )
        return np.asarray(np.choose((kind * len(choices)).astype(np.int64), choices))

    def _products(self, sets: Array) -> Array:
        columns = self._columns(sets)
        with np.errstate(all="ignore"):
            stack = np.concatenate([columns[1:], self._y - columns[:1]]) * self._roots
        return batch_products(stack.transpose(1, 0, 2))

    def _solved(self, sets: Array) -> tuple[Array, Array]:
        """With their best linear constants, and the squares that those leave."""
        sets = np.where(self._linear, 0.0, sets)
        kept = np.flatnonzero(np.append(self._linear, True))
        steps, squares = batch_steps(
            self._products(sets)[:, kept[:, None], kept], np.zeros(len(sets))
        )
        sets[:, self._linear] = steps
        return sets, squares

    @np.errstate(over="ignore")
    def descend(self, sets: Array, steps: int = STEPS) -> tuple[Array, Array]:
        """Levenberg-Marquardt. Returns the sets and their squares, least first."""
        sets = self._solved(sets)[0]
        products, damping = self._products(sets), np.full(len(sets), 1e-3)
        for _ in range(steps if not self._linear.all() else 0):
            with np.errstate(all="ignore"):
                trials = self._solved(sets + batch_steps(products, damping)[0])[0]
            measured = self._products(trials)
            is_better = measured[:, -1, -1] < products[:, -1, -1]
            sets[is_better], products[is_better] = trials[is_better], measured[is_better]
            damping = np.where(is_better, damping / 20, np.maximum(20 * damping, 1e-9))
        squares = products[:, -1, -1] * (1 + WIGGLE_CHARGE * self._wiggles(sets))
        order = np.argsort(squares, kind="stable")
        return sets[order], squares[order]

    @np.errstate(over="ignore")
    def improve(self, known: Array, key: int) -> tuple[Array, Array]:
        """One round: the best different minima, from the known sets and new ones.

        Half of the new ones are known sets with a few constants drawn anew.
        """
        sets = self._drawn(key, DRAWN)
        if len(known):
            choice, chances = np.hsplit(_uniforms(key + 2, DRAWN // 2, 1 + self._count), [1])
            parents = known[(choice[:, 0] * choice[:, 0] * len(known)).astype(np.int64)]
            chances = np.where(self._linear, 1.0, chances)
            is_new = chances <= np.maximum(chances.min(axis=1, initial=1.0)[:, None], 0.3)
            sets[::2] = np.where(is_new, sets[::2], parents)
        sets, squares = self._solved(sets)
        squares = squares.clip(max=1e300) * (1 + 10 * self._wiggles(sets))
        # A start that looks poor may lie in a better basin, so a third go on whatever they show.
        squares[: DESCENDED // 3] = np.where(squares[: DESCENDED // 3] < 1e300, 0.0, np.inf)
        chosen = [
            np.argsort(squares[k::2], kind="stable")[: DESCENDED // 2] * 2 + k for k in (0, 1)
        ]
        sets, squares = self.descend(np.vstack([known, sets[np.concatenate(chosen)]]))
        is_new = np.append(True, squares[1:] > squares[:-1] * (1 + SAME_MINIMUM))
        is_new[1:] &= squares[1:] < np.inf
        return sets[is_new][:KEPT], squares[is_new][:KEPT]


def starts_on(curve: Curve, block: Block, roots: Array, unit: float) -> Starts:
    """`roots` weigh the block's targets, which are in that unit."""
    return Starts(curve, block.X, block.Y[:, 0] * unit, roots * np.sqrt(block.row_weights) / unit)
