"""A linear model as a core runs it: one float32 expression for each output."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from madgp.backends import open_backend
from madgp.formulas.assembler import assemble
from madgp.formulas.expression import Constant, Expression, call
from madgp.formulas.formula import Formula
from madgp.formulas.primitives import find_primitives
from madgp.numerics.arrays import Array
from madgp_golden.floats import to_values
from madgp_golden.operators import Op
from madgp_golden.recipe import PrimitiveSet

_PLAIN_OCTAVES = 64


def core_outputs(linear: Formula) -> tuple[list[Expression], Array]:
    """Output t is expression t times unit t, which is 1 unless float32 could not hold it."""
    expressions, units = [], []
    for coefficients, intercept in zip(linear.coefficients, linear.intercepts, strict=True):
        octaves = math.frexp(np.abs(coefficients).max(initial=abs(intercept)))[1]
        unit = math.ldexp(1.0, octaves - 1) if abs(octaves) > _PLAIN_OCTAVES else 1.0
        parts = [
            term if coefficient == 1 else call(Op.MUL, Constant(coefficient), term)
            for coefficient, term in zip((coefficients / unit).tolist(), linear.terms, strict=True)
            if coefficient != 0
        ]
        if intercept != 0 or not parts:
            parts.append(Constant(float(intercept / unit)))
        expressions.append(reduce(lambda a, b: call(Op.ADD, a, b), parts))
        units.append(unit)
    return expressions, np.array(units)


def primitive_columns(
    expressions: Sequence[Expression], X: Array, primitives: str | PrimitiveSet
) -> Array:
    """Expressions × rows. Every back end gives these bits, so the CPU stands for all."""
    if not expressions or not len(X):
        return np.empty((len(expressions), len(X)))
    with open_backend("cpu", find_primitives(primitives)) as backend:
        backend.load(to_values(np.ascontiguousarray(X.T)))
        return backend.values(assemble(expressions)).astype(np.float64)


def core_values(linear: Formula, X: Array, primitives: str | PrimitiveSet) -> Array:
    """Rows × outputs, from the user's columns."""
    expressions, units = core_outputs(linear)
    with np.errstate(over="ignore"):
        return primitive_columns(expressions, linear.conditioning.apply(X), primitives).T * units
