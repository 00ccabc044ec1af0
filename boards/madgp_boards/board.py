"""What madgp needs to know of a board, and how large a design that board takes."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from madgp_boards.network import Address, Phy
from madgp_boards.resources import Resources, estimate
from madgp_boards.work import search_seconds
from madgp_golden import sets, wire
from madgp_golden.recipe import PrimitiveSet
from madgp_hdl.design import MAX_CORES, Design, usual_clusters
from madgp_hdl.mad import Mad, SoftMad
from madgp_hdl.uart import BYTE_BITS, FEWEST_BIT_CLOCKS
from madgp_hdl.verilog import TOP

_BAUD_ERROR = 0.02
# Shares of a chip's LUTs: the most for a default design, which must route, and for one on request.
_DEFAULT_LUTS, _MOST_LUTS = 0.65, 0.88
_FEWEST_ROW_WORDS = 2048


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

    phy: Phy | None = None
    # These are chosen for each design.
    address: Address | None = None  # with one, the link is Ethernet and not the UART
    module: str = TOP  # the accelerator's name, and how its other modules' and files' names begin
    part: str | None = None  # the chip of a block

    def __post_init__(self) -> None:
        if (
            not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", self.module)
            or self.module.lower() == "top"
        ):
            raise BoardError(
                f"{self.module!r} is no name for the module: use a letter and then letters, "
                "digits and _, other than top"
            )
        if self.part is not None and self.platform:
            raise BoardError(f"{self.name} has its own chip: --part is for the generic board")
        if self.part is not None and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", self.part):
            raise BoardError(
                f"{self.part!r} is no part: give one such as xcvc1902-vsva2197-2MP-e-S"
            )
        if self.address and not self.phy:
            raise BoardError(f"{self.name} has no Ethernet PHY: leave out --link ethernet")
        if self.platform and not self.makes_baud(self.clock_mhz):
            raise BoardError(
                f"{self.name} cannot make {self.baud} baud from {self.clock_mhz} MHz: "
                f"choose a rate that divides the clock by {FEWEST_BIT_CLOCKS} or more"
            )

    def makes_baud(self, clock_mhz: int) -> bool:
        exact = clock_mhz * 1e6 / self.baud
        is_near = round(exact) >= FEWEST_BIT_CLOCKS and abs(round(exact) / exact - 1) <= _BAUD_ERROR
        return is_near or bool(self.address)

    @property
    def bit_clocks(self) -> int:
        return round(self.clock_mhz * 1e6 / self.baud)

    @property
    def bytes_per_second(self) -> float:
        """Of the link, in each direction."""
        if self.platform is None:
            return 4e6 * self.clock_mhz
        return self.phy.bytes_per_second if self.phy and self.address else self.baud / BYTE_BITS

    def design(
        self,
        primitives: PrimitiveSet,
        cores: int | None = None,
        mad: type[Mad] = SoftMad,
        clusters: int | None = None,
    ) -> Design:
        """Without `cores`, of those that fit with room, the one that does a search soonest.

        The design has at least one core, even if none fits.
        """
        if cores is None:
            fitting = self._fitting(primitives, mad) if self.platform else []
            room = _DEFAULT_LUTS * self.capacity.luts
            fitting = [design for design in fitting if self.estimate(design).luts <= room]
            speeds = self.clock_mhz * 1e6, self.bytes_per_second
            best = min(fitting, key=lambda design: search_seconds(design, *speeds), default=None)
            cores = best.cores if best else 1
        if not 1 <= cores <= MAX_CORES:
            raise BoardError(f"a design has 1 to {MAX_CORES} cores, not {cores}")
        try:
            design = Design(primitives, cores, clusters or usual_clusters(cores), mad=mad)
            return self._trimmed(design)
        except ValueError as error:
            raise BoardError(str(error)) from error

    def most_cores(self, primitives: PrimitiveSet, mad: type[Mad] = SoftMad) -> int:
        return len(self._fitting(primitives, mad))

    def estimate(self, design: Design) -> Resources:
        return estimate(design, has_ethernet=bool(self.address))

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

    def _fitting(self, primitives: PrimitiveSet, mad: type[Mad]) -> list[Design]:
        designs = (self.design(primitives, cores, mad) for cores in range(1, MAX_CORES + 1))
        return list(takewhile(lambda design: not self._shortages(design), designs))

    def _shortages(self, design: Design) -> list[str]:
        return self.estimate(design).beyond(self.capacity, _MOST_LUTS)

    def _trimmed(self, design: Design) -> Design:
        design = replace(design, row_words=self.row_words)
        while design.row_words > _FEWEST_ROW_WORDS:
            if self.estimate(design).block_rams <= self.capacity.block_rams:
                break
            design = replace(design, row_words=design.row_words // 2)
        return design
