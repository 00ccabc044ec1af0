"""A linear model on terms, which is what both searches find."""

from typing import NamedTuple, Self

import numpy as np

from madgp.formulas.algebra import term, terms_of, weighted_sum
from madgp.formulas.nodes import Node, columns_of
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array


def combined(solution: Array, columns: Array) -> Array:
    values: Array = solution[0][:, None] + np.zeros(columns.shape[1])
    for column, coefficients in zip(columns, solution[1:], strict=True):
        values += coefficients[:, None] * column
    return values


class LinearModel(NamedTuple):
    """In the columns and units of a problem's view."""

    terms: tuple[Node, ...]
    solution: Array | None = None  # the intercept and then the coefficients, for each target
    error: float = np.inf  # on the training rows, as a share of a constant's
    size: int = 1  # about the nodes that it prints as
    is_polished: bool = False  # if so, the solution stays unless another is clearly better
    prices: Array | None = None  # as `solution`[1:]: the share of its error that a term must save

    @classmethod
    def of(cls, form: Node) -> Self:
        """From a normal form. Each term keeps its coefficient, and so the size of the target."""
        terms, constant = terms_of(form)
        solution = np.array([[constant]] + [[1.0]] * len(terms))
        return cls(tuple(term(*each) for each in terms), solution)

    @property
    def has_intercept(self) -> bool:
        """Polishing has tried one, so a refit brings none back."""
        return self.solution is None or not self.terms or bool(self.solution[0].any())

    @property
    def variables(self) -> set[int]:
        return columns_of(self.terms)

    @property
    def numbers(self) -> Array:
        """The solution of a model that has been fitted."""
        assert self.solution is not None
        return self.solution

    def formula(self, numbers: Array) -> Node:
        """With this intercept and these coefficients."""
        intercept, *coefficients = numbers.tolist()
        return weighted_sum(self.terms, coefficients, intercept)

    def values(self, X: Array) -> Array:
        """Targets × rows."""
        with np.errstate(all="ignore"):
            return combined(self.numbers, Tape(self.terms).columns(X))
