"""Runs the kernels as plain Python, under Numba's CUDA simulator."""

from functools import cache
from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from madgp.backends.cuda.engine import CudaEngine, Geometry, Kernel
from madgp.backends.engine import HostEngine


class _Fields(np.record):  # type: ignore[misc]
    """A record whose fields hide NumPy's attributes, such as `shape`, as in compiled code."""

    def __getattribute__(self, name: str) -> Any:
        if name not in (np.void.__getattribute__(self, "dtype").fields or ()):
            return np.void.__getattribute__(self, name)
        field = np.void.__getitem__(self, name)
        return field.view((_Fields, field.dtype)) if isinstance(field, np.void) else field


def _as_compiled_code_sees(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return argument.view((_Fields, argument.dtype)) if argument.dtype.names else argument
    if isinstance(argument, tuple):
        return tuple.__new__(type(argument), map(_as_compiled_code_sees, argument))
    return argument


@cache
def _simulated(kernel: Kernel) -> Any:
    simulated = cuda.jit(kernel)

    def quietly(args: Any) -> None:
        with np.errstate(all="ignore"):
            simulated(args)

    return cuda.jit(quietly)


class SimulatedEngine(HostEngine, CudaEngine):
    name = "Numba's CUDA simulator"
    shared_bytes = 2**16
    run = CudaEngine.run

    def launch(self, kernel: Kernel, geometry: Geometry, *args: Any) -> None:
        grid, block, shared_bytes = geometry
        _simulated(kernel)[grid, block, 0, shared_bytes](_as_compiled_code_sees(args))

    def lend(self, array: NDArray[Any]) -> NDArray[Any]:
        return array
