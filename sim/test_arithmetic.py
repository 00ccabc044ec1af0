"""The MAD's adder and rounder, proved by Z3 against IEEE 754 as SMT-LIB defines it.

Yosys translates the MAD's own logic, without its registers, so the proofs hold for every depth.
"""

import pytest
import z3
from amaranth.back import rtlil
from amaranth.lib.wiring import In

from madgp_golden.floats import BIAS, ONE, SIGN
from madgp_hdl import mad
from madgp_hdl.mad import SoftMad

FLOAT32 = z3.Float32()
UNBOUNDED = z3.FPSort(11, 24)  # float32's digits, with room for any product's exponent
a, b, c, result = z3.BitVecs("a b c result", 32)
product = z3.BitVec("product", 48)


class Unclocked(SoftMad):
    latency = 0


class GivenProduct(Unclocked):
    """Takes the significands' product from a port, so that no solver need multiply."""

    product: In(48)

    def _round_product(self, m, _, *rest):
        return super()._round_product(m, self.product, *rest)


@pytest.fixture
def counterexample(tmp_path, yosys):
    """Operands within `given` for which the part's result is not `wanted`, or None."""

    def find(part, given, wanted):
        (tmp_path / "top.il").write_text(rtlil.convert(part))
        yosys("read_rtlil top.il; prep -flatten -top top; write_smt2 -stbv top.smt2")
        text = (tmp_path / "top.smt2").read_text() + "(declare-const state top_s)"
        ports = [port for port in (a, b, c, product, result) if str(port) in part.signature.members]
        text += "".join(f"(assert (= {port} (|top_n {port}| state)))" for port in ports)
        solver = z3.Then("simplify", "solve-eqs", "fpa2bv", "simplify", "qfbv").solver()
        solver.add(*z3.parse_smt2_string(text, decls={str(port): port for port in ports}), *given)
        assert solver.check() == z3.sat  # or the claim would be empty
        solver.add(z3.Not(as_float(result) == wanted))  # this equality tells −0 from +0
        verdict = solver.check()
        assert verdict != z3.unknown, solver.reason_unknown()
        return solver.model() if verdict == z3.sat else None

    return find


def as_float(word):
    return z3.fpBVToFP(word, FLOAT32)


def is_finite(word):
    return z3.Not(z3.Or(z3.fpIsInf(as_float(word)), z3.fpIsNaN(as_float(word))))


def flushed(x):
    sort = x.sort()
    zero = z3.If(z3.fpIsNegative(x), z3.fpMinusZero(sort), z3.fpPlusZero(sort))
    return z3.If(z3.fpLT(z3.fpAbs(x), z3.FPVal(2.0**-126, sort)), zero, x)


def adder():
    """Times 1, a is every product that can reach the adder: any normal number, zero or infinity."""
    given = [b == ONE, z3.Not(z3.fpIsNaN(as_float(a))), is_finite(c)]
    total = z3.fpAdd(z3.RNE(), flushed(as_float(a)), flushed(as_float(c)))
    return Unclocked(), given, flushed(total)


def rounder():
    """For any two exponents and signs, and any 48 bits that two significands could give."""
    given = [c == SIGN, is_finite(a), is_finite(b), z3.UGE(product, 2**46)]
    left, right = (z3.ZeroExt(3, z3.Extract(30, 23, x)) for x in (a, b))
    sign, is_large = z3.Extract(31, 31, a ^ b), z3.Extract(47, 47, product) == 1
    exponent = left + right - 2 * BIAS + 1023
    exact = z3.If(
        is_large,
        z3.fpFP(sign, exponent + 1, z3.Extract(46, 0, product)),
        z3.fpFP(sign, exponent, z3.Extract(46, 0, product << 1)),
    )
    rounded = z3.fpToFP(z3.RNE(), flushed(z3.fpToFP(z3.RNE(), exact, UNBOUNDED)), FLOAT32)
    zero = as_float((a ^ b) & SIGN)
    return GivenProduct(), given, z3.If(z3.Or(left == 0, right == 0), zero, rounded)


@pytest.mark.parametrize("claim", [adder, rounder])
def test_it_is_ieees(counterexample, claim):
    assert counterexample(*claim()) is None


@pytest.mark.parametrize("claim", [adder, rounder])
def test_the_proof_fails_if_ties_round_up(counterexample, monkeypatch, claim):
    monkeypatch.setattr(mad, "rounds_up", lambda last, half, sticky: half)
    assert counterexample(*claim()) is not None
