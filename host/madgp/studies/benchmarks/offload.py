"""How long a search would take on each board, from simulated clocks, bytes and the host's time."""

import socket
import time
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from madgp.backends import open_backend
from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.driver import Traffic
from madgp.backends.accelerator.sim import SimLink
from madgp.backends.accelerator.udp import UdpLink
from madgp.backends.base import EVERYTHING, Backend, Batch
from madgp.data.rows import ArrayRows
from madgp.numerics.arrays import Array
from madgp.search.settings import Settings
from madgp.search.terms.search import TermsSearch
from madgp_boards import Board
from madgp_boards.network import Address
from madgp_golden import wire
from madgp_golden.program import Program
from madgp_golden.recipe import PrimitiveSet
from madgp_hdl.design import Design

# What a link adds to a packet in bytes, and as a share. Its round trip in seconds is assumed.
_ETHERNET = 4 + 8 + 20 + 18 + 20, 0.0, 3e-4  # CRC, UDP, IP, MAC, and the preamble and gap
_UART = 4 + 2, len(wire.RESERVED) / 256, 2e-3  # CRC and flags; escapes


class Generation(NamedTuple):
    table: NDArray[np.float32]
    batch: Batch

    @property
    def operators(self) -> int:
        """The useful ones: each line of the search's programs, once on each row."""
        return int(self.batch.lengths.sum() * self.table.shape[1])


class Recorder(Backend):
    """The CPU's back end, which keeps one in so many batches."""

    def __init__(self, primitives: PrimitiveSet, every: int) -> None:
        self.primitives, self._every = primitives, every
        self._cpu = open_backend("cpu", primitives)
        self.engine = self._cpu.engine
        self.kept: list[Generation] = []
        self.batches, self.seconds = 0, 0.0

    def load(self, table: NDArray[np.float32]) -> None:
        self._table = table.copy()
        self._cpu.load(table)

    def values(self, program: Program) -> NDArray[np.float32]:
        return self._cpu.values(program)

    def measure(self, batch: Batch, wanted: int = EVERYTHING) -> None:
        started = time.process_time()
        self._cpu.measure(batch, wanted)
        if self.batches % self._every == self._every // 2:
            self.kept.append(Generation(self._table, Batch(*(array.copy() for array in batch))))
        self.batches += 1
        self.seconds += time.process_time() - started


def replay(backend: AcceleratorBackend, generations: Sequence[Generation]) -> Iterator[Generation]:
    """Measure each again before yielding it, and load its table only where the search did."""
    table = None
    for generation in generations:
        if generation.table is not table:
            backend.load(table := generation.table)
        backend.measure(generation.batch)
        yield generation


class _Tap(SimLink):
    """Keeps each reply's packets by the last packet of its command."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.replies: dict[bytes, list[bytes]] = {}
        self._lists: dict[bytes, list[bytes]] = {}

    def send(self, packet: bytes) -> None:
        self._lists[packet[8:12]] = self.replies[_content(packet)] = []
        super().send(packet)

    def receive(self, seconds: float) -> bytes | None:
        if packet := super().receive(seconds):
            self._lists[packet[-8:-4]].append(packet)
        return packet


def _content(packet: bytes) -> bytes:
    return packet[:1] + packet[4 * wire.ENVELOPE_WORDS :]


class _Echo(UdpLink):
    """A real socket, whose far end on the loopback address at once repeats what a tap heard."""

    def __init__(self, tap: _Tap) -> None:
        self._replies, self.far_seconds = tap.replies, 0.0
        self._far = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._far.bind(("127.0.0.1", 0))
        super().__init__(f"udp://127.0.0.1:{self._far.getsockname()[1]}")

    def send(self, packet: bytes) -> None:
        super().send(packet)
        started = time.process_time()
        command, peer = self._far.recvfrom(2048)
        numbers = command[4:12]  # the session and the sequence
        for reply in self._replies[_content(command[:-4])]:
            self._far.sendto(wire.with_check(reply[:-12] + numbers + reply[-4:]), peer)
        self.far_seconds += time.process_time() - started

    def close(self) -> None:
        self._far.close()
        super().close()


def _searched(
    table: Array, primitives: PrimitiveSet, generations: int, every: int
) -> tuple[Recorder, float]:
    """A search on all rows for the last column, and its seconds outside the back end."""
    rows, settings = ArrayRows(table[:, :-1], table[:, -1:]), Settings(0, search_rows="all")
    for _ in range(2):  # the first compiles
        recorder, started = Recorder(primitives, every), time.process_time()
        search = TermsSearch(rows, settings, recorder)
        for _ in range(generations):
            search.step()
    return recorder, time.process_time() - started - recorder.seconds


def _driver_seconds(
    tap: _Tap, primitives: PrimitiveSet, kept: list[Generation], count: int
) -> float:
    """It plays the sample from its start again and again, so that every command is known."""
    with AcceleratorBackend(echo := _Echo(tap), primitives) as backend:
        started = time.process_time() - echo.far_seconds
        for _ in range(rounds := -(-count // len(kept))):
            list(replay(backend, kept))
        return (time.process_time() - echo.far_seconds - started) * count / (rounds * len(kept))


def project(
    table: Array, boards: Sequence[Board], primitives: PrimitiveSet, generations: int, samples: int
) -> Iterator[dict[str, object]]:
    """A line for each link of each board. Its parts are added up, though they partly overlap."""
    recorder, search_seconds = _searched(
        table, primitives, generations, max(generations // samples, 1)
    )
    kept, scale = recorder.kept, recorder.batches / len(recorder.kept)

    @cache
    def measured(design: Design) -> tuple[float, Traffic, float]:
        with AcceleratorBackend(tap := _Tap(design), primitives) as backend:
            before = np.array([tap.clocks, *astuple(backend.driver.traffic)])
            list(replay(backend, kept))
            clocks, *counts = ([tap.clocks, *astuple(backend.driver.traffic)] - before) * scale
        return clocks, Traffic(*counts), _driver_seconds(tap, primitives, kept, recorder.batches)

    linked = [replace(board, address=Address()) for board in boards if board.phy]
    for board in sorted([*boards, *linked], key=lambda board: board.name):
        if board.misfit(design := board.design(primitives)):
            continue
        clocks, traffic, driver_seconds = measured(design)
        added, share, round_trip = _ETHERNET if board.address else _UART
        size = traffic.bytes * (1 + share) + traffic.packets * added
        seconds = {
            "chip_s": clocks / (board.clock_mhz * 1e6),
            "link_s": size / board.bytes_per_second + traffic.waits * round_trip,
            "driver_s": driver_seconds,
            "search_s": search_seconds,
        }
        yield {
            "board": board.name,
            "link": "ethernet" if board.address else "uart",
            "cores": design.cores,
            "waits": round(traffic.waits / generations, 1),
            "kB": round(size / generations / 1e3),
            **{name: round(value, 1) for name, value in seconds.items()},
            "total_s": round(sum(seconds.values()), 1),
        }
