"""Pieces that recipes are built from: bit fields, polynomials and the rules for special values."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from madgp_golden.floats import BIAS, FRACTION, FRACTION_BITS, MAGNITUDE, ONE, SIGN
from madgp_golden.operators import Op
from madgp_golden.recipe import Node, Operand, equal, less, mad, select, shift_signed

Unary = Callable[[Node], Node]
Binary = Callable[[Node, Node], Node]

LARGEST_ANGLE = 2.0**20
EXP_OVERFLOWS = 89.0
TANH_IS_ONE = 9.0625
ROOT_HALF = 0x3F35_04F3

# Where each piece of tanh after the first starts, and its centre.
TANH_PIECES = ((1.0, 1.5), (2.0, 3.0), (4.0, 6.5))


@cache
def fitted() -> dict[str, Any]:
    """The coefficients and tables that golden/fit_coefficients.py writes, by name."""
    coefficients: dict[str, Any] = json.loads((files(__package__) / "fitted.json").read_text())
    return coefficients


def add(a: Operand, b: Operand) -> Node:
    return mad(a, 1.0, b)


def mul(a: Operand, b: Operand) -> Node:
    return mad(a, b, -0.0)


def negative(x: Node) -> Node:
    return x ^ SIGN


def magnitude(x: Node) -> Node:
    return x & MAGNITUDE


def sign(x: Node) -> Node:
    return x & SIGN


def exponent(x: Node) -> Node:
    """The biased exponent field."""
    return magnitude(x) >> FRACTION_BITS


def mantissa(x: Node) -> Node:
    """|x| scaled into [1, 2)."""
    return (x & FRACTION) | ONE


def half(x: Node) -> Node:
    """x/2, for an x well inside the normal range."""
    return x - (1 << FRACTION_BITS)


def minimum(a: Operand, b: Operand) -> Node:
    """The lesser of two signed integers, which is also the lesser of two positive floats."""
    return select(less(a, b), a, b)


def maximum(a: Operand, b: Operand) -> Node:
    return select(less(a, b), b, a)


def clamp(x: Node, limit: float) -> Node:
    return minimum(magnitude(x), limit) | sign(x)


def scale(x: Node, power: Node) -> Node:
    """x·2**power for a normal x. Out of range, it leaves a word that is flushed or saturated."""
    field = minimum(maximum(exponent(x) + power, 0), 255)
    return (x & (SIGN | FRACTION)) | (field << FRACTION_BITS)


def polynomial(coefficients: Sequence[Operand], x: Node) -> Node:
    """Horner's rule, one MAD per degree. Coefficients run from the constant term upwards."""
    total = mad(coefficients[-1], x, coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = mad(total, x, coefficient)
    return total


ARITHMETIC: dict[Op, Callable[..., Node]] = {
    Op.ADD: add,
    Op.SUB: lambda a, b: add(a, negative(b)),
    Op.MUL: mul,
}


def total_div(quotient: Binary) -> Binary:
    """Division, from `quotient` of two numbers in [1, 2). a/0 is 1."""

    def div(a: Node, b: Node) -> Node:
        size = scale(quotient(mantissa(a), mantissa(b)), exponent(a) - exponent(b))
        return select(equal(b, 0), 1.0, select(equal(a, 0), 0, size | sign(a ^ b)))

    return div


def _split_square(x: Node) -> tuple[Node, Node]:
    """m in [1, 4) and k, shifted into the exponent field, such that x = m·4**k."""
    steps = x - ONE
    return (steps & 0x00FF_FFFF) + ONE, shift_signed(steps, 24) << FRACTION_BITS


def total_sqrt(root: Unary) -> Unary:
    """The square root of |x|, from `root` of a number in [1, 4)."""

    def sqrt(x: Node) -> Node:
        m, power = _split_square(magnitude(x))
        return select(equal(x, 0), 0, root(m) + power)

    return sqrt


def total_aq(reciprocal_root: Unary) -> Binary:
    """a/√(1 + b²), from `reciprocal_root` of a number in [1, 2**32]. It adds two MADs."""

    def aq(a: Node, b: Node) -> Node:
        # From 2**15 the 1 no longer counts, so the rest of b's exponent can stay out of the square.
        excess = maximum(exponent(b) - (BIAS + 15), 0)
        small = magnitude(b) - (excess << FRACTION_BITS)
        product = mul(a, reciprocal_root(mad(small, small, 1.0)))
        return select(less(excess, exponent(product)), product - (excess << FRACTION_BITS), 0)

    return aq


def total_log(logarithm: Binary) -> Unary:
    """log x, or x where x ≤ 0, from `logarithm(f, e)` with x = (1 + f·2**-24)·2**e.

    Both are integers, and 1 + f·2**-24 is in [√½, √2).
    """

    def log(x: Node) -> Node:
        power = shift_signed(x - ROOT_HALF, FRACTION_BITS)
        steps = x - (power << FRACTION_BITS) - ONE
        fraction = select(steps >> 31, steps, steps << 1)
        return select(less(0, x), logarithm(fraction, power), x)

    return log


def total_tanh(positive: Unary) -> Unary:
    """tanh x, from `positive`, which must be right below `TANH_IS_ONE`."""

    def tanh(x: Node) -> Node:
        size = magnitude(x)
        return select(less(size, TANH_IS_ONE), minimum(positive(size), 1.0), 1.0) | sign(x)

    return tanh
