"""What a family of chips supplies: a PLL, constraints, and the commands that make a bitstream."""

from abc import ABC, abstractmethod

from madgp_boards.board import Board, BoardError
from madgp_boards.pins import pins_of

SOURCES = ("top.v", "madgp.v")


class Family(ABC):
    def __init__(self, board: Board) -> None:
        self.board = board
        self.platform = board.platform()
        self.pins = pins_of(self.platform)

    @abstractmethod
    def pll(self) -> str:
        """Verilog that makes `clock` and `locked` from `oscillator`."""

    @abstractmethod
    def files(self) -> dict[str, str]:
        """Constraints, and a build.sh."""

    def _no_pll_setting(self) -> BoardError:
        return BoardError(
            f"the PLL of {self.board.name} cannot make {self.board.clock_mhz} MHz from "
            f"{self.pins.oscillator_mhz:g} MHz: give the board another clock_mhz"
        )


def shell_script(body: str) -> str:
    return f'#!/bin/sh\nset -e\ncd "$(dirname "$0")"\n{body}'
