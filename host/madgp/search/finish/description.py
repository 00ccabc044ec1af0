"""What it takes to write a finished model down."""

import math
from typing import NamedTuple

import numpy as np

from madgp.formulas.expression import Constant, Expression, Variable, call
from madgp.formulas.simple_numbers import SIMPLE_NUMBERS
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.search import costs
from madgp.search.finish.algebra import Function, Product, Sum
from madgp.search.finish.refit import LinearModel
from madgp.search.finish.tape import Tape
from madgp.search.finish.writing import outer_sum, printed_size, write_sum
from madgp_golden.operators import Op

_CYCLE_ROWS = 256
HEIGHT_COST = 0.4  # for each factor of e in a simple number's height


class Description(NamedTuple):
    size: int  # the nodes that it prints as
    cost: float  # in nats
    constants: int  # that were fitted, even if they then came out simple


def _number_cost(value: float) -> float:
    if simple := SIMPLE_NUMBERS.get(abs(value)):
        return min(costs.PLAIN_NUMBER + HEIGHT_COST * portable.log(simple.height), costs.NUMBER)
    return costs.NUMBER


class _Pricer:
    def __init__(self, X: Array) -> None:
        self._X, self._column_cost = X[:_CYCLE_ROWS], costs.column_cost(X.shape[1])
        self.fitted: set[float | Product] = set()

    def sum(self, x: Sum) -> float:
        parts = [self._product(*term) for term in x.terms]
        parts += [self._number(x.constant)] if x.constant else []
        return math.fsum([*parts, costs.OPERATORS[Op.ADD] * max(len(parts) - 1, 0)])

    def _number(self, value: float) -> float:
        self.fitted.add(abs(value))
        return _number_cost(value)

    def _function(self, op: Op, argument: Sum) -> float:
        cost = costs.OPERATORS[op] + self.sum(argument)
        for product, coefficient in argument.terms if op not in (Op.LOG, Op.ABS) else ():
            if abs(coefficient) == 1:  # it suits the column's units by luck, as a fitted one would
                self.fitted.add(product)
                cost += costs.PLAIN_NUMBER
        if op not in (Op.SIN, Op.COS):
            return cost
        (angles,) = Tape([write_sum(argument)]).columns(self._X)
        return cost + (0.0 if np.ptp(angles) >= math.tau else costs.UNSEEN_CYCLE)

    def _product(self, product: Product, coefficient: float) -> float:
        cost = 0.0 if abs(coefficient) == 1 else self._number(coefficient) + costs.OPERATORS[Op.MUL]
        for place, (factor, exponent) in enumerate(product):
            if isinstance(factor, Function):
                cost += self._function(*factor)
            else:
                cost += self._column_cost if isinstance(factor, Variable) else self.sum(factor)
            if abs(exponent) != 1:
                cost += max(_number_cost(exponent), costs.POWER)
                self.fitted |= set() if (2 * exponent).is_integer() else {abs(exponent)}
            if place or exponent < 0:
                cost += costs.OPERATORS[Op.DIV if exponent < 0 else Op.MUL]
        return cost


def describe(model: LinearModel, X: Array) -> Description:
    """Several targets are described by one formula with all terms, and unrelated coefficients."""
    assert model.solution is not None
    numbers = model.solution[:, 0].tolist()
    if model.solution.shape[1] > 1 or not model.is_polished:
        numbers = [1.01 + k / 97 for k in range(len(numbers))]
        numbers[0] *= model.has_intercept
    whole: Expression = Constant(numbers[0])
    for coefficient, term in zip(numbers[1:], model.terms, strict=True):
        whole = call(Op.ADD, whole, call(Op.MUL, Constant(coefficient), term))
    form, pricer = outer_sum(whole), _Pricer(X)
    cost = pricer.sum(form) + (0.0 if form.terms else costs.NO_DEPENDENCE)
    cost += costs.choice_cost(X.shape[1]) * len(model.variables)
    return Description(printed_size(form), cost, len(pricer.fitted))
