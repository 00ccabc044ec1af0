"""The table of operators. An entry holds all that the host knows of one.

Text in an entry is a formula of the operands a and b, and of the result r.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from madgp.numerics import intervals, portable
from madgp.numerics.arrays import LARGEST, Array
from madgp.numerics.compiled import shared, switch
from madgp_golden.operators import BY_LABEL, Op

Scalar = Callable[[float, float], float]


@dataclass
class Operator:
    name: str
    function: Callable[..., Array]  # the true one, in NumPy
    slopes: tuple[str, ...]  # the derivative by each operand
    # The value in arithmetic that is the same on every device, finite where the true one is not.
    portable: Scalar | None = None
    interval: intervals.Rule | None = None  # None: it never falls as an operand rises
    least: float = -math.inf  # where that rise begins
    platform: Scalar | None = None  # for the `exact` primitives, if it is not `portable`
    program: str = ""  # for an operator without an opcode
    cost: float = 0.0  # in nats; see search/costs.py
    draws: int = 0  # how often a mutation applies it, beside the others
    is_default: bool = False
    degree: int | None = None  # if f(k·a, k·b) is k**degree·f(a, b) for a positive k
    period: float = 0.0
    mirror: str = ""  # f(−a, −b)
    normal: str = ""  # how the normal form writes it, if not by name
    ruled: str = ""  # how it is written where rows rely on the finite value
    # Spellings, where the language has no function of the same name. NumPy's is `np.` and that.
    python: str = ""
    c: str = ""
    sympy: str = ""

    def __post_init__(self) -> None:
        self.is_rising = bool(self.portable) and self.interval is None
        if self.portable:
            self.interval = self.interval or intervals.rising(shared(self.portable), self.least)
            self.platform = self.platform or self.portable

    @property
    def arity(self) -> int:
        return len(self.slopes)

    @property
    def opcode(self) -> Op:
        return BY_LABEL[self.name]


def _safe_log(a: Array) -> Array:
    return np.where(a > 0, np.log(a), a)


# Each pass of θ + sin(atan a − θ) cubes the error, which this start keeps below 0.006.
_ROUGH_ANGLE = "(2.6845*aq(a, a)/(1.7145 + aq(1, a)))"

# fmt: off
_TABLE = (
    Operator(
        "add", np.add, ("1", "1"), lambda a, b: a + b,
        cost=0.75, is_default=True, normal="a + b",
    ),
    Operator(
        "sub", np.subtract, ("1", "-1"), shared(lambda a, b: a - b), intervals.difference,
        cost=0.75, is_default=True, normal="a - b",
    ),
    Operator(
        "mul", np.multiply, ("b", "a"), shared(lambda a, b: a * b), intervals.product,
        cost=0.4, is_default=True, normal="a*b",
    ),
    Operator(
        "div", np.divide, ("1/b", "-(r/b)"), portable.divide, intervals.quotient,
        cost=0.75, is_default=True, normal="a/b", ruled="safe_div(a, b)",
    ),
    Operator(
        "aq", lambda a, b: a / np.hypot(1.0, b), ("aq(1, b)", "-(aq(aq(b, b), b)*r)"),
        shared(lambda a, b: a / math.sqrt(1.0 + 1.0 * b * b)), intervals.soft_quotient,
        cost=4.0, draws=3, normal="a/sqrt(b**2 + 1)",
    ),
    Operator(
        "sin", np.sin, ("cos(a)",), shared(lambda a, b: portable.sin(a)), intervals.sine,
        platform=lambda a, b: math.sin(a),
        cost=4.0, draws=3, is_default=True, period=math.tau, mirror="-sin(a)",
    ),
    Operator(
        "cos", np.cos, ("-sin(a)",), shared(lambda a, b: portable.cos(a)), intervals.cosine,
        platform=lambda a, b: math.cos(a),
        cost=4.0, draws=3, is_default=True, period=math.tau, mirror="cos(a)",
    ),
    Operator(
        "exp", np.exp, ("r",), lambda a, b: portable.exp(a),
        platform=lambda a, b: math.exp(a),
        cost=1.25, draws=3, is_default=True,
    ),
    Operator(
        "log", np.log, ("1/a",), lambda a, b: portable.log(a) if a > 0 else a, least=1e-300,
        platform=lambda a, b: math.log(a) if a > 0 else a,
        cost=1.25, draws=1, is_default=True, ruled="safe_log(a)",
    ),
    Operator(
        "sqrt", np.sqrt, ("0.5/r",), lambda a, b: math.sqrt(abs(a)), least=0.0,
        cost=1.5, draws=2, is_default=True, normal="a**0.5", ruled="sqrt(abs(a))",
    ),
    Operator(
        "tanh", np.tanh, ("1 - r*r",), lambda a, b: portable.tanh(a),
        platform=lambda a, b: math.tanh(a),
        cost=2.25, draws=2, is_default=True, mirror="-tanh(a)",
    ),
    Operator(
        "abs", np.abs, ("r/a",), shared(lambda a, b: abs(a)), intervals.magnitude,
        cost=1.5, draws=1, is_default=True, degree=1, mirror="abs(a)",
        c="fabs({0})", sympy="Abs({0})",
    ),
    Operator(
        "min", np.minimum, ("step(b - a)", "1 - step(b - a)"), lambda a, b: a if a < b else b,
        cost=3.0, draws=1, is_default=True, degree=1, mirror="-max(a, b)",
        python="np.minimum({0}, {1})", c="{0} < {1} || isnan({0}) ? {0} : {1}",
        sympy="Min({0}, {1})",
    ),
    Operator(
        "max", np.maximum, ("step(a - b)", "1 - step(a - b)"), lambda a, b: b if a < b else a,
        cost=3.0, draws=1, is_default=True, degree=1, mirror="-min(a, b)",
        python="np.maximum({0}, {1})", c="{0} > {1} || isnan({0}) ? {0} : {1}",
        sympy="Max({0}, {1})",
    ),
    Operator(
        "step", lambda a: np.heaviside(a, 0.0), ("0",), lambda a, b: 1.0 if a > 0 else 0.0,
        cost=4.0, draws=1, is_default=True, degree=0,
        python="np.heaviside({0}, 0.0)", c="isnan({0}) ? {0} : {0} > 0",
        sympy="Heaviside({0}, 0)",
    ),
    Operator(
        "pow", np.power, ("b*r/a", "r*log(a)"), portable.power, intervals.power,
        program="exp(b*log(max(a, 2.4e-38)))",
        cost=2.0, draws=1, is_default=True, ruled="pow(max(a, 1e-300), b)",
        python="np.power({0}, {1})", sympy="Pow({0}, {1})",
    ),
    Operator(
        "atan", np.arctan, ("aq(aq(1, a), a)",), lambda a, b: portable.atan(a),
        program=f"{_ROUGH_ANGLE} + (aq(a, a)*cos({_ROUGH_ANGLE}) - aq(1, a)*sin({_ROUGH_ANGLE}))",
        cost=3.0, draws=1, mirror="-atan(a)", python="np.arctan({0})",
    ),
    # These only spell out the primitives' rules for special values. No search draws them.
    Operator(
        "safe_log", _safe_log, ("",), program="log(a)",
        python="np.where({0} > 0, np.log({0}), {0})", c="{0} > 0 ? log({0}) : {0}",
        sympy="Piecewise((log({0}), {0} > 0), ({0}, True))",
    ),
    Operator(
        "safe_div", lambda a, b: np.where(b != 0, a / b, 1.0), ("", ""),
        program="a/b",
        python="np.where({1} == 0, 1.0, np.divide({0}, {1}))", c="{1} == 0 ? 1.0 : {0} / {1}",
        sympy="Piecewise((({0})/({1}), Ne({1}, 0)), (1, True))",
    ),
    Operator(
        "saturate", lambda a: np.clip(a, -LARGEST, LARGEST), ("",), program="a",
        python=f"np.clip({{0}}, {-LARGEST!r}, {LARGEST!r})",
        c=f"isinf({{0}}) ? copysign({LARGEST!r}, {{0}}) : {{0}}",
        sympy=f"Max(Min({{0}}, {LARGEST!r}), {-LARGEST!r})",
    ),
)
# fmt: on


class _Operators(dict[str, Operator]):
    """A user's function is named by its whole definition, such as `ramp(a) = max(a, 0)`.

    So a formula needs no table beside it, in a file or on a worker. `parsing.py` reads such names.
    """

    read: Callable[[str], Operator]

    def __missing__(self, name: str) -> Operator:
        return self.read(name)


OPERATORS = _Operators({operator.name: operator for operator in _TABLE})
SEARCHABLE = tuple(operator for operator in _TABLE if operator.portable)
INDEX = {operator.name: index for index, operator in enumerate(SEARCHABLE)}
"""How compiled code names an operator. No file holds these numbers."""
DEFAULT_OPERATORS = frozenset(operator.name for operator in _TABLE if operator.is_default)


def _switch(signature: str, statement: str, field: str) -> Any:
    return switch(__name__, signature, statement, [vars(each)[field] for each in SEARCHABLE])


value_of = _switch("value_of(index, a, b)", "return {}(a, b)", "portable")
# Each operator has a loop of its own, to be vectorised.
values_of = _switch(
    "values_of(index, a, b, out)", "for r in range(len(out)): out[r] = {}(a[r], b[r])", "portable"
)
interval_of = _switch("interval_of(index, p, q, r, s)", "return {}(p, q, r, s)", "interval")
