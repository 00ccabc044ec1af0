"""What a circuit does around its operators, in the recipes' own steps."""

from madgp_golden.floats import BIAS, FRACTION, LARGEST_VALUE
from madgp_golden.recipe import Node, as_node, equal, is_below, select, shift_signed, to_float
from madgp_golden.sets.parts import add, exponent, scale, sign

_SIGNIFICAND_BITS = 24
_SUBNORMAL_POWER = 1 - BIAS - (_SIGNIFICAND_BITS - 1)  # of a subnormal's last bit
_HALF = 16  # of a word


def finished(x: Node) -> Node:
    """`floats.finish`."""
    saturated = select(equal(exponent(x), 255), sign(x) | LARGEST_VALUE, x)
    return select(equal(exponent(x) >> 1, 0), 0, saturated)


def is_less(a: Node, b: Node) -> Node:
    """As values. `is_below` alone would hold for two that are equal and negative."""
    return select(equal(a, b), 0, is_below(a, b))


def times_power_of_two(x: Node, power: int, is_negative: bool = False) -> Node:
    """The value that `mul` gives for x·±2**power. A subnormal x counts as zero."""
    x ^= is_negative << 31
    if power:
        x = select(equal(exponent(x), 0), 0, scale(x, as_node(power)))
    return finished(x)


def from_float(x: Node, shift: float, power: int) -> Node:
    """The value nearest to (x − shift)·2**power, for any finite x and a float32 shift."""
    value = times_power_of_two(x, power)
    if power > 0:  # which can lift a subnormal into range
        whole = to_float(x & FRACTION, _SIGNIFICAND_BITS) | sign(x)
        lifted = times_power_of_two(whole, power + _SUBNORMAL_POWER)
        value = select(equal(exponent(x), 0), lifted, value)
    return finished(add(value, -shift * 2.0**power)) if shift else value


def from_integer(i: Node, bits: int, is_signed: bool, shift: int, power: int) -> Node:
    """Likewise for the integer in the low bits of i."""
    i = shift_signed(i << 32 - bits, 32 - bits) if is_signed else i & (1 << bits) - 1
    lowest = -(is_signed << bits - 1)
    reach = max(shift - lowest - 1, lowest + (1 << bits) - 1 - shift)
    if (width := max(reach.bit_length() + 1, 2)) <= _SIGNIFICAND_BITS:
        return to_float(i - shift, width, -power)
    # Each half is exact, so their sum is rounded just once.
    high_shift, low_shift = divmod(shift, 1 << _HALF)
    top = shift_signed(i, _HALF) if is_signed else i >> _HALF
    high = to_float(top - high_shift, _HALF + 2, -power - _HALF)
    low = to_float((i & (1 << _HALF) - 1) - low_shift, _HALF + 1, -power)
    return finished(add(high, low))
