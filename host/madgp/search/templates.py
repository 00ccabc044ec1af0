"""The instructions of each operator and its derivatives, for compiled code to copy into a job."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.formulas.assembler import assemble
from madgp.formulas.nodes import Column, Function, Node, call, raised
from madgp.formulas.operators import INDEX, SEARCHABLE
from madgp.formulas.parsing import table_formula
from madgp.numerics.compiled import FLOAT, INT, Record, record, shared
from madgp.search.genes import MAX_POWER, POWER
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


def _entry(value: Node, slopes: Iterable[str]) -> list[tuple[Program, float]]:
    return [(assemble([value]), 1.0), *(_chained(table_formula(text)) for text in slopes)]


_ENTRIES = [
    _entry(call(each.name, *map(Column, range(each.arity))), each.slopes) for each in SEARCHABLE
] + [
    _entry(raised(_A, float(k or 1)), ["2*a" if k == 2 else f"{k}*(r/a)"])
    for k in range(-MAX_POWER, MAX_POWER + 1)
]
_LINES = np.concatenate([code for entry in _ENTRIES for code, _ in entry])
_FIRST_POWER = len(SEARCHABLE)
_LENGTHS = tuple(len(entry[VALUE][0]) for entry in _ENTRIES)
LONGEST = max(len(code) for entry in _ENTRIES for code, _ in entry)
SCRATCH_REGISTERS = int(_LINES[:, DEST].max()) + 1  # the last ones, which a template overwrites

TEMPLATES = record(
    starts=(INT, (len(_ENTRIES), 3)),
    stops=(INT, (len(_ENTRIES), 3)),
    factors=(FLOAT, (len(_ENTRIES), 3)),
    lines=(INT, (len(_LINES), FIELDS)),
)


@cache
def templates() -> NDArray[Any]:
    array, stop = np.zeros((), TEMPLATES), 0
    array["lines"] = _LINES
    for row, entry in enumerate(_ENTRIES):
        for which, (code, factor) in enumerate(entry):
            array["starts"][row, which], stop = stop, stop + len(code)
            array["stops"][row, which], array["factors"][row, which] = stop, factor
    return array


def opcodes(operators: Iterable[str]) -> set[Op]:
    """All that a search with these operators can run."""
    entries = (_ENTRIES[INDEX[name]] for name in {*operators, "add", "mul", "div"})
    return {Op(op) for entry in entries for code, _ in entry for op in code[:, OP].tolist()}


@shared
def row_of(gene: int) -> int:
    return payload_of(gene) + (_FIRST_POWER if kind_of(gene) == POWER else 0)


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
