"""The test that a device passes before it is trusted: it must give the golden model's bits."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from madgp.backends.base import Backend, Batch, column_count
from madgp.backends.engine import Engine
from madgp.errors import DeviceError
from madgp.formulas.assembler import each_operator
from madgp.formulas.nodes import Column, call
from madgp.formulas.primitives import Primitives
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import shared
from madgp_golden import moments
from madgp_golden.floats import to_values
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.program import CENTRED, EMIT, KEEP, run
from madgp_golden.sample_programs import sample_program

_FLOAT64_STEPS = ("product and sum", "quotient", "square root", "minimum", "maximum")


@shared
def float64_steps(index: int, operands: Array, results: Array) -> None:
    a, b, c, out = operands[0, index], operands[1, index], operands[2, index], results[:, index]
    out[0], out[1], out[2] = a * b + c, a / b, math.sqrt(abs(a))
    out[3], out[4] = min(a, b), max(a, b)


def _stage_faults(engine: Engine) -> Iterator[str]:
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
            yield f"the float64 {step}"


def operator_values(backend: Backend, operands: NDArray[np.float32]) -> NDArray[np.float32]:
    """Operators × operands."""
    backend.load(operands)
    return backend.values(each_operator())


def _operator_faults(backend: Backend, primitives: Primitives, rows: int) -> Iterator[str]:
    if isinstance(primitives, str):
        table = to_values(np.random.default_rng(0).uniform(-9, 9, (2, rows)))
        tape = Tape([call(op.label, *map(Column, range(op.arity))) for op in Op])
        wanted, tolerance = tape.columns(table.T.astype(np.float64)), 1e-5
    else:
        table = sample_operands(rows, seed=0)
        wanted, tolerance = run(primitives, each_operator(), table).astype(np.float64), 0.0
    for op, found, right in zip(Op, operator_values(backend, table), wanted, strict=True):
        is_right = np.isclose(found, right, tolerance, tolerance / 10)
        is_right &= np.signbit(found) == np.signbit(right)
        if not is_right[row := is_right.argmin()]:
            operands = ", ".join(map(str, table[: op.arity, row]))
            yield f"{op.label}({operands}), giving {found[row]} for {right[row]}"


def _moment_faults(backend: Backend, primitives: Primitives, rows: int) -> Iterator[str]:
    rng = np.random.default_rng(0)
    table = to_values(rng.normal(size=(2, rows)))
    programs = [sample_program(rng, lines, lines // 4, len(table)) for lines in (4, 24, 48)]
    backend.load(table)
    backend.measure(batch := Batch.of(backend.engine, programs))
    answers = Batch(*map(backend.engine.download, batch))
    for job, program in enumerate(programs):
        is_exact = isinstance(primitives, str)
        columns = backend.values(program) if is_exact else run(primitives, program, table)  # type: ignore[arg-type]
        lows, highs, shifts, offsets = (a[job, : column_count(program)] for a in answers[2:6])
        are_centred = program[program[:, EMIT] != KEEP, EMIT] == CENTRED
        scales = list(map(moments.choose_scale, lows.tolist(), highs.tolist(), are_centred))
        if not np.array_equal([lows, highs], moments.ranges(columns)):
            yield "ranges"
        if not np.array_equal(scales, np.c_[shifts, offsets]):
            yield "scales"
        sums = moments.moments(moments.quantise(columns, shifts, offsets))
        if not np.array_equal(answers.moments[job, : len(sums)], sums):
            yield "moments"


def self_test(backend: Backend, primitives: Primitives, name: str, remedy: str, rows: int) -> None:
    """Raise a `DeviceError` that names the first wrong step."""
    for faults in (
        _operator_faults(backend, primitives, rows),
        _moment_faults(backend, primitives, rows),
        _stage_faults(backend.engine),
    ):
        for fault in faults:
            raise DeviceError(f"{name} failed its self-test on {fault}: {remedy}")
