"""Pipelined conversions between floats and integers. Each takes an operand on every clock."""

from amaranth.hdl import Cat, Const, Module, Mux, Value

from madgp_golden import floats, moments
from madgp_golden.floats import BIAS, FRACTION_BITS
from madgp_hdl.logic import (
    FLOAT,
    Expression,
    as_signal,
    delay,
    leading_zeros,
    register,
    rounds_up,
    shift_right_sticky,
)

CONVERSION_CLOCKS = 2
QUANTISE_CLOCKS = 3


def fixed_bias(fraction_bits: int) -> int:
    """The exponent field of a float whose last bit becomes bit 31 of the integer."""
    return BIAS + FRACTION_BITS + 31 - fraction_bits


def to_fixed(m: Module, word: Value, bias: Value) -> Value:
    """`floats.to_fixed`, given its `fixed_bias`."""
    x = FLOAT(word)
    distance = as_signal(m, bias - x.exponent)
    size = register(m, (Cat(Const(0, 31), x.fraction, 1) >> distance[:6])[:32])
    is_outside, sign = register(m, distance[6:].any(), "is_outside"), register(m, x.sign, "sign")
    return register(m, Mux(is_outside, 0, (Mux(sign, ~size, size) + sign)[:32]), "fixed")


def float_bias(width: int, fraction_bits: int) -> int:
    """The exponent field that the integer's top bit stands for."""
    return BIAS + width - 1 - fraction_bits


def to_float(m: Module, integer: Value, bias: Value) -> Value:
    """`floats.to_float` of all the bits of `integer`, given its `float_bias`."""
    width, sign = len(integer), integer[-1]
    size = as_signal(m, (Mux(sign, ~integer, integer) + sign)[:width])
    stage = {"size": size, "zeros": leading_zeros(size), "sign": sign, "bias": bias}
    size, zeros, sign, bias = (register(m, value, name) for name, value in stage.items())
    fraction = Cat(Const(0, FRACTION_BITS + 1 - width), (size << zeros)[: width - 1])
    return register(m, Cat(fraction, Mux(size.any(), (bias - zeros)[:8], 0), sign), "floated")


def finish(word: Value) -> Value:
    """`floats.finish`, without a clock."""
    x = FLOAT(word)
    saturated = Mux(x.exponent.all(), Cat(Const(floats.LARGEST_VALUE, 31), x.sign), word)
    return Mux(x.exponent[1:].any(), saturated, 0)


def quantise(m: Module, word: Value, scale: Expression, is_row: Value) -> Value:
    """`moments.quantise` of a value by a `wire.SCALE`, and 0 where there is no row."""
    x = FLOAT(word)
    # A scaled value is within ±2**30, so from bit 30 it only moves to the right.
    distance = register(m, (BIAS + 30 - scale.shift.as_signed() - x.exponent)[:9])
    significand = register(m, Cat(Const(0, 8), x.fraction, x.exponent.any()))

    near_distance = as_signal(m, Mux(distance[6:].any(), 63, distance[:6]))
    shifted = register(m, shift_right_sticky(m, significand, near_distance)[: moments.BITS + 2])

    sign, minus_offset, is_row = (delay(m, v, 2) for v in (x.sign, scale.minus_offset, is_row))
    size, carry = shifted[2:], rounds_up(shifted[2], shifted[1], shifted[0]) ^ sign
    level = Cat(carry, Mux(sign, ~size, size)) + Cat(1, minus_offset)
    return register(m, Mux(is_row, level[1 : moments.BITS + 1], 0), "level")
