"""The rows as the published search sees them: all of them, and every column as it is."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from madgp.data.rows import Block
from madgp.numerics.arrays import Array
from madgp.search.problem import Problem
from madgp_golden.floats import to_values


@dataclass(frozen=True)
class TableMaker:
    """Only targets and weights are rescaled, which changes no fit but keeps them in range."""

    variables: int
    means: Array
    spreads: Array
    weighted: bool
    weight_unit: float

    @classmethod
    def of(cls, problem: Problem) -> Self:
        view, units = problem.view, problem.view.target_units
        weighted = problem.sample.weights is not None
        variables = len(view.conditioning.shifts)
        return cls(
            variables, problem.means * units, problem.spreads * units, weighted, view.weight_unit
        )

    def standardised(self, raw: Block) -> Block:
        weights = None if raw.weights is None else raw.weights / self.weight_unit
        return Block(raw.X, raw.Y / self.spreads - self.means / self.spreads, weights)

    def __call__(self, raw: Block) -> NDArray[np.float32]:
        """A back end's table: the variables, the roots of the weights, the weighted targets."""
        X, Y, weights = self.standardised(raw)
        root = np.ones(len(X)) if weights is None else np.sqrt(weights)
        return to_values([*X.T, root, *Y.T * root])
