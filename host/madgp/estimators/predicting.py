"""A model's outputs on the user's rows, with the rule for those where it has no value."""

import warnings
from collections.abc import Sequence

import numpy as np

from madgp.data.columns import Matrix
from madgp.formulas.nodes import undefined_part
from madgp.formulas.printing import as_text
from madgp.models.model import Model
from madgp.numerics.arrays import Array


class NoValueWarning(UserWarning):
    """Its parts are kept, so that those of a file's batches can be added up."""

    def __init__(self, fault: str, outcome: str, count: int) -> None:
        super().__init__(fault, outcome, count)
        self.fault, self.outcome, self.count = fault, outcome, count

    def __str__(self) -> str:
        others = f" (the first of {self.count:,} such rows)" if self.count > 1 else ""
        return f"{self.fault}{others}, so {self.outcome}"


def _warning(model: Model, row: Array, name: object, count: int) -> NoValueWarning:
    part = undefined_part(model.formulas, row)
    term = "the result" if part is None else as_text(part, model.context.columns)
    outcome = (
        "the class is that of the nearest point within the training range"
        if model.discriminant
        else "the result is NaN or infinite: for a finite stand-in, set undefined='clamp' "
        "(--undefined clamp on the command line)"
    )
    return NoValueWarning(f"{term} has no finite value in row {name}", outcome, count)


def outputs(model: Model, X: Matrix, names: Sequence[object], undefined: str) -> Array:
    """Rows × outputs. `names` are the rows'."""
    values = model.values(X)
    if np.isfinite(values).all():
        return values
    rows = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if undefined == "nan":
        warning = _warning(model, X[rows[0]].astype(np.float64), names[rows[0]], len(rows))
        warnings.warn(warning, stacklevel=6)  # the level of the user's call of `predict`
    if model.clamps(undefined):
        values[rows] = model.clamped(X[rows], values[rows])
    return values
