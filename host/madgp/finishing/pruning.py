"""Takes out of a formula what the rows hardly show: a part that is all but constant, or a bend.

The search keeps such a part where it saves a coefficient, as in `(1 - tiny)*(a + b)`.
"""

from collections.abc import Iterator

import numpy as np

from madgp.finishing.polish import Polisher
from madgp.formulas.algebra import printed_size, simplify
from madgp.formulas.nodes import Function, Node, Product, Sum, linear, raised, replaced, walk
from madgp.formulas.tape import Tape
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.search.descent import Fit
from madgp.search.losses import Loss
from madgp.search.problem import Problem

ROWS = 256  # on which edits are screened
TRIED, ROUNDS = 2, 6
REGAINED = 10.0  # polishing may divide an edit's harm by so much


def _line(inner: Node, outer: Node, X: Array) -> Node:
    """The straight line in the one that comes closest to the other."""
    both = Tape([inner, outer]).columns(X)
    means = portable.mean_of(both, np.ones(len(X)))
    u, v = both - means[:, None]
    slope = float(portable.running_total(u * v) / portable.running_total(u * u))
    return linear([(inner, 1.0)], [slope], float(means[1] - slope * means[0]))


def _edits(x: Node, X: Array) -> Iterator[tuple[Node, Node]]:
    """Each part, with its median, with one summand less, or with one bend made straight."""
    parts = [node for node in dict.fromkeys(walk(x)) if not isinstance(node, float)]
    yield from zip(parts[1:], portable.middle_of(Tape(parts[1:]).columns(X)).tolist(), strict=True)
    for node in parts:
        match node:
            case Sum(summands):
                for k in range(len(summands)):
                    yield node, Sum(summands[:k] + summands[k + 1 :])
            case Function(_, (inner,)):
                yield node, _line(inner, node, X)
            case Product(coefficient, factors):
                for k, (base, power) in enumerate(factors):
                    if power != 1 and isinstance(base, Sum):
                        line = _line(base, raised(base, power), X), 1.0
                        yield node, Product(coefficient, (*factors[:k], line, *factors[k + 1 :]))


class Pruner:
    def __init__(self, problem: Problem, loss: Loss, parsimony: float) -> None:
        self._finish, self._loss = Polisher(problem, loss, parsimony).finish, loss
        self._block = problem.sample.pick(slice(ROWS))
        self._variance = loss.variances(problem.sample)[0]
        self._resolution, self._parsimony = problem.resolution, parsimony

    def __call__(self, fit: Fit) -> Iterator[Fit]:
        """Ever shorter fits, for as long as each pays."""
        for _ in range(ROUNDS):
            trials = filter(None, map(self._finish, self._promising(fit)[:TRIED]))
            if (best := min([fit, *trials], key=self._merit)) is fit:
                return
            yield (fit := best)

    def _merit(self, fit: Fit) -> float:
        size = printed_size(fit.model)
        return portable.log(fit.error + self._resolution) + self._parsimony * size

    @np.errstate(all="ignore")
    def _promising(self, fit: Fit) -> list[Node]:
        """The edits that move the formula by less than it errs, the best first."""
        x, X = fit.model, self._block.X
        forms = [replaced(x, old, new) for old, new in _edits(x, X)]
        F = Tape([x, *forms]).columns(X)
        moves = self._loss.residuals(np.broadcast_to(F[0], F[1:].shape), F[1:])[0]
        squares = portable.mean_of(np.square(moves), self._block.row_weights)
        harms = squares / (self._variance * (fit.error + self._resolution))
        gains: dict[Node, float] = {}
        for k in np.flatnonzero(harms < 1).tolist():
            form = simplify(forms[k])
            gain = self._parsimony * (printed_size(x) - printed_size(form)) - harms[k] / REGAINED
            gains[form] = max(gain, gains.get(form, 0.0))
        return sorted((form for form in gains if gains[form] > 0), key=lambda form: -gains[form])
