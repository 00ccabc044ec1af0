"""Interval arithmetic, which finds the poles and domain errors that lie between the rows.

Each function takes the low and high ends of two operands, of which a unary one ignores the second.
"""

import math
from collections.abc import Callable

from madgp.numerics import portable
from madgp.numerics.compiled import shared

Interval = tuple[float, float]
Rule = Callable[[float, float, float, float], Interval]

UNSAFE = (math.inf, -math.inf)
WIDEST_ANGLE = 2000.0  # a wave with more turns than this is noise to a table of rows


def rising(function: Callable[[float, float], float], least: float = -math.inf) -> Rule:
    """For a function that never falls as an operand rises, and has values from `least` on."""

    @shared
    def rule(low: float, high: float, b_low: float, b_high: float) -> Interval:
        return (function(low, b_low), function(high, b_high)) if low >= least else UNSAFE

    return rule


@shared
def difference(low: float, high: float, b_low: float, b_high: float) -> Interval:
    return low - b_high, high - b_low


@shared
def product(low: float, high: float, b_low: float, b_high: float) -> Interval:
    p, q, r, s = low * b_low, low * b_high, high * b_low, high * b_high
    return min(min(p, q), min(r, s)), max(max(p, q), max(r, s))


@shared
def quotient(low: float, high: float, b_low: float, b_high: float) -> Interval:
    return UNSAFE if b_low <= 0 <= b_high else product(low, high, 1.0 / b_low, 1.0 / b_high)


@shared
def magnitude(low: float, high: float, b_low: float, b_high: float) -> Interval:
    return abs(min(max(0.0, low), high)), max(-low, high)


@shared
def soft_quotient(low: float, high: float, b_low: float, b_high: float) -> Interval:
    near, far = magnitude(b_low, b_high, 0.0, 0.0)
    return quotient(low, high, math.sqrt(1.0 + near * near), math.sqrt(1.0 + far * far))


@shared
def _holds(low: float, high: float, angle: float, period: float) -> bool:
    return math.floor((high - angle) / period) * period + angle >= low


@shared
def _wave(low: float, high: float, p: float, q: float, peak: float) -> Interval:
    if high - low > WIDEST_ANGLE or abs(low) > 100 * WIDEST_ANGLE:
        return UNSAFE
    least = -1.0 if _holds(low, high, peak + math.pi, math.tau) else min(p, q)
    return least, 1.0 if _holds(low, high, peak, math.tau) else max(p, q)


@shared
def sine(low: float, high: float, b_low: float, b_high: float) -> Interval:
    return _wave(low, high, portable.sin(low), portable.sin(high), math.pi / 2)


@shared
def cosine(low: float, high: float, b_low: float, b_high: float) -> Interval:
    return _wave(low, high, portable.cos(low), portable.cos(high), 0.0)


@shared
def power(low: float, high: float, b_low: float, b_high: float) -> Interval:
    if low < 0 or (low == 0 and b_low < 0):
        return UNSAFE
    least, most = portable.log(max(low, 1e-300)), portable.log(max(high, 1e-300))
    least, most = product(least, most, b_low, b_high)
    return portable.exp(least), portable.exp(most)


@shared
def whole_power(low: float, high: float, exponent: int) -> Interval:
    p, q = portable.whole_power(low, exponent), portable.whole_power(high, exponent)
    if low <= 0 <= high:
        return (min(min(p, q), 0.0), max(p, q)) if exponent > 0 else UNSAFE
    return min(p, q), max(p, q)
