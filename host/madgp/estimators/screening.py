"""Sets aside the suspect rows that no good formula explains.

Suspects with the same far cells stand or fall together. A short search on ordinary rows shows what
a good formula is, and another shows what it costs to explain the suspects too.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from madgp.data.outliers import Screen
from madgp.data.replicates import Keys, row_keys
from madgp.data.rows import NOWHERE, ArrayRows, Block, Mask, Places, Rows, joined, placed
from madgp.data.sampling import Sample
from madgp.finishing.front import Front
from madgp.formulas.nodes import numbers_of
from madgp.formulas.simple_numbers import is_simple
from madgp.formulas.tape import Tape
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.search.linear import LinearModel
from madgp.search.losses import Loss

ShortSearch = Callable[[Rows], Front]

ORDINARY_ROWS, SUSPECT_ROWS = 320, 64  # of a trial; together they fit a search's first sample
MOST_TRIALS = 6
EXPLAINED = 25.0  # times the ordinary rows' mean square
POOREST_WITNESS = 0.03  # the error of a formula that may vouch for far inputs
NEAR = 0.2  # a far target is explained too, if it is missed by less than this share of its distance
LEAST_ERROR = 1e-9  # of the variance: about what a short search can resolve


def _suspects(screen: Screen, block: Block) -> tuple[int, Places, Keys]:
    sides = screen.sides(block)
    places = np.flatnonzero(sides.any(axis=1))
    return len(sides), places, row_keys(sides[places].astype(np.float64))


def _class_counts(block: Block) -> Array:
    return np.asarray(block.Y.sum(axis=0))  # of ones, so in any order


def _in_small_classes(rows: Rows, suspects: Places) -> Mask:
    """Whether each suspect is of a class in which most rows are suspect."""
    labels = rows.take(suspects).Y
    is_far = 2 * labels.sum(axis=0) >= np.sum(rows.map_blocks(_class_counts), axis=0)
    return np.asarray(labels[:, is_far].any(axis=1))


class _Assessment(NamedTuple):
    """A formula, and how it fares on the ordinary rows."""

    formula: LinearModel
    loss: Loss
    squares: Array  # each target's mean square
    log_size: float  # of the noise that it leaves

    @classmethod
    def of(cls, formula: LinearModel, loss: Loss, ordinary: Block) -> "_Assessment":
        squares = portable.mean_of(_squares(formula, loss, ordinary), ordinary.row_weights)
        squares = np.nan_to_num(squares, nan=1e300)
        log_size = portable.total(portable.logs(squares)) / len(squares) + loss.log_unit(ordinary)
        return cls(formula, loss, squares + LEAST_ERROR * loss.variances(ordinary), log_size)


def _squares(formula: LinearModel, loss: Loss, block: Block) -> Array:
    with np.errstate(all="ignore"):
        return np.square(loss.residuals(block.Y.T, formula.values(block.X))[0])


def _constants(model: LinearModel) -> int:
    return sum(not is_simple(number) for number in numbers_of(model.formula(model.numbers[:, 0])))


class _Trials:
    def __init__(self, ordinary: Block, screen: Screen, search: ShortSearch, rows: int) -> None:
        # In these units a search does not rescale the targets, so its loss applies to them.
        self._units = np.ldexp(1.0, np.frexp(np.abs(ordinary.Y).max(axis=0))[1] - 1)
        self._ordinary, self._screen, self._search = self._scaled(ordinary), screen, search
        self._cell_cost = float(portable.log(float(rows)))  # to name a cell as wrong
        front = search(ArrayRows(*self._ordinary))
        self._good = _Assessment.of(front.models[front.best], front.loss, self._ordinary)

    def foresees(self, suspects: Block) -> bool:
        """Whether the ordinary rows' formula reaches the suspects, with no pole on the way."""
        formula, X = self._good.formula, np.vstack([self._ordinary.X, suspects.X])
        box = np.array([X.min(axis=0), X.max(axis=0)])
        far_targets = self._screen.sides(suspects)[:, X.shape[1] :].T != 0
        is_explained = self._explains(self._good, self._scaled(suspects), far_targets)
        return is_explained and Tape(formula.terms).is_safe(box)

    def can_explain(self, raw: Block) -> bool:
        """Whether some formula for all rows costs less than to call the far cells wrong."""
        ordinary, suspects, good = self._ordinary, self._scaled(raw), self._good
        is_far = self._screen.sides(raw) != 0
        allowance = self._cell_cost * len(np.unique(np.hstack([raw.X, raw.Y])[is_far]))
        far_targets = is_far[:, raw.X.shape[1] :].T
        # A far target may need a further term, so the good formula is given whole, as a column.
        extends = bool(far_targets.any())
        if extends:
            ordinary, suspects = self._with_formula(ordinary), self._with_formula(suspects)
        front = self._search(ArrayRows(*joined([ordinary, suspects])))
        finest = good.loss.log_size(ordinary) + portable.log(LEAST_ERROR)
        for formula in front.models:
            assessment = _Assessment.of(formula, front.loss, ordinary)
            misfit = len(ordinary.X) * max(assessment.log_size - max(good.log_size, finest), 0) / 2
            is_extension = extends and max(formula.variables, default=0) >= raw.X.shape[1]
            cost = misfit + formula.size - (1 if is_extension else good.formula.size)
            if not extends:  # a further constant can bend any formula through one far point
                cost += self._cell_cost * max(_constants(formula) - _constants(good.formula), 0)
            if cost <= allowance and self._explains(assessment, suspects, far_targets):
                return True
        return False

    def _scaled(self, block: Block) -> Block:
        with np.errstate(over="ignore"):
            return block._replace(Y=(block.Y / self._units).clip(-1e25, 1e25))

    def _with_formula(self, block: Block) -> Block:
        values = np.nan_to_num(self._good.formula.values(block.X)).clip(-1e25, 1e25)
        return block._replace(X=np.hstack([block.X, values.T]))

    def _explains(self, assessment: _Assessment, suspects: Block, far_targets: Mask) -> bool:
        # A poor formula passes any inputs for right, unless their target is extreme too.
        lows, highs = self._ordinary.Y.min(axis=0), self._ordinary.Y.max(axis=0)
        is_extreme = ((lows > suspects.Y) | (highs < suspects.Y)).any(axis=1)
        if not is_extreme.all() and self._good.formula.error > POOREST_WITNESS:
            return False
        # The robust loss forgives any miss, so there only the plain one can tell.
        loss = Loss() if assessment.loss.name == "robust" else assessment.loss
        is_within = (
            _squares(assessment.formula, loss, suspects) <= EXPLAINED * assessment.squares[:, None]
        )
        Y, middles = suspects.Y.T, np.median(self._ordinary.Y, axis=0)[:, None]
        with np.errstate(all="ignore"):
            misses = np.abs(Y - assessment.formula.values(suspects.X))
        return bool((is_within | (far_targets & (misses <= NEAR * np.abs(Y - middles)))).all())


def _is_marker(screen: Screen, group: Block) -> bool:
    """Whether several rows have one and the same far value, as −9999 for a gap."""
    far = np.hstack([group.X, group.Y])[screen.sides(group) != 0]
    return len(group.X) > 1 and len(np.unique(far)) == 1


def outliers(
    rows: Rows, sample: Block, seed: int, search: ShortSearch, has_classes: bool
) -> Places:
    """The sorted places of the rows to set aside. `sample` is of the rows."""
    screen = Screen.of(sample)
    lengths, places, keys = zip(*rows.map_blocks(partial(_suspects, screen)), strict=True)
    everyone, kinds = placed(zip(lengths, places, strict=True)), np.concatenate(keys)
    if not 0 < 2 * len(everyone) < len(rows):
        return NOWHERE
    is_tried = ~_in_small_classes(rows, everyone) if has_classes else np.ones(len(kinds), bool)
    if not is_tried.any():
        return NOWHERE
    suspects, kinds = everyone[is_tried], pd.factorize(kinds[is_tried])[0]
    groups = sorted(
        (suspects[kinds == kind] for kind in range(kinds.max() + 1)), key=len, reverse=True
    )

    def some(places: Places) -> Block:
        return rows.take(places[:: -(-len(places) // SUSPECT_ROWS)])

    ordinary = Sample.drawn(rows.without(everyone), ORDINARY_ROWS, seed).block
    trials = _Trials(ordinary, screen, search, len(rows))
    groups = [group for group in groups if not trials.foresees(some(group))]
    if len(groups) > 1 and trials.can_explain(some(np.concatenate(groups))):
        return NOWHERE
    wrong = [group for group in groups[:MOST_TRIALS] if not trials.can_explain(some(group))]
    wrong += [group for group in groups[MOST_TRIALS:] if _is_marker(screen, some(group))]
    return np.sort(np.concatenate([NOWHERE, *wrong]))
