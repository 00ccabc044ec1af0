"""The link of the `fpga` back end: checked frames on a serial port."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import serial

from madgp.backends.accelerator.driver import Limits
from madgp.errors import DeviceError, MadgpError
from madgp_golden import wire
from madgp_golden.floats import Words

_POLL_SECONDS = 0.05
# However slow, an emulator included, a working device keeps to these.
_SLOWEST_CLOCK_HZ = 10_000
_MOST_CLOCKS_PER_WORD = 1_000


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
    return SerialLink(port, url)


class SerialLink:
    """A busy device keeps talking, so `silence` seconds without a byte mean a lost packet."""

    # Nothing can pause the device, so all that a command draws must fit a host's buffer of 4,095
    # bytes: a reply of 3,538 if every byte is escaped, 400 BUSYs for the work, and at worst a
    # BUSY for each byte of the command.
    limits = Limits(words=440, clocks=400 * wire.BUSY_CLOCKS)

    def __init__(self, port: serial.Serial, name: str, silence: float = 1.0) -> None:
        self.name = name
        self._port, self._silence = port, silence
        self._received = bytearray()

    def exchange(self, command: Words, reply_words: int, clocks: int) -> Iterator[Words]:
        clocks += (len(command) + reply_words) * _MOST_CLOCKS_PER_WORD
        try:
            self._port.write(wire.frame(command))
            for body in self._frames(4 * (reply_words + 1), clocks / _SLOWEST_CLOCK_HZ):
                if (packet := wire.unframe(body)) is None:
                    return
                yield packet
        except OSError as error:
            raise DeviceError(f"lost {self.name} ({error}): check the cable") from error

    def close(self) -> None:
        self._port.close()

    def _frames(self, fewest_bytes: int, seconds: float) -> Iterator[bytes]:
        heard = time.monotonic()
        deadline = heard + self._silence + seconds
        while True:
            while (end := self._received.find(wire.FLAG)) >= 0:
                body = bytes(self._received[:end])
                del self._received[: end + 1]
                if body.strip(bytes([wire.BUSY])):
                    yield body
            # A read waits for all that it asks for, so it asks for no more than is sure to come.
            more = self._port.read(
                max(fewest_bytes - len(self._received), self._port.in_waiting, 1)
            )
            now = time.monotonic()
            if now > deadline or (not more and now > heard + self._silence):
                self._received.clear()
                return
            if more:
                heard = now
                self._received += more
