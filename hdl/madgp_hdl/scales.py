"""`moments.choose_scale` in fixed point."""

from amaranth.hdl import Cat, Const, Module, Mux, Value

from madgp_golden.floats import BIAS
from madgp_golden.moments import BITS
from madgp_hdl.logic import FLOAT, leading_zeros, register, shift_right_sticky

SCALE_CLOCKS = 9
_GUARD = 8  # bits below the larger end's last
_VANISHES = 54  # octaves below the larger end, past which float64 drops the smaller from their sum


def choose_scale(m: Module, low: Value, high: Value, is_centred: Value) -> Value:
    """A `wire.SCALE`, once the inputs have been steady for `SCALE_CLOCKS`.

    Float64 rounds where this truncates, so for a rare range the host chooses another scale. It
    always checks, and then asks for the moments again.
    """
    is_low_larger = low[:31] > high[:31]
    large = FLOAT(register(m, Mux(is_low_larger, low, high), "larger_end"))
    small = FLOAT(register(m, Mux(is_low_larger, high, low), "smaller_end"))
    big, little = (Cat(Const(0, _GUARD), x.fraction, x.exponent.any()) for x in (large, small))
    octaves = register(m, (large.exponent - small.exponent)[:8])
    shifted = shift_right_sticky(m, little, octaves[:6])
    aligned = register(m, Mux(octaves > _VANISHES, 0, shifted))
    is_inexact, part = aligned[0], aligned[1:]

    # Twice the centre, rounded down, and twice the reach. Their unit is the last bit of `big`.
    signed_big = register(m, Mux(large.sign, -big, big))
    total = signed_big + Mux(small.sign, ~Cat(part, 0).as_signed() + ~is_inexact, part)
    centre = register(m, Mux(is_centred, total, 0))
    span = Mux(large.sign == small.sign, big - part - is_inexact, big + part)[: len(big) + 1]
    width = register(m, Mux(is_centred, span, big << 1))
    reach = register(m, width + (width >> 15))

    least = len(big) - 12  # bits of the reach, which is at least 2**-13 of the larger end
    bits = register(m, (len(reach) - leading_zeros(Cat(1, reach[least:])))[:6])
    unit = BIAS + len(big)  # the centre counts in 2**(exponent - unit)
    wanted = (unit + BITS - 1 - bits - large.exponent).as_signed()
    is_capped = wanted > 126
    shift = register(m, Mux(large.exponent.any(), Mux(is_capped, 126, wanted), BITS - 1)[:8])
    distance = register(m, Mux(is_capped, unit - 126 - large.exponent, bits - (BITS - 1))[:5])
    offset = register(m, (centre >> distance)[:BITS])
    return Cat(register(m, (-offset)[:BITS], "minus_offset"), shift)
