"""Lets the lanes of a GPU's warp share one job. On a CPU the team is a single lane.

In a `teamwork` stage every lane runs the same code, and must take the same branches. Lanes write
memory only in loops over `spread` and in functions marked `alone`, and a `barrier` stands between
one lane's write and another's use. No sum is split over lanes, so their count changes no bit.

The bodies here are the CPU's, and `backends/cuda/warp.py` has the GPU's.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from madgp.numerics.compiled import Function, shared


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


def _atomic(operation: str) -> Callable[[Function], Function]:
    """In machine code, LLVM's operation of that name takes the body's place."""

    def mark(function: Function) -> Function:
        vars(function)["atomic_operation"] = operation
        return shared(function)

    return mark


@_atomic("add")
def atomic_add(array: NDArray[np.int64], index: int, value: int) -> int:
    """Jobs that run at once may share an entry. Returns what it held."""
    old = int(array[index])
    array[index] = old + value
    return old


@_atomic("max")
def atomic_max(array: NDArray[np.int64], index: int, value: int) -> int:
    old = int(array[index])
    array[index] = max(old, value)
    return old
