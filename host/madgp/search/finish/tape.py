"""Evaluates expressions and their derivatives in portable float64."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from madgp.formulas.expression import Call, Constant, Expression, Variable
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import on_cpu, shared
from madgp.search.genes import (
    ADD,
    AQ,
    COS,
    DIV,
    EXP,
    LOG,
    MUL,
    OPERATOR,
    SIN,
    SQRT,
    SUB,
    TANH,
    apply,
    apply_division,
    power_gene,
)
from madgp.search.intervals import bound
from madgp_golden.program import CONSTANT, VARIABLE, kind_of, operand, payload_of

Steps = NDArray[np.int64]  # for each node: its gene, and the nodes of its arguments
TILE = 128
LARGEST_BOUND = 1e100  # well within float64, even squared
SQUARED = power_gene(2)


@shared
def _forward(gene: int, a: Array, b: Array, out: Array) -> None:
    """`genes.apply` along a tile. Each common case has a loop of its own, to be vectorised."""
    if gene == MUL:
        for r in range(TILE):
            out[r] = a[r] * b[r]
    elif gene <= SUB:
        sign = 1.0 if gene == ADD else -1.0
        for r in range(TILE):
            out[r] = a[r] + sign * b[r]
    elif gene == DIV:
        for r in range(TILE):
            out[r] = apply_division(a[r], b[r])
    elif gene == SIN:
        for r in range(TILE):
            out[r] = portable.sin(a[r])
    elif gene == COS:
        for r in range(TILE):
            out[r] = portable.cos(a[r])
    elif gene == EXP:
        for r in range(TILE):
            out[r] = portable.exp(a[r])
    elif gene == TANH:
        for r in range(TILE):
            out[r] = portable.tanh(a[r])
    elif gene == LOG:
        for r in range(TILE):
            logarithm = portable.log(a[r])
            out[r] = logarithm if a[r] > 0 else a[r]
    else:
        for r in range(TILE):
            out[r] = apply(gene, a[r], b[r])


@shared
def _partial(gene: int, is_left: bool, a: Array, b: Array, result: Array, out: Array) -> None:
    """The derivative of a node by one of its arguments."""
    if gene == MUL:
        other = b if is_left else a
        for r in range(TILE):
            out[r] = other[r]
    elif gene <= SUB:
        for r in range(TILE):
            out[r] = 1.0 if is_left or gene == ADD else -1.0
    elif gene <= AQ and is_left:
        for r in range(TILE):
            out[r] = 1.0
        _forward(gene, out, b, out)
    elif gene <= AQ:
        for r in range(TILE):
            out[r] = -result[r] * (1.0 / b[r] if gene == DIV else b[r] / (1.0 + b[r] * b[r]))
    elif gene <= COS:
        _forward(COS if gene == SIN else SIN, a, a, out)
        for r in range(TILE):
            out[r] *= 1.0 if gene == SIN else -1.0
    elif gene == EXP or gene == TANH:  # noqa: SIM109
        for r in range(TILE):
            out[r] = result[r] if gene == EXP else 1.0 - result[r] * result[r]
    else:
        for r in range(TILE):
            above = 1.0 if gene == LOG else (0.5 * result[r] if gene == SQRT else result[r])
            out[r] = above / a[r] if a[r] != 0 else 0.0


@shared
def _trace(
    steps: Steps,
    numbers: Array,
    X: Array,
    outputs: NDArray[np.int64],
    parameters: NDArray[np.int64],
    varies: NDArray[np.bool_],
    work: Array,
    columns: Array,
) -> None:
    values, adjoints, partial = work[0], work[1], work[1, len(steps)]
    for start in range(0, len(X), TILE):
        rows = min(TILE, len(X) - start)
        for node in range(len(steps)):
            gene, out = steps[node, 0], values[node]
            if kind_of(gene) == VARIABLE:
                for r in range(rows):
                    out[r] = X[start + r, payload_of(gene)]
            elif kind_of(gene) != CONSTANT:
                _forward(gene, values[steps[node, 1]], values[steps[node, 2]], out)
            elif start == 0:
                for r in range(TILE):
                    out[r] = numbers[node]
        for node in range(len(steps) if len(parameters) else 0):
            for r in range(TILE):
                adjoints[node, r] = 1.0 if node == outputs[0] else 0.0
        for node in range(len(steps) - 1 if len(parameters) else -1, -1, -1):
            gene, a, b = steps[node, 0], values[steps[node, 1]], values[steps[node, 2]]
            for side in range(0 if gene < ADD else (2 if gene <= AQ else 1)):
                if varies[steps[node, 1 + side]]:
                    _partial(gene, side == 0, a, b, values[node], partial)
                    to, source = adjoints[steps[node, 1 + side]], adjoints[node]
                    for r in range(TILE):
                        to[r] += source[r] * partial[r]
        for k in range(len(columns)):
            is_value = k < len(outputs)
            source = values[outputs[k]] if is_value else adjoints[parameters[k - len(outputs)]]
            to = columns[k, start:]
            for r in range(rows):
                to[r] = source[r]


@shared
def _is_safe(steps: Steps, numbers: Array, box: Array, ends: Array) -> bool:
    for node in range(len(steps)):
        gene, a, b = steps[node, 0], ends[steps[node, 1]], ends[steps[node, 2]]
        if kind_of(gene) == CONSTANT:
            low = high = numbers[node]
        elif kind_of(gene) == VARIABLE:
            low, high = box[0, payload_of(gene)], box[1, payload_of(gene)]
        else:
            gene = SQUARED if gene == MUL and steps[node, 1] == steps[node, 2] else gene
            # The root of a sum whose interval only seems to cross zero cannot run wild.
            least = min(max(a[0], 0.0), a[1]) if gene == SQRT else a[0]
            low, high = bound(gene, least, a[1], b[0], b[1], LARGEST_BOUND)
        if low > high:
            return False
        ends[node, 0], ends[node, 1] = low, high
    return True


class Tape:
    """Expressions as one list of distinct nodes. Equal constants are one node, so vary as one."""

    def __init__(self, expressions: Sequence[Expression]) -> None:
        nodes: dict[tuple[int, int, int, float], int] = {}

        def enter(node: Expression) -> int:
            if isinstance(node, Call):
                args = [enter(arg) for arg in node.args]
                key = (operand(OPERATOR, node.op), args[0], args[-1], 0.0)
            elif isinstance(node, Variable):
                key = (operand(VARIABLE, node.index), 0, 0, 0.0)
            else:
                key = (operand(CONSTANT, 0), 0, 0, node.value)
            return nodes.setdefault(key, len(nodes))

        self._outputs = np.array([enter(e) for e in expressions], np.int64)
        self._steps = np.array([key[:3] for key in nodes], np.int64).reshape(-1, 3)
        self.numbers = np.array([key[3] for key in nodes], np.float64)
        self.constants = {
            Constant(key[3]): node for key, node in nodes.items() if kind_of(key[0]) == CONSTANT
        }

    def columns(self, X: Array, parameters: Sequence[int] = ()) -> Array:
        """Each expression's values, then the first one's derivatives by these constant nodes."""
        varies = [False] * len(self._steps)
        for node, (gene, a, b) in enumerate(self._steps.tolist() if parameters else []):
            varies[node] = node in parameters or (gene >= ADD and (varies[a] or varies[b]))
        columns = np.empty((len(self._outputs) + len(parameters), len(X)))
        work = np.zeros((2, len(self._steps) + 1, TILE))
        wanted = np.array(parameters, np.int64), np.array(varies, np.bool_)
        on_cpu(_trace)(self._steps, self.numbers, X, self._outputs, *wanted, work, columns)
        return columns

    def is_safe(self, box: Array) -> bool:
        """Whether the box holds no pole and no logarithm of a negative number."""
        ends = np.zeros((len(self._steps), 2))
        return bool(on_cpu(_is_safe)(self._steps, self.numbers, box, ends))
