"""Links: a transform of the target, under a loss.

Under some transforms a product, a quotient or a root becomes a sum. Each row is weighted by the
slope of the inverse transform and by the loss, so that a residual under any link is, to first
order, one of that loss, and all links' errors can be compared.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from madgp.data.rows import Block
from madgp.data.view import View
from madgp.formulas.nodes import Node, Product, call, raised
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.portable import mean_of, running_total, total, variance_of
from madgp.search.genes import operator_names
from madgp.search.losses import Loss, RelativeLoss
from madgp.search.problem import MOST_ZEROS, Problem
from madgp_golden.floats import to_values

IDENTITY, LOGARITHM, RECIPROCAL, SQUARE, RECIPROCAL_SQUARE = range(5)
TRANSFORMS = 5
NAMES = ("identity", "logarithm", "reciprocal", "square", "reciprocal square")
POWERS = (1.0, 0.0, -1.0, 2.0, -2.0)  # of the target, which each transform takes
BLIND_OFFSET = 50.0  # in log error: enough for a link to be the champion's only if all others fail
LINKS = 2 * TRANSFORMS  # link k is transform k mod TRANSFORMS, under the first or the second loss

# What it takes to write the inverse.
_OPERATORS = {
    LOGARITHM: {"exp", "log", "div", "sqrt"},
    RECIPROCAL: {"div"},
    SQUARE: {"sqrt"},
    RECIPROCAL_SQUARE: {"div", "sqrt"},
}


def _shared_root(loss: Loss, block: Block) -> Array:
    """A job has one weight for each row, so several targets get the geometric mean of theirs."""
    roots = loss.root_weights(block)
    if len(roots) == 1 or loss.is_linear:
        return np.asarray(roots[0])
    return portable.exps(running_total(portable.logs(roots), axis=0) / len(roots))


def _sign_rule(X: Array, y: Array) -> tuple[float, list[int]] | None:
    """A sign, and the variables whose signs times that are the target's on every row."""
    X, y = X[y != 0], y[y != 0]
    mixed = np.flatnonzero((X < 0).any(axis=0) & (X > 0).any(axis=0)).tolist()
    if len(y) < len(mixed) + 16:
        return None
    # Elimination over GF(2), on a bit for each row. Each vector knows the columns that make it up.
    basis: list[tuple[int, set[int]]] = []
    for name, signs in [(-1, y == y), *((j, X[:, j] < 0) for j in mixed), (-2, y < 0)]:
        bits, names = int.from_bytes(np.packbits(signs).tobytes()), {name}
        for other, its_names in basis:
            if bits ^ other < bits:
                bits, names = bits ^ other, names ^ its_names
        basis += [(bits, names)] * (bits != 0)
    return None if bits else (-1.0 if -1 in names else 1.0, sorted(names - {-1, -2}))


class _Scaling(NamedTuple):
    """Brings a loss's columns to where float32 holds them, and an error to a share of variance."""

    loss: Loss
    means: Array
    spreads: Array
    unit: float  # the transforms take the target over this
    root_unit: float
    error_offset: float

    @classmethod
    def of(cls, loss: Loss, problem: Problem, sign: float) -> Self:
        sample = problem.sample
        Y, roots = sample.Y.T, _shared_root(loss, sample)
        if isinstance(loss, RelativeLoss):
            unit = float(np.copysign(1 / portable.middle_of(loss.root_weights(sample)[0]), sign))
        else:
            unit = float(np.copysign(np.sqrt(total(Y[0] * Y[0]) / Y.shape[1]), sign))
        if loss.is_linear:
            return cls(loss, problem.means, problem.spreads, unit, 1.0, loss.log_size(sample))
        # A target's miss, times the shared root, is about its residual times this.
        sizes = portable.logs(roots / loss.root_weights(sample))
        ratios = portable.exps(running_total(sizes) / Y.shape[1])
        root_unit = float(portable.middle_of(roots))
        means = mean_of(Y, sample.row_weights * np.square(roots / roots.max()))
        spreads = np.sqrt(loss.variances(sample)) * ratios / root_unit
        return cls(loss, means, spreads, unit, root_unit, loss.log_size(sample))

    def columns(
        self, transform: int, block: Block, root: Array, signed: list[int] | None
    ) -> list[Array]:
        """The weight, and then the weighted targets."""
        if transform == IDENTITY:
            return [root, *((block.Y - self.means) / self.spreads).T * root]
        y = block.Y[:, 0] / self.unit
        if transform != RECIPROCAL:
            y = np.maximum(
                y * np.sign(y if signed is None else np.sign(block.X[:, signed]).prod(axis=1)), 0.0
            )
        if transform == LOGARITHM:
            weight, weighted_target = y, y * portable.logs(y)
        elif transform == RECIPROCAL:
            weight, weighted_target = y * y, y
        elif transform == SQUARE:
            # Noise of one size makes a root's slope near zero unsure.
            softening = 1e-100 if isinstance(self.loss, RelativeLoss) else 0.01
            weight = 0.5 / np.sqrt(y * y + softening)
            weighted_target = weight * y * y
        else:
            weight, weighted_target = y * y * y / 2, y / 2
        factor = root * (abs(self.unit) / self.spreads[0])
        return [weight * factor, weighted_target * factor]

    def root(self, block: Block) -> Array:
        return np.asarray(
            np.sqrt(block.row_weights) * _shared_root(self.loss, block) / self.root_unit
        )


class LinkSurvey(NamedTuple):
    """Of what a link's models are to match."""

    deviation: float  # with or without the weights, whichever is more
    constant_error: float


@dataclass(frozen=True)
class TableMaker:
    """Makes a back end's table: the variables, then each link's weight and weighted targets."""

    view: View
    transforms: tuple[int, ...]
    scalings: tuple[_Scaling, ...]
    # The variables whose signs multiply to the target's. If none do, the logarithm is of its
    # magnitude, and its models serve only to breed from.
    signed: list[int] | None
    names: dict[int, str]  # of the operators' genes

    @classmethod
    def of(cls, problem: Problem, operators: frozenset[str]) -> Self:
        X, y = problem.sample.X, problem.sample.Y[:, 0]
        unit = float(np.copysign(np.sqrt(total(y * y) / len(y)), problem.means[0])) or 1.0
        rule = _sign_rule(X, y) if "abs" in operators else None
        # Noise may push a few small values across zero.
        keeps_sign = rule or total(np.square(np.minimum(y / unit, 0))) < 1e-4 * len(y)
        sign, signed = rule or (unit, [])
        possible = (
            set(_OPERATORS)
            if keeps_sign
            else {LOGARITHM, RECIPROCAL}
            if problem.losses[1:]
            else set()
        )
        if len(problem.means) > 1 or np.ptp(y) <= 3e-3 * abs(unit):
            possible = set()
        if np.count_nonzero(y == 0) > MOST_ZEROS * len(y):
            possible &= {SQUARE}
        transforms = (k for k in sorted(possible) if _OPERATORS[k] | {"add", "mul"} <= operators)
        scalings = tuple(_Scaling.of(loss, problem, sign) for loss in problem.losses)
        known = signed if keeps_sign else None
        return cls(
            problem.view, (IDENTITY, *transforms), scalings, known, operator_names(operators)
        )

    def under(self, loss: Loss, sample: Block) -> Self:
        """With new weights for its one loss. Models of the old table are models of the new one."""
        usual = float(portable.middle_of(_shared_root(loss, sample)))
        scaling = self.scalings[0]._replace(loss=loss, root_unit=usual)
        return replace(self, scalings=(scaling,))

    @property
    def links(self) -> list[int]:
        """In the order of their columns."""
        return [k * TRANSFORMS + t for k in range(len(self.scalings)) for t in self.transforms]

    def __call__(self, raw: Block) -> NDArray[np.float32]:
        return self.table(self.view(raw))

    def error_offset(self, link: int) -> float:
        is_blind = link % TRANSFORMS == LOGARITHM and self.signed is None
        offset = self.scalings[link // TRANSFORMS].error_offset - self.scalings[0].error_offset
        return offset + BLIND_OFFSET * is_blind

    def survey(self, link: int, sample: Block) -> LinkSurvey:
        scaling = self.scalings[link // TRANSFORMS]
        with np.errstate(all="ignore"):
            weight, first, *_ = scaling.columns(
                link % TRANSFORMS, sample, scaling.root(sample), self.signed
            )
            counts = (weight > 1e-30 * weight.max()) & np.isfinite(weight)
            if not counts.any():
                return LinkSurvey(1.0, 1.0)
            values, weights = first[counts] / weight[counts], weight[counts] / weight.max()
            seen, whole = (float(variance_of(values, w)) for w in (weights * weights, weights > 0))
            constant_error = seen * float(running_total(weight * weight)) / len(weight)
        if not 0 < constant_error < np.inf:
            return LinkSurvey(1.0, 1.0)
        return LinkSurvey(math.sqrt(max(seen, whole)), constant_error)

    def direction(self, link: int) -> float:
        """Whether the target rises or falls with a link's model, or 0 if that varies."""
        transform, unit = link % TRANSFORMS, self.scalings[link // TRANSFORMS].unit
        if transform == IDENTITY:
            return 1.0
        is_steady = transform == RECIPROCAL or self.signed == []
        return math.copysign(is_steady, unit * (POWERS[transform] or 1.0))

    def origin(self, link: int) -> float:
        scaling = self.scalings[link // TRANSFORMS]
        return (
            float(scaling.means[0] / scaling.spreads[0]) if link % TRANSFORMS == IDENTITY else 0.0
        )

    def target_from(self, link: int, model: Node, variable: Callable[[int], Node]) -> Node:
        """The first target, given a model of what the table holds for a link."""
        scaling, transform = self.scalings[link // TRANSFORMS], link % TRANSFORMS
        if transform == IDENTITY:
            return raised(call("add", model, self.origin(link)), 1.0, float(scaling.spreads[0]))
        signed = map(variable, self.signed or [] if transform != RECIPROCAL else [])
        signs = (power for x in signed for power in ((x, 1.0), (call("abs", x), -1.0)))
        inverse = (model, 1 / POWERS[transform]) if POWERS[transform] else (call("exp", model), 1.0)
        return Product(scaling.unit, (inverse, *signs))

    def table(self, block: Block) -> NDArray[np.float32]:
        columns = [*block.X.T]
        with np.errstate(all="ignore"):
            for scaling in self.scalings:
                root = scaling.root(block)
                for transform in self.transforms:
                    columns += scaling.columns(transform, block, root, self.signed)
            return to_values(columns)
