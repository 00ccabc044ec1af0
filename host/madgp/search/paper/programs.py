"""Writes a genome's program. Its columns are the base, the terms and the targets.

The base is the intercept's column: ones, or the roots of the rows' weights, which then multiply
every other column. The table holds the variables, those roots, and the weighted targets.
"""

from madgp.backends.engine import DeviceArray
from madgp.numerics.compiled import Record, shared
from madgp.search.genes import MUL, ONE
from madgp.search.templates import VALUE, line_count, write_template
from madgp_golden.program import (
    CENTRED,
    CONSTANT,
    EMIT,
    REGISTER,
    UNCENTRED,
    VARIABLE,
    Program,
    kind_of,
    operand,
)


def longest_program(genes: int, rules: Record) -> int:
    """A gene is an operator, or else it may start a term, which can take one more instruction."""
    longest = max(map(line_count, rules.functions[: rules.function_count].tolist()))
    return int(1 + longest * genes + rules.targets)


@shared
def _write_column(
    code: Program, line: int, rules: Record, left: int, right: int, emit: int
) -> None:
    write_template(code, line, rules.templates, MUL, VALUE, 0, (left, right, ONE, ONE))
    code[line, EMIT] = emit


@shared
def _source(node: Record) -> int:
    return int(operand(REGISTER, node.register) if node.lines else node.gene)


@shared
def _write_tree(
    code: Program, line: int, nodes: DeviceArray, first: int, root: int, rules: Record
) -> None:
    """The hungrier argument goes first, so n leaves take at most 1 + log₂ n registers."""
    nodes[root].first_line, nodes[root].register = line, 0
    for index in range(root, first - 1, -1):
        node = nodes[index]
        if node.lines:
            left, right = nodes[node.left], nodes[node.right]
            early, late = (left, right) if left.registers >= right.registers else (right, left)
            late.first_line, late.register = node.first_line + early.lines, node.register + 1
            early.first_line, early.register = node.first_line, node.register
            own = node.first_line + node.lines - line_count(node.gene)
            operands = _source(left), _source(right), ONE, ONE
            write_template(code, own, rules.templates, node.gene, VALUE, node.register, operands)


@shared
def write_program(code: Program, nodes: DeviceArray, depth: int, rules: Record) -> tuple[int, int]:
    """Returns the program's length, and its count of terms."""
    base = operand(VARIABLE, rules.variables) if rules.weighted else ONE
    emit = UNCENTRED if rules.weighted else CENTRED
    _write_column(code, 0, rules, base, ONE, UNCENTRED)
    length, terms, first = 1, 0, 0
    for place in range(depth):
        root = nodes[place].stacked
        if kind_of(nodes[root].gene) != CONSTANT:
            _write_tree(code, length, nodes, first, root, rules)
            length += nodes[root].lines
            if rules.weighted or nodes[root].lines == 0:
                _write_column(code, length, rules, _source(nodes[root]), base, emit)
                length += 1
            code[length - 1, EMIT] = emit
            terms += 1
        first = root + 1
    for target in range(rules.targets):
        column = operand(VARIABLE, rules.variables + 1 + target)
        _write_column(code, length + target, rules, column, ONE, emit)
    return length + rules.targets, terms
