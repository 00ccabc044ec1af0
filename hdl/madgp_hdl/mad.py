"""The MAD in soft logic: `madgp_golden.floats.mad`, on three 18×18 multipliers."""

from typing import Any, ClassVar

from amaranth.hdl import Cat, Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from madgp_golden.floats import BIAS, FRACTION_BITS
from madgp_hdl.logic import (
    FLOAT,
    Expression,
    as_signal,
    leading_zeros,
    register,
    rounds_up,
    shift_right_sticky,
)

STAGES = 8
_LOW_BITS = 17  # of a significand: the most that a signed 18-bit multiplier takes
_INFINITY = 0xFF << FRACTION_BITS


def flushed(x: Expression) -> Expression:
    return FLOAT(Cat(Mux(x.exponent.any(), x.fraction, 0), x.exponent, x.sign))


def _product_in_logic(a: Value, b: Value) -> Value:
    """Written as a sum, or synthesis would spend a whole multiplier on a few bits."""
    total: Value = sum(Mux(bit, a, 0) << place for place, bit in enumerate(b))
    return total[: len(a) + len(b)]


class Mad(wiring.Component):
    """Any MAD: `result` is a·b + c after `latency` clocks, and new operands come on every clock."""

    latency: ClassVar[int]

    a: In(FLOAT)
    b: In(FLOAT)
    c: In(FLOAT)
    result: Out(FLOAT)


class SoftMad(Mad):
    """A subclass with a lower `latency` merges stages, to stand in for a hard block.

    One that `is_deep` splits the slowest stages, as `madgp_hdl.formula.units` does.
    """

    latency = STAGES
    is_deep = False
    multipliers = 3  # a fourth saves the logic of the smallest partial product

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        product = self._multiply(m)
        addend = self.c
        for stage in (1, 2):
            (addend,) = self._end(m, stage, addend=addend)
        (addend,) = self._split(m, addend)
        m.d.comb += self.result.eq(
            self._add(m, *self._end(m, 3, product=product, addend=flushed(addend)))
        )
        return m

    def _end(self, m: Module, stage: int, **values: Expression) -> list[Expression]:
        """The values that a stage hands to the next."""
        is_clocked = stage * self.latency // STAGES > (stage - 1) * self.latency // STAGES
        hand = register if is_clocked else as_signal
        return [hand(m, value, f"stage{stage}_{name}") for name, value in values.items()]

    def _split(self, m: Module, *values: Expression) -> list[Expression]:
        """Where a deep MAD has one more register."""
        return [register(m, value) if self.is_deep else value for value in values]

    def _multiply(self, m: Module) -> Expression:
        a, b = self.a, self.b
        (a_low, a_high), (b_low, b_high) = (
            (x.fraction[:_LOW_BITS], Cat(x.fraction[_LOW_BITS:], 1)) for x in (a, b)
        )
        low, cross, other_cross, high, exponent, is_zero, sign = self._end(
            m,
            1,
            low=a_low * b_low,
            cross=a_low * b_high,
            other_cross=a_high * b_low,
            high=a_high * b_high if self.multipliers == 4 else _product_in_logic(a_high, b_high),
            exponent=a.exponent + b.exponent,
            is_zero=(a.exponent == 0) | (b.exponent == 0),
            sign=a.sign ^ b.sign,
        )

        upper = as_signal(m, Cat(low[_LOW_BITS:], high) + (cross + other_cross))
        return self._round_product(m, Cat(low[:_LOW_BITS], upper)[:48], exponent, is_zero, sign)

    def _round_product(
        self, m: Module, exact: Value, exponent: Value, is_zero: Value, sign: Value
    ) -> Expression:
        """From the product of the significands, and the sum of the exponent fields."""
        top, sticky, exponent, is_zero, sign = self._end(
            m,
            2,
            top=exact[22:],
            sticky=exact[:22].any(),
            exponent=exponent - BIAS,
            is_zero=is_zero,
            sign=sign,
        )

        is_large = top[-1]
        kept = as_signal(m, Mux(is_large, top[1:-1], top[:-2]))
        up = rounds_up(kept[1], kept[0], sticky | is_large & top[0])
        # A carry out of the fraction lands in the exponent, as it should.
        rounded = as_signal(m, Cat(kept[1:], exponent) + Cat(up, Const(0, 22), is_large))
        sign, rounded, is_zero = self._split(m, sign, rounded, is_zero)
        return self._pack(m, sign, rounded, is_zero, is_infinite=Const(0))

    def _add(self, m: Module, p: Expression, c: Expression) -> Expression:
        p_size, c_size = p.as_value()[:31], c.as_value()[:31]
        swap = as_signal(m, p_size < c_size)
        large, small, distance, subtracts, zero_sign = self._end(
            m,
            4,
            large=FLOAT(Mux(swap, c, p)),
            small=Mux(swap, Cat(p.fraction, p.exponent.any()), Cat(c.fraction, c.exponent.any())),
            distance=Mux(swap, (c.exponent - p.exponent)[:8], (p.exponent - c.exponent)[:8]),
            subtracts=p.sign ^ c.sign,
            zero_sign=p.sign & c.sign,
        )

        # Two guard bits and a sticky one are enough to round any sum.
        near_distance = as_signal(m, Mux(distance[5:].any(), 31, distance[:5]))
        aligned = shift_right_sticky(m, Cat(Const(0, 2), small), near_distance)
        large, addend, is_normal, subtracts, zero_sign = self._end(
            m,
            5,
            large=large,
            aligned=Mux(subtracts, ~aligned, aligned),
            is_normal=large.exponent.any(),
            subtracts=subtracts,
            zero_sign=zero_sign,
        )

        augend = Cat(subtracts, Const(0, 3), large.fraction, is_normal)
        total = as_signal(m, (augend + Cat(subtracts, addend, subtracts))[1:29])
        total, large, zero_sign = self._split(m, total, large, zero_sign)
        total, zeros, exponent, sign, zero_sign = self._end(
            m,
            6,
            total=total,
            zeros=leading_zeros(total),
            exponent=large.exponent,
            sign=large.sign,
            zero_sign=zero_sign,
        )

        normal, exponent, is_infinite, sign = self._end(
            m,
            7,
            normal=(total << zeros)[:28],
            exponent=(exponent + 1) - zeros,
            is_infinite=exponent.all(),
            sign=Mux(total.any(), sign, zero_sign),
        )

        up = rounds_up(normal[4], normal[3], normal[:3].any())
        rounded = as_signal(m, Cat(normal[4:-1], exponent) + up)
        packed = self._pack(m, *self._split(m, sign, rounded, ~normal[-1], is_infinite))
        return self._end(m, 8, result=packed)[0]

    @staticmethod
    def _pack(
        m: Module, sign: Value, rounded: Value, is_zero: Value, is_infinite: Value
    ) -> Expression:
        """Flush or overflow a fraction that has a signed 10-bit exponent above it."""
        field, is_past, is_negative = rounded[FRACTION_BITS:31], rounded[31], rounded[32]
        flushes = as_signal(m, is_zero | is_negative | ~is_past & (field == 0))
        overflows = as_signal(m, is_infinite | ~flushes & (is_past | field.all()))
        return FLOAT(Cat(Mux(overflows, _INFINITY, Mux(flushes, 0, rounded[:31])), sign))
