"""Recipes as LLVM instructions, on vectors of rows, for the CPU and for CUDA.

Going straight to LLVM keeps every step at 32 bits, which Numba's own arithmetic would widen.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from madgp.formulas.operators import OPERATORS
from madgp.formulas.primitives import Primitives
from madgp_golden import floats
from madgp_golden.floats import BIAS, FRACTION, FRACTION_BITS, MAGNITUDE, SIGN, SMALLEST_NORMAL
from madgp_golden.operators import Op
from madgp_golden.recipe import Node, PrimitiveSet, Recipe, Step

Value = Any
INT32 = ir.IntType(32)


class Lowering:
    """Emits recipes on int32 words, `lanes` of them at a time.

    `flushes` may be off only for a set that ignores subnormals.
    """

    def __init__(self, builder: ir.IRBuilder, lanes: int, *, flushes: bool) -> None:
        self.builder = builder
        self.lanes = lanes
        self.flushes = flushes
        self.word = self._shaped(INT32)
        self.single = self._shaped(ir.FloatType())

    def primitive(self, recipe: Recipe, operands: Sequence[Value]) -> Value:
        words: dict[Node, Value] = {}
        for node in recipe.nodes:
            if node.step is Step.OPERAND:
                words[node] = operands[node.params[0]]
            else:
                words[node] = self._step(node, [words[n] for n in node.inputs])
        return self.finish(words[recipe.nodes[-1]])

    def _load_entry(self, column: Sequence[int], row: Value) -> Value:
        """One scalar word of a constant table."""
        module = self.builder.module
        entries = ir.Constant(ir.ArrayType(INT32, len(column)), list(column))
        name = f"table{hash(column) % 2**64:x}"
        if name not in module.globals:
            table = ir.GlobalVariable(module, entries.type, name)
            table.linkage, table.global_constant, table.initializer = "internal", True, entries
        return self.builder.load(self.builder.gep(module.globals[name], [INT32(0), row]))

    def finish(self, x: Value) -> Value:
        b = self.builder
        size = b.and_(x, self._splat(MAGNITUDE))
        saturated = b.or_(self._least(size, floats.LARGEST_VALUE), b.and_(x, self._splat(SIGN)))
        return b.select(self._below(size, floats.SMALLEST_VALUE), self._splat(0), saturated)

    def _step(self, node: Node, inputs: list[Value]) -> Value:
        b = self.builder
        match node.step:
            case Step.CONSTANT:
                return self._splat(node.params[0])
            case Step.MAD:
                return self._mad(*inputs)
            case Step.ADD | Step.SUB | Step.AND | Step.OR | Step.XOR:
                emit = {"ADD": b.add, "SUB": b.sub, "AND": b.and_, "OR": b.or_, "XOR": b.xor}
                return emit[node.step.name](*inputs)
            case Step.SHIFT_LEFT:
                return b.shl(inputs[0], self._splat(node.params[0]))
            case Step.SHIFT_RIGHT:
                return b.lshr(inputs[0], self._splat(node.params[0]))
            case Step.SHIFT_SIGNED:
                return b.ashr(inputs[0], self._splat(node.params[0]))
            case Step.LESS | Step.EQUAL:
                relation = "<" if node.step is Step.LESS else "=="
                return b.zext(b.icmp_signed(relation, *inputs), self.word)
            case Step.SELECT:
                chosen = b.icmp_signed("!=", b.and_(inputs[0], self._splat(1)), self._splat(0))
                return b.select(chosen, *inputs[1:])
            case Step.TO_FIXED:
                return self._to_fixed(inputs[0], *node.params)
            case Step.TO_FLOAT:
                return self._to_float(inputs[0], *node.params)
            case Step.LOOKUP:
                return self._lookup(node.params, inputs[0])
        raise NotImplementedError(node.step)

    def _mad(self, *words: Value) -> Value:
        b = self.builder
        left, right, addend = (b.bitcast(self._flush(x), self.single) for x in words)
        product = b.fmul(left, right)  # without fast-math flags, so that LLVM may not fuse it
        if self.flushes:
            # IEEE rounds at fewer bits just below the normal range, so judge the exact product.
            double = self._shaped(ir.DoubleType())
            exact = b.fmul(b.fpext(left, double), b.fpext(right, double))
            tiny = b.and_(
                b.fcmp_ordered("<", exact, self._filled(double, floats.SMALLEST_PRODUCT)),
                b.fcmp_ordered(">", exact, self._filled(double, -floats.SMALLEST_PRODUCT)),
            )
            product = b.bitcast(self._zeroed(tiny, b.bitcast(product, self.word)), self.single)
        return self._flush(b.bitcast(b.fadd(product, addend), self.word))

    def _flush(self, x: Value) -> Value:
        if not self.flushes:
            return x
        size = self.builder.and_(x, self._splat(MAGNITUDE))
        return self._zeroed(self._below(size, SMALLEST_NORMAL), x)

    def _zeroed(self, condition: Value, x: Value) -> Value:
        return self.builder.select(condition, self.builder.and_(x, self._splat(SIGN)), x)

    def _to_fixed(self, x: Value, fraction_bits: int) -> Value:
        b, splat = self.builder, self._splat
        significand = b.or_(b.and_(x, splat(FRACTION)), splat(SMALLEST_NORMAL))
        exponent = b.and_(b.lshr(x, splat(FRACTION_BITS)), splat(0xFF))
        left = b.add(exponent, splat(fraction_bits - BIAS - FRACTION_BITS))
        size = splat(0)
        for shift, distance in ((b.shl, left), (b.lshr, b.sub(splat(0), left))):
            within = b.icmp_unsigned("<", distance, splat(32))
            size = b.select(within, shift(significand, b.and_(distance, splat(31))), size)
        return b.select(self._below(x, 0), b.sub(splat(0), size), size)

    def _to_float(self, i: Value, width: int, fraction_bits: int) -> Value:
        b, unused = self.builder, self._splat(32 - width)
        integer = b.sitofp(b.ashr(b.shl(i, unused), unused), self.single)
        scaled = b.fmul(integer, self._filled(self.single, 2.0**-fraction_bits))
        return b.bitcast(scaled, self.word)

    def _lookup(self, column: Sequence[int], position: Value) -> Value:
        b = self.builder
        rows = b.and_(position, self._splat(len(column) - 1))
        entries = self._splat(0)
        for lane in map(INT32, range(self.lanes)):
            entry = self._load_entry(column, b.extract_element(rows, lane))
            entries = b.insert_element(entries, entry, lane)
        return entries

    def _below(self, i: Value, limit: int) -> Value:
        return self.builder.icmp_signed("<", i, self._splat(limit))

    def _least(self, i: Value, limit: int) -> Value:
        return self.builder.select(self._below(i, limit), i, self._splat(limit))

    def _shaped(self, element: ir.Type) -> ir.Type:
        return ir.VectorType(element, self.lanes)

    def _filled(self, shape: ir.Type, number: float) -> Value:
        return ir.Constant(shape, [number] * self.lanes)

    def _splat(self, bits: int) -> Value:
        return self._filled(self.word, int(np.uint32(bits % 2**32).view(np.int32)))


def lower_exact(context: Any, lowering: Lowering, op: Op, operands: list[Value]) -> Value:
    """An `exact` primitive on vectors of words, with the functions of Numba's target."""
    builder = lowering.builder
    numbers = [builder.bitcast(operands[side], lowering.single) for side in (0, -1)]
    signature = types.float32(types.float32, types.float32)
    results = lowering.single(None)
    for lane in map(INT32, range(lowering.single.count)):
        scalars = [builder.extract_element(number, lane) for number in numbers]
        result = context.compile_internal(builder, OPERATORS[op.label].platform, signature, scalars)
        results = builder.insert_element(results, result, lane)
    return lowering.finish(builder.bitcast(results, lowering.word))


def needs_flushes(primitives: Primitives) -> bool:
    return isinstance(primitives, PrimitiveSet) and not primitives.ignores_subnormals


def primitives_key(primitives: Primitives) -> str:
    """A name that changes whenever the code for these primitives does."""
    if isinstance(primitives, PrimitiveSet):
        return f"{primitives.fingerprint}{int(primitives.ignores_subnormals)}"
    return primitives
