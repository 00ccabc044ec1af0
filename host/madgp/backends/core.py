"""A model as a core runs it: one float32 program for all its outputs."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from madgp.backends import open_backend
from madgp.data.view import Conditioning
from madgp.formulas.algebra import simplify
from madgp.formulas.assembler import assemble
from madgp.formulas.nodes import Node, Product, columns_of, linear, map_columns
from madgp.formulas.primitives import find_primitives
from madgp.numerics.arrays import Array
from madgp_golden.floats import to_values
from madgp_golden.program import Program
from madgp_golden.recipe import PrimitiveSet

_PLAIN_OCTAVES = 64


def _on_device(term: Node, conditioning: Conditioning) -> tuple[Node, float]:
    """A term of the user's columns, as one of a device's and a factor."""
    seen = map_columns(term, conditioning.seen)
    if (conditioning.scales[list(columns_of([term]))] != 1).any():
        seen = simplify(seen)
    return (seen._replace(coefficient=1.0), seen[0]) if isinstance(seen, Product) else (seen, 1.0)


class Core(NamedTuple):
    program: Program
    conditioning: Conditioning
    units: Array  # of each output: 1, unless float32 could not hold it

    @classmethod
    def of(cls, terms: Sequence[Node], solution: Array | None, conditioning: Conditioning) -> Self:
        """`solution` is each output's intercept and coefficients. Without it, each term is one."""
        seen = [_on_device(term, conditioning) for term in terms]
        solution = np.eye(len(terms) + 1)[:, 1:] if solution is None else solution
        factors = np.array([1.0, *(factor for _, factor in seen)])
        return cls.assembled([term for term, _ in seen], solution.T * factors, conditioning)

    @classmethod
    def assembled(cls, terms: Sequence[Node], lines: Array, conditioning: Conditioning) -> Self:
        """From terms of a device's columns, and a line of the intercept and coefficients each."""
        outputs, units = [], []
        for line in lines:
            octaves = math.frexp(np.abs(line).max())[1]
            units.append(math.ldexp(1.0, octaves - 1) if abs(octaves) > _PLAIN_OCTAVES else 1.0)
            intercept, *coefficients = (line / units[-1]).tolist()
            outputs.append(linear([(term, 1.0) for term in terms], coefficients, intercept))
        return cls(assemble(outputs), conditioning, np.array(units))

    def columns(self, X: Array, primitives: str | PrimitiveSet) -> Array:
        """Outputs × rows, from the user's columns. The CPU stands for all back ends."""
        if not len(self.units) or not len(X):
            return np.empty((len(self.units), len(X)))
        with (
            open_backend("cpu", find_primitives(primitives)) as backend,
            np.errstate(over="ignore"),
        ):
            backend.load(to_values(np.ascontiguousarray(self.conditioning.apply(X).T)))
            return backend.values(self.program) * self.units[:, None]
