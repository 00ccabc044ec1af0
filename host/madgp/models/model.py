"""One finished model: what `predict`, the exports and a saved file work from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.expression import Array
from madgp.formula import Formula
from madgp.models import notation
from madgp.models.core_form import core_values
from madgp.models.discriminant import Discriminant
from madgp.models.notation import Column, Node
from madgp_golden.recipe import PrimitiveSet

_STRIP_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Context:
    """What all models of one fit share."""

    columns: tuple[str, ...]
    box: Array  # each column's least and greatest value in a sample of the training rows
    deploy: str
    primitives: str | PrimitiveSet
    classes: tuple[Any, ...] = ()  # a classifier's labels


@dataclass(frozen=True, eq=False)
class Model:
    context: Context
    names: tuple[str, ...]  # of the targets or features
    formulas: tuple[Node, ...]  # one for each name
    linear: Formula  # the same, as the search and a core see them
    defaults: Array  # for each output, what stands in where the model has no value at all
    discriminant: Discriminant | None = None  # with it, the outputs are the classes' scores

    @property
    def outputs(self) -> tuple[Any, ...]:
        return self.context.classes if self.discriminant else self.names

    @property
    def used_columns(self) -> list[int]:
        nodes = (node for formula in self.formulas for node in notation.walk(formula))
        return sorted({node.position for node in nodes if isinstance(node, Column)})

    def values(self, X: NDArray[Any]) -> Array:
        """Rows × outputs, all finite."""
        result = np.empty((len(X), len(self.defaults)))
        for start in range(0, len(X), _STRIP_ROWS):
            rows = X[start : start + _STRIP_ROWS].astype(np.float64)
            strip = result[start : start + _STRIP_ROWS]
            strip[:] = self._compute(rows)
            undefined = ~np.isfinite(strip)
            if (retried := undefined.any(axis=1)).any():
                inside = self._compute(np.clip(rows[retried], *self.context.box))
                mended = np.where(np.isfinite(inside), inside, self.defaults)
                strip[undefined] = mended[undefined[retried]]
        return result

    def _compute(self, X: Array) -> Array:
        if self.context.deploy == "same":
            values = core_values(self.linear, X, self.context.primitives)
        else:
            values = notation.values(self.formulas, X)
        return values if self.discriminant is None else self.discriminant.scores(values)
