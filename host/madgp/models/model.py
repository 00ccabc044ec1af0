"""One finished model: what `predict`, the exports and a saved file work from."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from madgp.backends.core import Core
from madgp.data.view import Conditioning
from madgp.finishing.discriminant import Discriminant
from madgp.finishing.formula import Finished
from madgp.finishing.rounding import rounded
from madgp.finishing.uncertainty import Estimate
from madgp.formulas import nodes
from madgp.formulas.algebra import simplify
from madgp.formulas.assembler import assemble
from madgp.formulas.curves import Curve, numbered
from madgp.numerics.arrays import Array
from madgp_golden.recipe import PrimitiveSet

UNDEFINED = ("nan", "clamp")  # what to give where a formula has no finite value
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
class Model(Finished):
    context: Context
    names: tuple[str, ...]  # of the formulas

    @property
    def outputs(self) -> tuple[Any, ...]:
        return self.context.classes if self.discriminant else self.names

    @property
    def used_columns(self) -> list[int]:
        return sorted(nodes.columns_of(self.formulas))

    @cached_property
    def scoring(self) -> Core:
        """A classifier's scores in float32, from its features."""
        assert self.discriminant
        units = self.core.units
        scaled = (np.append(units, 1.0) * part for part in vars(self.discriminant).values())
        program = assemble(Discriminant(*scaled).formulas())
        return Core(program, Conditioning(0 * units, 1 / units), np.ones(len(self.defaults)))

    @property
    def fitted(self) -> tuple[Estimate, ...]:
        """One for each formula. Features and the models of format 1 have no standard errors."""
        names, width = numbered(self.context.columns), len(self.context.columns)
        return self.estimates or tuple(
            Estimate.unknown(Curve.of(f, width, names)) for f in self.formulas
        )

    @property
    def value_names(self) -> list[str]:
        """Of all values of the constants, in their order."""
        return [
            name + suffix
            for curve in (estimate.curve for estimate in self.fitted)
            for k, name in enumerate(curve.names)
            for suffix in (
                [f"[{self.context.columns[g]}]" for g in curve.groups]
                if k in curve.varying
                else [""]
            )
        ]

    @property
    def constants(self) -> pd.DataFrame:
        fitted = self.fitted
        columns: dict[str, Any] = {
            "value": np.concatenate([each.curve.values for each in fitted]),
            "stderr": np.concatenate([each.errors for each in fitted]),
        }
        if units := fitted[0].units:
            columns["unit"] = np.repeat(units, np.ptp(fitted[0].curve.places, axis=0) + 1)
        return pd.DataFrame(columns, self.value_names)

    @property
    def shown(self) -> tuple[tuple[nodes.Node, ...], tuple[str, ...]]:
        """The formulas and the names of their columns. Constants by group are further columns."""
        if not self.estimates or not (curve := self.estimates[0].curve).varying:
            return self.formulas, self.context.columns
        shared = enumerate(curve.typical.tolist())
        kept = [nodes.Column(curve.width + k) if k in curve.varying else x for k, x in shared]
        form = nodes.map_numbers(simplify(curve.filled(kept)), partial(rounded, digits=8))
        return (form,), self.context.columns + curve.names

    def deviations(self, X: NDArray[Any]) -> Array:
        """Rows × targets: the standard errors of the values."""
        return np.column_stack([each.deviations(X.astype(np.float64)) for each in self.fitted])

    def clamps(self, undefined: str) -> bool:
        """A classifier always does, since it must name a class."""
        return undefined == "clamp" or self.discriminant is not None

    def values(self, X: NDArray[Any]) -> Array:
        """Rows × outputs: NaN or infinite where the formula is."""
        if 0 < len(X) <= _STRIP_ROWS:
            return self._compute(X.astype(np.float64, copy=False))
        result = np.empty((len(X), len(self.defaults)))
        for start in range(0, len(X), _STRIP_ROWS):
            rows = X[start : start + _STRIP_ROWS].astype(np.float64)
            result[start : start + _STRIP_ROWS] = self._compute(rows)
        return result

    def clamped(self, X: NDArray[Any], values: Array) -> Array:
        """X's `values`, with each that is not finite taken from the nearest point of the box."""
        inside = self.values(np.clip(X, *self.context.box))
        stand_ins = np.where(np.isfinite(inside), inside, self.defaults)
        return np.where(np.isfinite(values), values, stand_ins)

    @cached_property
    def _plan(self) -> nodes.Plan:
        return nodes.Plan(self.formulas)

    def __getstate__(self) -> dict[str, Any]:
        """A plan holds functions that cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "_plan"}

    def _compute(self, X: Array) -> Array:
        if self.context.deploy == "same":
            values = self.core.columns(X, self.context.primitives).T
        else:
            values = self._plan.values(X)
        if self.discriminant is None:
            return values
        scores = self.discriminant.scores(values)
        if self.context.deploy == "same":
            # Near a tie float32 may name another class, and then the circuit's choice stands.
            rounded = self.scoring.columns(values, self.context.primitives).T
            differs = rounded.argmax(axis=1) != scores.argmax(axis=1)
            differs |= ~np.isfinite(scores).all(axis=1)
            scores[differs] = rounded[differs]
        return scores
