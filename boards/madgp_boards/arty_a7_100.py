"""Digilent's Arty A7-100T: a 100 MHz oscillator, an FT2232H as its UART, and a 100 Mbit PHY."""

from amaranth_boards.arty_a7 import ArtyA7_100Platform

from madgp_boards import Board, Phy, Resources

BOARD = Board(
    "arty-a7-100",
    ArtyA7_100Platform,
    # Each of its 63,400 LUTs has six inputs, and does for more than one of four.
    Resources(luts=79_000, multipliers=240, block_rams=270),
    phy=Phy("mii"),
)
