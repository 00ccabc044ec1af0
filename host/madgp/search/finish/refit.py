"""Refits linear models on all rows, in fixed blocks whose sums are added in a fixed order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from madgp.expression import Array, Expression
from madgp.formula import Formula
from madgp.portable import total
from madgp.rows import Block, summed
from madgp.search.finish.least_squares import all_groups, group_products, held_out_squares, sweep
from madgp.search.finish.polish import NEGLIGIBLE_ERROR
from madgp.search.finish.tape import Tape
from madgp.search.problem import Problem, View


class LinearModel(NamedTuple):
    """In the variables and units of a problem's view."""

    terms: tuple[Expression, ...]
    size: int
    guess: Array | None = None  # one target's intercept and coefficients, kept if they are as good


@dataclass(frozen=True)
class _Measurer:
    """The products of each model's ones, terms and residuals over one block."""

    view: View
    tape: Tape
    centres: Array  # of the terms; centring keeps the normal equations well conditioned
    starts: list[Array]  # each model's coefficients so far, for the centred terms

    def __call__(self, raw: Block) -> list[Array]:
        return summed(map(self._strip, self.view(raw).strips()))

    def _strip(self, block: Block) -> list[Array]:
        products, first = [], 0
        with np.errstate(all="ignore"):
            values = self.tape.columns(block.X) - self.centres[:, None]
            for start in self.starts:
                terms = values[first : (first := first + len(start) - 1)]
                residuals = block.Y.T - start[0][:, None]
                for column, coefficients in zip(terms, start[1:], strict=True):
                    residuals -= coefficients[:, None] * column
                columns = np.vstack([np.ones(len(block.X)), terms, residuals])
                products.append(group_products(columns, block.weights))
        return products


def refit(problem: Problem, models: Sequence[LinearModel]) -> list[Formula]:
    """Each model in the user's columns and units. One that overflows has an infinite error."""
    view = problem.view
    tape = Tape([term for model in models for term in model.terms])
    with np.errstate(all="ignore"):
        early = np.nan_to_num(tape.columns(problem.sample.X[:64]))
    centres = np.sort(early, axis=1)[:, early.shape[1] // 2]
    own_centres = np.split(centres, np.cumsum([len(model.terms) for model in models])[:-1])
    starts = []
    for model, centre in zip(models, own_centres, strict=True):
        start = np.zeros((1 + len(model.terms), len(problem.means)))
        start[0] = problem.means
        if model.guess is not None:
            start[:, 0] = model.guess
            start[0] += total(model.guess[1:] * centre)
        starts.append(start)
    measured = summed(problem.rows.map_blocks(_Measurer(view, tape, centres, starts)))

    formulas = []
    for model, centre, start, products in zip(models, own_centres, starts, measured, strict=True):
        count, is_finite = len(start), np.isfinite(products).all()
        products = products if is_finite else np.ones_like(products)
        whole = all_groups(products)
        swept, scales = sweep(whole, count), whole[0, 0] * problem.spreads * problem.spreads
        left, gained = swept[-1, -1] / scales[-1], (whole[-1, -1] - swept[-1, -1]) / scales[-1]
        chance_gain = left * (2 * count + 12) / problem.row_count + NEGLIGIBLE_ERROR
        if model.guess is not None and gained <= chance_gain:
            solution = model.guess[:, None]
        else:
            solution = start + swept[:count, count:]
            solution[0] -= [total(column * centre) for column in solution[1:].T]
        error = total(held_out_squares(products, count) / scales) / len(scales)
        formulas.append(
            Formula(
                view.conditioning,
                tuple(map(view.in_all_columns, model.terms)),
                (solution[1:] * view.target_units).T.copy(),
                solution[0] * view.target_units,
                model.size,
                error if is_finite else np.inf,
            )
        )
    return formulas
