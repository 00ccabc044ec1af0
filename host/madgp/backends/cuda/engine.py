"""What a GPU and its simulator have in common."""

from abc import ABC, abstractmethod
from typing import Any

from madgp.backends.cuda.kernels import Kernel, stage_kernel
from madgp.backends.engine import DeviceArray, Engine
from madgp.numerics.compiled import Stage

Shape = tuple[int, ...]


class CudaEngine(Engine, ABC):
    name: str
    threads = 1

    @abstractmethod
    def launch(self, kernel: Kernel, grid: Shape, block: Shape, *args: Any) -> None:
        """Queue `kernel(args)`. An argument is an int, a device array or a tuple of arguments."""

    @abstractmethod
    def lend(self, array: DeviceArray) -> Any:
        """The same memory as an array that other libraries can use."""

    def run(self, stage: Stage, count: int, *args: Any) -> None:
        if count:
            self.launch(stage_kernel(stage), (count,), (1,), *args)
