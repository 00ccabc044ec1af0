"""Code that is written once and compiled by Numba for the CPU and for CUDA.

A `shared` function allocates nothing, does not recurse, and computes with float64 sums, products,
quotients and square roots only, in a fixed order. That makes its result the same on every device.
A *stage* is a shared function whose first argument is an index; an `Engine` runs it for each one.
"""

import hashlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching
from numba.core.ccallback import CFunc
from numba.extending import register_jitable
from numba.misc.appdirs import user_cache_dir

from madgp_golden import moments, program

Function = TypeVar("Function", bound=Callable[..., Any])
Stage = Callable[..., None]
Record = Any
"""An element of an array whose type `record` made. Passing one costs a single pointer."""

INT, FLOAT = np.int64, np.float64

# Without reference counts, passing an array costs nothing. Dividing by zero must not raise.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
_NAMESAKES: dict[tuple[str, str], "count[int]"] = defaultdict(count)


def record(**fields: Any) -> np.dtype[Any]:
    """A struct's type. A field is a type, or a type and a shape."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


def shared(function: Function) -> Function:
    """Let compiled code call `function`. Called from Python, it stays plain Python."""
    if "<" in function.__qualname__:  # machine code tells lambdas and closures apart only by name
        function.__qualname__ += f"_{next(_NAMESAKES[function.__module__, function.__qualname__])}"
    register_jitable(**OPTIONS)(function)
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


class _Places(caching.CompileResultCacheImpl):  # type: ignore[misc]
    # For a user without a home, Numba would make a folder named ~ in the current one.
    _locator_classes = tuple(
        locator
        for locator in caching.CompileResultCacheImpl._locator_classes
        if "UserWide" not in locator.__name__ or os.path.isabs(user_cache_dir())
    )


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A full disk or an unreadable file costs only a compilation."""

    _impl_class = _Places

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def _cache_for(function: Callable[..., Any]) -> Any:
    """Never in a shared folder such as /tmp: whoever can write a cache chooses what code runs."""
    try:
        return _Cache(function)
    except RuntimeError:  # none of Numba's folders can be written
        return caching.NullCache()


def jit(function: Function) -> Function:
    """Cached machine code, for a function that `name_for_cache` has named."""
    dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = _cache_for(function)
    compiled: Function = dispatcher
    return compiled


def c_function(function: Callable[..., Any], signature: Any) -> Any:
    """Like `numba.cfunc` with `cache=True`, but it also works where no cache can be written."""
    compiled: Any = CFunc(function, (signature.args, signature.return_type), {}, {})
    compiled._cache = _cache_for(function)
    compiled.compile()
    return compiled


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
