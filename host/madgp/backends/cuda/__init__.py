"""The `cuda` back end: Numba compiles its kernels, and CuPy holds its memory and launches them."""

from importlib.util import find_spec

from madgp.backends.base import Backend
from madgp.errors import MadgpError, how_to_install
from madgp.formulas.primitives import Primitives

# Operators × rows that keep one CPU core busy for about 15 s. Less would not repay a GPU's
# start, nor its slowness at the stages, which give each individual one thread.
WORTHWHILE_WORK = 2 * 10**10
OLDEST_ARCHITECTURE = 75
INSTALL = how_to_install("cuda")

_PASSED: set[tuple[str, Primitives]] = set()


def is_simulated() -> bool:
    """Whether NUMBA_ENABLE_CUDASIM is set, so that kernels run as plain Python."""
    from numba import config

    return bool(config.ENABLE_CUDASIM)


def obstacle() -> str | None:
    """Why no GPU can be used, with the remedy, or None if one can."""
    for module, package in (("numba_cuda", "numba-cuda"), ("cupy", "CuPy")):
        if find_spec(module) is None:
            return f"the cuda back end needs {package}: {INSTALL}"
    try:
        import cupy

        cupy.cuda.runtime.getDeviceCount()
        architecture = int(cupy.cuda.Device().compute_capability)
    except (ImportError, RuntimeError) as error:
        return (
            f"CUDA finds no usable GPU ({str(error).strip().splitlines()[0]}): install NVIDIA's "
            "driver, 580 or later, on a machine with an NVIDIA GPU, or use the cpu back end"
        )
    if architecture < OLDEST_ARCHITECTURE:
        return (
            f"this GPU is sm_{architecture}, and CUDA 13 needs sm_{OLDEST_ARCHITECTURE} or later: "
            "use the cpu back end"
        )
    return None


def would_gain(work: int, threads: int) -> bool:
    return work >= WORTHWHILE_WORK * threads and not is_simulated() and obstacle() is None


def open_cuda(primitives: Primitives) -> Backend:
    """The back end, once it has passed the self-test."""
    if not is_simulated() and (reason := obstacle()):
        raise MadgpError(reason)
    from madgp.backends.cuda.backend import CudaBackend
    from madgp.backends.cuda.kernels import WARP_ROWS
    from madgp.backends.selftest import self_test

    if is_simulated():
        from madgp.backends.cuda.simulator import SimulatedEngine as Engine
    else:
        from madgp.backends.cuda.gpu import GpuEngine as Engine  # type: ignore[assignment]
    engine = Engine()
    if (engine.name, primitives) not in _PASSED:
        remedy = "use the cpu back end, or other releases of CUDA and numba-cuda"
        rows = 5 * WARP_ROWS + 3
        self_test(CudaBackend(primitives, Engine()), primitives, engine.name, remedy, rows)
        _PASSED.add((engine.name, primitives))
    return CudaBackend(primitives, engine)
