"""Fits linear models under a loss, on all rows. One that overflows gets an infinite error."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from madgp.data.products import products_over
from madgp.data.rows import Block
from madgp.data.view import View
from madgp.formulas.nodes import Node
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import all_groups, hold_at_zero, regressed
from madgp.numerics.portable import mean_of, total
from madgp.search.linear import LinearModel, combined
from madgp.search.losses import NEGLIGIBLE_ERROR, Loss, first_loss
from madgp.search.problem import Problem

Columns = Callable[[Array], Array]
"""Terms × rows, from rows × variables. It must be picklable."""

REWEIGHTINGS = 3  # Gauss-Newton steps on the sample, before the one on all rows
PILOT_STEPS = 5
TRUSTED_GAIN = 0.1  # a last step that promises more of the error has not converged
_CENTRING_ROWS = 64


@dataclass(frozen=True)
class _Stacks:
    """Each model's ones, terms and residuals: once if the loss is linear, else for each target."""

    view: View
    loss: Loss
    columns: Columns
    centres: Array  # of the terms; centring keeps the normal equations well conditioned
    starts: list[Array]  # each model's solution so far, for the centred terms
    are_blind: list[bool]  # whether that is only a level, too far off for the loss's own slopes
    have_intercepts: list[bool]

    def __call__(self, raw: Block) -> Iterator[tuple[Array, Array | None]]:
        return self.viewed(self.view(raw))

    def viewed(self, block: Block) -> Iterator[tuple[Array, Array | None]]:
        first, Y = 0, block.Y.T
        values, ones = self.columns(block.X) - self.centres[:, None], np.ones(len(block.X))
        roots = self.loss.root_weights(block) if any(self.are_blind) else ones
        for start, is_blind, has_intercept in zip(
            self.starts, self.are_blind, self.have_intercepts, strict=True
        ):
            terms = values[first : (first := first + len(start) - 1)]
            F = combined(start, terms)
            if self.loss.is_linear:
                yield np.vstack([ones * has_intercept, terms, Y - F]), block.weights
                continue
            linearised = ((Y - F) * roots, roots) if is_blind else self.loss.residuals(Y, F)
            for r, s in zip(*linearised, strict=True):
                yield np.vstack([s * has_intercept, s * terms, r]), block.weights


def _prune(solution: Array, swept: Array, squares: float, prices: Array, floor: float) -> float:
    """Backward elimination: zero one target's needless coefficients. Returns its new squares."""
    matrix = np.block([[swept, solution[:, None]], [solution, squares]])
    free = [k for k in range(1, len(solution)) if prices[k - 1] > 0 and matrix[k, k] < 0]
    while free:
        rises = np.square(matrix[free, -1]) / np.maximum(-np.diagonal(matrix)[free], 1e-300)
        weakest = int(np.argmin(rises / prices[np.array(free) - 1]))
        k = free.pop(weakest)
        if rises[weakest] > prices[k - 1] * (matrix[-1, -1] + floor):
            break
        hold_at_zero(matrix, k)
    solution[:] = matrix[:-1, -1]
    return float(matrix[-1, -1])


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
        evaluator: Callable[[list[Node]], Columns] = lambda terms: Tape(terms).columns,
    ) -> list[LinearModel]:
        problem, loss, heaviest = self._problem, self._loss, self._heaviest
        columns = evaluator([term for model in models for term in model.terms])
        with np.errstate(all="ignore"):
            centres = np.nan_to_num(mean_of(columns(heaviest.X), heaviest.row_weights))
        own_centres = np.split(centres, np.cumsum([len(model.terms) for model in models])[:-1])
        have_intercepts = [model.has_intercept for model in models]
        for own, has_intercept in zip(own_centres, have_intercepts, strict=True):
            own *= has_intercept
        level = LinearModel((), loss.level(problem.sample)[None])
        models = [model if model.terms else level for model in models]
        steps = 0 if loss.is_linear else REWEIGHTINGS
        for step in range(steps + 1):
            starts = list(map(self._centred, models, own_centres))
            are_blind = [model.solution is None for model in models]
            stacks = _Stacks(
                problem.view, loss, columns, centres, starts, are_blind, have_intercepts
            )
            if step < steps:
                products = products_over(problem.sample, stacks.viewed)
            else:
                products = products_over(problem.rows, stacks)
            each = len(products) // len(models)
            measured = (products[k : k + each] for k in range(0, len(products), each))
            parts = zip(models, own_centres, starts, measured, strict=True)
            models = [self._step(*part, is_last=step == steps) for part in parts]
        return list(models)

    def _centred(self, model: LinearModel, centres: Array) -> Array:
        if model.solution is None:
            start = np.zeros((1 + len(model.terms), len(self._variances)))
            start[0] = mean_of(self._heaviest.Y.T, self._heaviest.row_weights)
            return start
        start = model.solution.copy()
        start[0] += [total(np.nan_to_num(column * centres)) for column in start[1:].T]
        return start

    def _step(
        self, model: LinearModel, centres: Array, start: Array, products: list[Array], is_last: bool
    ) -> LinearModel:
        problem, count = self._problem, len(start)
        rows = len(problem.rows) if is_last else len(problem.sample.X)
        if not np.abs(products).max() < 1e300:
            return model._replace(solution=np.zeros_like(start), error=np.inf)
        wholes, scales = list(map(all_groups, products)), self._variances * rows
        swept = [regressed(whole, count) for whole in wholes]
        solution = start + np.hstack([matrix[:count, count:] for matrix in swept])
        old, new = (np.hstack([np.diagonal(m)[count:] for m in each]) for each in (wholes, swept))
        new = np.maximum(new, NEGLIGIBLE_ERROR * old)  # the normal equations resolve no more
        for t, prices in enumerate(model.prices.T if is_last and model.prices is not None else ()):
            own, floor = swept[t % len(swept)][:count, :count], NEGLIGIBLE_ERROR * scales[t]
            new[t] = _prune(solution[:, t], own, new[t], prices, floor)
        before, after = (total(squares / scales) / len(scales) for squares in (old, new))
        chance_gain = after * (2 * count + 12) / rows + NEGLIGIBLE_ERROR
        if model.is_polished and before - after <= chance_gain:
            return model._replace(error=before)
        if not np.abs(solution).max() < 1e200:
            return model._replace(solution=np.zeros_like(start), error=np.inf)
        is_adrift = before - after > TRUSTED_GAIN * before + NEGLIGIBLE_ERROR
        if is_last and is_adrift and not self._loss.is_linear and model.prices is None:
            return model._replace(error=before)
        solution[0] -= [total(np.nan_to_num(column * centres)) for column in solution[1:].T]
        return model._replace(solution=solution, error=after, is_polished=False)


def reweighed(problem: Problem, model: LinearModel) -> Problem:
    """Under a loss whose weights follow from the model's terms, whatever they were before."""
    loss, sample = first_loss(problem.losses[0].name, problem.sample), problem.on_sample()
    for _ in range(PILOT_STEPS):
        if model.solution is not None:
            loss = loss.following(model.values, problem.sample)
        (model,) = Refitter(sample, loss)([model])
    return problem.under(loss.following(model.values, problem.sample))
