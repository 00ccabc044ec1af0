"""The accelerator's commands as methods, over any link that may lose a packet."""

import secrets
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from madgp.backends.base import column_count
from madgp.errors import DeviceError
from madgp_golden import wire
from madgp_golden.floats import Words
from madgp_golden.moments import GROUPS, pair_index
from madgp_golden.program import Program
from madgp_golden.wire import Command, Counters, Description, Status

ATTEMPTS = 8


class Limits(NamedTuple):
    """The most for one exchange: words besides a header or a trailer, and clocks of work."""

    words: int = 2**62
    clocks: int = 2**62


class Link(Protocol):
    """One that has no flow control also has `limits`, which the back end keeps to."""

    name: str

    def exchange(self, command: Words, reply_words: int, clocks: int) -> Iterator[Words]:
        """Send a command, and yield the packets that arrive until its reply seems lost.

        A working device needs fewer than `clocks` for it, besides the time on the link.
        """

    def close(self) -> None: ...


class WasReset(DeviceError):
    """The device has forgotten its session, and so its rows and program."""


class Driver:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.limits: Limits = getattr(link, "limits", Limits())
        self._chunk_words = min(wire.MAX_COMMAND_WORDS - 1, self.limits.words) - 1
        self.retries = 0
        self._tag = 0
        self.hello()

    def hello(self) -> None:
        """Start a session. Its number only tells sessions apart, and reaches no result."""
        self._session = 1 + secrets.randbelow(2 ** wire.TRAILER["session"] - 1)
        words = self._request(Command.HELLO, self._session, reply_words=wire.DESCRIPTION_WORDS)
        self.description = Description.decode(words)

    def load(self, core: int, values: NDArray[np.float32], rows: int) -> None:
        """Fill a core's row memory from its start."""
        words = values.view(np.uint32).ravel()
        for start in range(0, len(words), self._chunk_words):
            self._request(Command.LOAD, core, [start], words[start : start + self._chunk_words])
        self._request(Command.ROWS, core, [rows])

    def store(self, program: Program) -> None:
        """Replace the program. Its variables are addresses in the row memory."""
        lines, step = wire.encode_program(program), self._chunk_words // wire.LINE_WORDS
        for first in range(0, len(lines), step):
            self._request(Command.PROGRAM, first, lines[first : first + step].ravel())
        self._lines, self._columns = len(program), column_count(program)

    def values(self, core: int, rows: int) -> NDArray[np.float32]:
        """Columns × rows, for a core that holds so many rows."""
        words = self._run(Command.VALUES, core, rows, self._columns * rows)
        block_words = self._columns * self.description.block_rows
        blocks = np.split(words.view(np.float32), range(block_words, len(words), block_words))
        return np.hstack([block.reshape(self._columns, -1) for block in blocks])

    def ranges(self, rows: int) -> NDArray[np.float32]:
        """Columns × (low, high). `rows` are those of the fullest core."""
        return self._run(Command.RANGES, 0, rows, 2 * self._columns).view(np.float32).reshape(-1, 2)

    def moments(
        self, rows: int, shifts: NDArray[np.int32], offsets: NDArray[np.int32]
    ) -> NDArray[np.int64]:
        scales = wire.encode_scales(shifts, offsets)
        reply_words = wire.sum_words(self._columns)
        return wire.decode_sums(self._run(Command.MOMENTS, 0, rows, reply_words, scales))

    def counters(self) -> Counters:
        words = self._request(Command.COUNTERS, 0, reply_words=2 * len(Counters._fields))
        return Counters(*words.view("<u8").tolist())

    def most_rows(self, program: Program, command: Command) -> int:
        """The most rows in a core for which that command stays within the link's limits."""
        columns = column_count(program)
        rows = self.limits.clocks // _steps(command, len(program), columns)
        rows -= self.description.block_rows
        if command is Command.VALUES:
            rows = min(rows, self.limits.words // columns)
        return max(rows - rows % GROUPS, GROUPS)

    def _run(
        self, command: Command, core: int, rows: int, reply_words: int, *more: ArrayLike
    ) -> Words:
        extent = wire.pack(wire.EXTENT, lines=self._lines, columns=self._columns)
        clocks = _steps(command, self._lines, self._columns) * (rows + self.description.block_rows)
        return self._request(
            command, core, [extent, rows], *more, reply_words=reply_words, clocks=clocks
        )

    def _request(
        self,
        command: Command,
        argument: int,
        *body: ArrayLike,
        reply_words: int = 0,
        clocks: int = 0,
    ) -> Words:
        self._tag = (self._tag + 1) % 2 ** wire.HEADER["tag"]
        header = wire.pack(wire.HEADER, command=command, tag=self._tag, argument=argument)
        packet = np.concatenate([np.asarray(part, np.uint32) for part in ([header], *body)])
        clocks += 2 * (len(packet) + reply_words) + 4096
        for _ in range(ATTEMPTS):
            for reply in self.link.exchange(packet, reply_words + 1, clocks):
                trailer = wire.unpack(wire.TRAILER, int(reply[-1]))
                is_ours = trailer["session"] == self._session
                if trailer["tag"] != self._tag or (command is Command.HELLO and not is_ours):
                    continue  # a late reply to an earlier command
                if not is_ours:
                    raise WasReset(
                        f"{self.link.name} keeps being reset: check its power, "
                        "and that no other program is using it"
                    )
                if trailer["status"] != Status.OK or len(reply) != reply_words + 1:
                    raise DeviceError(
                        f"{self.link.name} answered {command.name} with status {trailer['status']} "
                        f"and {len(reply) - 1} words: rebuild it with this version of madgp"
                    )
                return reply[:-1]
            self.retries += 1
        raise DeviceError(
            f"{self.link.name} gave no intact reply to {command.name} in {ATTEMPTS} attempts: "
            "check the port and the cable, and that the board holds madgp's bitstream"
        )


def _steps(command: Command, lines: int, columns: int) -> int:
    """More than the clocks that a run spends on each row."""
    return lines + (command is Command.MOMENTS) * pair_index(columns, 0) + 1
