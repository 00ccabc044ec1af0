"""Gets the replies to a list of commands, over any link that may lose or reorder packets."""

import secrets
import struct
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np

from madgp.errors import DeviceError
from madgp_golden import wire
from madgp_golden.floats import Words
from madgp_golden.wire import Command, Description, Status

ATTEMPTS = 8  # at a session
SENDINGS = 40  # of one command
# Seconds without a reply: before the driver asks what was lost, and before it gives up.
LEAST_PATIENCE, MOST_PATIENCE, HELLO_SILENCE, SILENCE = 0.02, 1.0, 3.0, 10.0
_STRAY_SECONDS = 0.001  # what a packet that is no reply counts as
SLOWEST_CLOCK_HZ = 10_000  # an emulator's included

_ENVELOPE = struct.Struct(f"<{wire.ENVELOPE_WORDS}I")
_BODY_BYTES = 4 * wire.BODY_WORDS
_PACKET_OVERHEAD = _ENVELOPE.size + 8  # in the device's window
_FIRST, _LAST, _CLUSTER = (wire.unit(wire.CONTROL, n) for n in ("is_first", "is_last", "cluster"))
_ENDS, _PART = (wire.unit(wire.OUTCOME, name) for name in ("is_last", "part"))


class Link(Protocol):
    """Carries packets of little-endian words. It may lose one, but must not change one.

    If it drops what comes while too much is unread, its `room` is the bytes that it can hold.
    """

    name: str

    def send(self, packet: bytes) -> None: ...

    def receive(self, seconds: float) -> bytes | None:
        """The next packet, or None if there is none for about that long."""

    def close(self) -> None: ...


class WasReset(DeviceError):
    """The device has forgotten the session, and so the rows that it held."""


class Request(NamedTuple):
    command: Command
    body: bytes = b""
    reply_words: int = 0
    clocks: int = 0  # about as many as it takes


@dataclass
class Traffic:
    """What the driver has done so far."""

    packets: int = 0
    bytes: int = 0  # in those, both ways
    waits: int = 0  # round trips of which each could begin only after the one before
    retries: int = 0


def packets_of(request: Request, cluster: int, session: int, sequence: int) -> list[bytes]:
    """They take the numbers after `sequence`."""
    packets, body = [], request.body
    control = request.command + cluster * _CLUSTER + _FIRST
    for start in range(0, len(body) or 1, _BODY_BYTES):
        sequence, end = (sequence + 1) % 2**32, start + _BODY_BYTES
        control += _LAST * (end >= len(body))
        packets.append(_ENVELOPE.pack(control, session, sequence) + body[start:end])
        control &= ~_FIRST
    return packets


class Driver:
    def __init__(self, link: Link) -> None:
        self.link, self.traffic = link, Traffic()
        self.patience = LEAST_PATIENCE
        # These numbers only tell packets apart, and reach no result.
        self._sequence, self.session = secrets.randbits(32), 0
        self.open_session()

    def open_session(self) -> None:
        for attempts_left in reversed(range(ATTEMPTS)):
            self._greet()
            try:
                self.exchange([Request(Command.PING)])
                return
            except WasReset:
                if not attempts_left:
                    raise

    def exchange(self, requests: Sequence[Request]) -> Words:
        """Their replies, joined. They may run in any order, and more than once."""
        return _Exchange(self, requests).finish()

    def send(self, request: Request, cluster: int) -> int:
        """Returns the number that its reply will bear."""
        packets = packets_of(request, cluster, self.session, self._sequence)
        self._sequence = (self._sequence + len(packets)) % 2**32
        for packet in packets:
            self.link.send(packet)
        self.traffic.packets += len(packets)
        self.traffic.bytes += len(request.body) + len(packets) * _ENVELOPE.size
        return self._sequence

    def silence_error(self, command: Command) -> DeviceError:
        return DeviceError(
            f"{self.link.name} gave no intact reply to {command.name}: check the port or the "
            "address and the cable, and that the board holds madgp's bitstream"
        )

    def _greet(self) -> None:
        """Learn the device's description, and the session that it offers."""
        hello = Request(Command.HELLO, bytes(4 * wire.DESCRIPTION_WORDS))
        self.session, patience, waited = secrets.randbits(32), LEAST_PATIENCE, 0.0
        sent = {self.send(hello, 0)}
        self.traffic.waits += 1
        while waited < HELLO_SILENCE:
            packet = self.link.receive(patience)
            if packet is None:
                waited, patience = waited + patience, min(2 * patience, MOST_PATIENCE / 4)
                sent.add(self.send(hello, 0))
                continue
            waited += _STRAY_SECONDS
            words = np.frombuffer(packet, "<u4")
            is_old = len(words) == 1  # up to version 2, a refusal was one word
            if is_old or len(words) >= wire.ENVELOPE_WORDS and words[-2] in sent:
                body = words[: -wire.ENVELOPE_WORDS]
                if len(body) != wire.DESCRIPTION_WORDS or body[0] != wire.VERSION:
                    raise DeviceError(
                        f"{self.link.name} holds a bitstream from another version of madgp: "
                        "build it again with `madgp build`"
                    )
                self.description, self.session = Description.decode(body), int(words[-3])
                return
        raise self.silence_error(Command.HELLO)


class _Flight(NamedTuple):
    sequence: int
    request: int
    window: int  # the bytes that it takes of the device's
    room: int  # and of the link's
    wait: int


class _Exchange:
    """Keeps as many commands in flight as both ends can hold.

    A cluster answers in order. So the end of a reply shows that whatever is missing of earlier
    ones is lost, and after a silence a PING shows it, without hurrying a device that is only slow.
    """

    def __init__(self, driver: Driver, requests: Sequence[Request]) -> None:
        self._driver, self._requests = driver, [*requests, Request(Command.PING)]
        self._probe = len(requests)
        sizes = [request.reply_words for request in self._requests]
        self._starts = [0, *accumulate(4 * words for words in sizes)]
        self._replies = bytearray(self._starts[-1])
        self._missing = [(2 << words // wire.BODY_WORDS) - 1 for words in sizes[:-1]] + [0]
        self._unfinished, self._sendings = len(requests), [0] * len(requests)

        clusters, order = driver.description.clusters, list(range(len(requests)))
        if clusters > 1:  # so that they finish together
            order.sort(key=lambda index: -requests[index].clocks)
        self._waiting = deque(order)
        self._flights: list[deque[_Flight]] = [deque() for _ in range(clusters)]
        self._backlogs = [0] * clusters
        self._owners: dict[int, tuple[int, int]] = {}  # a request and a cluster, by sequence
        self._window, self._room = (
            4 * driver.description.window,
            getattr(driver.link, "room", 2**62),
        )
        self._in_flight = self._waits = 0

    def finish(self) -> Words:
        driver, traffic, waited = self._driver, self._driver.traffic, 0.0
        self._fill()
        while self._unfinished:
            packet = driver.link.receive(driver.patience)
            if packet is not None and self._take(packet):
                traffic.packets += 1
                traffic.bytes += len(packet)
                waited = 0.0
                continue
            waited += driver.patience if packet is None else _STRAY_SECONDS
            oldest = [self._requests[flights[0].request] for flights in self._flights if flights]
            if waited > SILENCE + max(request.clocks for request in oldest) / SLOWEST_CLOCK_HZ:
                raise driver.silence_error(oldest[0].command)
            if packet is None:
                driver.patience = min(2 * driver.patience, MOST_PATIENCE)
                for cluster in (c for c, flights in enumerate(self._flights) if flights):
                    self._send(self._probe, cluster, 0, 0)
        traffic.waits += self._waits
        return np.frombuffer(self._replies, "<u4")

    def _fill(self) -> None:
        while self._waiting:
            request = self._requests[index := self._waiting[0]]
            window = len(request.body) + (len(request.body) // _BODY_BYTES + 1) * _PACKET_OVERHEAD
            room = 4 * request.reply_words + _BODY_BYTES // 2
            if self._in_flight and (window > self._window or room > self._room):
                return
            self._waiting.popleft()
            if not self._missing[index]:  # its reply was only late
                continue
            self._sendings[index] += 1
            if self._sendings[index] > SENDINGS:
                raise self._driver.silence_error(request.command)
            backlogs = self._backlogs
            is_for_all = request.command is Command.LOAD
            cluster = len(backlogs) - 1 if is_for_all else backlogs.index(min(backlogs))
            self._send(index, cluster, window, room)

    def _send(self, index: int, cluster: int, window: int, room: int) -> None:
        sequence = self._driver.send(self._requests[index], cluster)
        self._owners[sequence] = index, cluster
        self._flights[cluster].append(_Flight(sequence, index, window, room, self._waits + 1))
        self._backlogs[cluster] += self._requests[index].clocks
        self._window -= window
        self._room -= room
        self._in_flight += 1

    def _take(self, packet: bytes) -> bool:
        """Whether it was news of a reply."""
        size = len(packet) - _ENVELOPE.size
        if size < 0:
            return False
        session, sequence, outcome = _ENVELOPE.unpack_from(packet, size)
        if session != self._driver.session or sequence not in self._owners:
            return False
        index, cluster = self._owners[sequence]
        part, end = outcome // _PART, self._starts[index + 1]
        start = self._starts[index] + part * _BODY_BYTES
        if outcome % _ENDS != Status.OK or size != min(end - start, _BODY_BYTES):
            raise self._refusal(self._requests[index].command, outcome % _ENDS)
        is_new = bool(self._missing[index] >> part & 1)
        if is_new:
            self._replies[start : start + size] = packet[:size]
            self._missing[index] ^= 1 << part
            self._unfinished -= not self._missing[index]
        return self._land(cluster, sequence) or is_new if outcome & _ENDS else is_new

    def _land(self, cluster: int, sequence: int) -> bool:
        """End that cluster's flights up to this one. False if it had ended."""
        flights, driver, before = self._flights[cluster], self._driver, self._in_flight
        while flights and (sequence - flights[0].sequence) % 2**32 < 2**31:
            _, index, window, room, wait = flights.popleft()
            self._backlogs[cluster] -= self._requests[index].clocks
            self._window += window
            self._room += room
            self._in_flight -= 1
            self._waits = max(self._waits, wait)
            if self._missing[index]:
                self._waiting.appendleft(index)
                driver.traffic.retries += 1
                driver.patience = max(driver.patience / 4, LEAST_PATIENCE)
        has_landed = self._in_flight < before
        self._fill()
        return has_landed

    def _refusal(self, command: Command, status: int) -> DeviceError:
        name = self._driver.link.name
        if status == Status.NO_SESSION:
            return WasReset(
                f"{name} keeps being reset: check its power, and that no other program or host "
                "is using it"
            )
        return DeviceError(
            f"{name} answered {command.name} with status {status} or the wrong length: "
            "build it again with `madgp build`"
        )
