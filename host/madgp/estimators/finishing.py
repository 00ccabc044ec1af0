"""Turns a search's front into models, the same ones on every back end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from madgp.expression import Array, Expression
from madgp.formula import Conditioning, Formula, front_with
from madgp.models import notation
from madgp.models.core_form import core_values, primitive_columns
from madgp.models.model import Context, Model
from madgp.models.notation import Node
from madgp.models.transcription import Transcriber, shorten
from madgp.portable import total
from madgp.rows import Block, Rows, summed
from madgp.search.base import Outcome
from madgp.search.finish.least_squares import all_groups, group_products, held_out_squares, sweep
from madgp.search.finish.tape import Tape
from madgp.search.sampling import sample_order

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


@dataclass(frozen=True)
class _Products:
    """For each formula, the products of ones, terms and targets over a block."""

    keep: Callable[[Block], Block]
    columns: TermColumns
    centres: Array  # of the targets
    spreads: Array

    def __call__(self, raw: Block) -> list[Array]:
        return summed(map(self._strip, self.keep(raw).strips()))

    def _strip(self, block: Block) -> list[Array]:
        ones, values = np.ones(len(block.X)), self.columns(block.X)
        targets = ((block.Y - self.centres) / self.spreads).T
        stacks = (np.vstack([ones, values[own], targets]) for own in self.columns.places)
        return [group_products(stack, block.weights) for stack in stacks]


class Finisher:
    def __init__(self, rows: Rows, outcome: Outcome, seed: int, context: Context) -> None:
        """`context` still lacks its box."""
        count = min(len(rows), SAMPLE_ROWS, max(_SAMPLE_CELLS // len(context.columns), 256))
        self.rows, self.outcome = rows, outcome
        self.sample = outcome.keep(rows.take(sample_order(len(rows), count, seed)))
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
        X, Y, _ = self.sample.pick(slice(_ROUNDING_ROWS))
        centres, spreads = _spans(self.sample.Y.T)
        models = []
        for linear in front:
            formulas = self._transcriber.formulas(linear)
            with np.errstate(all="ignore"):
                residuals = np.median(np.abs(notation.values(formulas, X) - Y), axis=0)
            # An exact law's residuals are rounding errors, and digits below those mean nothing.
            floor = 1e-13 * spreads * (centres != self.sample.Y).any(axis=0)
            short = shorten(formulas, X, _RESIDUAL_SHARE * residuals + floor)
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

    def _feels_the_primitives(self, linear: Formula, spreads: Array) -> bool:
        X = self.sample.X[:_ROUNDING_ROWS]
        exact = linear.intercepts + np.zeros((len(X), 1))
        with np.errstate(all="ignore"):
            columns = Tape(linear.terms).columns(self.conditioning.apply(X))
            for column, coefficients in zip(columns, linear.coefficients.T, strict=True):
                exact += column[:, None] * coefficients
            moves = (core_values(linear, X, self.context.primitives) - exact) / spreads
            return not np.square(moves).max() <= 1e-9 + 1e-6 * linear.error

    def _refitted_on_primitives(self, front: list[Formula]) -> list[Formula]:
        """Accurate primitives change nothing that matters, and then simple constants stay."""
        centres, spreads = _spans(self.sample.Y.T)
        moved = [f for f in front if f.terms and self._feels_the_primitives(f, spreads)]
        if not moved:
            return front
        columns = TermColumns(moved, self.context, self.sample)
        blocks = self.rows.map_blocks(_Products(self.outcome.keep, columns, centres, spreads))
        measured = summed(blocks)
        refitted = {}
        for linear, own, products in zip(moved, columns.places, measured, strict=True):
            count, whole = 1 + len(own), all_groups(products)
            solution = sweep(whole, count)[:count, count:]
            slopes = solution[1:].T / columns.spreads[own]
            offsets = [total(row * columns.centres[own]) for row in slopes]
            variances = np.maximum(np.diagonal(sweep(whole, 1))[count:], 1e-300)
            refitted[linear] = replace(
                linear,
                coefficients=slopes * spreads[:, None],
                intercepts=centres + (solution[0] - offsets) * spreads,
                error=total(held_out_squares(products, count) / variances) / len(variances),
            )
        return [refitted.get(linear, linear) for linear in front]
