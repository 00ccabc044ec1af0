"""The quick test that a GPU passes before it is trusted with a search."""

import math

import numpy as np

from madgp.backends.base import Batch
from madgp.backends.cuda.backend import CudaBackend
from madgp.backends.cuda.bundles import operator_function
from madgp.backends.cuda.engine import CudaEngine
from madgp.backends.cuda.kernels import WARP_ROWS
from madgp.errors import DeviceError
from madgp.formulas.assembler import each_operator
from madgp.formulas.primitives import EXACT, Primitives
from madgp.numerics.arrays import Array
from madgp_golden import moments
from madgp_golden.floats import to_values
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op

ROWS = 5 * WARP_ROWS + 3
_FLOAT64_STEPS = ("product and sum", "quotient", "square root", "minimum", "maximum")

_PASSED: set[tuple[str, Primitives]] = set()


def float64_steps(index: int, operands: Array, results: Array) -> None:
    a, b, c, out = operands[0, index], operands[1, index], operands[2, index], results[:, index]
    out[0], out[1], out[2] = a * b + c, a / b, math.sqrt(abs(a))
    out[3], out[4] = min(a, b), max(a, b)


def _failure(engine: CudaEngine, what: str) -> DeviceError:
    return DeviceError(
        f"{engine.name} failed its known-answer test on {what}: use the cpu back end, "
        "or other releases of CUDA and numba-cuda"
    )


def _check_float64(engine: CudaEngine) -> None:
    operands = np.random.default_rng(0).normal(size=(3, 24))
    operands[2] = -operands[0] * operands[1]  # leaves only what a fused product would keep
    operands[:2, :3] = [[np.nan, 0.0, -0.0], [1.0, -0.0, 0.0]]
    wanted = np.zeros((len(_FLOAT64_STEPS), operands.shape[1]))
    results = engine.upload(wanted)
    engine.run(float64_steps, operands.shape[1], engine.upload(operands), results)
    with np.errstate(all="ignore"):
        for index in range(operands.shape[1]):
            float64_steps(index, operands, wanted)
    for step, found, right in zip(_FLOAT64_STEPS, engine.download(results), wanted, strict=True):
        if repr(found.tolist()) != repr(right.tolist()):
            raise _failure(engine, f"the float64 {step}")


def _check_primitives(engine: CudaEngine, primitives: Primitives) -> None:
    plain = to_values(np.random.default_rng(0).uniform(-9, 9, (2, ROWS)))
    table = plain if primitives == EXACT else sample_operands(ROWS, seed=0)
    program = each_operator()
    backend, batch = CudaBackend(primitives, engine), Batch.of(engine, [program])
    backend.load(table)
    columns = backend.values(program)
    for op, found in zip(Op, columns, strict=True):
        wanted = operator_function(primitives)(op, *table)
        if primitives == EXACT:
            is_right = np.isclose(found, wanted, rtol=1e-5, atol=1e-6)
        else:
            is_right = found.view(np.uint32) == wanted.view(np.uint32)
        if not is_right.all():
            row = is_right.argmin()
            operands = ", ".join(map(str, table[: op.arity, row]))
            raise _failure(engine, f"{op.label}({operands}), giving {found[row]} for {wanted[row]}")

    backend.measure(batch)
    lows, highs, shifts, offsets, sums = (engine.download(array)[0] for array in batch[2:])
    if not np.array_equal([lows, highs], moments.ranges(columns)):
        raise _failure(engine, "ranges")
    ends = zip(lows.tolist(), highs.tolist(), strict=True)
    if not np.array_equal(
        [moments.choose_scale(*end, True) for end in ends], np.c_[shifts, offsets]
    ):
        raise _failure(engine, "scales")
    if not np.array_equal(sums, moments.moments(moments.quantise(columns, shifts, offsets))):
        raise _failure(engine, "moments")


def check_once(engine: CudaEngine, primitives: Primitives) -> None:
    """Raise a `DeviceError` that names the first wrong step."""
    if (engine.name, primitives) not in _PASSED:
        _check_primitives(engine, primitives)
        _check_float64(engine)
        _PASSED.add((engine.name, primitives))
