"""Writes a genome's program. Its columns are the base, the terms and the targets.

The base is the intercept's column: ones, or the roots of the rows' weights, which then multiply
every other column. The table holds the variables, those roots, and the weighted targets.
"""

from madgp.backends.engine import DeviceArray
from madgp.numerics.compiled import Record, shared
from madgp.search.genes import MUL, ONE, write_line
from madgp_golden.program import (
    CENTRED,
    CONSTANT,
    EMIT,
    KEEP,
    REGISTER,
    UNCENTRED,
    VARIABLE,
    Program,
    kind_of,
    operand,
)


def longest_program(genes: int, targets: int) -> int:
    """A gene is an operator, or else it may start a term, which can take one more instruction."""
    return 1 + genes + targets


@shared
def _source(node: Record) -> int:
    return int(operand(REGISTER, node.register) if node.lines else node.gene)


@shared
def _write_tree(code: Program, line: int, nodes: DeviceArray, first: int, root: int) -> None:
    """The hungrier argument goes first, so n leaves take at most 1 + log₂ n registers."""
    nodes[root].first_line, nodes[root].register = line, 0
    for index in range(root, first - 1, -1):
        node = nodes[index]
        if node.lines:
            left, right = nodes[node.left], nodes[node.right]
            early, late = (left, right) if left.registers >= right.registers else (right, left)
            late.first_line, late.register = node.first_line + early.lines, node.register + 1
            early.first_line, early.register = node.first_line, node.register
            own = code[node.first_line + node.lines - 1]
            write_line(own, node.gene, node.register, _source(left), _source(right), KEEP)


@shared
def write_program(code: Program, nodes: DeviceArray, depth: int, rules: Record) -> tuple[int, int]:
    """Returns the program's length, and its count of terms."""
    base = operand(VARIABLE, rules.variables) if rules.weighted else ONE
    emit = UNCENTRED if rules.weighted else CENTRED
    write_line(code[0], MUL, 0, base, ONE, UNCENTRED)
    length, terms, first = 1, 0, 0
    for place in range(depth):
        root = nodes[place].stacked
        if kind_of(nodes[root].gene) != CONSTANT:
            _write_tree(code, length, nodes, first, root)
            length += nodes[root].lines
            if rules.weighted or nodes[root].lines == 0:
                write_line(code[length], MUL, 0, _source(nodes[root]), base, KEEP)
                length += 1
            code[length - 1, EMIT] = emit
            terms += 1
        first = root + 1
    for target in range(rules.targets):
        column = operand(VARIABLE, rules.variables + 1 + target)
        write_line(code[length + target], MUL, 0, column, ONE, emit)
    return length + rules.targets, terms
