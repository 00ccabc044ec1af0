"""A bundle is the eight rows that one thread evaluates at once, to share each instruction's cost.

Each function here has a NumPy body, which the simulator runs, and LLVM code for the GPU.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from madgp.backends.lowering import INT32, Lowering, Value, lower_exact, needs_flushes
from madgp.formulas.nodes import Column, call
from madgp.formulas.primitives import Primitives
from madgp.formulas.tape import Tape
from madgp.numerics.compiled import Function
from madgp_golden import interpreter
from madgp_golden.floats import to_values
from madgp_golden.operators import Op
from madgp_golden.recipe import PrimitiveSet

QUAD = 4  # rows in a GPU's widest load, which must start on a multiple of its 16 bytes
BUNDLE = 2 * QUAD

Bundle = NDArray[np.float32]
Operator = Callable[[int, Bundle, Bundle], Bundle]

_ATOMIC = threading.Lock()
_BUNDLE_TYPE = types.UniTuple(types.float32, BUNDLE)
_QUAD = ir.VectorType(ir.FloatType(), QUAD)
_SINGLES, _WORDS = ir.VectorType(ir.FloatType(), BUNDLE), ir.VectorType(INT32, BUNDLE)


def _on_gpu(result: Any, codegen: Callable[..., Value]) -> Callable[[Function], Function]:
    """Have `compiler.translate` put `codegen` in the place of the decorated function."""

    def mark(function: Function) -> Function:
        vars(function)["on_gpu"] = result, codegen
        return function

    return mark


def _lanes(builder: ir.IRBuilder, vector: Value) -> list[Value]:
    return [builder.extract_element(vector, INT32(lane)) for lane in range(vector.type.count)]


def _vector(builder: ir.IRBuilder, scalars: list[Value]) -> Value:
    vector = ir.VectorType(scalars[0].type, len(scalars))(None)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, INT32(lane))
    return vector


def _quads(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> list[Value]:
    array, start, gap = args[:3]
    first = builder.gep(
        context.make_array(signature.args[0])(context, builder, array).data, [start]
    )
    return [builder.bitcast(at, _QUAD.as_pointer()) for at in (first, builder.gep(first, [gap]))]


def _emit_load(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Value:
    quads = [builder.load(at, align=16) for at in _quads(context, builder, signature, args)]
    return cgutils.pack_array(builder, [x for quad in quads for x in _lanes(builder, quad)])


def _emit_store(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
    values = cgutils.unpack_tuple(builder, args[3])
    for half, at in enumerate(_quads(context, builder, signature, args)):
        builder.store(_vector(builder, values[half * QUAD :][:QUAD]), at, align=16)


def _emit_widen(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
    """Floats order as their bits do, but for negative ones, which go the other way."""
    for array, end, ways in ((0, 3, ("min", "umax")), (1, 4, ("max", "umin"))):
        start = context.make_array(signature.args[array])(context, builder, args[array]).data
        at = builder.bitcast(builder.gep(start, [args[2]]), INT32.as_pointer())
        bits = builder.bitcast(args[end], INT32)
        with builder.if_else(builder.icmp_signed(">=", bits, INT32(0))) as branches:
            for branch, way in zip(branches, ways, strict=True):
                with branch:
                    builder.atomic_rmw(way, at, bits, "monotonic")


def _emit_repeat(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Value:
    value = builder.bitcast(builder.trunc(args[0], INT32), ir.FloatType())
    return cgutils.pack_array(builder, [value] * BUNDLE)


def _emit_level(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Value:
    array, place, row, factor, offset = args
    start = context.make_array(signature.args[0])(context, builder, array).data
    index = builder.zext(builder.add(place, row), ir.IntType(64))
    value = builder.load(builder.gep(start, [index]))
    shape = ir.FunctionType(INT32, [ir.FloatType()])
    nearest = cgutils.get_or_insert_function(builder.module, shape, "__nv_float2int_rn")
    return builder.sub(builder.call(nearest, [builder.fmul(value, factor)]), offset)


@_on_gpu(_BUNDLE_TYPE, _emit_load)
def load(array: NDArray[np.float32], start: int, gap: int) -> Bundle:
    """Two quads, the second `gap` after the first."""
    return np.concatenate([array[at : at + QUAD] for at in (start, start + gap)])


@_on_gpu(types.void, _emit_store)
def store(array: NDArray[np.float32], start: int, gap: int, values: Bundle) -> None:
    array[start : start + QUAD], array[start + gap : start + gap + QUAD] = np.split(values, 2)


@_on_gpu(types.void, _emit_widen)
def widen(lows: Bundle, highs: Bundle, column: int, low: np.float32, high: np.float32) -> None:
    """Atomically. Integer atomics need no loop, so the thread does not wait for them."""
    with _ATOMIC:
        lows[column], highs[column] = min(lows[column], low), max(highs[column], high)


@_on_gpu(_BUNDLE_TYPE, _emit_repeat)
def repeat(word: int) -> Bundle:
    return np.full(BUNDLE, word, np.int32).view(np.float32)


@_on_gpu(types.int32, _emit_level)
def level(
    array: Bundle, place: np.uint32, row: np.int32, factor: np.float32, offset: np.int32
) -> int:
    """`moments.quantise` of one value. The product is exact, or too small to round to 1."""
    return int(np.rint(array[place + row] * factor)) - int(offset)


@cache
def operator_function(primitives: Primitives) -> Operator:
    """The function that applies an opcode to two bundles."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Value:
        bundles = (_vector(builder, cgutils.unpack_tuple(builder, arg)) for arg in args[1:])
        operands = [builder.bitcast(bundle, _WORDS) for bundle in bundles]
        result, done = cgutils.alloca_once(builder, _WORDS), builder.append_basic_block("done")
        lowering = Lowering(builder, BUNDLE, flushes=needs_flushes(primitives))
        switch = builder.switch(builder.trunc(args[0], INT32), done)
        for op in Op:
            switch.add_case(int(op), case := builder.append_basic_block(op.label))
            builder.position_at_end(case)
            if isinstance(primitives, PrimitiveSet):
                words = lowering.primitive(primitives.recipes[op], operands)
            else:
                words = lower_exact(context, lowering, op, operands[: op.arity])
            builder.store(words, result)
            builder.branch(done)
        builder.position_at_end(done)
        singles = builder.bitcast(builder.load(result), _SINGLES)
        return cgutils.pack_array(builder, _lanes(builder, singles))

    @_on_gpu(_BUNDLE_TYPE, emit)
    def apply(code: int, left: Bundle, right: Bundle) -> Bundle:
        op = Op(code)
        if isinstance(primitives, PrimitiveSet):
            return interpreter.apply(primitives.recipes[op], *(left, right)[: op.arity])
        rows = np.array([left, right], np.float64).T
        return to_values(Tape([call(op.label, *map(Column, range(op.arity)))]).columns(rows)[0])

    return apply
