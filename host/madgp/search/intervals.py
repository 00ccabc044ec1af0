"""Interval arithmetic, which finds the poles and domain errors that lie between the rows."""

import math

from madgp.numerics.compiled import shared
from madgp.search.genes import (
    ABS,
    ADD,
    AQ,
    COS,
    DIV,
    EXP,
    LOG,
    MUL,
    SIN,
    SQRT,
    SUB,
    TANH,
    apply,
    exponent_of,
)

WIDEST_ANGLE = 200.0  # a wave with more turns than this is noise to a table of rows
Interval = tuple[float, float]


@shared
def _nearest_to_zero(low: float, high: float) -> float:
    return min(max(0.0, low), high)


@shared
def _holds_peak(low: float, high: float, peak: float) -> bool:
    """Whether the interval holds `peak` plus some whole turns."""
    return math.floor((high - peak) / math.tau) * math.tau + peak >= low


@shared
def _unchecked(gene: int, low: float, high: float, b_low: float, b_high: float) -> Interval:
    unsafe = (math.inf, -math.inf)
    if gene == ADD:
        return low + b_low, high + b_high
    if gene == SUB:
        return low - b_high, high - b_low
    if gene <= AQ:
        if gene == DIV and b_low <= 0 <= b_high:
            return unsafe
        if gene == AQ:
            b_low, b_high = _nearest_to_zero(b_low, b_high), max(-b_low, b_high)
        if gene != MUL:
            b_low, b_high = apply(gene, 1.0, b_low), apply(gene, 1.0, b_high)
        p, q, r, s = low * b_low, low * b_high, high * b_low, high * b_high
        return min(min(p, q), min(r, s)), max(max(p, q), max(r, s))
    if (gene == LOG and low <= 0) or (gene == SQRT and low < 0):
        return unsafe
    p, q = apply(gene, low, 0.0), apply(gene, high, 0.0)
    least, most = min(p, q), max(p, q)
    if gene == SIN or gene == COS:  # noqa: SIM109
        if high - low > WIDEST_ANGLE or abs(low) > 10 * WIDEST_ANGLE:
            return unsafe
        peak = math.pi / 2 if gene == SIN else 0.0
        least = -1.0 if _holds_peak(low, high, peak + math.pi) else least
        return least, 1.0 if _holds_peak(low, high, peak) else most
    if gene == EXP or gene == LOG or gene == SQRT or gene == TANH:  # noqa: SIM109
        return least, most
    if low <= 0 <= high:
        return (min(least, 0.0), most) if gene == ABS or exponent_of(gene) > 0 else unsafe
    return least, most


@shared
def bound(
    gene: int, low: float, high: float, b_low: float, b_high: float, largest: float
) -> Interval:
    """The range of an operator or a power. It is empty, low > high, where that is not safe."""
    least, most = _unchecked(gene, low, high, b_low, b_high)
    if least > -largest and most < largest:
        return least, most
    return 1.0, -1.0
