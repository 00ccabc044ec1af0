"""What a family of chips supplies: a PLL, constraints, and the commands that make a bitstream."""

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import ClassVar

from madgp_boards.board import Board, BoardError
from madgp_boards.pins import pins_of

CLOCKS_MHZ = range(10, 401)  # an ECP5's limits; no design on a 7-series chip comes near the top


class Family(ABC):
    name: ClassVar[str]

    def __init__(self, board: Board) -> None:
        self.board = board
        self.platform = board.platform()
        self.pins = pins_of(self.platform, board.phy if board.address else None)
        self.oscillator = Fraction(self.pins.oscillator_mhz).limit_denominator(1000)

    @property
    def sources(self) -> str:
        name = self.board.module
        return f"top.v {name}.v" + f" {name}_liteeth.v" * bool(self.board.address)

    @property
    def phy_clocks(self) -> dict[str, int]:
        """The MHz of each clock that comes from the PHY, by its port."""
        phy, ports = self.board.phy, self.pins.ports
        clocks = (port for port in ("eth_rx_clk", "eth_tx_clk") if port in ports)
        return {port: phy.clock_mhz for port in clocks if phy and ports[port].is_input}

    @abstractmethod
    def dividers(self, mhz: int) -> tuple[int, ...] | None:
        """The PLL's setting for exactly that clock, or None if none is within the chip's limits."""

    @abstractmethod
    def pll(self) -> str:
        """Verilog that makes `clock` and `locked` from `oscillator`."""

    @abstractmethod
    def files(self) -> dict[str, str]:
        """Constraints, and a build.sh."""

    def clocks(self) -> list[int]:
        """All that the PLL can make and the UART can use, in MHz."""
        return [mhz for mhz in CLOCKS_MHZ if self.board.makes_baud(mhz) and self.dividers(mhz)]

    def checked_dividers(self, mhz: int) -> tuple[int, ...]:
        """Refuses a clock that is not among `clocks`, and names the nearest that are."""
        name, source = self.board.name, f"{self.pins.oscillator_mhz:g} MHz"
        if not self.board.makes_baud(mhz):
            problem = f"{name} cannot make {self.board.baud} baud from {mhz} MHz"
        elif mhz in CLOCKS_MHZ and (dividers := self.dividers(mhz)):
            return dividers
        else:
            problem = f"the PLL of {name} cannot make {mhz} MHz from {source} within its limits"
        clocks = self.clocks()
        nearest = [c for c in clocks if c < mhz][-1:] + [c for c in clocks if c > mhz][:1]
        if not nearest:
            raise BoardError(f"{problem}, nor will any other clock do: use another oscillator")
        raise BoardError(f"{problem}: use {' or '.join(f'--clock {c}' for c in nearest)}")


def shell_script(body: str) -> str:
    return f'#!/bin/sh\nset -e\ncd "$(dirname "$0")"\n{body}'
