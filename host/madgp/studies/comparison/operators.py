"""Each operator by itself, on two back ends."""

import numpy as np
from numpy.typing import NDArray

from madgp.backends.base import Backend
from madgp.formulas.assembler import each_operator
from madgp_golden.operators import Op

Values = NDArray[np.float32]


def operator_values(backend: Backend, operands: Values) -> Values:
    """Operators × operands."""
    backend.load(operands)
    return backend.values(each_operator())


def differing(a: Values, b: Values) -> NDArray[np.bool_]:
    return np.asarray(a.view(np.uint32) != b.view(np.uint32))


def spelled(value: np.float32) -> str:
    return f"{value!s} ({value.view(np.uint32):#010x})"


def operator_verdict(op: Op, operands: Values, wanted: Values, found: Values) -> str | None:
    """How one operator's results differ, if they do."""
    places = np.flatnonzero(differing(wanted, found))
    if not len(places):
        return None
    first = places[0]
    arguments = ", ".join(map(str, operands[: op.arity, first]))
    return (
        f"{len(places):,} differ; {op.label}({arguments}) is {spelled(found[first])}, "
        f"not {spelled(wanted[first])}"
    )
