"""The instructions of each operator and its derivatives, for compiled code to copy into a job."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.errors import MadgpError
from madgp.formulas.algebra import simplify
from madgp.formulas.assembler import assemble, lowered
from madgp.formulas.nodes import Column, Function, Node, Sum, call, raised
from madgp.formulas.operators import INDEX, OPERATORS
from madgp.formulas.parsing import applied, label_of, table_formula
from madgp.numerics.compiled import FLOAT, INT, Record, record, shared
from madgp.search.genes import (
    MAX_POWER,
    MOST_DEFINED,
    OPERATOR,
    OPERATOR_COUNT,
    POWER,
    operator_names,
)
from madgp_golden.operators import Op
from madgp_golden.program import (
    DEST,
    EMIT,
    FIELDS,
    KEEP,
    LEFT,
    OP,
    REGISTER,
    REGISTERS,
    RIGHT,
    VARIABLE,
    Program,
    kind_of,
    operand,
    payload_of,
)

Operands = tuple[int, int, int, int]
"""For a template's variables: the two operands, the result, and the derivative so far."""

Entry = list[tuple[Program, float]]

LONGEST_DEFINED = 48  # instructions of a user's function, or of its derivative
VALUE = 0  # template 1 continues a derivative through the left operand, and 2 through the right
_A, _SLOPE = Column(0), Column(3)
SLOPE = operand(VARIABLE, _SLOPE.position)


def _chained(slope: Node) -> tuple[Program, float]:
    """The derivative so far times this one, and a factor left out of that."""
    match slope:
        case float(factor):
            return assemble([]), factor
        case Function("sub", (0.0, rest)):
            return _chained(rest)[0], -_chained(rest)[1]
        case Function("mul", (float(factor), rest)):
            return _chained(rest)[0], factor * _chained(rest)[1]
        case Function("div", (float(factor), rest)):
            return assemble([call("div", _SLOPE, rest)]), factor
    return assemble([call("mul", _SLOPE, slope)]), 1.0


def _entry(value: Node, slopes: Iterable[Node]) -> Entry:
    return [(assemble([value]), 1.0), *map(_chained, slopes)]


def _derivative(node: Node, column: Column) -> Node:
    """Of a lowered formula."""
    if not isinstance(node, Function):
        return float(node == column)
    parts = []
    for arg, text in zip(node.args, OPERATORS[node.name].slopes, strict=True):
        slope, inner = applied(text, [node.args[0], node.args[-1], node]), _derivative(arg, column)
        parts += [] if inner == 0 else [slope if inner == 1 else call("mul", slope, inner)]
    return Sum(tuple(parts)) if parts else 0.0


@cache
def entry_of(name: str) -> Entry:
    """An operator's template, and then that of each derivative with its factor."""
    operator = OPERATORS[name]
    operands = list(map(Column, range(operator.arity)))
    value = call(name, *operands)
    if name in INDEX:
        return _entry(value, map(table_formula, operator.slopes))
    entry = _entry(value, (simplify(_derivative(lowered(value), each)) for each in operands))
    for code, _ in entry:
        if len(code) > LONGEST_DEFINED or code[:, DEST].max(initial=0) >= SCRATCH_REGISTERS:
            raise MadgpError(f"the function {label_of(name)} is too long: define its parts apart")
    return entry


_POWERS = [
    _entry(raised(_A, float(k or 1)), [table_formula("2*a" if k == 2 else f"{k}*(r/a)")])
    for k in range(-MAX_POWER, MAX_POWER + 1)
]


def _entries(operators: Iterable[str]) -> list[Entry]:
    names = operator_names(operators)
    genes = (operand(OPERATOR, index) for index in range(OPERATOR_COUNT))
    return [entry_of(names[gene]) if gene in names else [] for gene in genes] + _POWERS


_BUILT_IN = [code for entry in _entries(()) for code, _ in entry]
_LENGTHS = tuple(len(entry[VALUE][0]) if entry else 0 for entry in _entries(()))
LONGEST = max(map(len, _BUILT_IN))
# The last registers, which a template overwrites.
SCRATCH_REGISTERS = int(np.concatenate(_BUILT_IN)[:, DEST].max()) + 1

TEMPLATES = record(
    starts=(INT, (len(_LENGTHS), 3)),
    stops=(INT, (len(_LENGTHS), 3)),
    factors=(FLOAT, (len(_LENGTHS), 3)),
    lines=(INT, (sum(map(len, _BUILT_IN)) + (2 + 3) * MOST_DEFINED * LONGEST_DEFINED, FIELDS)),
)


@cache
def templates(operators: frozenset[str] = frozenset()) -> NDArray[Any]:
    """With the user's functions among these operators."""
    array, stop = np.zeros((), TEMPLATES), 0
    for row, entry in enumerate(_entries(operators)):
        for which, (code, factor) in enumerate(entry):
            array["lines"][stop : stop + len(code)] = code
            array["starts"][row, which], stop = stop, stop + len(code)
            array["stops"][row, which], array["factors"][row, which] = stop, factor
    return array


def opcodes(operators: Iterable[str]) -> set[Op]:
    """All that a search with these operators can run."""
    entries = map(entry_of, {*operators, "add", "mul", "div"})
    return {Op(op) for entry in entries for code, _ in entry for op in code[:, OP].tolist()}


@shared
def row_of(gene: int) -> int:
    return payload_of(gene) + (OPERATOR_COUNT if kind_of(gene) == POWER else 0)


@shared
def line_count(gene: int) -> int:
    return _LENGTHS[row_of(gene)]


@shared
def filled(source: int, operands: Operands) -> int:
    if kind_of(source) == REGISTER:
        return operand(REGISTER, REGISTERS - 1 - payload_of(source))
    return operands[payload_of(source)] if kind_of(source) == VARIABLE else source


@shared
def write_template(
    code: Program, place: int, table: Record, gene: int, which: int, to: int, operands: Operands
) -> int:
    """Write from line `place` on, with the result in register `to`. Returns the next place."""
    row = row_of(gene)
    for index in range(table.starts[row, which], table.stops[row, which]):
        source, line = table.lines[index], code[place]
        is_last = index + 1 == table.stops[row, which]
        line[OP], line[EMIT] = source[OP], KEEP
        line[DEST] = to if is_last else REGISTERS - 1 - source[DEST]
        line[LEFT], line[RIGHT] = filled(source[LEFT], operands), filled(source[RIGHT], operands)
        place += 1
    return place
