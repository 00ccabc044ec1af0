"""Holds arrays and launches kernels on CuPy's current device and stream."""

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import numpy as np
from cuda.bindings.nvjitlink import nvJitLinkError
from cuda.pathfinder import DynamicLibNotFoundError
from numba.cuda.cudadrv.error import NvvmSupportError
from numpy.typing import DTypeLike, NDArray

from madgp.backends.cuda import INSTALL
from madgp.backends.cuda.arguments import GpuArray, flatten, numba_type
from madgp.backends.cuda.compiler import compile_kernel
from madgp.backends.cuda.engine import CudaEngine, Geometry, Kernel, Shape
from madgp.errors import DeviceError

MEMORY_SHARE = 0.85
LARGEST_ROOM = 2**32  # bytes; a launch on as many already fills any GPU

_FUNCTIONS: dict[Hashable, Any] = {}


@contextmanager
def _reporting_faults() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:  # not only CuPy's own kind, since cuML replaces the allocator
        raise DeviceError(
            f"the GPU's memory is full ({error}): free some, search fewer rows, "
            "or use the cpu back end"
        ) from error
    except (NvvmSupportError, DynamicLibNotFoundError) as error:
        raise DeviceError(f"a part of CUDA's compiler is missing ({error}): {INSTALL}") from error
    except nvJitLinkError as error:
        raise DeviceError(
            f"CUDA's linker refused a kernel ({error}): install an nvidia-nvjitlink that knows "
            "this GPU and is as new as nvidia-nvvm"
        ) from error
    except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as error:
        raise DeviceError(f"the GPU failed ({error}): use the cpu back end") from error


class GpuEngine(CudaEngine):
    @_reporting_faults()
    def __init__(self, threads: int = 1) -> None:
        self.threads, self._device = threads, cupy.cuda.Device()
        self.shared_bytes = self._device.attributes["MaxSharedMemoryPerBlockOptin"]
        self._architecture = int(self._device.compute_capability)
        model = cupy.cuda.runtime.getDeviceProperties(self._device.id)["name"].decode()
        self.name = f"GPU {self._device.id} ({model})"

    @_reporting_faults()
    def zeros(self, shape: Shape, dtype: DTypeLike) -> GpuArray:
        memory = cupy.zeros(max(math.prod(shape) * np.dtype(dtype).itemsize, 1), np.uint8)
        return GpuArray(memory, shape, dtype)

    @_reporting_faults()
    def upload(self, array: NDArray[Any]) -> GpuArray:
        copy = self.zeros(array.shape, array.dtype)
        if array.size:
            copy.memory.set(array.ravel().view(np.uint8))
        return copy

    @_reporting_faults()
    def download(self, array: GpuArray) -> NDArray[Any]:
        return np.ndarray(array.shape, array.dtype, array.memory.get())

    def lend(self, array: GpuArray) -> Any:
        return cupy.ndarray(array.shape, array.dtype, array.memory.data)

    @_reporting_faults()
    def room(self) -> int:
        """Half of the share, since the back end's scratch array takes as much."""
        free = self._device.mem_info[0] + cupy.get_default_memory_pool().free_bytes()
        return min(int(MEMORY_SHARE * free / 2), LARGEST_ROOM)

    @_reporting_faults()
    def launch(self, kernel: Kernel, geometry: Geometry, *args: Any) -> None:
        words: list[np.int64] = []
        key = self._device.id, kernel, flatten(args, words)
        if key not in _FUNCTIONS:
            binary = compile_kernel(kernel, numba_type(args), self._architecture)
            _FUNCTIONS[key] = cupy.RawModule(path=str(binary.cubin)).get_function(binary.entry)
            _FUNCTIONS[key].max_dynamic_shared_size_bytes = self.shared_bytes
        grid, block, shared_bytes = geometry
        _FUNCTIONS[key](grid, block, tuple(words), shared_mem=shared_bytes)

    def close(self) -> None:
        """CuPy takes an array's memory back into its pool when the array is dropped."""
