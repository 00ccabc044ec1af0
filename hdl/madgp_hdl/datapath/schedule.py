"""Decides on which clock each cell of each operator works.

Every operator takes the same number of clocks, and its k-th MAD runs on the core's k-th. *Glue*
cells are chained within a clock up to `LEVELS` levels of logic. The other cells run on shared
*units*: a multiplexer picks the operator's inputs at the end of the clock on which a unit starts.
"""

from collections import defaultdict

from madgp_golden.fused import core_recipes
from madgp_golden.recipe import PrimitiveSet, Step
from madgp_hdl.convert import CONVERSION_CLOCKS
from madgp_hdl.datapath.cells import Cell, Cells, Word, unknown_bits

LEVELS = 4
GLUE_LEVELS = {
    **dict.fromkeys((Step.AND, Step.OR, Step.XOR, Step.SELECT), 1),
    **dict.fromkeys((Step.ADD, Step.SUB, Step.LESS, Step.EQUAL), 2),
}
LOOKUP_CLOCKS = 2

Moment = tuple[int, int]
"""A clock, and the levels of logic already used in it."""


class Schedule:
    def __init__(self, primitives: PrimitiveSet, mad_latency: int) -> None:
        self.operators = {op: Cells(recipe) for op, recipe in core_recipes(primitives).items()}
        # Each unit has a register after its multiplexer.
        self.unit_clocks = {
            Step.OPERAND: 0,
            Step.MAD: 1 + mad_latency,
            Step.TO_FIXED: 1 + CONVERSION_CLOCKS,
            Step.TO_FLOAT: 1 + CONVERSION_CLOCKS,
            Step.LOOKUP: 1 + LOOKUP_CLOCKS,
        }
        self._starts: dict[Cell, Moment] = {}
        self.mad_clocks = self._place_mads()
        self.result_clock = max(self._ready(o.result)[0] for o in self.operators.values())
        for operator in self.operators.values():
            self._postpone(operator)

    def cells_at(self, op: int, clock: int) -> list[Cell]:
        return [cell for cell in self.operators[op].cells if self._starts[cell][0] == clock]

    def units_at(self, clock: int) -> list[tuple[Step, dict[int, Cell]]]:
        """The units that start on this clock, each with the cell of every operator that uses it."""
        units: dict[tuple[Step, int], dict[int, Cell]] = defaultdict(dict)
        for op in self.operators:
            # Backwards, the table column that is a MAD's addend comes first for every operator.
            cells = self.cells_at(op, clock)[::-1]
            for step in (Step.LOOKUP, Step.TO_FIXED, Step.TO_FLOAT, Step.MAD):
                for turn, cell in enumerate(c for c in cells if c.step is step):
                    units[step, turn][op] = cell
        return [(step, users) for (step, _), users in units.items()]

    def _place_mads(self) -> list[int]:
        """Start each MAD as soon as every operator that uses it is ready."""
        queues = [[c for c in o.cells if c.step is Step.MAD] for o in self.operators.values()]
        clocks: list[int] = []
        for turn in range(max(map(len, queues))):
            users = [queue[turn] for queue in queues if turn < len(queue)]
            ready = max(self._ready(*cell.inputs)[0] for cell in users)
            clocks.append(max([ready, *clocks[-1:]]))
            self._starts.update(dict.fromkeys(users, (clocks[-1], LEVELS)))
        return clocks

    def _ready(self, *words: Word) -> Moment:
        """When these bits exist, if each cell not yet placed works as early as it can."""
        sources = dict.fromkeys(bit.source for bit in unknown_bits(*words))
        return max(map(self._end, sources), default=(0, 0))

    def _end(self, cell: Cell) -> Moment:
        levels = GLUE_LEVELS.get(cell.step)
        if cell not in self._starts:
            clock, used = self._ready(*cell.inputs)
            if levels is None:
                self._starts[cell] = (clock, LEVELS)
            else:
                self._starts[cell] = (clock, used) if used + levels <= LEVELS else (clock + 1, 0)
        clock, used = self._starts[cell]
        if levels is None:
            return clock + self.unit_clocks[cell.step], 0
        return clock, used + levels

    def _postpone(self, operator: Cells) -> None:
        """Run as late as possible each cell whose output is no cheaper to delay than its inputs.

        That also lines up the operators' table reads and conversions, so that they share units.
        """
        deadlines = {bit.source: (self.result_clock, LEVELS) for bit in operator.result}
        for cell in reversed(operator.cells):
            inputs = unknown_bits(*cell.inputs)
            if cell.step not in (Step.MAD, Step.OPERAND) and len(inputs) <= cell.width + 1:
                self._starts[cell] = self._latest_start(cell, *deadlines[cell])
            for bit in inputs:
                start = self._starts[cell]
                deadlines[bit.source] = min(deadlines.get(bit.source, start), start)

    def _latest_start(self, cell: Cell, clock: int, used: int) -> Moment:
        levels = GLUE_LEVELS.get(cell.step)
        if levels is None:
            return clock - self.unit_clocks[cell.step], LEVELS
        return (clock, used - levels) if used >= levels else (clock - 1, LEVELS - levels)
