"""Code that is written once and compiled by Numba for the CPU and for CUDA.

A `shared` function allocates nothing, does not recurse, and computes with float64 sums, products,
quotients and square roots only, in a fixed order. That makes its result the same on every device.
A *stage* is a shared function whose first argument is an index; an `Engine` runs it for each one.
Numba is imported only when machine code is needed, which it is not for a saved model's formula.
"""

import hashlib
import re
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

from madgp_golden import moments, program

Function = TypeVar("Function", bound=Callable[..., Any])
Stage = Callable[..., None]
Record = Any
"""An element of an array whose type `record` made. Passing one costs a single pointer."""

INT, FLOAT = np.int64, np.float64

_UNREGISTERED: list[Callable[..., Any]] = []
_REGISTERING = threading.Lock()
_NAMESAKES: dict[tuple[str, str], "count[int]"] = defaultdict(count)


def record(**fields: Any) -> np.dtype[Any]:
    """A struct's type. A field is a type, or a type and a shape."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


def shared(function: Function) -> Function:
    """Let compiled code call `function`. Called from Python, it stays plain Python."""
    if "<" in function.__qualname__:  # machine code tells lambdas and closures apart only by name
        function.__qualname__ += f"_{next(_NAMESAKES[function.__module__, function.__qualname__])}"
    _UNREGISTERED.append(function)
    return function


def switch(module: str, signature: str, statement: str, cases: Sequence[Any]) -> Any:
    """A shared function that runs `statement`, in which `{}` is the case that `index` names.

    Compiled code cannot index a list of functions, so the branches are written out.
    """
    scope = {"__name__": module} | {f"case{i}": case for i, case in enumerate(cases)}
    tests = [f"elif index == {i}" for i in range(len(cases) - 1)] + ["else"]
    branches = (f" {test}:\n  {statement.format(f'case{i}')}\n" for i, test in enumerate(tests))
    exec(f"def {signature}:\n" + "".join(branches).replace("elif", "if", 1), scope)
    return shared(cast(Any, scope[signature.partition("(")[0]]))


for _function in (
    program.operand,
    program.kind_of,
    program.payload_of,
    moments.pair_index,
    moments.choose_scale,
):
    shared(_function)


@cache
def source_stamp(module_name: str) -> str:
    """A hash of a module's source and of all of madgp's that it imports."""
    module = sys.modules[module_name]
    source = Path(str(module.__file__)).read_text(encoding="utf-8")
    imported = set(re.findall(r"^from (madgp\w*\.[\w.]+) import", source, re.MULTILINE))
    imported |= {m.__name__ for m in vars(module).values() if isinstance(m, ModuleType)}
    ours = (name for name in sorted(imported) if name.startswith("madgp"))
    stamps = [source_stamp(name) for name in ours if not hasattr(sys.modules[name], "__path__")]
    return hashlib.sha256("".join([source, *stamps]).encode()).hexdigest()[:16]


def name_for_cache(function: Function, source: Callable[..., Any], variant: str = "") -> Function:
    """Name `function`, and so its cache file, after everything that `source` depends on.

    Numba itself notices a change only in the file that defines the function.
    """
    function.__qualname__ = f"{source.__name__}_{variant}_{source_stamp(source.__module__)}"
    return function


def jit(function: Function) -> Function:
    """Cached machine code, for a function that `name_for_cache` has named."""
    from madgp.numerics import machine_code

    with _REGISTERING:
        while _UNREGISTERED:
            machine_code.register(_UNREGISTERED.pop())
    function.__qualname__ += source_stamp(machine_code.__name__)[:4]
    return cast(Function, machine_code.python_function(function))


@cache
def on_cpu(function: Function) -> Function:
    """A shared function as cached machine code that Python calls without holding the GIL."""

    def entry(*args: Any) -> Any:
        return function(*args)

    return cast(Function, jit(name_for_cache(entry, function, "call")))


@cache
def cpu_loop(stage: Stage) -> Callable[..., None]:
    """Like `on_cpu`, for a stage: the result takes (start, stop, *args)."""

    def loop(start: int, stop: int, *args: Any) -> None:
        for index in range(start, stop):
            stage(index, *args)

    return jit(name_for_cache(loop, stage, "loop"))
