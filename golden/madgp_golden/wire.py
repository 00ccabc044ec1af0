"""The wire format: the commands that an accelerator takes, its replies, and their serial frames.

A command is a packet of 32-bit words that starts with a `HEADER`. Each gets one reply, a packet
that ends with a `TRAILER`. Repeating a command changes nothing, so a lost one can be sent again.
A layout maps field names to widths, from the lowest bit upwards.
"""

import zlib
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from madgp_golden import moments, program
from madgp_golden.floats import Words
from madgp_golden.operators import OPCODE_BITS

Layout = dict[str, int]

VERSION = 2
MAX_COMMAND_WORDS = 511
SUM_BITS = 48
MAX_RUN_ROWS = moments.GROUPS << (SUM_BITS - (2 * moments.BITS - 1))  # so that no sum overflows


class Command(IntEnum):
    """Each comment gives the header's argument; the words after the header; the reply's words."""

    HELLO = 1  # session; nothing; a Description
    LOAD = 2  # core; an address in its row memory, then values; nothing
    ROWS = 3  # core; how many rows it holds; nothing
    PROGRAM = 4  # first line; for each line an INSTRUCTION and two payloads; nothing
    VALUES = 5  # core; EXTENT, rows; for each block of rows, each column's values
    RANGES = 6  # 0; EXTENT, rows in the fullest core; each column's lowest and highest value
    MOMENTS = 7  # 0; EXTENT, rows in the fullest core, each column's SCALE; see `decode_sums`
    COUNTERS = 8  # 0; nothing; Counters, as 64-bit numbers


class Status(IntEnum):
    OK = 0
    UNKNOWN_COMMAND = 1
    WRONG_LENGTH = 2
    OUT_OF_RANGE = 3


HEADER: Layout = {"command": 4, "tag": 12, "argument": 16}
# The tag is the command's. The session is the last HELLO's, and 0 after a reset.
TRAILER: Layout = {"status": 4, "tag": 12, "session": 16}
INSTRUCTION: Layout = {"op": OPCODE_BITS, "dest": 5, "emit": 1, "left": 2, "right": 2}
EXTENT: Layout = {"lines": 16, "columns": 16}
SCALE: Layout = {"minus_offset": moments.BITS, "shift": 8}
LINE_WORDS = 3


def pack(layout: Layout, **fields: Any) -> Any:
    """A word from integers, or words from int64 arrays. Each field is taken modulo its width."""
    word, place = 0, 0
    for name, width in layout.items():
        word = word | (fields[name] % (1 << width)) << place
        place += width
    return word


def unpack(layout: Layout, word: int) -> dict[str, int]:
    fields = {}
    for name, width in layout.items():
        word, fields[name] = divmod(word, 1 << width)
    return fields


class Description(NamedTuple):
    """What an accelerator says of itself."""

    version: int
    cores: int
    block_rows: int  # the rows of a core to which one instruction is applied before the next
    row_words: int  # the values that one core's row memory holds
    lines: int  # the longest program
    columns: int  # the most columns in RANGES and MOMENTS
    fingerprint: str  # of the recipes
    primitives: str  # the set's name, cut to fit

    @property
    def core_rows(self) -> int:
        """The most rows that a core takes in one command."""
        return min(self.row_words, MAX_RUN_ROWS // self.cores) // moments.GROUPS * moments.GROUPS

    def encode(self) -> Words:
        texts = (self.fingerprint.encode(), self.primitives.encode())
        return np.array([(*self[:-2], *texts)], _DESCRIPTION).view("<u4")

    @classmethod
    def decode(cls, words: Words) -> Self:
        *sizes, fingerprint, name = words.view(_DESCRIPTION)[0].item()
        return cls._make([*sizes, *(text.decode(errors="replace") for text in (fingerprint, name))])


_DESCRIPTION = np.dtype("<u4," * 6 + "S16,S24")
DESCRIPTION_WORDS = _DESCRIPTION.itemsize // 4


class Counters(NamedTuple):
    """Totals since the last HELLO."""

    clocks: int  # from the start of each run to its last result, less waits for the link
    operations: int  # operators applied to real rows, over all cores


def encode_program(code: program.Program) -> Words:
    """Lines × `LINE_WORDS`. A variable's payload must be the address of its first row."""
    kinds, payloads = program.sources(code)
    instructions = pack(
        INSTRUCTION,
        op=code[:, program.OP],
        dest=code[:, program.DEST],
        emit=(code[:, program.EMIT] != program.KEEP).astype(np.int64),
        left=kinds[:, 0],
        right=kinds[:, 1],
    )
    return np.column_stack([instructions, payloads]).astype(np.uint32)


def encode_scales(shifts: NDArray[np.int32], offsets: NDArray[np.int32]) -> Words:
    """A level fits 18 bits, so the low 18 bits of its offset are enough."""
    words = pack(SCALE, minus_offset=-offsets.astype(np.int64), shift=shifts.astype(np.int64))
    return np.asarray(words, dtype=np.uint32)


def sum_words(columns: int) -> int:
    return moments.pair_index(columns, 0) * moments.GROUPS * SUM_BITS // 32


def decode_sums(words: Words) -> NDArray[np.int64]:
    """Pairs × groups, from little-endian 48-bit sums, of which the last pair's come first."""
    low, middle, high = words.view("<u2").reshape(-1, 3).T
    sums = high.astype(np.int16).astype(np.int64) << 32 | middle.astype(np.int64) << 16 | low
    return np.asarray(sums).reshape(-1, moments.GROUPS)[::-1]


# On a serial line a packet is followed by its CRC-32 and stands between two FLAGs. A busy
# accelerator sends BUSY after each BUSY_CLOCKS of silence. Inside a frame, each of these
# bytes is replaced by ESCAPE and the byte with the bit ESCAPED flipped.
ESCAPE, FLAG, BUSY = RESERVED = (0x7D, 0x7E, 0x7C)
ESCAPED = 0x20
BUSY_CLOCKS = 2**12
BAUD = 3_000_000  # unless a board says otherwise


def frame(packet: Words) -> bytes:
    body = packet.astype("<u4").tobytes()
    body += zlib.crc32(body).to_bytes(4, "little")
    for byte in RESERVED:
        body = body.replace(bytes([byte]), bytes([ESCAPE, byte ^ ESCAPED]))
    return bytes([FLAG, *body, FLAG])


def unframe(body: bytes) -> Words | None:
    """The packet in the bytes between two FLAGs, or None if it is damaged."""
    body = body.replace(bytes([BUSY]), b"")
    for byte in reversed(RESERVED):
        body = body.replace(bytes([ESCAPE, byte ^ ESCAPED]), bytes([byte]))
    if len(body) < 8 or len(body) % 4:
        return None
    words = np.frombuffer(body, "<u4")
    return words[:-1] if zlib.crc32(body[:-4]) == words[-1] else None
