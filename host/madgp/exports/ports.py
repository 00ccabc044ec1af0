"""The numbers that a circuit's input port carries: float32s, or a converter's integers."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from madgp.errors import MadgpError
from madgp.numerics.arrays import Array
from madgp_golden.floats import Words

_FEWEST_STEPS = 1000  # across a column's range: about a converter of ten bits


@dataclass(frozen=True)
class Inputs:
    name: str
    bits: int
    is_integer: bool
    is_signed: bool

    @classmethod
    def named(cls, name: str) -> Self:
        if name == "float32":
            return cls(name, 32, False, True)
        found = re.fullmatch(r"(u?)int([1-9][0-9]?)", str(name))
        if not found or not 2 <= int(found[2]) <= 32:
            raise MadgpError(
                f"unknown inputs {name!r}: choose float32, or integers of 2 to 32 bits such as "
                "int16 or uint12"
            )
        return cls(name, int(found[2]), True, not found[1])

    @property
    def lane_bits(self) -> int:
        """AXI-Stream counts in bytes."""
        return -(-self.bits // 8) * 8

    @property
    def limits(self) -> tuple[float, float]:
        if not self.is_integer:
            return -float(np.finfo(np.float32).max), float(np.finfo(np.float32).max)
        lowest = -(self.is_signed << self.bits - 1)
        return lowest, lowest + (1 << self.bits) - 1

    def nearest(self, X: Array) -> Array:
        """The numbers that the port can carry."""
        inside = np.clip(X, *self.limits)
        return np.rint(inside) if self.is_integer else inside.astype(np.float32).astype(np.float64)

    def lanes(self, X: Array) -> Words:
        """The bits of the `nearest` numbers."""
        if not self.is_integer:
            return self.nearest(X).astype(np.float32).view(np.uint32)
        return np.asarray(self.nearest(X).astype(np.int64) % 2**self.lane_bits, np.uint32)

    def check(self, column: str, low: float, high: float, shift: float) -> None:
        """Refuses a column whose training range, or whose shift for a device, the port loses."""
        ends, span = np.array([low, high]), f"column {column!r} runs from {low:.10g} to {high:.10g}"
        are_whole = bool((ends % 1 == 0).all())
        if low < self.limits[0] or high > self.limits[1]:
            remedy = "choose wider --inputs" if self.is_integer else "fit it in a larger unit"
            raise MadgpError(f"{span}, which {self.name} cannot hold: {remedy}")
        step = 1.0 if self.is_integer else float(np.spacing(np.abs(ends).max().astype(np.float32)))
        # The search took a column without a shift as float32 too. One with a shift may be a count.
        is_coarse = step * _FEWEST_STEPS > high - low > 0 or (shift and step > 1)
        is_exact = are_whole and step <= 1
        if (is_coarse and not is_exact) or self.nearest(np.array(shift)) != shift:
            if self.is_integer:
                remedy = "fit on the converter's own counts, or use --inputs float32"
            elif not shift:
                remedy = "fit it in a smaller unit"
            else:
                remedy = f"subtract {shift:.17g} from it, before the fit and before the port"
                if low >= -(2**31) and high < 2**31 or low >= 0 and high < 2**32:
                    kind = "int32" if high < 2**31 else "uint32"
                    remedy += f", or if all columns are whole numbers use --inputs {kind}"
            raise MadgpError(f"{span}, where {self.name} has steps of {step:.3g}: {remedy}")
