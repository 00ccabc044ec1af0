"""Decides on which clock each cell of a formula works, and on which MAD.

A row enters every `interval` clocks, so cells whose clocks differ modulo that can share a MAD.
*Glue* is chained within a clock. Every other cell is a *unit*, behind a register of its own.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from madgp_golden.floats import ONE, SIGN
from madgp_golden.recipe import Step
from madgp_hdl.datapath.cells import Bit, Cell, Word, unknown_bits
from madgp_hdl.formula.netlist import Netlist, number_in

# The clocks of each kind of MAD in `units`. A soft one that only multiplies, or adds, is half.
MAD_CLOCKS = {"mad": 11, "multiplier": 4, "adder": 8, "versal": 4, "agilex": 4}
MADS = ("soft", "versal", "agilex")
UNIT_CLOCKS = 2  # of a conversion, or of a table's read
QUEUE_CLOCKS = 5  # the row's register, the results', two in the queue, and the port's

_LEVELS = 4
_GLUE_LEVELS = {
    **dict.fromkeys((Step.AND, Step.OR, Step.XOR, Step.SELECT), 1),
    **dict.fromkeys((Step.ADD, Step.SUB, Step.LESS, Step.EQUAL), 2),
}

Moment = tuple[int, int]
"""A clock, and the levels of logic already used in it."""


class Mad(NamedTuple):
    kind: str
    users: list[Cell]


class Delay(NamedTuple):
    """Carries some bits of a cell from one of their copies to a later one."""

    cell: Cell
    places: list[int]
    start: int
    stop: int


def common_bits(users: list[Cell], index: int) -> list[Bit | None]:
    """Each bit of an operand of a MAD, if it is the same constant for all who use the MAD."""
    places = zip(*(cell.inputs[index] for cell in users), strict=True)
    return [bits[0] if len(set(bits)) == 1 and not bits[0].source else None for bits in places]


class Schedule:
    def __init__(self, netlist: Netlist, interval: int = 1, mad: str = "soft") -> None:
        self.netlist, self.interval, self.mad = netlist, interval, mad
        self._starts: dict[Cell, Moment] = {}
        cells = [cell for cell in netlist.names if cell.step is Step.MAD]
        self.mads = [Mad(self._kind(cell), []) for cell in cells[::interval]]
        self._taken: Counter[int] = Counter()  # the MADs in use, by the clock modulo the interval
        for cell in netlist.names:
            self._starts[cell] = self._place(cell)
        self.result_clock = self._ready(*netlist.outputs)[0]
        self._postpone()

    @property
    def latency(self) -> int:
        """The clocks from a row's transfer to its result's. It may wait `interval` − 1 more."""
        return self.result_clock + QUEUE_CLOCKS

    @property
    def queue_rows(self) -> int:
        """Room for every row that is under way at the full rate, or whose place is not yet free."""
        return 1 << ((self.latency + 2) // self.interval + 2).bit_length()

    def start(self, cell: Cell) -> int:
        return self._starts[cell][0]

    def end(self, cell: Cell) -> int:
        """The one clock on which its output is sure to be a given row's."""
        return self.start(cell) + self._clocks(cell)

    def copy_at(self, cell: Cell, clock: int) -> int:
        """Copy 0 is a cell's output. Each later one takes over the last, once in an interval."""
        return -((self.end(cell) - clock) // self.interval)

    def delays(self) -> list[Delay]:
        """Each after those that feed it."""
        copies: dict[Bit, set[int]] = defaultdict(lambda: {0})
        readers = [(cell.inputs, self.start(cell)) for cell in self.netlist.names]
        for words, clock in [*readers, (tuple(self.netlist.outputs), self.result_clock)]:
            for bit in unknown_bits(*words):
                copies[bit].add(self.copy_at(bit.source, clock))
        spans: dict[tuple[Cell, int, int], list[int]] = defaultdict(list)
        for bit, wanted in copies.items():
            ordered = sorted(wanted)
            for start, stop in zip(ordered, ordered[1:], strict=False):
                spans[bit.source, start, stop].append(bit.place)
        delays = (Delay(cell, sorted(places), *span) for (cell, *span), places in spans.items())
        return sorted(delays, key=lambda delay: delay.start)

    def _kind(self, cell: Cell) -> str:
        if self.mad != "soft":
            return self.mad
        if self.interval == 1 and number_in(cell.inputs[2]) == SIGN:
            return "multiplier"
        return "adder" if self.interval == 1 and number_in(cell.inputs[1]) == ONE else "mad"

    def _clocks(self, cell: Cell) -> int:
        if cell.step is Step.OPERAND or cell.step in _GLUE_LEVELS:
            return 0
        return 1 + (MAD_CLOCKS[self._kind(cell)] if cell.step is Step.MAD else UNIT_CLOCKS)

    def _ready(self, *words: Word) -> Moment:
        def end(cell: Cell) -> Moment:
            levels = _GLUE_LEVELS.get(cell.step)
            return self.end(cell), self._starts[cell][1] + levels if levels else 0

        return max(map(end, {bit.source for bit in unknown_bits(*words)}), default=(0, 0))

    def _place(self, cell: Cell) -> Moment:
        """As early as can be."""
        clock, used = self._ready(*cell.inputs)
        if levels := _GLUE_LEVELS.get(cell.step):
            return (clock, used) if used + levels <= _LEVELS else (clock + 1, 0)
        if cell.step is not Step.MAD:
            return clock, _LEVELS
        clock += self.interval > 1 and used > 0  # a shared MAD's multiplexer takes a whole clock
        while self._taken[clock % self.interval] == len(self.mads):
            clock += 1
        self.mads[self._taken[clock % self.interval]].users.append(cell)
        self._taken[clock % self.interval] += 1
        return clock, _LEVELS if self.interval == 1 else 0

    def _postpone(self) -> None:
        """Run as late as possible each cell whose output is dearer to delay than its inputs."""
        deadlines: dict[Cell, Moment] = defaultdict(lambda: (self.result_clock, _LEVELS))
        for cell in reversed(self.netlist.names):
            inputs = unknown_bits(*cell.inputs)
            if cell.step not in (Step.MAD, Step.OPERAND) and len(inputs) < cell.width:
                clock, used = deadlines[cell]
                if (levels := _GLUE_LEVELS.get(cell.step)) is None:
                    self._starts[cell] = clock - self._clocks(cell), _LEVELS
                elif used >= levels:
                    self._starts[cell] = clock, used - levels
                else:
                    self._starts[cell] = clock - 1, _LEVELS - levels
            for bit in inputs:
                deadlines[bit.source] = min(deadlines[bit.source], self._starts[cell])
