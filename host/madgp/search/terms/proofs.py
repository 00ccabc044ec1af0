"""Tells a law from an imitation, which fits as well as the search's 18 bits can resolve."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.formulas.algebra import printed_size, simplify
from madgp.formulas.nodes import Column, Node, map_columns, walk
from madgp.formulas.parsing import is_defined, label_of, parse
from madgp.formulas.printing import Dialect, float_number
from madgp.numerics.arrays import Array
from madgp.search.descent import Descent
from madgp.search.problem import Problem
from madgp.search.terms import individuals
from madgp.search.terms.links import TableMaker

ROWS = 300
AT_ONCE = 3
MARGIN = 100.0  # over the table's resolution


def _names(count: int) -> list[str]:
    return [f"x{k}" for k in range(count)]


@dataclass
class Proofs:
    """Its fields are JSON values."""

    law: str = ""  # a formula of the variables that is exact in float64
    size: int = 0  # its nodes
    tried: list[list[int]] = field(default_factory=list)  # each model's link and shape
    functions: dict[str, str] = field(default_factory=dict)  # of the user's, that the law calls

    def formula(self, variables: int, variable: individuals.Variables = Column) -> Node:
        law = parse(self.law, _names(variables), self.functions)
        return map_columns(law, lambda c: variable(c.position))

    def untried(self, archive: NDArray[Any], table_maker: TableMaker) -> Iterable[Node]:
        """The simplest of the archive's exact models."""
        exact = archive[(archive["alive"] & archive["exact"]) != 0]
        ranked = exact[np.argsort(exact["cost"], kind="stable")]
        keys = ranked[["link", "shape"]].tolist()
        for place in [k for k, key in enumerate(keys) if list(key) not in self.tried][:AT_ONCE]:
            self.tried.append(list(keys[place]))
            yield simplify(individuals.candidate(ranked[place], table_maker, Column).whole)

    def examine(self, formulas: Iterable[Node], problem: Problem, box: Array) -> None:
        loss, most = problem.losses[-1], MARGIN * problem.resolution
        descend = Descent(problem.sample.pick(slice(ROWS)), loss, box)
        for first in (fit for fit in map(descend, formulas) if fit and fit.error < most):
            if (fit := Descent(problem.sample, loss, box)(first.model)) and fit.error < most:
                self.law = Dialect(_names(box.shape[1]), float_number, {}).write(fit.model)
                self.size = printed_size(fit.model)
                self.functions = {
                    label_of(x.name): x.name for x in walk(fit.model) if is_defined(x)
                }
                return
