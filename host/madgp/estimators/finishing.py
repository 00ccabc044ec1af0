"""Turns a search's front into models, the same ones on every back end."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from madgp.data.rows import Block
from madgp.data.sampling import Sample
from madgp.formulas.expression import Expression
from madgp.formulas.formula import Conditioning, Formula, front_with
from madgp.models import notation
from madgp.models.core_form import core_values, primitive_columns
from madgp.models.model import Context, Model
from madgp.models.notation import Node
from madgp.models.transcription import Transcriber, shorten
from madgp.numerics.arrays import Array
from madgp.search.base import Outcome, Settings
from madgp.search.finish.refit import Columns, LinearModel, Refitter, formula_values
from madgp.search.finish.tape import Tape
from madgp.search.losses import RelativeLoss
from madgp.search.problem import Problem
from madgp_golden.recipe import PrimitiveSet

SAMPLE_ROWS = 4096
_SAMPLE_CELLS = 2**22
_ROUNDING_ROWS = 512
# How far a value may move for the sake of fewer digits, as a share of ...
_RESIDUAL_SHARE = 3e-3  # the typical residual
_FEATURE_SHARE = 1e-6  # a feature's range


def _spans(columns: Array) -> tuple[Array, Array]:
    """A value of each column, and a power of two about its reach from there."""
    with np.errstate(all="ignore"):
        ordered = np.nan_to_num(np.sort(columns, axis=1))
        centres = ordered[:, ordered.shape[1] // 2]
        reach = np.nan_to_num(np.maximum(ordered[:, -1] - centres, centres - ordered[:, 0]))
    return centres, np.ldexp(0.5, np.frexp(reach)[1])


class TermColumns:
    """The terms of several formulas as they are deployed, each computed once and standardised."""

    def __init__(self, formulas: Sequence[Formula], context: Context, sample: Block) -> None:
        places: dict[Expression, int] = {}
        self.places = [[places.setdefault(t, len(places)) for t in f.terms] for f in formulas]
        self._terms, self._conditioning = list(places), formulas[0].conditioning
        self._primitives = context.primitives if context.deploy == "same" else None
        self._tape = Tape(self._terms)
        self.centres, self.spreads = _spans(self._raw(sample.X))

    def __call__(self, X: Array) -> Array:
        """Terms × rows."""
        with np.errstate(all="ignore"):
            standard = (self._raw(X) - self.centres[:, None]) / self.spreads[:, None]
        return np.clip(np.nan_to_num(standard, copy=False), -1e100, 1e100)

    def _raw(self, X: Array) -> Array:
        X = self._conditioning.apply(X)
        if self._primitives is None:
            return self._tape.columns(X)
        return primitive_columns(self._terms, X, self._primitives)


def _primitive_terms(primitives: str | PrimitiveSet, terms: list[Expression]) -> Columns:
    return partial(primitive_columns, terms, primitives=primitives)


class Finisher:
    def __init__(self, outcome: Outcome, seed: int, context: Context) -> None:
        """`context` still lacks its box."""
        self.rows, self.outcome, self._seed = outcome.rows, outcome, seed
        count = min(SAMPLE_ROWS, max(_SAMPLE_CELLS // len(context.columns), 256))
        self.sample = (
            Sample.drawn(self.rows, count, seed).noting(self.rows, outcome.notable).first()
        )
        X = self.sample.X
        self.context = replace(context, box=np.array([X.min(axis=0), X.max(axis=0)]))
        self.conditioning: Conditioning = outcome.front[0].conditioning
        self._transcriber = Transcriber(self.conditioning, X)

    def regressions(self, targets: tuple[str, ...]) -> tuple[list[Model], int]:
        """The front, and the chosen model's place in it."""
        front, best = self.outcome.front, self.outcome.best
        if self.context.deploy == "same":
            front = self._refitted_on_primitives(front)
            places = front_with(best, [(linear.size, linear.error) for linear in front])
            front, best = [front[i] for i in places], places.index(best)
        block = self.sample.pick(slice(_ROUNDING_ROWS))
        X, Y = block.X, block.Y
        centres, spreads = _spans(self.sample.Y.T)
        # How large each row's noise is, beside the others'.
        sizes = np.ones_like(Y) / np.sqrt(block.row_weights / block.row_weights.max())[:, None]
        if isinstance(self.outcome.loss, RelativeLoss):
            sizes *= np.abs(Y)
        # An exact law's residuals are rounding errors, and digits below those mean nothing.
        scales = np.abs(Y) if isinstance(self.outcome.loss, RelativeLoss) else spreads
        floor = 1e-13 * scales * (centres != self.sample.Y).any(axis=0)
        models = []
        for linear in front:
            formulas = self._transcriber.formulas(linear)
            with np.errstate(all="ignore"):
                typical = np.median(np.abs(notation.values(formulas, X) - Y) / sizes, axis=0)
            short = shorten(formulas, X, _RESIDUAL_SHARE * typical * sizes + floor)
            models.append(Model(self.context, targets, short, linear, centres))
        return models, best

    def features(self, linear: Formula) -> Model:
        """A model whose outputs are the formula's terms."""
        count = len(linear.terms)
        linear = replace(linear, coefficients=np.eye(count), intercepts=np.zeros(count))
        formulas: tuple[Node, ...] = self._transcriber.formulas(linear)
        X = self.sample.X[:_ROUNDING_ROWS]
        centres, spreads = _spans(notation.values(formulas, X).T)
        short = shorten(formulas, X, _FEATURE_SHARE * spreads)
        return Model(self.context, tuple(f"f{k}" for k in range(count)), short, linear, centres)

    def _feels_the_primitives(self, linear: Formula) -> bool:
        X, Y, _ = self.sample.pick(slice(_ROUNDING_ROWS))
        is_relative = isinstance(self.outcome.loss, RelativeLoss)
        with np.errstate(all="ignore"):
            moves = core_values(linear, X, self.context.primitives) - formula_values(linear, X).T
            moves /= Y if is_relative else _spans(self.sample.Y.T)[1]
            return not np.square(moves).max() <= 1e-9 + 1e-6 * linear.error

    def _refitted_on_primitives(self, front: list[Formula]) -> list[Formula]:
        """Accurate primitives change nothing that matters, and then simple constants stay."""
        moved = [linear for linear in front if linear.terms and self._feels_the_primitives(linear)]
        if not moved:
            return front
        problem = Problem(self.rows, Settings(self._seed)).seeing(self.conditioning)
        view, loss, models = problem.view, self.outcome.loss, []
        for linear in moved:
            solution = np.vstack([linear.intercepts, linear.coefficients.T]) / view.target_units
            # A term that a target has dropped stays out.
            prices = np.where(solution[1:] == 0, 1e100, 0.0)
            models.append(LinearModel(linear.terms, linear.size, solution, prices=prices))
        fits = Refitter(problem, loss)(models, partial(_primitive_terms, self.context.primitives))
        refitted = {
            linear: fit.model.formula(view, problem.noise(loss).added_to(fit.error))
            for linear, fit in zip(moved, fits, strict=True)
            if fit.error < np.inf
        }
        return [refitted.get(linear, linear) for linear in front]
