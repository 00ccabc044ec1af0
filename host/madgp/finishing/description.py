"""What it takes to write a finished model down."""

import math
from typing import NamedTuple

import numpy as np

from madgp.formulas.algebra import printed_size, terms_of
from madgp.formulas.nodes import Column, Factors, Function, Node, Sum, columns_of, numbers_of
from madgp.formulas.operators import INDEX, OPERATORS
from madgp.formulas.simple_numbers import SIMPLE_NUMBERS
from madgp.formulas.tape import Tape
from madgp.numerics import portable
from madgp.search import costs
from madgp.search.genes import HAS_SCALE, gene_of, is_among
from madgp.search.linear import LinearModel
from madgp.search.problem import Problem

_ROWS = 256
_ADD, _MUL, _DIV = (OPERATORS[name].cost for name in ("add", "mul", "div"))
CANCELLING_COST = 1.5  # for each factor of e by which a term exceeds the target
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
    def __init__(self, problem: Problem) -> None:
        self._X, self._column_cost = problem.sample.X[:_ROWS], costs.column_cost(problem.variables)
        self.fitted: set[float | Factors] = set()

    def sum(self, x: Node) -> float:
        terms, constant = terms_of(x)
        parts = [self._product(*term) for term in terms]
        parts += [self._number(constant)] if constant else []
        return math.fsum([*parts, _ADD * max(len(parts) - 1, 0)])

    def _number(self, value: float) -> float:
        self.fitted.add(abs(value))
        return _number_cost(value)

    def _function(self, name: str, args: tuple[Node, ...]) -> float:
        operator = OPERATORS[name]
        cost = math.fsum([operator.cost, *map(self.sum, args)])
        has_scale = name in INDEX and is_among(gene_of(name), HAS_SCALE)
        for factors, c in terms_of(args[0])[0] if has_scale else ():
            if abs(c) == 1:  # it suits the column's units by luck, as a fitted one would
                self.fitted.add(factors)
                cost += costs.PLAIN_NUMBER
        if operator.period:
            turns = float(np.ptp(Tape(args).columns(self._X))) / operator.period
            # The more turns there are, the more frequencies could have fitted by chance.
            is_fitted = any(2 * number % 1 for number in numbers_of(args[0]))
            unseen = costs.UNSEEN_CYCLE if is_fitted else costs.PLAIN_NUMBER
            cost += portable.log(min(turns, 1e6)) if turns >= 1 else unseen
        return cost

    def _product(self, factors: Factors, coefficient: float) -> float:
        cost = 0.0 if abs(coefficient) == 1 else self._number(coefficient) + _MUL
        sums = (base for base, power in factors if isinstance(base, Sum) and power == 1)
        nested = [base for base, _ in factors if isinstance(base, Column)]
        if len(nested) == len(factors) - 1 == 1 and columns_of(sums) == {nested[0].position}:
            cost += costs.NESTED_POLYNOMIAL
        for place, (factor, exponent) in enumerate(factors):
            if isinstance(factor, Function):
                cost += self._function(*factor)
            else:
                cost += self._column_cost if isinstance(factor, Column) else self.sum(factor)
            if abs(exponent) != 1:
                cost += max(_number_cost(exponent), costs.POWER)
                self.fitted |= set() if (2 * exponent).is_integer() else {abs(exponent)}
            if place or exponent < 0:
                cost += _DIV if exponent < 0 else _MUL
        return cost


def _cancelling(model: LinearModel, problem: Problem) -> float:
    """Large terms that cancel hide what a formula does. A line's intercept may be as it likes."""
    bent = [k for k, term in enumerate(model.terms) if printed_size(term) > 3]
    X, Y, _ = problem.sample.pick(slice(_ROWS))
    sizes = np.abs(Tape([model.terms[k] for k in bent]).columns(X)).max(axis=1)
    largest = (sizes * np.abs(model.numbers[1:, 0][bent])).max(initial=0.0)
    return CANCELLING_COST * portable.log(max(largest / (np.abs(Y[:, 0]).max() or np.inf), 1.0))


def describe(model: LinearModel, problem: Problem) -> Description:
    """Several targets are described by one formula with all terms, and unrelated coefficients."""
    numbers = model.numbers[:, 0]
    if model.numbers.shape[1] > 1:
        numbers = 1.01 + np.arange(len(numbers)) / 97
        numbers[0] *= model.has_intercept
    form, pricer = model.formula(numbers), _Pricer(problem)
    cost = pricer.sum(form) + (costs.NO_DEPENDENCE if isinstance(form, float) else 0.0)
    cost += costs.choice_cost(problem.variables) * len(model.variables)
    if len(problem.means) == 1 and len(model.terms) + model.has_intercept > 1:
        cost += _cancelling(model, problem)
    return Description(printed_size(form), cost, len(pricer.fitted))
