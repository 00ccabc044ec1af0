"""Evaluates formulas and their derivatives in float64, with the same bits on every host.

Operators follow the primitives' rules for special values.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from madgp.formulas.assembler import lowered
from madgp.formulas.nodes import Column, Function, Node
from madgp.formulas.operators import INDEX, SEARCHABLE, interval_of, values_of
from madgp.formulas.parsing import table_formula
from madgp.numerics import intervals
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import on_cpu, shared

Steps = NDArray[np.int64]  # for each: an operator's index and its arguments' steps, or a leaf
NUMBER, COLUMN = -1, -2
TILE = 128
LARGEST_BOUND = 1e300
_MUL, _SQRT = INDEX["mul"], INDEX["sqrt"]


@shared
def _run(steps: Steps, numbers: Array, X: Array, outputs: Steps, work: Array, out: Array) -> None:
    for start in range(0, len(X), TILE):
        rows = min(TILE, len(X) - start)
        for step in range(len(steps)):
            kind, a, b, to = steps[step, 0], steps[step, 1], steps[step, 2], work[step, :rows]
            if kind == COLUMN:
                for r in range(rows):
                    to[r] = X[start + r, a]
            elif kind != NUMBER:
                values_of(kind, work[a], work[b], to)
            elif start == 0:
                for r in range(rows):
                    to[r] = numbers[step]
        for k in range(len(outputs)):
            to, source = out[k, start:], work[outputs[k]]
            for r in range(rows):
                to[r] = source[r]


@shared
def _is_safe(steps: Steps, numbers: Array, box: Array, ends: Array) -> bool:
    for step in range(len(steps)):
        kind, a, b = steps[step, 0], steps[step, 1], steps[step, 2]
        if kind == NUMBER:
            low = high = numbers[step]
        elif kind == COLUMN:
            low, high = box[0, a], box[1, a]
        elif kind == _MUL and a == b:
            low, high = intervals.whole_power(ends[a, 0], ends[a, 1], 2)
        else:
            # The root of a sum whose interval only seems to cross zero cannot run wild.
            least = min(max(ends[a, 0], 0.0), ends[a, 1]) if kind == _SQRT else ends[a, 0]
            low, high = interval_of(kind, least, ends[a, 1], ends[b, 0], ends[b, 1])
        if not -LARGEST_BOUND < low <= high < LARGEST_BOUND:
            return False
        ends[step, 0], ends[step, 1] = low, high
    return True


class Tape:
    """Formulas as one list of distinct steps. Equal numbers are one step, so vary as one."""

    def __init__(self, formulas: Sequence[Node]) -> None:
        self._places: dict[tuple[int, int, int, float], int] = {}
        self._outputs = [self._enter(lowered(formula), {}) for formula in formulas]
        self._value_steps = len(self._places)
        self.constants = {key[3]: step for key, step in self._places.items() if key[0] == NUMBER}
        self._freeze()

    def _step(self, kind: int, a: int, b: int, number: float = 0.0) -> int:
        return self._places.setdefault((kind, a, b, number), len(self._places))

    def _enter(self, node: Node, known: dict[int, int], bound: Sequence[int] = ()) -> int:
        """With `bound`, columns stand for those steps."""
        if isinstance(node, Function):
            if id(node) not in known:
                args = [self._enter(arg, known, bound) for arg in node.args]
                known[id(node)] = self._step(INDEX[node.name], args[0], args[-1])
            return known[id(node)]
        if isinstance(node, Column):
            return bound[node.position] if bound else self._step(COLUMN, node.position, 0)
        assert isinstance(node, float)
        return self._step(NUMBER, len(bound), 0, node)  # a derivative's own numbers never vary

    def _freeze(self) -> None:
        self._steps = np.array([key[:3] for key in self._places], np.int64).reshape(-1, 3)
        self.numbers = np.array([key[3] for key in self._places], np.float64)

    def step_of(self, column: int) -> int:
        place = self._step(COLUMN, column, 0)
        self._freeze()
        return place

    def differentiate(self, parameters: Sequence[int]) -> None:
        """Add the first formula's derivatives by these steps to the outputs, by reverse mode."""
        steps, varying = self._steps.tolist(), set(parameters)
        for step, (kind, a, b) in enumerate(steps):
            if kind >= 0 and (a in varying or b in varying):
                varying.add(step)
        one = self._step(NUMBER, 3, 0, 1.0)
        adjoints = {self._outputs[0]: one}
        for step in sorted(varying, reverse=True):
            kind, *args = steps[step]
            slopes = SEARCHABLE[kind].slopes if kind >= 0 and step in adjoints else ()
            for arg, text in zip(args, slopes, strict=False):
                if arg in varying:
                    pair = adjoints[step], self._enter(table_formula(text), {}, [*args, step])
                    part = pair[pair[0] == one] if one in pair else self._step(_MUL, *pair)
                    earlier = adjoints.get(arg)
                    add = INDEX["add"]
                    adjoints[arg] = part if earlier is None else self._step(add, earlier, part)
        zero = self._step(NUMBER, 3, 0, 0.0)
        self._outputs += [adjoints.get(parameter, zero) for parameter in parameters]
        self._freeze()

    def columns(self, X: Array) -> Array:
        """Outputs × rows."""
        out, work = np.empty((len(self._outputs), len(X))), np.empty((len(self._steps), TILE))
        outputs = np.array(self._outputs, np.int64)
        on_cpu(_run)(self._steps, self.numbers, np.ascontiguousarray(X), outputs, work, out)
        return out

    def is_safe(self, box: Array) -> bool:
        """Whether the box holds no pole and no logarithm of a negative number."""
        steps = self._steps[: self._value_steps]
        return bool(on_cpu(_is_safe)(steps, self.numbers, box, np.zeros((len(steps), 2))))

    def bounds(self, box: Array) -> Array | None:
        """Outputs × their least and greatest possible values, or None if a step is not safe."""
        ends = np.zeros((len(self._steps), 2))
        return (
            ends[self._outputs] if on_cpu(_is_safe)(self._steps, self.numbers, box, ends) else None
        )
