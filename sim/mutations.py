"""Generates mutants of the hardware, all in one build.

While `planted`, Amaranth's operators give a choice between the right logic and a wrong one, at a
fixed share of the places in hdl/ that use them. A simulator reads MUTANT, to pick one.
"""

import inspect
import linecache
import re
import sys
import zlib
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

from amaranth.hdl import Const, Mux, Value
from amaranth.hdl._ast import AnyConst

import madgp_hdl

HDL = Path(madgp_hdl.__file__).parent
ONE_IN = 4  # places

# Yosys writes an AnyConst as an instance of this module.
SWITCH = r"""
module \$anyconst #(parameter WIDTH = 32) (output reg [31:0] Y);
    initial Y = $c32("(getenv(\"MUTANT\") ? atol(getenv(\"MUTANT\")) : 0)");
endmodule
"""

_OPERATORS = {
    "__and__": ("& as |", lambda a, b: a | b),
    "__or__": ("| as &", lambda a, b: a & b),
    "__xor__": ("^ as |", lambda a, b: a | b),
    "__invert__": ("without ~", lambda a: a),
    "__add__": ("+ as -", lambda a, b: a - b),
    "__sub__": ("- as +", lambda a, b: a + b),
    "__eq__": ("never", lambda a, b: 0),
    "__ne__": ("always", lambda a, b: 1),
    "__lt__": ("< as <=", lambda a, b: a <= b),
    "__le__": ("<= as <", lambda a, b: a < b),
    "__gt__": ("> as >=", lambda a, b: a >= b),
    "__ge__": (">= as >", lambda a, b: a > b),
    "any": ("but the top bit", lambda a: a[:-1].any()),
    "all": ("but the lowest bit", lambda a: a[1:].all()),
}

names = {}
"""Each mutant that has been built, by its number."""


def _mutant(change):
    """The number for the calling expression, if it is one of those chosen."""
    frame = sys._getframe(2)
    if frame.f_code.co_name == "eq":  # that of a view
        frame = frame.f_back
    path = Path(frame.f_code.co_filename)
    if not path.is_relative_to(HDL):
        return None
    first, last, start, stop = inspect.getframeinfo(frame, 0).positions
    lines = [line.encode() for line in linecache.getlines(str(path))[first - 1 : last]]
    lines[-1] = lines[-1][:stop]
    source = " ".join(b"".join(lines)[start:].decode().split())
    # A name has no line number, so it outlasts edits. Twins in one function change together.
    name = f"{path.relative_to(HDL)} {frame.f_code.co_name}: {source}: {change}"
    number = zlib.crc32(name.encode())
    if number % ONE_IN:
        return None
    names[number] = name
    return number


def _either(number, wrong, right):
    choice = Mux(AnyConst(32) == number, wrong, right)[: len(right)]
    return choice.as_signed() if right.shape().signed else choice


def _mutable_operator(original, change, wrong):
    def operator(*operands):
        right = original(*operands)
        number = _mutant(change) if isinstance(right, Value) else None
        return _either(number, wrong(*operands), right) if number else right

    return operator


def _mutable_assignment(original):
    def assign(target, value, *, src_loc_at=0):
        value = Value.cast(value)
        wrong = int(isinstance(value, Const) and value.value == 0)
        if number := _mutant(f"to {wrong}"):
            value = Mux(AnyConst(32) == number, wrong, value)
        return original(target, value, src_loc_at=src_loc_at + 1)

    return assign


@contextmanager
def planted():
    with ExitStack() as patches:
        for method, (change, wrong) in _OPERATORS.items():
            mutable = _mutable_operator(getattr(Value, method), change, wrong)
            patches.enter_context(patch.object(Value, method, mutable))
        patches.enter_context(patch.object(Value, "eq", _mutable_assignment(Value.eq)))
        yield


@cache
def numbers_in(verilog):
    constants = re.findall(r"\d+'([dh])([0-9a-f]+)", verilog)
    return {int(digits, 10 if base == "d" else 16) for base, digits in constants} & set(names)
