"""What madgp needs to know of a board, and how large a design that board takes."""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from madgp_boards.resources import Resources, estimate
from madgp_golden import sets, wire
from madgp_golden.moments import GROUPS
from madgp_golden.recipe import PrimitiveSet
from madgp_hdl.design import MAX_CORES, Design
from madgp_hdl.mad import Mad, SoftMad
from madgp_hdl.uart import FEWEST_BIT_CLOCKS

_BAUD_ERROR = 0.02
_FEWEST_ROW_WORDS = 4096


class BoardError(ValueError):
    """A design cannot be made as asked. The message names the cause and the remedy."""


@dataclass(frozen=True)
class Board:
    """`platform` is an Amaranth platform class with a default clock and a "uart" resource.

    A board without one is an AXI-Stream block for a larger design.
    """

    name: str
    platform: Any
    capacity: Resources
    clock_mhz: int = 75
    baud: int = wire.BAUD
    row_words: int = Design.row_words  # in each core; halved where block RAM is short
    placer: str = "heap"  # nextpnr's

    def __post_init__(self) -> None:
        if self.platform and not self.makes_baud(self.clock_mhz):
            raise BoardError(
                f"{self.name} cannot make {self.baud} baud from {self.clock_mhz} MHz: "
                f"choose a rate that divides the clock by {FEWEST_BIT_CLOCKS} or more"
            )

    def makes_baud(self, clock_mhz: int) -> bool:
        exact = clock_mhz * 1e6 / self.baud
        return round(exact) >= FEWEST_BIT_CLOCKS and abs(round(exact) / exact - 1) <= _BAUD_ERROR

    @property
    def bit_clocks(self) -> int:
        return round(self.clock_mhz * 1e6 / self.baud)

    def design(
        self, primitives: PrimitiveSet, cores: int | None = None, mad: type[Mad] = SoftMad
    ) -> Design:
        """Without `cores`, as many as fit. The design has at least one, even if none does."""
        if cores is None:
            cores = max(self.most_cores(primitives, mad), 1) if self.platform else 1
        if not 1 <= cores <= MAX_CORES:
            raise BoardError(f"a design has 1 to {MAX_CORES} cores, not {cores}")
        return self._trimmed(Design(primitives, cores, mad=mad))

    def most_cores(self, primitives: PrimitiveSet, mad: type[Mad] = SoftMad) -> int:
        designs = (self.design(primitives, cores, mad) for cores in range(1, MAX_CORES + 1))
        return len(list(takewhile(lambda design: not self._shortages(design), designs)))

    def misfit(self, design: Design) -> str | None:
        """Why the design is too large for the board, and what would fit."""
        if not (shortages := self._shortages(design)):
            return None
        if most := self.most_cores(design.primitives, design.mad):
            remedy = f"--cores {most} would fit"
        else:
            smaller = [name for name in sets.NAMES if self.most_cores(sets.primitive_set(name))]
            remedy = f"{' or '.join(smaller)} would fit" if smaller else "it needs a larger chip"
        return f"{self.name} cannot hold {design} ({'; '.join(shortages)}): {remedy}"

    def _shortages(self, design: Design) -> list[str]:
        return estimate(design).beyond(self.capacity)

    def _trimmed(self, design: Design) -> Design:
        words = self.row_words
        while True:
            lines = min(design.lines, words // (2 * GROUPS))
            design = replace(design, row_words=words, lines=lines)
            fits = estimate(design).block_rams <= self.capacity.block_rams
            if fits or words <= _FEWEST_ROW_WORDS:
                return design
            words //= 2
