"""One C function for each primitive set, which applies an operator to a run of vectors.

Only this function depends on the set, so the rest of the back end is compiled once for all sets.
"""

from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils

from madgp.backends.cpu.passes import VectorLowering
from madgp.backends.cpu.vectors import WORDS, load, store, vector_loop
from madgp.backends.lowering import Value, lower_exact, needs_flushes, primitives_key
from madgp.formulas.primitives import Primitives
from madgp.numerics.compiled import name_for_cache
from madgp.numerics.machine_code import c_function
from madgp_golden.operators import Op
from madgp_golden.recipe import PrimitiveSet

# The opcode, the result's address, each operand's address and step, and the count of vectors,
# at most a tile. A step is 1, or 0 to repeat one vector.
PARAMETERS = (types.intp,) * 7

_SETS: dict[str, Primitives] = {}


@cache
def operator_function(primitives: Primitives) -> Any:
    """The compiled function. Its `address` is what `call_operator` takes."""
    key = primitives_key(primitives)
    # A closure is part of Numba's cache key, so it holds the set's key and not the set.
    _SETS[key] = primitives

    def apply(op: int, out: int, a: int, a_step: int, b: int, b_step: int, vectors: int) -> None:
        _apply_set(key, (op, out, a, a_step, b, b_step, vectors))

    named = name_for_cache(apply, operator_function, key)
    return c_function(named, types.void(*PARAMETERS))


@vector_loop(types.void, types.intp, *PARAMETERS)
def call_operator(builder: ir.IRBuilder, address: Value, *arguments: Value) -> None:
    shape = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(address, shape.as_pointer()), arguments)


@numba.extending.intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _apply_set(typing_context: Any, key: Any, arguments: Any) -> Any:
    primitives = _SETS[key.literal_value]

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        code, out, a, a_step, b, b_step, vectors = cgutils.unpack_tuple(builder, values[1])

        def read(side: int, index: Value) -> Value:
            address, step = ((a, a_step), (b, b_step))[side]
            return load(builder, WORDS, address, builder.mul(index, step))

        def write(result: Value, index: Value) -> None:
            store(builder, result, out, index)

        lowering = VectorLowering(builder, flushes=needs_flushes(primitives))
        done = builder.append_basic_block("done")
        switch = builder.switch(code, done)
        for op in Op:
            switch.add_case(int(op), case := builder.append_basic_block(op.label))
            builder.position_at_end(case)
            if isinstance(primitives, PrimitiveSet):
                lowering.passes(primitives.recipes[op], vectors, read, write)
            else:
                with cgutils.for_range(builder, vectors) as loop:
                    operands = [read(side, loop.index) for side in range(op.arity)]
                    write(lower_exact(context, lowering, op, operands), loop.index)
            builder.branch(done)
        builder.position_at_end(done)

    return types.void(key, arguments), codegen
