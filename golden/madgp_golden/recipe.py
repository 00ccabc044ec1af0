"""The recipe form: a primitive as a straight line of MADs and cheap steps on 32-bit words.

A recipe is written as an ordinary function of `Node`s. Calling it records a graph, from which
the golden model, the CPU and CUDA code and the hardware datapath are all made.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from madgp_golden.floats import MAGNITUDE, word
from madgp_golden.operators import Op


class Step(Enum):
    """What a node does. `params` are fixed when the recipe is written."""

    OPERAND = auto()  # params: index
    CONSTANT = auto()  # params: word
    MAD = auto()  # floats.mad
    ADD = auto()  # integers, modulo 2**32
    SUB = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    SHIFT_LEFT = auto()  # params: distance
    SHIFT_RIGHT = auto()  # params: distance; fills with zeros
    SHIFT_SIGNED = auto()  # params: distance; fills with the sign
    LESS = auto()  # 1 or 0, comparing signed integers
    EQUAL = auto()  # 1 or 0
    SELECT = auto()  # the second input if bit 0 of the first is set, else the third
    TO_FIXED = auto()  # params: fraction bits; floats.to_fixed
    TO_FLOAT = auto()  # params: width, fraction bits; floats.to_float
    LOOKUP = auto()  # params: the words of a table column; the input is the row, modulo their count


@dataclass(frozen=True, eq=False)
class Node:
    """A 32-bit word. Python's operators act on it as an integer; only `mad` reads it as a float."""

    step: Step
    inputs: tuple[Node, ...] = ()
    params: tuple[int, ...] = ()

    def __add__(self, other: Operand) -> Node:
        return _node(Step.ADD, self, other)

    def __sub__(self, other: Operand) -> Node:
        return _node(Step.SUB, self, other)

    def __rsub__(self, other: Operand) -> Node:
        return _node(Step.SUB, other, self)

    def __and__(self, other: Operand) -> Node:
        return _node(Step.AND, self, other)

    def __or__(self, other: Operand) -> Node:
        return _node(Step.OR, self, other)

    def __xor__(self, other: Operand) -> Node:
        return _node(Step.XOR, self, other)

    def __lshift__(self, distance: int) -> Node:
        return Node(Step.SHIFT_LEFT, (self,), (distance,))

    def __rshift__(self, distance: int) -> Node:
        return Node(Step.SHIFT_RIGHT, (self,), (distance,))

    def __bool__(self) -> bool:
        raise TypeError("a recipe cannot branch on a word: use select()")


Operand = Node | int | float
"""A Python int stands for itself, and a Python float for its float32 bits."""


def as_node(operand: Operand) -> Node:
    if isinstance(operand, Node):
        return operand
    bits = word(operand) if isinstance(operand, float) else operand % 2**32
    return Node(Step.CONSTANT, params=(bits,))


def _node(step: Step, *inputs: Operand) -> Node:
    return Node(step, tuple(map(as_node, inputs)))


def mad(a: Operand, b: Operand, c: Operand) -> Node:
    return _node(Step.MAD, a, b, c)


def less(a: Operand, b: Operand) -> Node:
    return _node(Step.LESS, a, b)


def equal(a: Operand, b: Operand) -> Node:
    return _node(Step.EQUAL, a, b)


def select(condition: Node, if_set: Operand, if_clear: Operand) -> Node:
    return _node(Step.SELECT, condition, if_set, if_clear)


def shift_signed(i: Node, distance: int) -> Node:
    return Node(Step.SHIFT_SIGNED, (i,), (distance,))


def to_fixed(x: Node, fraction_bits: int) -> Node:
    if not 0 <= fraction_bits <= 64:
        raise ValueError(f"to_fixed takes 0 to 64 fraction bits, not {fraction_bits}")
    return Node(Step.TO_FIXED, (x,), (fraction_bits,))


def to_float(i: Node, width: int, fraction_bits: int = 0) -> Node:
    if not 2 <= width <= 24:
        raise ValueError(f"to_float takes a width of 2 to 24 bits, not {width}")
    return Node(Step.TO_FLOAT, (i,), (width, fraction_bits))


def lookup(table: Sequence[Sequence[float]], row: Node) -> list[Node]:
    """One row of a table of floats."""
    if len(table).bit_count() != 1:
        raise ValueError(f"a table's rows must number a power of two, not {len(table)}")
    columns = zip(*table, strict=True)
    return [Node(Step.LOOKUP, (row,), tuple(map(word, column))) for column in columns]


@dataclass(frozen=True, eq=False)
class Recipe:
    """One primitive: `floats.finish` of the last node. Each node comes after its inputs."""

    nodes: tuple[Node, ...]

    @classmethod
    def trace(cls, function: Callable[..., Node], arity: int) -> Recipe:
        """Record `function`, merging the steps that it repeats."""
        distinct: dict[tuple[Step, tuple[Node, ...], tuple[int, ...]], Node] = {}
        merged: dict[Node, Node] = {}

        def visit(node: Node) -> Node:
            if node not in merged:
                key = (node.step, tuple(map(visit, node.inputs)), node.params)
                merged[node] = distinct.setdefault(key, Node(*key))
            return merged[node]

        visit(function(*(Node(Step.OPERAND, params=(i,)) for i in range(arity))))
        return cls(tuple(distinct.values()))

    @property
    def mads(self) -> int:
        return sum(node.step is Step.MAD for node in self.nodes)

    def listing(self) -> str:
        """The recipe as text, one step to a line."""
        place = {node: i for i, node in enumerate(self.nodes)}
        return "\n".join(
            f"{i} {node.step.name} {[place[n] for n in node.inputs]} {list(node.params)}"
            for node, i in place.items()
        )


def is_below(a: Node, b: Node) -> Node:
    """As floats. Of two negative ones, the greater word is the lesser."""
    return less(a, b) ^ ((a & b) >> 31)


# These are exact, so a set need not give its own.
COMMON: dict[Op, Callable[..., Node]] = {
    Op.ABS: lambda x: x & MAGNITUDE,
    Op.MIN: lambda a, b: select(is_below(a, b), a, b),
    Op.MAX: lambda a, b: select(is_below(a, b), b, a),
    Op.STEP: lambda x: select(less(0, x), 1.0, 0),
}


class PrimitiveSet:
    """A recipe for each operator, all within one budget of MADs.

    `ignores_subnormals` declares that no result changes if a MAD keeps subnormals, as a CPU's
    does. That lets the CPU leave out the flushes inside a recipe, so a test must show it.
    """

    def __init__(
        self,
        name: str,
        budget: int,
        functions: Mapping[Op, Callable[..., Node]],
        *,
        ignores_subnormals: bool = False,
    ) -> None:
        functions = COMMON | dict(functions)
        if missing := [op.label for op in Op if op not in functions]:
            raise ValueError(f"{name} has no recipe for {', '.join(missing)}")
        self.name = name
        self.budget = budget
        self.ignores_subnormals = ignores_subnormals
        self.recipes = {op: Recipe.trace(functions[op], op.arity) for op in Op}
        for op, recipe in self.recipes.items():
            if recipe.mads > budget:
                raise ValueError(
                    f"{op.label} uses {recipe.mads} MADs, over {name}'s budget of {budget}"
                )

    def __repr__(self) -> str:
        return f"<PrimitiveSet {self.name} {self.fingerprint}>"

    # A copy, as from scikit-learn's `clone` or in another process, finds the set's compiled code.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, PrimitiveSet) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[str, str, bool]:
        return self.name, self.fingerprint, self.ignores_subnormals

    @cached_property
    def fingerprint(self) -> str:
        """Sixteen hex digits that change whenever a recipe or an opcode does."""
        return self.fingerprint_of(sorted(Op))

    def fingerprint_of(self, ops: Iterable[Op]) -> str:
        """Likewise for these recipes alone."""
        text = "\n".join(f"{op.label}\n{self.recipes[op].listing()}" for op in ops)
        return hashlib.sha256(text.encode()).hexdigest()[:16]
