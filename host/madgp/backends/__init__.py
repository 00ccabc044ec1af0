"""Back ends by name. Each is imported only when it is asked for."""

from contextlib import AbstractContextManager, nullcontext

from madgp.backends import cuda
from madgp.backends.base import Backend, Work
from madgp.errors import MadgpError, needing_extra
from madgp.formulas.primitives import Primitives, name_of

NAMES = ("auto", "golden", "cpu", "cuda", "sim", "sim:CORES", "fpga:PORT", "dask")


def is_accelerator(name: str) -> bool:
    return name.partition(":")[0] in ("sim", "fpga")


def using_backend(
    choice: str | Backend, primitives: Primitives, *, threads: int = 1, work: Work | None = None
) -> AbstractContextManager[Backend]:
    """One by its name, or a user's own, such as an `AcceleratorBackend`, which is left open."""
    if isinstance(choice, str):
        return open_backend(choice, primitives, threads=threads, work=work)
    if not isinstance(choice, Backend) or not hasattr(choice, "primitives"):
        raise MadgpError(f"backend must be a name or an AcceleratorBackend, not {choice!r}")
    if choice.primitives != primitives:
        raise MadgpError(
            f"the back end has the {name_of(choice.primitives)} primitives, not "
            f"{name_of(primitives)}: pass the same set as `primitives`"
        )
    return nullcontext(choice)


def open_backend(
    name: str, primitives: Primitives, *, threads: int = 1, work: Work | None = None
) -> Backend:
    """`auto` decides by the work to come."""
    match name:
        case "golden":
            from madgp.backends.golden import GoldenBackend

            return GoldenBackend(primitives)
        case "auto":
            chosen = "cuda" if work and cuda.would_gain(work, threads) else "cpu"
            return open_backend(chosen, primitives, threads=threads)
        case "cuda":
            return cuda.open_cuda(primitives, threads)
        case "cpu":
            from madgp.backends.cpu.backend import CpuBackend

            return CpuBackend(primitives, threads)
        case "dask":
            with needing_extra("dask"):
                from madgp.backends.dask import DaskBackend

            return DaskBackend(primitives, threads)
        case _ if is_accelerator(name):
            from madgp.backends.accelerator import open_accelerator

            return open_accelerator(name, primitives)
    raise MadgpError(f"unknown back end {name!r}: choose from {', '.join(NAMES)}")
