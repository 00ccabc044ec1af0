"""Expression trees, the host's form of a term, and their meaning in float64."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from madgp.numerics.arrays import LARGEST, Array
from madgp_golden.operators import Op


@dataclass(frozen=True)
class Variable:
    index: int


@dataclass(frozen=True)
class Constant:
    value: float


@dataclass(frozen=True)
class Call:
    op: Op
    args: tuple[Expression, ...]


Expression = Variable | Constant | Call


_FUNCTIONS: dict[Op, Callable[..., Array]] = {
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.DIV: lambda a, b: np.where(b == 0, 1.0, a / b),
    Op.AQ: lambda a, b: a / np.hypot(1.0, b),
    Op.SIN: np.sin,
    Op.COS: np.cos,
    Op.EXP: np.exp,
    Op.LOG: lambda x: np.log(x, out=x.copy(), where=x > 0),
    Op.SQRT: lambda x: np.sqrt(np.abs(x)),
    Op.TANH: np.tanh,
    Op.ABS: np.abs,
}


def call(op: Op, *args: Expression) -> Call:
    return Call(op, args)


def raised(base: Expression, exponent: int) -> Expression:
    """A whole power other than 0, in products and quotients."""
    if exponent < 0:
        return call(Op.DIV, Constant(1.0), raised(base, -exponent))
    if exponent == 1:
        return base
    root = raised(base, exponent // 2)
    square = call(Op.MUL, root, root)
    return call(Op.MUL, square, base) if exponent % 2 else square


def walk(expression: Expression) -> Iterator[Expression]:
    """Every node, each after its arguments."""
    if isinstance(expression, Call):
        for arg in expression.args:
            yield from walk(arg)
    yield expression


def variables_of(expressions: Iterable[Expression]) -> set[int]:
    return {n.index for each in expressions for n in walk(each) if isinstance(n, Variable)}


def rewrite(expression: Expression, rule: Callable[[Expression], Expression]) -> Expression:
    """Apply `rule` to every node, each after its arguments."""
    if isinstance(expression, Call):
        expression = Call(expression.op, tuple(rewrite(arg, rule) for arg in expression.args))
    return rule(expression)


def compute(expression: Expression, X: Array) -> Array:
    """The expression on rows × columns of X, with true functions.

    As with the primitives, a/0 is 1, sqrt takes |x|, log leaves x ≤ 0 as it is, and a result too
    large to hold saturates, so that the values are always finite.
    """
    if isinstance(expression, Variable):
        return X[:, expression.index]
    if isinstance(expression, Constant):
        return np.full(len(X), expression.value)
    with np.errstate(all="ignore"):
        result = _FUNCTIONS[expression.op](*(compute(arg, X) for arg in expression.args))
    return np.clip(result, -LARGEST, LARGEST)
