"""Proves that a formula never falls, or never rises, with a column anywhere in a box."""

from collections import Counter, deque
from functools import partial

import numpy as np

from madgp.formulas.algebra import inlined
from madgp.formulas.assembler import lowered
from madgp.formulas.nodes import (
    Column,
    Function,
    Node,
    Product,
    Sum,
    call,
    columns_of,
    raised,
    rewrite,
    walk,
    with_children,
)
from madgp.formulas.operators import OPERATORS
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array

MOST_BOXES = 2000  # into which one proof may cut the box


def _holds_throughout(tape: Tape, sign: float | None, box: Array, used: list[int]) -> bool:
    """Whether the tape is safe, and its last output has that sign or is 0. Halving tightens
    intervals, and the widest boxes go first, so that a wrong sign soon shows."""
    pending, spans = deque([box]), box[1, used] - box[0, used]
    for _ in range(MOST_BOXES):
        if not pending:
            return True
        part = pending.popleft()
        ends = tape.bounds(part)
        if ends is not None and (sign is None or (sign * ends[-1] >= 0).all()):
            continue
        if not spans.any() or (ends is not None and sign and (sign * ends[-1] < 0).all()):
            return False
        j = used[int(np.argmax((part[1, used] - part[0, used]) / np.where(spans, spans, 1.0)))]
        for end in range(2):
            pending.append(half := part.copy())
            half[end, j] = part[0, j] / 2 + part[1, j] / 2
    return False


def _sign(node: Node, box: Array) -> float:
    """0 if intervals cannot tell."""
    tape, used = Tape([node]), sorted(columns_of([node]))
    return next((sign for sign in (1.0, -1.0) if _holds_throughout(tape, sign, box, used)), 0.0)


def _by_structure(node: Node, column: int, sign: float, box: Array) -> bool:
    """This also covers jumps, and slopes that are infinite or touch zero."""
    match node:
        case Column():
            return sign > 0
        case Sum(parts):
            return all(_follows(part, column, sign, box) for part in parts)
        case Function(name, args) if OPERATORS[name].is_rising:
            return all(_follows(arg, column, sign, box) for arg in args)
        case Function("pow", (base, float(power))):
            return _follows(raised(base, power), column, sign, box)
        case Product(coefficient, factors):
            for k, (base, power) in enumerate(factors):
                if column in columns_of([base]):
                    others = _sign(Product(coefficient, factors[:k] + factors[k + 1 :]), box)
                    own = np.sign(power) * (_sign(base, box) if power % 2 == 0 else 1.0)
                    if not others * own or not _follows(base, column, sign * others * own, box):
                        return False
            return True
    return False


def _follows(node: Node, column: int, sign: float, box: Array) -> bool:
    if column not in columns_of([node]) or _by_structure(node, column, sign, box):
        return True
    jumps = (n for n in walk(node) if isinstance(n, Function) and OPERATORS[n.name].degree == 0)
    if column in columns_of(jumps):
        return False
    tape = Tape([node])
    tape.differentiate([tape.step_of(column)])
    by_slope = _holds_throughout(tape, sign, box, sorted(columns_of([node])))
    return by_slope or _by_substitution(lowered(node), column, sign, box)


def _by_substitution(node: Node, column: int, sign: float, box: Array) -> bool:
    """Where the column stands only in one repeated part, as xⁿ does in Hill's curve."""
    stand_in = Column(box.shape[1])
    for part, count in Counter(walk(node)).items():
        if count > 1 and isinstance(part, Function) and column in columns_of([part]):
            outer, ends = _replaced(node, part, stand_in), Tape([part]).bounds(box)
            if column not in columns_of([outer]) and ends is not None:
                wider = np.column_stack([box, ends[0]])
                return any(
                    _follows(part, column, way, box)
                    and _follows(outer, stand_in.position, sign * way, wider)
                    for way in (1.0, -1.0)
                )
    return False


def _replaced(node: Node, old: Node, new: Node) -> Node:
    return rewrite(node, lambda each: new if each == old else each)


def _with_magnitudes(box: Array, node: Node) -> Node:
    """A root of what may be negative is of its magnitude, in a search and as it is printed."""
    if not isinstance(node, Product):
        return node
    bases = (
        call("abs", base) if p % 1 and _sign(base, box) <= 0 else base for base, p in node.factors
    )
    return with_children(node, bases)


def is_monotonic(formula: Node, column: int, sign: float, box: Array) -> bool:
    """False may also mean that no proof was found."""
    formula = rewrite(inlined(formula), partial(_with_magnitudes, box))
    parts = formula.parts if isinstance(formula, Sum) else (formula,)
    for part in (part for part in parts if column in columns_of([part])):
        if not _holds_throughout(Tape([part]), None, box, sorted(columns_of([part]))):
            return False
    return _follows(formula, column, sign, box)
