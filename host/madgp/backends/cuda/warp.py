"""What the functions of `numerics/team.py` are on a GPU, where a team is a warp."""

from collections.abc import Callable
from typing import Any

from numba import cuda

from madgp.backends.cuda import is_simulated
from madgp.backends.engine import DeviceArray
from madgp.numerics import team

# The simulator has no warps, and starts a Python thread for each thread.
WARP = 1 if is_simulated() else 32
ALL_LANES = 0xFFFF_FFFF


def _spread(start: int, stop: int) -> range:
    return range(start + cuda.threadIdx.x, stop, WARP)


def _barrier() -> None:
    cuda.syncwarp(ALL_LANES)


def _least(value: float, place: int) -> tuple[float, int]:
    for distance in (16, 8, 4, 2, 1):
        other = cuda.shfl_xor_sync(ALL_LANES, value, distance)
        its_place = cuda.shfl_xor_sync(ALL_LANES, place, distance)
        if other < value or (other == value and its_place < place):
            value, place = other, its_place
    return value, place


def _atomic_add(array: DeviceArray, index: int, value: int) -> int:
    return int(cuda.atomic.add(array, index, value))


def _atomic_max(array: DeviceArray, index: int, value: int) -> int:
    return int(cuda.atomic.max(array, index, value))


def on_first_lane(function: Callable[..., Any]) -> Callable[..., Any]:
    """What a team calls in place of a function that is marked `alone`."""

    def without_result(*args: Any) -> None:
        _barrier()
        if cuda.threadIdx.x == 0:
            function(*args)
        _barrier()

    def with_result(*args: Any) -> Any:
        _barrier()
        result = 0
        if cuda.threadIdx.x == 0:
            result = function(*args)
        _barrier()
        return cuda.shfl_sync(ALL_LANES, result, 0)

    return without_result if function.__annotations__["return"] is None else with_result


IN_A_TEAM: dict[Any, Any] = {team.spread: _spread, team.barrier: _barrier, team.least: _least}
ATOMICS: dict[Any, Any] = {team.atomic_add: _atomic_add, team.atomic_max: _atomic_max}
