import pytest

from madgp.formulas.nodes import Column, call
from madgp_golden.operators import Op


@pytest.fixture
def random_term():
    """Draws a formula of three columns from the operators that have an opcode."""

    def draw(rng, depth):
        if depth == 0 or rng.random() < 0.2:
            return Column(int(rng.integers(3))) if rng.random() < 0.7 else rng.normal()
        op = Op(rng.integers(len(Op)))
        return call(op.label, *(draw(rng, depth - 1) for _ in range(op.arity)))

    return draw
