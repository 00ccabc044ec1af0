"""The constants that laws have: small fractions, alone or with a power of π."""

import math
from fractions import Fraction
from typing import NamedTuple

_PI_POWERS = {
    0: 1.0,
    1: math.pi,
    -1: 1 / math.pi,
    2: math.pi * math.pi,
    -2: 1 / (math.pi * math.pi),
}


class SimpleNumber(NamedTuple):
    fraction: Fraction
    pi_power: int

    @property
    def value(self) -> float:
        return float(self.fraction) * _PI_POWERS[self.pi_power]

    @property
    def height(self) -> int:
        """About how many numbers of its size are as simple, and so how likely a chance match is."""
        return self.fraction.numerator * self.fraction.denominator * (1, 2, 6)[abs(self.pi_power)]


_NUMBERS = {
    SimpleNumber(Fraction(p, q), k)
    for k in _PI_POWERS
    for p in range(1, 101)
    for q in range(1, 100 // p + 1)
}
SIMPLE_NUMBERS = {n.value: n for n in sorted(_NUMBERS, key=lambda n: (n.height, n))}
"""The positive ones by their float64 value, simplest first."""


def is_simple(value: float) -> bool:
    return value == 0 or abs(value) in SIMPLE_NUMBERS
