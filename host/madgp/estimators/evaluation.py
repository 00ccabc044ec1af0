"""Evaluates written formulas with the primitives, on any back end."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.backends import using_backend
from madgp.backends.base import Backend
from madgp.data.columns import Layout, as_matrix
from madgp.data.training import read_columns
from madgp.errors import MadgpError
from madgp.formulas.assembler import assemble
from madgp.formulas.parsing import parse
from madgp.formulas.primitives import find_primitives
from madgp_golden.floats import to_values
from madgp_golden.recipe import PrimitiveSet


def evaluate(
    formulas: str | Sequence[str],
    X: Any,
    *,
    primitives: str | PrimitiveSet = "mad10",
    backend: str | Backend = "auto",
) -> NDArray[np.float32]:
    """Rows × formulas in float32: the same bits on every back end.

    Columns go by a DataFrame's names, or else x0, x1, …. A float32 array is taken as raw operands,
    in which any bit pattern is allowed: NaN and infinity saturate, and subnormals become zero.
    """
    if isinstance(X, np.ndarray) and X.dtype == np.float32 and not np.ma.is_masked(X):
        X = as_matrix(X)
        layout = Layout.numbered(X.shape[1])
    else:
        layout, X = read_columns(X, "evaluate")
    texts = [formulas] if isinstance(formulas, str) else list(formulas)
    if not texts:
        raise MadgpError("there is no formula to evaluate: pass at least one, such as 'sin(x0)'")
    try:
        program = assemble([parse(str(text), layout.columns) for text in texts])
    except RecursionError:
        raise MadgpError("a formula is nested too deeply: split it into parts") from None
    with using_backend(backend, find_primitives(primitives)) as device:
        device.load(to_values(np.ascontiguousarray(X.T)))
        return np.ascontiguousarray(device.values(program).T)
