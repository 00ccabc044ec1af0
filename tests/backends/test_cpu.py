import numpy as np
import pytest

from madgp.backends import open_backend
from madgp.backends.base import Batch, column_count
from madgp.formulas.assembler import assemble
from madgp.formulas.nodes import Column, call
from madgp.formulas.tape import Tape
from madgp_golden import sets
from madgp_golden.floats import to_values
from madgp_golden.moments import pair_index
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.recipe import PrimitiveSet, mad
from madgp_golden.sets import primitive_set
from madgp_golden.sets.parts import mul

EACH_OPERATOR = [call(op.label, *map(Column, range(op.arity))) for op in Op]


def values(backend, primitives, expressions, table, threads=1):
    with open_backend(backend, primitives, threads=threads) as device:
        device.load(table)
        return device.values(assemble(expressions))


@pytest.mark.parametrize("name", sets.NAMES)
def test_every_operator_has_goldens_bits(name, operand_count):
    table = sample_operands(operand_count + 3, seed=0)
    found = values("cpu", primitive_set(name), EACH_OPERATOR, table, threads=2)
    wanted = values("golden", primitive_set(name), EACH_OPERATOR, table)
    assert (found.view(np.uint32) != wanted.view(np.uint32)).sum(axis=1).tolist() == [0] * len(Op)


def test_a_set_that_depends_on_subnormals_gets_the_flushing_mad():
    def magnified(a, b=0.25):
        return mad(mul(mul(a, b), 2.0**100), 1.0, mul(a & 0x807F_FFFF, 2.0**100))

    primitives = PrimitiveSet("magnifier", 4, dict.fromkeys(Op, magnified))
    table = sample_operands(50_000, seed=1)
    table[:, 0] = 2.0**-60 * (1 - 2.0**-24), 2.0**-66
    found, wanted = (values(b, primitives, EACH_OPERATOR, table) for b in ("cpu", "golden"))
    assert found.tobytes() == wanted.tobytes()


def test_exact_primitives_are_the_true_functions():
    table = to_values(np.random.default_rng(0).integers(-40, 41, (2, 999)) / 8)
    wanted = Tape(EACH_OPERATOR).columns(table.T.astype(float))
    np.testing.assert_allclose(values("cpu", "exact", EACH_OPERATOR, table), wanted, rtol=3e-7)


@pytest.mark.parametrize("rows", [1, 7, 16, 129, 1030, 9001])
@pytest.mark.parametrize("fused", [False, True])
def test_ranges_and_moments_are_goldens(rows, fused, random_term):
    rng = np.random.default_rng(rows)
    table = to_values(rng.normal(size=(3, rows)))
    programs = [assemble([random_term(rng, 4) for _ in range(n)]) for n in (1, 4, 11, 6)]
    answers = []
    for name in ("cpu", "golden"):
        with open_backend(name, primitive_set("mad10"), threads=2) as device:
            device.load(table)
            batch = Batch.of(device.engine, programs)
            device.measure(batch)
            if not fused:
                batch.moments[:] = batch.lows[:] = 0
                device.ranges(batch)
                device.moments(batch)
            answers.append(batch)
    for job, program in enumerate(programs):
        pairs = pair_index(column_count(program), 0)
        assert answers[1].moments[job, :pairs].any() or rows == 1
    for found, wanted in zip(*answers, strict=True):
        assert found.tobytes() == wanted.tobytes()
