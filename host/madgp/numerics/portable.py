"""Float64 functions on which every platform agrees.

The shared ones are made of sums, products and quotients alone. Each is within a few ULP, and has
no branch that would keep a loop over it from vectorising.
"""

import math

import numpy as np

from madgp.numerics.arrays import Array
from madgp.numerics.compiled import on_cpu, shared

_ROUNDER = 1.5 * 2.0**52
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_PI_HIGH, _PI_MIDDLE, _PI_LOW = 3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21
_LOG2_E = 1.4426950408889634
_ROOT_HALF_BITS = 0x3FE6_A09E_667F_3BCD

# Taylor's coefficients, from the highest power down.
_EXPM1 = tuple(1 / math.factorial(k) for k in range(13, 0, -1))
_ATANH = tuple(2 / k for k in range(21, 0, -2))
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))


def total(values: Array) -> float:
    """The exact sum, rounded once."""
    return math.fsum(values.tolist())


def running_total(values: Array, axis: int = -1) -> Array:
    """The sums along an axis, added in order. NumPy's `sum` leaves the order open."""
    return np.asarray(np.add.accumulate(values, axis=axis).take(-1, axis=axis))


def mean_of(values: Array, weights: Array) -> Array:
    """The weighted means along the last axis. Equal values give that very value."""
    heaviest = values[..., [np.argmax(weights)]]
    shares = weights / running_total(weights)
    return np.asarray(heaviest[..., 0] + running_total((values - heaviest) * shares))


def middle_of(values: Array, axis: int = -1) -> Array:
    """The upper medians along an axis. Each is one of the values."""
    return np.asarray(np.sort(values, axis=axis).take(values.shape[axis] // 2, axis=axis))


def variance_of(values: Array, weights: Array) -> Array:
    return mean_of(np.square(values - mean_of(values, weights)[..., None]), weights)


@shared
def power_of_two(exponent: int) -> float:
    """For exponents from −1022 to 1023."""
    return np.int64((np.int64(exponent) + 1023) << 52).view(np.float64)


@shared
def _horner(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@shared
def _exp_parts(x: float) -> tuple[float, float]:
    """A power of two p and a small e such that exp x = p·(1 + e)."""
    x = min(max(x, -700.0), 700.0)
    k = (x * _LOG2_E + _ROUNDER) - _ROUNDER
    rest = (x - k * _LN2_HIGH) - k * _LN2_LOW
    return power_of_two(int(k)), rest * _horner(_EXPM1, rest)


@shared
def exp(x: float) -> float:
    """Clamps x to ±700."""
    power, excess = _exp_parts(x)
    return power * (1.0 + excess)


@shared
def _take_exps(values: Array) -> None:
    for i in range(len(values)):
        values[i] = exp(values[i])


def exps(values: Array) -> Array:
    result = np.array(values, np.float64, order="C")
    on_cpu(_take_exps)(result.reshape(-1))
    return result


@shared
def log(x: float) -> float:
    """For a positive, normal x."""
    bits = np.float64(x).view(np.int64) & 0x7FFF_FFFF_FFFF_FFFF
    k = (bits - _ROOT_HALF_BITS) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    s = (m - 1.0) / (m + 1.0)
    return float(k * _LN2_HIGH + (s * _horner(_ATANH, s * s) + k * _LN2_LOW))


@shared
def _take_logs(values: Array) -> None:
    for i in range(len(values)):
        values[i] = log(values[i]) if values[i] < math.inf else values[i]


def logs(values: Array) -> Array:
    """Each one's logarithm. Anything below 1e-300 counts as that."""
    result = np.maximum(values, 1e-300, order="C")
    on_cpu(_take_logs)(result.reshape(-1))
    return result


@shared
def _wave(x: float, phase: float) -> float:
    """sin(x + phase·π). Its error grows with x beyond a million."""
    x = min(max(x, -1e15), 1e15)
    half_turns = (x * (1 / math.pi) + phase + _ROUNDER) - _ROUNDER
    k = half_turns - phase
    rest = ((x - k * _PI_HIGH) - k * _PI_MIDDLE) - k * _PI_LOW
    value = rest * _horner(_SIN, rest * rest)
    return -value if np.int64(half_turns) & 1 else value


@shared
def sin(x: float) -> float:
    return _wave(x, 0.0)


@shared
def cos(x: float) -> float:
    return _wave(x, 0.5)


@shared
def tanh(x: float) -> float:
    power, excess = _exp_parts(min(2.0 * abs(x), 80.0))
    less_one = power * excess + (power - 1.0)
    value = less_one / (less_one + 2.0)
    return -value if x < 0 else value


@shared
def atan(x: float) -> float:
    """A rough angle, corrected by the sine of what it lacks."""
    x = min(max(x, -1e100), 1e100)
    cosine = 1.0 / math.sqrt(1.0 + x * x)
    angle = 3.0 * x * cosine / (2.0 + cosine)
    for _ in range(3):
        angle += cosine * (x * cos(angle) - sin(angle))
    return angle


@shared
def divide(a: float, b: float) -> float:
    """By the primitives' rule, a/0 is 1."""
    return a / b if b != 0 else 1.0


@shared
def whole_power(x: float, exponent: int) -> float:
    product = 1.0
    for _ in range(abs(exponent)):
        product *= x
    return product if exponent >= 0 else divide(1.0, product)


@shared
def power(x: float, exponent: float) -> float:
    """Anything below 1e-300 counts as that."""
    return exp(exponent * log(max(x, 1e-300)))
