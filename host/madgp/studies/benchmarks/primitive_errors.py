"""The errors of the primitive sets: Table 1 of Crary et al., and the largest errors beside it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from madgp.exports.figures import plot
from madgp.formulas.nodes import Column, Function, Node
from madgp.formulas.operators import OPERATORS
from madgp.formulas.parsing import table_formula
from madgp.numerics.arrays import Array
from madgp.studies.benchmarks.runs import Run, Task, set_key
from madgp_golden.floats import LARGEST_VALUE, SMALLEST_VALUE, to_values
from madgp_golden.interpreter import apply
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.recipe import PrimitiveSet

Singles = NDArray[np.float32]
Arithmetic = Callable[..., Any]  # of an operator and its operands

FUNCTIONS = (Op.DIV, Op.AQ, Op.SIN, Op.COS, Op.EXP, Op.LOG, Op.SQRT, Op.TANH)
LARGEST_ANGLE = 100

# Median relative errors in percent of the function and of its derivative, where not both 0.
_TABLE_1 = {
    "mad04-published": {
        Op.DIV: (0.08353, 0.25052),
        Op.SIN: (6.87843, 5.30876),
        Op.COS: (5.30876, 6.87843),
        Op.EXP: (0.11890, 0.11890),
        Op.LOG: (0, 0.08327),
        Op.TANH: (0.00897, 100),
    },
    "mad10-published": {Op.EXP: (9.28e-6, 9.28e-6), Op.TANH: (1.43e-4, 2.24539)},
    "mad16-published": {Op.TANH: (5.96e-6, 1.71e-4)},
}


def tasks(chosen: Sequence[PrimitiveSet], operands: int) -> Iterator[Task]:
    for primitives in chosen:
        for op in FUNCTIONS:
            key = set_key(primitives) | {"operator": op.label, "operands": operands}
            yield Task(key, partial(_measure, primitives, op, operands))


def _measure(primitives: PrimitiveSet, op: Op, operands: int) -> Run:
    run = {"mads": primitives.recipes[op].mads} | medians(primitives, op, operands)
    is_published = primitives.name in _TABLE_1 and op != Op.AQ
    published = _TABLE_1[primitives.name].get(op, (0, 0)) if is_published else (np.nan, np.nan)
    run["published"], run["published_derivative"] = published
    return run | largest_errors(primitives, op, operands)


def medians(primitives: PrimitiveSet, op: Op, operands: int) -> Run:
    """Relative errors in percent against NumPy's float32, on operands uniform in [−10, 10].

    As in the paper, an operand whose true result is NaN counts as no error, except in
    `median_in_domain`. The medians of two partial derivatives are added.
    """
    x = to_values(np.random.default_rng(0).uniform(-10, 10, (op.arity, operands)))
    with np.errstate(all="ignore"):
        wanted = _with_derivatives(_by_numpy, op, *x)
        found = _with_derivatives(lambda op, *x: apply(primitives.recipes[op], *x), op, *x)
        errors = np.where(found == wanted, 0, 100 * np.abs((found - wanted) / wanted))
    counted = np.where(np.isnan(wanted), 0, errors)
    return {
        "median": np.median(counted[0]),
        "median_in_domain": np.nanmedian(errors[0]),
        "median_derivative": np.median(counted[1:], axis=1).sum(),
    }


def _by_numpy(op: Op, *operands: Singles) -> Array:
    a, b = operands[0], operands[-1]
    return a / np.sqrt(1 + b * b) if op == Op.AQ else OPERATORS[op.label].function(*operands)


def _with_derivatives(do: Arithmetic, op: Op, *operands: Singles) -> Array:
    """The result, and then its derivatives as a search writes them, all in this arithmetic."""
    columns = operands[0], operands[-1], do(op, *operands)

    def value(node: Node) -> Any:
        if isinstance(node, Function):
            return do(OPERATORS[node.name].opcode, *map(value, node.args))
        return columns[node[0]] if isinstance(node, Column) else np.full_like(columns[0], node)

    slopes = map(table_formula, OPERATORS[op.label].slopes)
    return np.array([columns[-1], *map(value, slopes)], np.float64)


def largest_errors(primitives: PrimitiveSet, op: Op, operands: int) -> Run:
    """Against float64, on operands of all sizes whose true result is in range.

    `largest_ulp` has no bound where a method is only absolutely accurate near a zero, so
    `largest_error` is absolute for sin, cos and tanh, and for log where that is below 1 in size.
    """
    x = sample_operands(operands, seed=op)[: op.arity]
    if op in (Op.SIN, Op.COS):
        x = x[:, np.abs(x[0]) <= LARGEST_ANGLE]
    with np.errstate(all="ignore"):
        truth = OPERATORS[op.label].function(*x.astype(np.float64))
    least, most = np.array([SMALLEST_VALUE, LARGEST_VALUE], np.uint32).view(np.float32)
    # The margin keeps out results that a rough method may take beyond the range.
    in_range = (np.abs(truth) > 1.1 * least) & (np.abs(truth) < most / 1.1)
    error = np.abs(apply(primitives.recipes[op], *x) - truth)[in_range]
    size = np.abs(truth[in_range])
    is_absolute = op in (Op.SIN, Op.COS, Op.TANH, Op.LOG)
    return {
        "largest_ulp": (error / np.ldexp(1.0, np.frexp(size)[1] - 24)).max(),
        "largest_error": (error / (np.maximum(size, 1) if is_absolute else size)).max(),
    }


def draw(runs: pd.DataFrame, path: Path) -> None:
    panels = {"median_in_domain": "median relative error, %", "largest_error": "largest error"}
    with plot(path, len(panels)) as each:
        for axes, (column, label) in zip(each, panels.items(), strict=True):
            table = runs.pivot(index="operator", columns="primitives", values=column)
            table.plot.bar(ax=axes, logy=True, ylabel=label, rot=0, width=0.8, legend=False)
        names = each[0].get_legend_handles_labels()
        each[0].figure.legend(*names, loc="outside lower center", ncols=6)
