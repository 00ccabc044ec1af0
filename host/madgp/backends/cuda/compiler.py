"""Compiles a kernel to a GPU's machine code, with no product and sum fused. It needs no GPU.

`cuda.jit` has no switch for fusing. So Numba stops at LTO-IR, and NVIDIA's linker, which has one,
makes the PTX and then the machine code. Tests inspect the very files that are launched.
"""

import hashlib
import inspect
import re
import threading
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import nvjitlink
from cuda.core import Linker, LinkerOptions, ObjectCode
from numba import cuda, types
from numba.cuda import dispatcher
from numba.cuda.extending import intrinsic
from numba.misc.appdirs import user_cache_dir  # GPU images seldom have platformdirs itself

from madgp.backends.cuda import warp
from madgp.backends.cuda.engine import Kernel
from madgp.files import replacing, writable_cache
from madgp.numerics.compiled import source_stamp

INLINED_LINES = 8
MOST_REGISTERS = 128  # of a thread, so that 16 warps fit in a multiprocessor

_LOCK = threading.Lock()  # Dask's workers open a back end in each thread
_TRANSLATED: dict[Any, Any] = {}


class Binary(NamedTuple):
    ptx: Path
    cubin: Path
    entry: str


# Of two numbers, a GPU's minimum and maximum skip a NaN and order the zeros, unlike a CPU's.
# Those of a tuple compare as Python does.
def _python_min(*numbers: float) -> float:
    return min(numbers)


def _python_max(*numbers: float) -> float:
    return max(numbers)


def _short_range(first: int, stop: int | None = None, step: int = 1) -> range:
    """A counter of 64 bits would take two registers and two instructions."""
    if stop is None:
        return range(np.int32(first))
    return range(np.int32(first), np.int32(stop), np.int32(step))


_BUILTINS = {
    name: cuda.jit(device=True)(function)
    for name, function in {"min": _python_min, "max": _python_max, "range_": _short_range}.items()
}


def _intrinsic(function: FunctionType) -> Any:
    result, codegen = vars(function)["on_gpu"]

    def typer(_: Any, *arguments: Any) -> Any:
        return result(*map(types.unliteral, arguments)), codegen

    vars(typer)["__signature__"] = inspect.signature(function).replace(
        parameters=[
            inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD)
            for name in ("context", *inspect.signature(function).parameters)
        ]
    )
    return intrinsic(typer)


@intrinsic  # type: ignore[untyped-decorator]
def _forbid_inlining(_: Any) -> Any:
    return types.void(), lambda context, builder, *_: builder.function.attributes.add("noinline")


def _out_of_line(function: Any) -> Any:
    def called(*args: Any) -> Any:
        _forbid_inlining()
        return function(*args)

    return cuda.jit(device=True)(called)


def _is_worth_inlining(function: FunctionType) -> bool:
    """Left alone, the linker inlines every call, and a search's stage takes it many minutes.

    A private function has few callers, and as a call of its own it would only hold registers.
    """
    lines = {line for _, _, line in function.__code__.co_lines()}
    is_private = function.__name__.startswith("_")
    return len(lines) <= INLINED_LINES or is_private or function.__module__.startswith(__package__)


def _reached(function: FunctionType) -> Iterator[Any]:
    scope = function.__globals__
    yield from (scope[name] for name in function.__code__.co_names if name in scope)
    yield from (cell.cell_contents for cell in function.__closure__ or ())


@cache
def _needs_team(function: FunctionType) -> bool:
    """Whether it means one thing to a team and another to a single lane."""
    others = (f for f in _reached(function) if isinstance(f, FunctionType) and f is not function)
    ours = (f for f in others if f.__module__.startswith("madgp"))
    return (
        function in warp.IN_A_TEAM or "runs_alone" in vars(function) or any(map(_needs_team, ours))
    )


def _translated(value: Any, names: tuple[str, ...], in_team: bool) -> Any:
    """What device code should see in place of a global. `names` are those that the code uses."""
    if isinstance(value, ModuleType) and value.__name__.startswith("madgp"):
        module, used = ModuleType(value.__name__), vars(value).keys() & names
        vars(module).update({n: _translated(vars(value)[n], (), in_team) for n in used})
        return module
    if not isinstance(value, FunctionType):
        return value
    in_team = "is_teamwork" in vars(value) or (in_team and _needs_team(value))
    if (key := (value, in_team)) in _TRANSLATED:
        return _TRANSLATED[key]
    if "on_gpu" in vars(value):
        _TRANSLATED[key] = _intrinsic(value)
    elif value in warp.ATOMICS or (in_team and value in warp.IN_A_TEAM):
        _TRANSLATED[key] = _translated((warp.ATOMICS | warp.IN_A_TEAM)[value], (), False)
    elif in_team and "runs_alone" in vars(value):
        _TRANSLATED[key] = _translated(warp.on_first_lane(value), (), False)
    else:
        # Entered before its globals are, since an attribute may share the function's name.
        twin = _twin(value, in_team)
        inline = cuda.jit(device=True)(twin)
        # Across calls, a stage's many arrays would take more registers than there are.
        is_inlined = in_team or "is_stage" in vars(value) or _is_worth_inlining(value)
        _TRANSLATED[key] = inline if is_inlined else _out_of_line(inline)
        _fill_globals(twin, value, in_team)
    return _TRANSLATED[key]


def _twin(function: FunctionType, in_team: bool) -> FunctionType:
    contents = (cell.cell_contents for cell in function.__closure__ or ())
    cells = tuple(CellType(_translated(each, (), in_team)) for each in contents)
    scope = {"__name__": function.__module__, **_BUILTINS}
    # Numba lets nothing stand in for `range` under its own name.
    names = tuple("range_" if name == "range" else name for name in function.__code__.co_names)
    return FunctionType(
        function.__code__.replace(co_names=names), scope, None, function.__defaults__, cells
    )


def _fill_globals(twin: FunctionType, function: FunctionType, in_team: bool) -> None:
    names = function.__code__.co_names
    for name in set(names) & set(function.__globals__):
        twin.__globals__[name] = _translated(function.__globals__[name], names, in_team)


def translate(kernel: Any) -> FunctionType:
    """A copy of `kernel` in which every function that it reaches is a device function."""
    twin = _twin(kernel, False)
    _fill_globals(twin, kernel, False)
    return twin


def _link(code: ObjectCode, output: str, architecture: int, **options: int) -> bytes:
    settings = LinkerOptions(arch=f"sm_{architecture}", **options)
    return bytes(Linker(code, options=settings).link(output).code)


def assemble_ptx(ptx: str, architecture: int) -> bytes:
    return _link(ObjectCode.from_ptx(ptx.encode()), "cubin", architecture)


def _make_ptx(kernel: Kernel, argument: Any, architecture: int) -> str:
    capability = divmod(architecture, 10)
    # Numba asks the driver for the capability of each device function, and then does not use it.
    target = SimpleNamespace(compute_capability=capability)
    ask_driver, dispatcher.get_current_device = dispatcher.get_current_device, lambda: target
    try:
        ir, _ = cuda.compile(
            translate(kernel), (argument,), device=False, abi="numba", cc=capability, output="ltoir"
        )
    finally:
        dispatcher.get_current_device = ask_driver
    rounding = {"fma": False, "ftz": False, "prec_div": True, "prec_sqrt": True}
    code, limit = ObjectCode.from_ltoir(ir), {"max_register_count": MOST_REGISTERS}
    ptx = _link(
        code, "ptx", architecture, link_time_optimization=True, ptx=True, **rounding, **limit
    )
    return ptx.decode().rstrip("\0")


def _shorten_names(ptx: str, entry: str) -> str:
    """Numba spells out every field of every argument in a name, which can run to pages."""
    (long_entry,) = re.findall(r"\.entry (\w+)", ptx)
    names = {long_entry: entry}

    def shorten(match: re.Match[str]) -> str:
        name, mark, number = match[0].partition("_param_")
        return names.setdefault(name, f"{entry}_{len(names)}") + mark + number

    return re.sub(r"\b_ZN\w+", shorten, ptx)


def compile_kernel(kernel: Kernel, argument: Any, architecture: int) -> Binary:
    """For one Numba type of argument, and an architecture such as 90. The result is cached."""
    stamps = [source_stamp(name) for name in (kernel.__module__, __name__)]
    tools = version("numba"), version("numba-cuda"), nvjitlink.version()
    key = hashlib.sha256(repr((kernel.__qualname__, argument, stamps, tools)).encode()).hexdigest()
    folder = writable_cache(Path(user_cache_dir("madgp", appauthor=False), "cuda"))
    name = kernel.__name__
    ptx, cubin = (folder / f"{name}-sm{architecture}-{key[:20]}.{end}" for end in ("ptx", "cubin"))
    with _LOCK:
        if not (ptx.exists() and cubin.exists()):
            text = _shorten_names(_make_ptx(kernel, argument, architecture), name)
            text = re.sub(r"\.entry [^)]*\)", rf"\g<0>\n.maxnreg {MOST_REGISTERS}", text)
            for path, content in ((ptx, text.encode()), (cubin, assemble_ptx(text, architecture))):
                with replacing(path) as stream:
                    stream.write(content)
    return Binary(ptx, cubin, name)
