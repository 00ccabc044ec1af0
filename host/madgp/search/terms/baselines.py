"""Finds the plain part of a target: terms without fitted numbers that carry most of its size."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from madgp.data.rows import Block
from madgp.formulas.algebra import add, printed_size, simplify, term, terms_of, weighted_sum
from madgp.formulas.nodes import Node, numbers_of
from madgp.formulas.polynomials import expanded
from madgp.formulas.simple_numbers import is_simple
from madgp.formulas.tape import Tape
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import all_groups, group_products, regressed
from madgp.search.linear import combined

REWEIGHTINGS = 20
MOST_LEFT = 0.3  # of the target's spread
SNAP = 0.012  # the share by which a coefficient may move, to a multiple of a half


class Baseline(NamedTuple):
    terms: tuple[Node, ...] = ()
    coefficients: tuple[float, ...] = ()
    left: float = 1.0  # the remainder's spread, as a share of the target's

    @property
    def formula(self) -> Node:
        return weighted_sum(self.terms, self.coefficients, 0.0)

    @property
    def rounded(self) -> Node:
        """A law's coefficients are often whole, and only exact ones leave an exact remainder."""
        halves = np.round(2 * (own := np.array(self.coefficients))) / 2
        snapped = np.where(np.abs(halves - own) < SNAP * np.abs(own), halves, own)
        return weighted_sum(self.terms, snapped.tolist(), 0.0)

    def merit(self, price: float) -> float:
        """Less is better. `price` is for each node."""
        return portable.log(self.left + 1e-300) + price * printed_size(self.formula)


def _quantile(values: Array, share: float) -> float:
    return float(np.sort(np.abs(values))[int(share * len(values))])


def _spread(values: Array) -> float:
    return _quantile(values - portable.middle_of(values), 0.5)


def _fit_closest_rows(columns: Array, y: Array) -> tuple[Array, Array]:
    """The coefficients and residuals under Cauchy's loss, with a scale that a fifth of rows meet.

    Where the missing part is small, the rows give the coefficients almost exactly.
    """
    solution, residuals = np.zeros((1 + len(columns), 1)), y
    for _ in range(REWEIGHTINGS):
        scale = _quantile(residuals, 0.2) + 1e-100
        stack = np.vstack([np.ones(len(y)), columns, residuals])
        products = all_groups(group_products(stack, 1 / (1 + np.square(residuals / scale))))
        solution += regressed(products, len(solution))[:-1, -1:]
        residuals = y - combined(solution, columns)[0]
    return solution[1:, 0], residuals


def _of_model(model: Iterable[Node], block: Block) -> Iterator[tuple[float, Baseline]]:
    """Its largest plain term, its two largest and so on, each with the whole model's usual miss."""
    form, remainder = add(*map(simplify, model)), block.Y[:, 0]
    terms = [term(factors) for factors, _ in terms_of(expanded(form) or form)[0]]
    plain = [k for k, each in enumerate(terms) if all(map(is_simple, numbers_of(each)))]
    if not plain:
        return
    columns, spread = Tape(terms).columns(block.X), _spread(remainder)
    coefficients, residuals = _fit_closest_rows(columns, remainder)
    miss, parts = _quantile(residuals, 0.5), coefficients[:, None] * columns
    sizes = {k: size for k in plain if (size := _quantile(parts[k], 0.5)) > miss}
    largest = sorted(sizes, key=lambda k: -sizes[k]) if np.isfinite(residuals).all() else []
    for count, k in enumerate(largest, 1):
        remainder, kept = remainder - parts[k], sorted(largest[:count])
        if (left := _spread(remainder)) < MOST_LEFT * spread:
            own = tuple(terms[j] for j in kept), tuple(coefficients[kept].tolist())
            yield miss, Baseline(*own, left / spread)


def baselines(models: Iterable[Iterable[Node]], block: Block) -> list[Baseline]:
    """Of some sums of terms. Where two share a baseline, the closer fit gives its coefficients."""
    with np.errstate(all="ignore"):
        found = [each for model in models for each in _of_model(model, block)]
    found.sort(key=lambda each: -each[0])
    return list({baseline.terms: baseline for _, baseline in found}.values())
