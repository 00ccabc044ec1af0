"""A formula as cells of logic: each operator's own recipe, less whatever its constants decide."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

import numpy as np

from madgp_golden import program
from madgp_golden.interpreter import MEANING
from madgp_golden.operators import Op
from madgp_golden.recipe import Node, PrimitiveSet, Recipe, Step, as_node, select
from madgp_golden.sets.parts import ARITHMETIC
from madgp_hdl.datapath.cells import ONE, Cell, Cells, Word, bits_of, constant, unknown_bits
from madgp_hdl.formula import steps

# A set may have other recipes for these, and then their rules may not hold.
_PLAIN = {op: Recipe.trace(ARITHMETIC[op], 2).listing() for op in (Op.ADD, Op.MUL)}


def number_in(word: Word) -> int | None:
    """The word's bits, if all are known."""
    if any(bit.source for bit in word):
        return None
    return sum(1 << place for place, bit in enumerate(word) if bit == ONE)


def _substituted(recipe: Recipe, *operands: Node) -> Node:
    """The recipe's last node for these operands, with each step on constants worked out."""
    new: dict[Node, Node] = {}
    for node in recipe.nodes:
        inputs = tuple(new[each] for each in node.inputs)
        if node.step is Step.OPERAND:
            new[node] = operands[node.params[0]]
        elif all(each.step is Step.CONSTANT for each in inputs):
            words = (np.array(each.params, np.uint32) for each in inputs)
            new[node] = as_node(MEANING[node.step](*words, *node.params).item())
        else:
            new[node] = Node(node.step, inputs, node.params)
    return new[recipe.nodes[-1]]


@lru_cache(maxsize=4096)
def _cells(
    function: Callable[..., Node], known: tuple[int | None, ...], settings: tuple[Hashable, ...]
) -> Cells:
    general = Recipe.trace(lambda *operands: function(*operands, *settings), len(known))

    def special(*operands: Node) -> Node:
        pairs = zip(operands, known, strict=True)
        return _substituted(general, *(x if bits is None else as_node(bits) for x, bits in pairs))

    return Cells(Recipe.trace(special, len(known)))


def _primitive(a: Node, b: Node, recipe: Recipe) -> Node:
    return steps.finished(_substituted(recipe, a, b))


class Netlist:
    """Grows a part at a time. A part that repeats an earlier one is that one."""

    def __init__(self, columns: int, lane_bits: int = 32) -> None:
        """A row has a lane of so many bits for each column."""
        self.columns, self.lane_bits = columns, lane_bits
        self.names: dict[Cell, str] = {}  # each cell after those that it reads
        self.outputs: list[Word] = []
        self._parts: dict[Hashable, Word] = {}
        self._counts: Counter[str] = Counter()

    def lane(self, column: int) -> Word:
        cell = Cell(Step.OPERAND, (), self.lane_bits, (column,))
        self.names[cell] = f"x{column}"
        return bits_of(cell, self.lane_bits) + constant(0, 32 - self.lane_bits)

    def part(
        self, label: str, function: Callable[..., Node], words: Sequence[Word], *settings: Hashable
    ) -> Word:
        """`function` of a node for each word, and then of the settings."""
        key = (function, tuple(words), settings)
        if key not in self._parts:
            cells = _cells(function, tuple(map(number_in, words)), settings)
            self._parts[key] = self._copy(cells, words, self._numbered(label))
        return self._parts[key]

    def run(
        self, primitives: PrimitiveSet, code: program.Program, variables: dict[int, Word]
    ) -> list[Word]:
        """The program's columns."""
        held, columns = {program.VARIABLE: variables, program.REGISTER: {}}, []

        def read(source: int) -> Word:
            kind, payload = program.kind_of(source), program.payload_of(source)
            return constant(payload, 32) if kind == program.CONSTANT else held[kind][payload]

        for opcode, destination, left, right, emit in code.tolist():
            op = Op(opcode)
            operands = read(left), read(right if op.arity > 1 else left)
            result = self._operator(op, primitives.recipes[op], *operands)
            held[program.REGISTER][destination] = result
            columns += [result] * (emit != program.KEEP)
        return columns

    def place_of_greatest(self, values: Sequence[Word]) -> Word:
        """As an integer: the first, if several are equal."""
        bits = (len(values) - 1).bit_length()

        def winner(start: int, stop: int) -> tuple[Word, Word]:
            if stop - start == 1:
                return values[start], constant(start, 32)
            middle = (start + stop) // 2
            (a, a_place), (b, b_place) = winner(start, middle), winner(middle, stop)
            loses = self.part("less", steps.is_less, [a, b])
            place = self.part("class", select, [loses, b_place, a_place])
            return self.part("best", select, [loses, b, a]), place[:bits] + constant(0, 32 - bits)

        return winner(0, len(values))[1]

    def close(self, outputs: Sequence[Word]) -> None:
        """Keep only what these need."""
        self.outputs = list(outputs)
        used = {bit.source for bit in unknown_bits(*outputs)}
        for cell in reversed(self.names):
            if cell in used:
                used.update(bit.source for bit in unknown_bits(*cell.inputs))
        self.names = {cell: name for cell, name in self.names.items() if cell in used}

    @property
    def lanes(self) -> list[int]:
        """The columns that are read."""
        return sorted(cell.params[0] for cell in self.names if cell.step is Step.OPERAND)

    def _operator(self, op: Op, recipe: Recipe, a: Word, b: Word) -> Word:
        """Adding zero needs no MAD, and nor does a factor that is a power of two."""
        if op in _PLAIN and recipe.listing() == _PLAIN[op]:
            for x, other in ((a, b), (b, a)):
                if (bits := number_in(other)) is None:
                    continue
                fraction, power = math.frexp(np.uint32(bits).view(np.float32))
                if op is Op.ADD and fraction == 0:
                    return x
                if op is Op.MUL and abs(fraction) == 0.5:
                    return self.part(
                        "scale", steps.times_power_of_two, [x], power - 1, fraction < 0
                    )
        return self.part(op.label, _primitive, [a, b], recipe)

    def _numbered(self, label: str) -> str:
        self._counts[label] += 1
        return f"{label}{self._counts[label] - 1}"

    def _copy(self, cells: Cells, operands: Sequence[Word], name: str) -> Word:
        copies: dict[Cell, Word] = {}

        def moved(word: Word) -> Word:
            return tuple(
                copies[b.source][b.place].flipped(b.inverted) if b.source else b for b in word
            )

        for cell in cells.cells:
            if cell.step is Step.OPERAND:
                copies[cell] = operands[cell.params[0]]
                continue
            copy = Cell(cell.step, tuple(map(moved, cell.inputs)), cell.width, cell.params)
            self.names[copy] = self._numbered(f"{name}_{cell.step.name.lower()}")
            copies[cell] = bits_of(copy, cell.width)
        return moved(cells.result)
