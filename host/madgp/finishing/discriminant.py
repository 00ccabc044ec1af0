"""The classifier's last step, from features to a score for each class."""

from dataclasses import dataclass

import numpy as np

from madgp.formulas.nodes import Column, Node, linear
from madgp.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Discriminant:
    """With z the features and then a 1, class c scores linear[c]·z − ½·|squared[c]·z|².

    That is the logarithm of its probability, up to a constant for each row.
    """

    linear: Array  # classes × (features + 1)
    squared: Array  # classes × rows × (features + 1); no rows if the classes share a covariance

    @property
    def is_linear(self) -> bool:
        return self.squared.size == 0

    def scores(self, features: Array) -> Array:
        z = np.column_stack([features, np.ones(len(features))])
        with np.errstate(all="ignore"):
            distances = [np.square(z @ rows.T).sum(axis=1) for rows in self.squared]
            return np.asarray(z @ self.linear.T - np.array(distances).T / 2)

    def formulas(self) -> tuple[Node, ...]:
        """The scores, where column k stands for feature k."""
        features = [(Column(k), 1.0) for k in range(self.linear.shape[1] - 1)]
        scores = []
        for line, rows in zip(self.linear.tolist(), self.squared.tolist(), strict=True):
            sums = (linear(features, row[:-1], row[-1]) for row in rows)
            squares = [(inner, 2.0) for inner in sums]
            weights = line[:-1] + [-0.5] * len(squares)
            scores.append(linear([*features, *squares], weights, line[-1]))
        return tuple(scores)
