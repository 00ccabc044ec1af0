"""Fits linear models under a loss, in fixed blocks whose sums are added in a fixed order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from madgp.data.rows import Block, summed
from madgp.data.view import View
from madgp.formulas.expression import Expression, variables_of
from madgp.formulas.formula import Formula
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import all_groups, group_products, sweep
from madgp.numerics.portable import mean_of, total
from madgp.search.finish.polish import NEGLIGIBLE_ERROR
from madgp.search.finish.tape import Tape
from madgp.search.losses import Loss
from madgp.search.problem import Problem

Columns = Callable[[Array], Array]
"""Terms × rows, from rows × variables. It must be picklable."""

REWEIGHTINGS = 3  # Gauss-Newton steps on the sample, before the one on all rows
TRUSTED_GAIN = 0.1  # a last step that promises more of the error has not converged
_CENTRING_ROWS = 64


class LinearModel(NamedTuple):
    """In the variables and units of a problem's view."""

    terms: tuple[Expression, ...]
    size: int
    solution: Array | None = None  # the intercept and then the coefficients, for each target
    is_polished: bool = False  # if so, the solution stays unless another is clearly better
    prices: Array | None = None  # as `solution`[1:]: the share of its error that a term must save

    @property
    def has_intercept(self) -> bool:
        """Polishing has tried one, so a refit brings none back."""
        return self.solution is None or not self.terms or bool(self.solution[0].any())

    @property
    def variables(self) -> set[int]:
        return variables_of(self.terms)

    def values(self, X: Array) -> Array:
        """Targets × rows."""
        assert self.solution is not None
        with np.errstate(all="ignore"):
            return _combined(self.solution, Tape(self.terms).columns(X))

    def formula(self, view: View, error: float) -> Formula:
        """In the user's columns and units."""
        assert self.solution is not None
        terms, solution = (
            tuple(map(view.in_all_columns, self.terms)),
            self.solution * view.target_units,
        )
        return Formula(
            view.conditioning, terms, solution[1:].T.copy(), solution[0], self.size, error
        )


class Fitted(NamedTuple):
    model: LinearModel
    error: float  # as a share of the error of a constant; infinite if the model overflows


def _combined(solution: Array, columns: Array) -> Array:
    values: Array = solution[0][:, None] + np.zeros(columns.shape[1])
    for column, coefficients in zip(columns, solution[1:], strict=True):
        values += coefficients[:, None] * column
    return values


def formula_values(formula: Formula, X: Array) -> Array:
    """Targets × rows, from the user's columns. Every host gives the same bits."""
    solution = np.vstack([formula.intercepts, formula.coefficients.T])
    return LinearModel(formula.terms, 0, solution).values(formula.conditioning.apply(X))


@dataclass(frozen=True)
class _Measurer:
    """The products of each model's ones, terms and residuals over a block.

    They come for all targets together if the loss is linear, and otherwise for each in turn.
    """

    view: View
    loss: Loss
    columns: Columns
    centres: Array  # of the terms; centring keeps the normal equations well conditioned
    starts: list[Array]  # each model's solution so far, for the centred terms
    are_blind: list[bool]  # whether that is only a level, too far off for the loss's own slopes
    have_intercepts: list[bool]

    def __call__(self, raw: Block) -> list[Array]:
        return self.viewed(self.view(raw))

    def viewed(self, block: Block) -> list[Array]:
        with np.errstate(all="ignore"):
            return summed(map(self._strip, block.strips()))

    def _strip(self, block: Block) -> list[Array]:
        products, first, Y = [], 0, block.Y.T
        values, ones = self.columns(block.X) - self.centres[:, None], np.ones(len(block.X))
        roots = self.loss.root_weights(block) if any(self.are_blind) else ones
        for start, is_blind, has_intercept in zip(
            self.starts, self.are_blind, self.have_intercepts, strict=True
        ):
            terms = values[first : (first := first + len(start) - 1)]
            F = _combined(start, terms)
            if self.loss.is_linear:
                stacks = [np.vstack([ones * has_intercept, terms, Y - F])]
            else:
                linearised = ((Y - F) * roots, roots) if is_blind else self.loss.residuals(Y, F)
                stacks = [
                    np.vstack([s * has_intercept, s * terms, r])
                    for r, s in zip(*linearised, strict=True)
                ]
            products.append(np.array([group_products(stack, block.weights) for stack in stacks]))
        return products


def _prune(solution: Array, inverse: Array, squares: float, prices: Array, floor: float) -> float:
    """Backward elimination: zero one target's needless coefficients. Returns its new squares."""
    free = [k for k in range(1, len(solution)) if prices[k - 1] > 0 and inverse[k, k] > 0]
    while free:
        rises = np.square(solution[free]) / np.maximum(np.diagonal(inverse)[free], 1e-300)
        weakest = int(np.argmin(rises / prices[np.array(free) - 1]))
        k = free.pop(weakest)
        if rises[weakest] > prices[k - 1] * (squares + floor):
            break
        pull = inverse[:, k] / inverse[k, k]
        pull[solution == 0] = 0.0
        solution -= pull * solution[k]
        inverse, squares = inverse - np.outer(pull, inverse[k]), squares + rises[weakest]
    return squares


class Refitter:
    def __init__(self, problem: Problem, loss: Loss) -> None:
        self._problem, self._loss, sample = problem, loss, problem.sample
        self._variances = loss.variances(sample)
        with np.errstate(all="ignore"):
            slopes = np.abs(loss.residuals(sample.Y.T, sample.Y.T)[1][0])
        weights = sample.row_weights * np.square(slopes / slopes.max())
        heaviest = np.argsort(-weights, kind="stable")[:_CENTRING_ROWS]
        self._heaviest = Block(sample.X[heaviest], sample.Y[heaviest], weights[heaviest])

    def __call__(
        self,
        models: Sequence[LinearModel],
        evaluator: Callable[[list[Expression]], Columns] = lambda terms: Tape(terms).columns,
    ) -> list[Fitted]:
        problem, loss, heaviest = self._problem, self._loss, self._heaviest
        columns = evaluator([term for model in models for term in model.terms])
        with np.errstate(all="ignore"):
            centres = np.nan_to_num(mean_of(columns(heaviest.X), heaviest.row_weights))
        own_centres = np.split(centres, np.cumsum([len(model.terms) for model in models])[:-1])
        have_intercepts = [model.has_intercept for model in models]
        for own, has_intercept in zip(own_centres, have_intercepts, strict=True):
            own *= has_intercept
        level = LinearModel((), 1, loss.level(problem.sample)[None])
        models = [model if model.terms else level for model in models]
        steps = 0 if loss.is_linear else REWEIGHTINGS
        for step in range(steps + 1):
            starts = list(map(self._centred, models, own_centres))
            are_blind = [model.solution is None for model in models]
            measurer = _Measurer(
                problem.view, loss, columns, centres, starts, are_blind, have_intercepts
            )
            if step < steps:
                measured = measurer.viewed(problem.sample)
            else:
                measured = summed(problem.rows.map_blocks(measurer))
            parts = zip(models, own_centres, starts, measured, strict=True)
            fitted = [self._step(*part, is_last=step == steps) for part in parts]
            models = [each.model for each in fitted]
        return fitted

    def _centred(self, model: LinearModel, centres: Array) -> Array:
        if model.solution is None:
            start = np.zeros((1 + len(model.terms), len(self._variances)))
            start[0] = mean_of(self._heaviest.Y.T, self._heaviest.row_weights)
            return start
        start = model.solution.copy()
        start[0] += [total(np.nan_to_num(column * centres)) for column in start[1:].T]
        return start

    def _step(
        self, model: LinearModel, centres: Array, start: Array, products: Array, is_last: bool
    ) -> Fitted:
        problem, count = self._problem, len(start)
        rows = len(problem.rows) if is_last else len(problem.sample.X)
        if not np.abs(products).max() < 1e300:
            return Fitted(model._replace(solution=np.zeros_like(start)), np.inf)
        wholes, scales = list(map(all_groups, products)), self._variances * rows
        swept = [sweep(whole, count) for whole in wholes]
        solution = start + np.hstack([matrix[:count, count:] for matrix in swept])
        old, new = (np.hstack([np.diagonal(m)[count:] for m in each]) for each in (wholes, swept))
        new = np.maximum(new, 0.0)
        for t, prices in enumerate(model.prices.T if is_last and model.prices is not None else ()):
            inverse, floor = -swept[t % len(swept)][:count, :count], NEGLIGIBLE_ERROR * scales[t]
            new[t] = _prune(solution[:, t], inverse, new[t], prices, floor)
        before, after = (total(squares / scales) / len(scales) for squares in (old, new))
        chance_gain = after * (2 * count + 12) / rows + NEGLIGIBLE_ERROR
        if model.is_polished and before - after <= chance_gain:
            return Fitted(model, before)
        if not np.abs(solution).max() < 1e200:
            return Fitted(model._replace(solution=np.zeros_like(start)), np.inf)
        is_adrift = before - after > TRUSTED_GAIN * before + NEGLIGIBLE_ERROR
        if is_last and is_adrift and not self._loss.is_linear and model.prices is None:
            return Fitted(model, before)
        solution[0] -= [total(np.nan_to_num(column * centres)) for column in solution[1:].T]
        return Fitted(model._replace(solution=solution, is_polished=False), after)
