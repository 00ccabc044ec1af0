"""A board that holds one formula, without the board."""

from madgp.backends.accelerator import verilator
from madgp.backends.accelerator.emulator import Emulator


class CircuitEmulator(Emulator):
    def __init__(self, verilog: str, bit_clocks: int) -> None:
        """`verilog` has the formula behind its UART."""
        library = verilator.compiled("the formula", verilog, lambda: verilog, "harness_serial.cpp")
        self._start(library, bit_clocks)
