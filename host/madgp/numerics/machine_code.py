"""Numba's part in `compiled.py`: turns shared functions into cached machine code for the CPU."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numba
from numba import types
from numba.core import caching, cgutils, codegen, compiler
from numba.core.ccallback import CFunc
from numba.extending import intrinsic, overload, register_jitable
from numba.misc.appdirs import user_cache_dir

from madgp.numerics.compiling import announce

# Without reference counts, passing an array costs nothing. Dividing by zero must not raise.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
# These look for constructs that shared code does not have.
_IDLE_PASSES = {
    "with_lifting",
    "inline_closure_likes",
    "inline_inlinables",
    "inline_overloads",
    "make_function_op_code_to_jit_function",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "nopython_rewrites",
    "Rewrite dynamic raises",
}
_IS_COMPILED: dict[Callable[..., Any], bool] = {}


@contextmanager
def _without_collections() -> Iterator[None]:
    """They would take a tenth of the time, searching the compiler's many live objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Part(codegen.JITCodeLibrary):  # type: ignore[misc]
    """One function's LLVM code, untouched until an entry point links it.

    Numba would optimise and compile each function together with all that it calls, and so the
    innermost once for each level above them.
    """

    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        self._finalized = True

    def _reached(self, seen: set[Any]) -> Iterator[Any]:
        for library in self._linking_libraries:
            if library not in seen:
                seen.add(library)
                yield library
                if isinstance(library, _Part):
                    yield from library._reached(seen)

    def _get_module_for_linking(self) -> Any:
        whole = self._final_module.clone()
        own = {f.name for f in whole.functions if not f.is_declaration}
        libraries = list(self._reached(set()))
        for library in libraries:
            if isinstance(library, _Part):
                whole.link_in(library._final_module, preserve=True)
        for library in libraries:
            if not isinstance(library, _Part):
                whole.link_in(library._get_module_for_linking(), preserve=True)
        for function in whole.functions:
            if not function.is_declaration:
                function.linkage = "linkonce_odr" if function.name in own else "internal"
        return whole


class _PartCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [each for each in pipeline.passes if each[0]._name not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        state.library = _Part(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = state.flags.no_cfunc_wrapper = True
        with _without_collections():
            result = super().compile_extra(function)
        _IS_COMPILED[function] = True
        announce(sum(_IS_COMPILED.values()), len(_IS_COMPILED))
        # Callers find a function's code by its entry point, which may be any distinct builtin.
        key = object().__sizeof__
        result.target_context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)


def _register_atomic(function: Callable[..., int], operation: str) -> None:
    @intrinsic  # type: ignore[untyped-decorator]
    def update(_: Any, array: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            start = context.make_array(array)(context, builder, args[0]).data
            at = cgutils.gep(builder, start, args[1])
            return builder.atomic_rmw(operation, at, args[2], "monotonic")

        return types.int64(array, types.int64, types.int64), emit

    @overload(function, jit_options=_OPTIONS, strict=False)  # type: ignore[untyped-decorator]
    def compiled(array: Any, index: Any, value: Any) -> Any:
        return lambda array, index, value: update(array, index, value)


def register(function: Callable[..., Any]) -> None:
    """Let compiled code call a shared function."""
    if operation := vars(function).get("atomic_operation"):
        _register_atomic(function, operation)
    else:
        _IS_COMPILED[function] = False
        register_jitable(pipeline_class=_PartCompiler, **_OPTIONS)(function)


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
        # Numba's own method first imports all that it could compile, SciPy's algebra included.
        with suppress(OSError):
            return self._load_overload(signature, context)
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


def python_function(function: Callable[..., Any]) -> Any:
    """What Python calls without holding the GIL. It is compiled or loaded at its first call."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    dispatcher._cache = _cache_for(function)
    return dispatcher


def c_function(function: Callable[..., Any], signature: Any) -> Any:
    """Like `numba.cfunc` with `cache=True`, but it also works where no cache can be written."""
    compiled: Any = CFunc(function, (signature.args, signature.return_type), {}, {})
    compiled._cache = _cache_for(function)
    compiled.compile()
    return compiled
