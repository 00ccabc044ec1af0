"""A model as a core runs it: one float32 program for all its outputs."""

import math
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from madgp.backends import open_backend
from madgp.data.view import Conditioning
from madgp.formulas.algebra import simplify
from madgp.formulas.assembler import assemble
from madgp.formulas.nodes import Node, Product, columns_of, linear, map_columns
from madgp.formulas.primitives import EXACT, Primitives, find_primitives
from madgp.numerics.arrays import Array
from madgp_golden.floats import to_values
from madgp_golden.program import Program
from madgp_golden.recipe import PrimitiveSet

Singles = NDArray[np.float32]

_PLAIN_OCTAVES = 64
_LOADING_SECONDS = 0.3  # of Numba and the CPU's code
_golden_seconds = 0.0


def _values(program: Program, table: Singles, primitives: Primitives) -> Singles:
    """Back ends agree, so the golden one serves until it has cost as much as loading the CPU's."""
    global _golden_seconds
    is_brief = _golden_seconds < _LOADING_SECONDS and "numba" not in sys.modules
    name, started = "golden" if is_brief and primitives != EXACT else "cpu", time.monotonic()
    with open_backend(name, primitives) as backend:
        backend.load(table)
        values = backend.values(program)
    _golden_seconds += time.monotonic() - started
    return values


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
        """Outputs × rows, from the user's columns."""
        if not len(self.units) or not len(X):
            return np.empty((len(self.units), len(X)))
        with np.errstate(over="ignore"):
            table = to_values(np.ascontiguousarray(self.conditioning.apply(X).T))
            return _values(self.program, table, find_primitives(primitives)) * self.units[:, None]
