"""Links: transforms of the target under which a product, a quotient or a root becomes a sum.

Each row is weighted by the slope of the inverse transform, so that a residual under any link is,
to first order, one in the target's own units, and all links' errors can be compared.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from madgp import portable
from madgp.compiled import on_cpu, shared
from madgp.expression import Array, Constant, Expression, call
from madgp.portable import total
from madgp.rows import Block
from madgp.search.problem import Problem, View
from madgp_golden.floats import to_values
from madgp_golden.operators import Op

IDENTITY, LOGARITHM, RECIPROCAL, SQUARE, RECIPROCAL_SQUARE = range(5)
LINKS = 5

# What it takes to write the inverse.
_OPERATORS = {
    LOGARITHM: {Op.EXP, Op.LOG, Op.DIV, Op.SQRT},
    RECIPROCAL: {Op.DIV},
    SQUARE: {Op.SQRT},
    RECIPROCAL_SQUARE: {Op.DIV, Op.SQRT},
}


@shared
def _take_logs(values: Array) -> None:
    for i in range(len(values)):
        values[i] = portable.log(max(values[i], 1e-300))


@dataclass(frozen=True)
class Tabulator:
    """Makes a back end's table: the variables, then each link's weight and weighted targets."""

    view: View
    means: Array
    spreads: Array
    links: tuple[int, ...]
    unit: float  # the links transform the target over this: its signed root mean square

    @classmethod
    def of(cls, problem: Problem, operators: frozenset[Op]) -> Self:
        y = problem.sample.Y[:, 0]
        unit = float(np.copysign(np.sqrt(total(y * y) / len(y)), problem.means[0]))
        links = [IDENTITY]
        # Noise may push a few small values across zero.
        keeps_sign = total(np.minimum(y * unit, 0) ** 2) < 1e-4 * len(y) * unit**4
        if len(problem.means) == 1 and keeps_sign and problem.deviations[0] > 1e-3 * abs(unit):
            links += [k for k, needs in _OPERATORS.items() if needs | {Op.ADD, Op.MUL} <= operators]
        return cls(problem.view, problem.means, problem.spreads, tuple(links), unit)

    def __call__(self, raw: Block) -> NDArray[np.float32]:
        return self.table(self.view(raw))

    def target_from(self, link: int, model: Expression) -> Expression:
        """The single target, given a model of what the table holds for a link."""
        if link == IDENTITY:
            scaled = call(Op.MUL, model, Constant(float(self.spreads[0])))
            return call(Op.ADD, scaled, Constant(float(self.means[0])))
        if link == LOGARITHM:
            model = call(Op.EXP, model)
        if link in (SQUARE, RECIPROCAL_SQUARE):
            model = call(Op.SQRT, model)
        is_reciprocal = link in (RECIPROCAL, RECIPROCAL_SQUARE)
        return call(Op.DIV if is_reciprocal else Op.MUL, Constant(self.unit), model)

    def table(self, block: Block) -> NDArray[np.float32]:
        root = np.ones(len(block.X)) if block.weights is None else np.sqrt(block.weights)
        columns = [*block.X.T, root, *((block.Y - self.means) / self.spreads).T * root]
        if len(self.links) > 1:
            y = np.maximum(block.Y[:, 0] / self.unit, 0.0)
            logs = y.copy()
            on_cpu(_take_logs)(logs)
            softened = 0.5 / np.sqrt(y * y + 0.01)
            for weight, weighted_target in (
                (y, y * logs),
                (y * y, y),
                (softened, softened * y * y),
                (y * y * y / 2, y / 2),
            ):
                factor = root * (abs(self.unit) / self.spreads[0])
                columns += [weight * factor, weighted_target * factor]
        return to_values(columns)
