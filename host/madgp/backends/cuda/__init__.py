"""The `cuda` back end: Numba compiles its kernels, and CuPy holds its memory and launches them."""

from importlib.util import find_spec

from madgp.backends.base import Backend, Work
from madgp.errors import MadgpError, how_to_install
from madgp.formulas.primitives import Primitives

# Seconds. One core's were measured on the default search, and the GPU's are estimates.
JOB_ON_A_CORE, ROW_ON_A_CORE = 8e-6, 3e-8
GPU_START, GPU_GENERATION, CORES_IN_A_GPU = 4.0, 1e-3, 30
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


def would_gain(work: Work, threads: int) -> bool:
    on_a_core = work.generations * work.jobs * (JOB_ON_A_CORE + work.rows * ROW_ON_A_CORE)
    on_the_gpu = GPU_START + work.generations * GPU_GENERATION + on_a_core / CORES_IN_A_GPU
    return on_the_gpu < on_a_core / threads and not is_simulated() and obstacle() is None


def open_cuda(primitives: Primitives, threads: int = 1) -> Backend:
    """The back end, once it has passed the self-test."""
    if not is_simulated() and (reason := obstacle()):
        raise MadgpError(reason)
    from madgp.backends.cuda.backend import SMALL_TILES, CudaBackend
    from madgp.backends.cuda.kernels import WARP_ROWS
    from madgp.backends.selftest import self_test

    if is_simulated():
        from madgp.backends.cuda.simulator import SimulatedEngine as Engine
    else:
        from madgp.backends.cuda.gpu import GpuEngine as Engine  # type: ignore[assignment]
    engine = Engine(threads)
    if (engine.name, primitives) not in _PASSED:
        remedy = "use the cpu back end, or other releases of CUDA and numba-cuda"
        for tiles in (SMALL_TILES, SMALL_TILES + 1):  # small and large tables go different ways
            rows = tiles * WARP_ROWS - 3
            self_test(CudaBackend(primitives, Engine()), primitives, engine.name, remedy, rows)
        _PASSED.add((engine.name, primitives))
    return CudaBackend(primitives, engine)
