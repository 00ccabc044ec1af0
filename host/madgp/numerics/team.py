"""Lets the lanes of a GPU's warp share one job. On a CPU the team is a single lane.

In a `teamwork` stage every lane runs the same code, and must take the same branches. Lanes write
memory only in loops over `spread` and in functions marked `alone`, and a `barrier` stands between
one lane's write and another's use. No sum is split over lanes, so their count changes no bit.

The bodies here are the CPU's, and `backends/cuda/warp.py` has the GPU's.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

from madgp.numerics.compiled import OPTIONS, Function, shared


def teamwork(stage: Function) -> Function:
    """A stage for a whole team. Any other runs on one lane, with all that it calls."""
    vars(stage)["is_teamwork"] = True
    return shared(stage)


def alone(function: Function) -> Function:
    """One lane runs it, between two barriers. If it returns a whole number, all lanes get that."""
    vars(function)["runs_alone"] = True
    return shared(function)


@shared
def spread(start: int, stop: int) -> range:
    """This lane's share. Between equal limits a lane always gets the same one."""
    return range(start, stop)


@shared
def barrier() -> None:
    """Wait for the other lanes, and see what they have written."""


@shared
def least(value: float, place: int) -> tuple[float, int]:
    """The least of the lanes' pairs."""
    return value, place


def _atomic(operation: str, function: Callable[..., int]) -> None:
    @intrinsic  # type: ignore[untyped-decorator]
    def update(_: Any, array: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            start = context.make_array(array)(context, builder, args[0]).data
            at = cgutils.gep(builder, start, args[1])
            return builder.atomic_rmw(operation, at, args[2], "monotonic")

        return types.int64(array, types.int64, types.int64), emit

    @overload(function, jit_options=OPTIONS, strict=False)  # type: ignore[untyped-decorator]
    def compiled(array: Any, index: Any, value: Any) -> Any:
        return lambda array, index, value: update(array, index, value)


def atomic_add(array: NDArray[np.int64], index: int, value: int) -> int:
    """Jobs that run at once may share an entry. Returns what it held."""
    old = int(array[index])
    array[index] = old + value
    return old


def atomic_max(array: NDArray[np.int64], index: int, value: int) -> int:
    old = int(array[index])
    array[index] = max(old, value)
    return old


_atomic("add", atomic_add)
_atomic("max", atomic_max)
