"""A model's outputs on the user's rows, with the rule for those where it has no value."""

import warnings

import numpy as np
import pandas as pd

from madgp.data.columns import Matrix
from madgp.formulas.nodes import undefined_part
from madgp.formulas.printing import as_text
from madgp.models.model import Model
from madgp.numerics.arrays import Array


def _message(model: Model, row: Array, names: pd.Index) -> str:
    part = undefined_part(model.formulas, row)
    term = "the result" if part is None else as_text(part, model.context.columns)
    others = f" (the first of {len(names):,} such rows)" if len(names) > 1 else ""
    outcome = (
        "the class is that of the nearest point within the training range"
        if model.discriminant
        else "the result is NaN or infinite: for a finite stand-in, set undefined='clamp' "
        "(--undefined clamp on the command line)"
    )
    return f"{term} has no finite value in row {names[0]}{others}, so {outcome}"


def outputs(model: Model, X: Matrix, names: pd.Index, undefined: str) -> Array:
    """Rows × outputs. `names` is an index of the rows."""
    values = model.values(X)
    if np.isfinite(values).all():
        return values
    rows = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if undefined == "nan":
        # The level of the user's call of `predict`.
        warnings.warn(_message(model, X[rows[0]].astype(np.float64), names[rows]), stacklevel=6)
    if model.clamps(undefined):
        values[rows] = model.clamped(X[rows], values[rows])
    return values
