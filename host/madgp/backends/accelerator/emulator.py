"""A board without the board: its design, UART included, simulated behind a pseudo-terminal."""

import ctypes
import os
import select
import signal
import tty
from collections.abc import Callable
from typing import NoReturn

from madgp.backends.accelerator import verilator
from madgp_hdl.design import Design
from madgp_hdl.serial import SerialAccelerator
from madgp_hdl.verilog import design_verilog

_STEP_CLOCKS = 500


class _Progress(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("sent", "received", "quiet_clocks")]


class Emulator:
    """Each `step` moves bytes from `incoming` to the design's rx pin, and from tx to `outgoing`."""

    def __init__(self, design: Design, bit_clocks: int) -> None:
        library = verilator.compiled(
            f"{design} behind a UART",
            (design.description, design.mad.latency, bit_clocks),
            lambda: design_verilog(SerialAccelerator(design, bit_clocks), design.mad),
            "harness_serial.cpp",
        )
        self._start(library, bit_clocks)

    def _start(self, library: ctypes.CDLL, bit_clocks: int) -> None:
        self.incoming, self.outgoing, self._library = bytearray(), bytearray(), library
        self._terminal = ctypes.c_void_p(self._library.create(bit_clocks))
        self._progress = _Progress()
        self._output = ctypes.create_string_buffer(_STEP_CLOCKS)

    @property
    def is_idle(self) -> bool:
        return not self.incoming and self._progress.quiet_clocks >= _STEP_CLOCKS

    def step(self) -> None:
        sent, progress = bytes(self.incoming[:_STEP_CLOCKS]), ctypes.byref(self._progress)
        count, clocks = ctypes.c_uint64(len(sent)), ctypes.c_uint64(_STEP_CLOCKS)
        self._library.run(self._terminal, progress, sent, count, self._output, clocks)
        del self.incoming[: self._progress.sent]
        self.outgoing += self._output.raw[: self._progress.received]

    def reset(self) -> None:
        self._library.reset(self._terminal)

    def close(self) -> None:
        self._library.destroy(self._terminal)
        self._terminal = ctypes.c_void_p()


def serve(emulator: Emulator, announce: Callable[[str], None]) -> NoReturn:
    """Serve until interrupted, after announcing the terminal's path. SIGUSR1 resets the design."""
    ours, theirs = os.openpty()  # theirs stays open, so that clients may come and go
    tty.setraw(theirs)
    os.set_blocking(ours, False)
    signal.signal(signal.SIGUSR1, lambda *_: emulator.reset())
    announce(os.ttyname(theirs))
    while True:
        can_step = not (emulator.is_idle or emulator.outgoing)
        writing = [ours] if emulator.outgoing else []
        readable, writable, _ = select.select([ours], writing, [], 0 if can_step else None)
        if readable:
            emulator.incoming += os.read(ours, 4096)
        if writable:
            del emulator.outgoing[: os.write(ours, emulator.outgoing)]
        if not (emulator.is_idle or emulator.outgoing):
            emulator.step()
