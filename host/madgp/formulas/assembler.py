"""Lowers formulas to single operators, and assembles those into a program for a device."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from madgp.errors import MadgpError
from madgp.formulas.nodes import Column, Function, Node, Product, Sum, call, rewrite, walk
from madgp.formulas.operators import OPERATORS
from madgp.formulas.parsing import is_defined, table_formula
from madgp_golden.operators import Op
from madgp_golden.program import (
    CENTRED,
    EMIT,
    FIELDS,
    KEEP,
    REGISTER,
    REGISTERS,
    VARIABLE,
    Program,
    constant,
    operand,
)

MOST_FACTORS = 256  # a higher power goes through a logarithm
# The normal form writes each set of operators with the others.
_IMPLIED = {
    (): ("add", "sub", "mul"),
    ("aq",): ("div", "sqrt"),
    ("exp", "log"): ("pow",),
    ("sqrt",): ("abs",),
    ("pow",): ("div", "sqrt", "exp"),
    ("min",): ("max",),
    ("max",): ("min",),
}


def _times(factors: list[Node]) -> Node:
    return reduce(lambda a, b: call("mul", a, b), factors) if factors else 1.0


def _whole_power(base: Node, exponent: int) -> Node:
    if exponent == 1:
        return base
    root = _whole_power(base, exponent // 2)
    return _times([root, root, base][: 2 + exponent % 2])


def _product(node: Product, on_device: bool) -> Node:
    above: list[Node] = []
    beneath: list[Node] = []
    for factor, exponent in node.factors:
        base, side = lowered(factor, on_device), above if exponent > 0 else beneath
        is_small = abs(exponent) <= MOST_FACTORS
        if is_small and exponent.is_integer():
            side.append(_whole_power(base, int(abs(exponent))))
        elif is_small and (2 * exponent).is_integer():
            side.append(_whole_power(call("sqrt", base), int(abs(2 * exponent))))
        elif exponent.is_integer():  # the base may be negative
            half, odd = divmod(abs(exponent), 2)
            even = _operator("pow", [call("mul", base, base), half], on_device)
            side += [even, base] if odd else [even]
        else:
            above.append(_operator("pow", [base, exponent], on_device))
    if not above:
        return call("div", node.coefficient, _times(beneath))
    ratio = call("div", _times(above), _times(beneath)) if beneath else _times(above)
    return ratio if node.coefficient == 1 else call("mul", node.coefficient, ratio)


def _operator(name: str, args: list[Node], on_device: bool) -> Node:
    operator = OPERATORS[name]
    known: dict[Node, Node] = {}
    if not operator.program or (operator.portable and not on_device):
        return Function(name, tuple(args))

    def expanded(node: Node) -> Node:
        if isinstance(node, Function) and node not in known:
            known[node] = _operator(node.name, list(map(expanded, node.args)), on_device)
        return args[node.position] if isinstance(node, Column) else known.get(node, node)

    return expanded(lowered(table_formula(operator.program), False))


def lowered(node: Node, on_device: bool = False) -> Node:
    """With no sums, products or shifts. A part that is to be computed once is one object.

    On a device only operators with an opcode remain.
    """
    match node:
        case Function(name, args):
            return _operator(name, [lowered(arg, on_device) for arg in args], on_device)
        case Product():
            return _product(node, on_device)
        case Sum(parts):
            return reduce(lambda a, b: call("add", a, b), [lowered(p, on_device) for p in parts])
        case Column(position, shift) if shift:
            return call("sub", Column(position), shift)
    return node


def _schedule(root: Function) -> list[Function]:
    """Each part after its arguments, of which the hungrier goes first while registers are free."""
    needs: dict[int, int] = {}
    order: dict[int, Function] = {}

    def registers_needed(node: Node) -> int:
        if isinstance(node, Function) and id(node) not in needs:
            own = [registers_needed(arg) for arg in node.args]
            needs[id(node)] = max(*own, min(own) + len(own) - 1, 1)
        return needs.get(id(node), 0)

    def place(node: Node) -> None:
        if isinstance(node, Function) and id(node) not in order:
            for arg in sorted(node.args, key=registers_needed, reverse=True):
                place(arg)
            order[id(node)] = node

    place(root)
    return list(order.values())


def _lines(root: Function) -> list[list[int]]:
    parts = _schedule(root)
    last_readers = {id(arg): part for part in parts for arg in part.args}
    registers: dict[int, int] = {}

    def source(node: Node) -> int:
        if isinstance(node, Function):
            return operand(REGISTER, registers[id(node)])
        if isinstance(node, Column):
            return operand(VARIABLE, node.position)
        assert isinstance(node, float)
        return constant(node)

    lines = []
    for part in parts:
        sources = source(part.args[0]), source(part.args[-1])
        for arg in part.args:
            if last_readers[id(arg)] is part:
                registers.pop(id(arg), None)
        registers[id(part)] = min(set(range(len(registers) + 1)) - set(registers.values()))
        if len(registers) > REGISTERS:
            raise MadgpError(f"a formula needs over {REGISTERS} registers: split it into parts")
        lines.append([OPERATORS[part.name].opcode, registers[id(part)], *sources, KEEP])
    return lines


def assemble(formulas: Sequence[Node], emit: int = CENTRED) -> Program:
    """A column for each formula."""
    code: list[list[int]] = []
    for formula in formulas:
        root = lowered(formula, on_device=True)
        code += _lines(root if isinstance(root, Function) else call("add", root, 0.0))
        code[-1][EMIT] = emit
    return np.array(code, np.int64).reshape(-1, FIELDS)


def keeps_to(formula: Node, operators: frozenset[str]) -> bool:
    implied = (others for names, others in _IMPLIED.items() if operators.issuperset(names))
    plain = rewrite(formula, lambda node: Sum(node.args) if is_defined(node) else node)
    used = {node.name for node in walk(lowered(plain)) if isinstance(node, Function)}
    return used <= operators.union(*implied)


def each_operator() -> Program:
    """A column for each of `Op`, on variables 0 and 1."""
    return assemble([call(op.label, *map(Column, range(op.arity))) for op in Op])
