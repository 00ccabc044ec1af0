"""A link of the `fpga` back end: checked frames on a serial port."""

import math
import time
from contextlib import suppress
from typing import Any

import serial

from madgp.errors import DeviceError, MadgpError
from madgp_golden import wire

_POLL_SECONDS = 0.02
_USUAL_BAUD = 115_200  # a slower line gets more time


def open_port(address: str) -> "SerialLink":
    """`address` is a port or one of pyserial's URLs, with @BAUD after it for an unusual rate."""
    url, at, baud = address.rpartition("@")
    if not (at and baud.isdecimal()):
        url, baud = address, str(wire.BAUD)
    if not url:
        raise MadgpError("the fpga back end needs a port, as in fpga:/dev/ttyUSB0 or fpga:COM3")
    # pyserial's RFC 2217 client refuses a write timeout; its socket has one of its own.
    write_timeout = None if url.lower().startswith("rfc2217:") else 10
    try:
        port: Any = serial.serial_for_url(
            url, int(baud), timeout=_POLL_SECONDS, write_timeout=write_timeout, exclusive=True
        )
    except Exception as error:  # pyserial passes on termios's errors and those of its URL parsers
        raise DeviceError(
            f"cannot open {url} ({error}): check its name, your permission to use it, "
            "and that no other program has it"
        ) from error
    # Where it can be done, this saves the 16 ms that an FTDI chip holds back a short reply.
    with suppress(AttributeError, NotImplementedError, ValueError):
        port.set_low_latency_mode(True)
    return SerialLink(port, url, max(_USUAL_BAUD / max(int(baud), 1), 1))


class SerialLink:
    """The device sends only what it has been allowed, so a host that reads late loses nothing.

    At most two allowances are on their way beside the one in use, and three fit the 4,095 bytes
    that a terminal holds.
    """

    def __init__(self, port: serial.Serial, name: str, slowness: float = 1) -> None:
        self.name = name
        self._port, self._slowness = port, slowness
        self._received, self._unallowed = bytearray(), 0

    def send(self, packet: bytes) -> None:
        try:
            self._port.write(wire.frame(packet))
        except OSError as error:
            raise self._lost(error) from error

    def receive(self, seconds: float) -> bytes | None:
        for _ in range(math.ceil(seconds * self._slowness / _POLL_SECONDS)):
            deadline = time.monotonic() + _POLL_SECONDS
            while (packet := self._next_packet()) is None:
                if not self._read() or time.monotonic() > deadline:
                    break
            else:
                return packet
        return self._next_packet()

    def close(self) -> None:
        self._port.close()

    def _next_packet(self) -> bytes | None:
        while (end := self._received.find(wire.FLAG)) >= 0:
            body = bytes(self._received[:end])
            del self._received[: end + 1]
            if packet := wire.unframe(body):
                return packet
        return None

    def _read(self) -> bool:
        try:
            data = self._port.read(max(self._port.in_waiting, 1))
            self._received += data
            self._unallowed += len(data)
            # A silent device may have missed its allowance.
            if not data or self._unallowed >= wire.ALLOWANCE // 2:
                self._port.write(bytes([wire.MORE]))
                self._unallowed = 0
        except OSError as error:
            raise self._lost(error) from error
        return bool(data)

    def _lost(self, error: OSError) -> DeviceError:
        return DeviceError(f"lost {self.name} ({error}): check the cable")
