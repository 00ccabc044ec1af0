"""A kernel's arguments: their Numba types, and the 64-bit words that a launch passes for them."""

import math
import operator
from collections.abc import Hashable
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike


class GpuArray:
    """An array in C order over CuPy's bytes, since CuPy's own arrays cannot hold these records."""

    def __init__(self, memory: Any, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.memory, self.shape, self.dtype = memory, shape, np.dtype(dtype)
        count, itemsize, address = math.prod(shape), self.dtype.itemsize, memory.data.ptr
        self._strides = strides = [itemsize * math.prod(shape[k + 1 :]) for k in range(len(shape))]
        # Numba's calling convention; the first two words point to Python objects on a CPU.
        self.words = list(np.array([0, 0, count, itemsize, address, *shape, *strides], np.int64))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, part: slice) -> "GpuArray":
        start, stop, _ = part.indices(len(self))
        if stop - start == len(self):
            return self
        memory = self.memory[start * self._strides[0] : stop * self._strides[0]]
        return GpuArray(memory, (stop - start, *self.shape[1:]), self.dtype)


def flatten(argument: Any, words: list[np.int64]) -> Hashable:
    """Append an argument's words, and return a quick stand-in for its type."""
    if isinstance(argument, GpuArray):
        words += argument.words
        return argument.dtype, len(argument.shape)
    if isinstance(argument, tuple):
        return type(argument), *(flatten(item, words) for item in argument)
    words.append(np.int64(operator.index(argument)))
    return int


def numba_type(argument: Any) -> Any:
    if isinstance(argument, GpuArray):
        return numba.types.Array(numba.from_dtype(argument.dtype), len(argument.shape), "C")
    if isinstance(argument, tuple):
        return numba.types.BaseTuple.from_types(list(map(numba_type, argument)), type(argument))
    return numba.int64
