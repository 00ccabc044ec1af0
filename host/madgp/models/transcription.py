"""Writes a search's expressions in the notation, with no more digits than they need."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from madgp.formulas.expression import Call, Constant, Expression, Variable, call, compute
from madgp.formulas.formula import Conditioning, Formula
from madgp.formulas.simple_numbers import is_simple
from madgp.models import notation
from madgp.models.notation import Column, Function, Node, Product, Sum
from madgp.numerics.arrays import LARGEST, Array
from madgp_golden.operators import Op

FEWEST_DIGITS = 4
_FOLDED_OCTAVES = 600  # scales join a coefficient only while no partial product can overflow


class Transcriber:
    """Where rows of the sample rely on a rule for special values, the rule is written out."""

    def __init__(self, conditioning: Conditioning, sample: Array) -> None:
        self._conditioning = conditioning
        self._X = conditioning.apply(sample)
        self._values: dict[Expression, Array] = {}
        self._terms: dict[Expression, Node] = {}

    def formulas(self, linear: Formula) -> tuple[Node, ...]:
        """One for each output."""
        for term in linear.terms:
            if term not in self._terms:
                self._terms[term] = self(term)
        terms = [self._terms[term] for term in linear.terms]
        rows = zip(linear.coefficients.tolist(), linear.intercepts.tolist(), strict=True)
        return tuple(weighted_sum(terms, *row) for row in rows)

    def __call__(self, expression: Expression) -> Node:
        if isinstance(expression, Constant):
            return float(expression.value)
        if isinstance(expression, Variable):
            return self._product(expression)
        node = self._call(expression)
        overflows = not isinstance(node, float) and self._saturates(expression)
        return Function("saturate", (node,)) if overflows else node

    def _value(self, expression: Expression) -> Array:
        if not isinstance(expression, Call):
            return compute(expression, self._X)
        if (found := self._values.get(expression)) is None:
            args = np.array([self._value(arg) for arg in expression.args]).T
            found = self._values[expression] = _apply(expression.op, args)
        return found

    def _saturates(self, expression: Expression) -> bool:
        return bool(np.abs(self._value(expression)).max() == LARGEST)

    def _is_special(self, expression: Call) -> bool:
        if expression.op not in (Op.DIV, Op.LOG, Op.SQRT):
            return False
        last = self._value(expression.args[-1])
        if expression.op is Op.DIV:
            return not last.all()
        return bool(last.min() <= 0 if expression.op is Op.LOG else last.min() < 0)

    def _call(self, expression: Call) -> Node:
        op = expression.op
        if op in (Op.ADD, Op.SUB):
            return _sum(self._parts(expression, 1.0))
        if self._is_product(expression):
            return self._product(expression)
        args = tuple(map(self, expression.args))
        if all(isinstance(arg, float) for arg in args):
            return float(_apply(op, np.array([args]))[0])
        if op is Op.SQRT:
            return Product(1.0, ((Function("abs", args), 0.5),))
        return Function(f"safe_{op.label}" if self._is_special(expression) else op.label, args)

    def _parts(self, expression: Call, sign: float) -> list[Node]:
        parts: list[Node] = []
        signs = (sign, sign if expression.op is Op.ADD else -sign)
        for arg, own_sign in zip(expression.args, signs, strict=True):
            node = self(arg)
            for part in node.parts if isinstance(node, Sum) else [node]:
                parts.append(_product(own_sign, _factors(part, 1.0)))
        return parts

    def _real_power(self, expression: Call) -> tuple[Expression, float] | None:
        """The base and exponent of sqrt(u), or of exp(a·log(u))."""
        match expression:
            case Call(Op.SQRT, (base,)) if not self._is_special(expression):
                return base, 0.5
            case Call(
                Op.EXP, (Call(Op.MUL, (Constant(power), Call(Op.LOG, (base,)) as logarithm)),)
            ) if not self._is_special(logarithm):
                return base, float(power)
        return None

    def _is_product(self, expression: Call) -> bool:
        is_plain = expression.op in (Op.MUL, Op.DIV, Op.AQ) and not self._is_special(expression)
        return is_plain or self._real_power(expression) is not None

    def _product(self, expression: Expression) -> Node:
        factors: list[tuple[Node, float]] = []
        columns: dict[int, float] = {}

        def enter(node: Expression, power: float) -> None:
            if isinstance(node, Variable):
                columns[node.index] = columns.get(node.index, 0.0) + power
            elif (
                not isinstance(node, Call)
                or not power.is_integer()
                or not self._is_product(node)
                or (node is not expression and self._saturates(node))
            ):
                factors.extend(_factors(self(node), power))
            elif raised := self._real_power(node):
                enter(raised[0], power * raised[1])
            elif node.op is Op.AQ:
                enter(node.args[0], power)
                factors.append((_sum([1.0, _square(self(node.args[1]))]), -power / 2))
            else:
                enter(node.args[0], power)
                enter(node.args[1], power if node.op is Op.MUL else -power)

        enter(expression, 1.0)
        shifts, scales = self._conditioning.shifts, self._conditioning.scales
        octaves = math.fsum(abs(p * math.log2(scales[j])) for j, p in columns.items())
        folds = octaves < _FOLDED_OCTAVES
        leading: list[tuple[Node, float]] = []
        for j, power in sorted(columns.items()):
            column, scale = Column(j, float(shifts[j])), float(scales[j])
            scaled = _product(scale, [(column, 1.0)])
            leading += [(scale, power), (column, power)] if folds else [(scaled, power)]
        return _product(1.0, leading + factors)


def weighted_sum(terms: Sequence[Node], coefficients: Sequence[float], intercept: float) -> Node:
    parts: list[Node] = [intercept]
    for term, coefficient in zip(terms, coefficients, strict=True):
        joined = coefficient * term.coefficient if isinstance(term, Product) else 1.0
        factors = _factors(term, 1.0) if 1e-290 < abs(joined) < 1e290 else [(term, 1.0)]
        part = _product(coefficient, factors)
        parts += part.parts if isinstance(part, Sum) else [part]
    return _sum(parts)


def _apply(op: Op, args: Array) -> Array:
    return compute(call(op, *map(Variable, range(op.arity))), args)


def _factors(node: Node, power: float) -> list[tuple[Node, float]]:
    if isinstance(node, Product) and power in (1, -1):
        return [(node.coefficient, power), *((base, p * power) for base, p in node.factors)]
    return [(node, power)]


def _square(node: Node) -> Node:
    if isinstance(node, Product) and len(node.factors) == 1:
        ((base, power),) = node.factors
        if math.isfinite(node.coefficient * node.coefficient) and abs(node.coefficient) > 1e-100:
            return _product(node.coefficient * node.coefficient, [(base, 2 * power)])
    return _product(1.0, [(node, 2.0)])


def _product(coefficient: float, factors: list[tuple[Node, float]]) -> Node:
    powers: dict[Node, float] = {}
    for base, power in factors:
        if isinstance(base, float):
            with np.errstate(all="ignore"):
                raised = np.float64(base) ** abs(power)
                folded = coefficient * raised if power > 0 else coefficient / raised
            coefficient = (
                float(np.nan_to_num(folded)) if not math.isfinite(folded) else float(folded)
            )
        else:
            powers[base] = powers.get(base, 0.0) + power
    kept = tuple((base, power) for base, power in powers.items() if power != 0)
    if not kept or coefficient == 0:
        return coefficient
    is_bare = coefficient == 1 and len(kept) == 1 and kept[0][1] == 1
    return kept[0][0] if is_bare else Product(coefficient, kept)


def _sum(parts: list[Node]) -> Node:
    # In order, which `sum` is not from Python 3.12 on. `fsum` would raise on an overflow.
    constant = reduce(add, (p for p in parts if isinstance(p, float)), 0.0)
    constant = max(min(constant, LARGEST), -LARGEST)
    kept: list[Node] = [part for part in parts if not isinstance(part, float)]
    if constant != 0 or not kept:
        kept.append(constant)
    return kept[0] if len(kept) == 1 else Sum(tuple(kept))


def shorten(nodes: tuple[Node, ...], X: Array, tolerances: Array) -> tuple[Node, ...]:
    """Round the constants to the fewest digits that move no row's value beyond its tolerance."""

    def rounded(number: float) -> float:
        short = number if is_simple(number) else float(f"{number:.{digits}g}")
        return short if math.isfinite(short) else number

    wanted, digits = notation.values(nodes, X), FEWEST_DIGITS
    while digits < 16:
        short = tuple(notation.map_numbers(node, rounded) for node in nodes)
        with np.errstate(all="ignore"):
            moves = np.abs(notation.values(short, X) - wanted)
            excess = np.where(moves == 0, 0.0, moves / tolerances).max()
        if excess <= 1:
            return short
        # Each digit gains about a factor of ten.
        digits += max(int(math.log10(excess)), 1) if math.isfinite(excess) else 4
    return nodes
