"""Families of chips. Each is a `Family` in a file of its own."""

from dataclasses import replace

from amaranth.vendor import LatticePlatform, XilinxPlatform

from madgp_boards.board import Board, BoardError
from madgp_boards.families.base import Family
from madgp_boards.families.ecp5 import Ecp5
from madgp_boards.families.series7 import Series7


def family_of(board: Board) -> Family:
    if issubclass(board.platform, LatticePlatform) and board.platform.device.startswith("LFE5"):
        return Ecp5(board)
    if issubclass(board.platform, XilinxPlatform) and board.platform.device.startswith("xc7"):
        if board.address and board.phy and board.phy.interface == "rgmii":
            raise BoardError(f"madgp has RGMII only on an ECP5: use --link uart on {board.name}")
        return Series7(board)
    raise BoardError(
        f"{board.name} has neither an ECP5 nor a Xilinx 7-series chip: "
        "use the generic board's AXI-Stream block in a design of your own"
    )


def at_clock(board: Board, mhz: int) -> Board:
    """The board with another clock, which its PLL and its UART must both allow."""
    if board.platform:
        family_of(board).checked_dividers(mhz)
    return replace(board, clock_mhz=mhz)
