"""What the best model's residuals say: which rows it misses, and how alike rows are."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from madgp.data.rows import Block, Places
from madgp.data.sampling import MOST_NOTABLE, NOTABLE, greatest_rows
from madgp.data.view import View
from madgp.numerics.arrays import Array
from madgp.numerics.portable import logs, mean_of, running_total
from madgp.search.linear import LinearModel
from madgp.search.losses import Loss
from madgp.search.problem import Problem
from madgp.search.refit import Refitter
from madgp.search.terms import evidence, hints


@dataclass(frozen=True)
class _Squares:
    """Each row's part in the error. Their mean is the error."""

    view: View
    model: LinearModel
    loss: Loss
    variances: Array

    def residuals(self, block: Block) -> Array:
        with np.errstate(all="ignore"):
            return self.loss.residuals(block.Y.T, self.model.values(block.X))[0]

    def __call__(self, raw: Block) -> Array:
        block = self.view(raw)
        with np.errstate(all="ignore"):
            shares = np.square(self.residuals(block)) / self.variances[:, None]
            return running_total(shares, axis=0) / len(shares) * block.row_weights


@dataclass(frozen=True)
class Misses:
    problem: Problem
    squares: _Squares
    error: float  # that the search sees

    @classmethod
    def of(cls, problem: Problem, rows: int, model: LinearModel, loss: Loss, error: float) -> Self:
        """For a search on so many rows."""
        if model.solution is None:
            model = Refitter(problem.on_sample(rows), loss)([model])[0]
        return cls(
            problem, _Squares(problem.view, model, loss, loss.variances(problem.sample)), error
        )

    @property
    def variables(self) -> set[int]:
        return self.squares.model.variables

    def redundancy(self) -> float:
        """How many rows count as one."""
        problem, run = self.problem, self.problem.run
        if len(problem.means) > 1:
            return 1.0
        residuals = self.squares.residuals(run)[0] * np.sqrt(run.row_weights)
        return evidence.redundancy(residuals, run.Y[:, 0])

    def have_structure(self) -> bool:
        block, used = self.problem.sample.pick(slice(1024)), sorted(self.variables)
        if not 0 < len(used) <= 12:  # among more columns no row has a near neighbour
            return False
        return evidence.has_structure(self.squares.residuals(block)[0], block.X[:, used])

    def favour(self, other: Loss) -> bool:
        """Whether they are likelier under another loss than under the model's own."""
        block = self.problem.sample.pick(slice(1024))

        def deviance(loss: Loss) -> float:
            squares = np.square(loss.residuals(block.Y.T, self.squares.model.values(block.X))[0])
            sizes = logs(mean_of(squares, block.row_weights))
            return float(running_total(sizes)) / len(sizes) + loss.log_unit(block)

        with np.errstate(all="ignore"):
            return deviance(other) < deviance(self.squares.loss)

    def hints(self, count: int) -> list[list[int]]:
        """From the residuals, and from the target itself, in case the model imitates it."""
        block = self.problem.sample.pick(slice(512))
        columns = (
            np.nan_to_num(self.squares.residuals(block)[0]),
            block.Y[:, 0] - self.problem.means[0],
        )
        return [genes for own in columns for genes in hints.terms(block.X, own)[: count // 2]]

    def noting_worst(self, barred: Places) -> Problem:
        """The problem, with the rows that the model misses by far among its notable ones."""
        notable = self.problem.notable
        if len(notable) >= MOST_NOTABLE:
            return self.problem
        least, barred = NOTABLE * self.error, np.union1d(barred, notable)
        worst = greatest_rows(self.problem.rows, self.squares, least, barred)
        return self.problem.noting(np.append(notable, worst)) if len(worst) else self.problem
