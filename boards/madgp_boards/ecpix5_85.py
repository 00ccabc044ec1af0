"""LambdaConcept's ECPIX-5 with an ECP5-5G-85F: a 100 MHz oscillator, a UART and a gigabit PHY."""

from amaranth_boards.ecpix5 import ECPIX585Platform

from madgp_boards import Board, Phy, Resources

BOARD = Board(
    "ecpix5-85",
    ECPIX585Platform,
    Resources(luts=83_640, multipliers=156, block_rams=208),
    # A KSZ9031 delays its own clock but not ours. High data pins make it advertise every speed.
    phy=Phy("rgmii", tx_delay_ns=2, rx_delay_ns=0, straps={"eth_rx_data": {"PULLMODE": "UP"}}),
)
