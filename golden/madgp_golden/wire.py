"""The wire format: the commands that an accelerator takes, its replies, and their frames.

Commands and replies are 32-bit words, in as many packets as they need. A command's packet is a
`CONTROL` word, the session, a sequence number, and part of the body. A reply's is part of the body,
the session, the sequence number of the command's last packet, and an `OUTCOME`.

Repeating a command changes nothing, so a lost one is sent again under a new number. A packet whose
number is not above all earlier ones is ignored, so a late one can undo nothing.

A layout maps field names to widths, from the lowest bit upwards.
"""

import zlib
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from madgp_golden import moments
from madgp_golden.floats import Words
from madgp_golden.operators import OPCODE_BITS

Layout = dict[str, int]

VERSION = 3
PACKET_WORDS = 367  # with its CRC, the most that one Ethernet frame carries
ENVELOPE_WORDS = 3
BODY_WORDS = PACKET_WORDS - ENVELOPE_WORDS
REGISTERS = 16
SUM_BITS = 48
PRODUCT_BITS = 2 * moments.BITS - 1
MAX_RUN_ROWS = moments.GROUPS << (SUM_BITS - PRODUCT_BITS)  # so that no sum overflows


class Command(IntEnum):
    """Each comment gives the body, and then the reply's. The first four are *runs*."""

    RANGES = 1  # EXTENT, SPREAD, lines; each column's lowest and highest value, and its SCALE
    MOMENTS = 2  # EXTENT, SPREAD, each column's SCALE, lines; see `encode_sums`
    MEASURE = 3  # as RANGES; the replies of both
    VALUES = 4  # as RANGES, for one core; for each block of rows, each column's values
    LOAD = 5  # PLACE, values; nothing. Every cluster obeys, up to the one that replies.
    PING = 6  # anything; nothing
    HELLO = 7  # as many words as its reply; a Description, with a session that is on offer


class Status(IntEnum):
    OK = 0
    UNKNOWN_COMMAND = 1
    WRONG_LENGTH = 2
    OUT_OF_RANGE = 3
    NO_SESSION = 4


CONTROL: Layout = {"command": 4, "is_first": 1, "is_last": 1, "cluster": 10}
OUTCOME: Layout = {"status": 4, "is_last": 1, "part": 27}
PLACE: Layout = {"address": 24, "core": 8}
EXTENT: Layout = {"rows": 20, "columns": 9, "planes": 3}  # the rows of the fullest core
# The cores from `first` and below `full` hold that many rows, and core `full` holds `rest`.
SPREAD: Layout = {"rest": 18, "first": 7, "full": 7}
SCALE: Layout = {"minus_offset": moments.BITS, "shift": 8}

# A line is an INSTRUCTION and then a word for each operand that is no register: a constant, or the
# address of a variable's first row. The third operand is that of a fused operator. It shares the
# first one's memory ports, so those two may not be different registers or different variables.
OPERANDS = 3
SOURCE: Layout = {"kind": 2, "register": (REGISTERS - 1).bit_length()}
SOURCE_BITS = sum(SOURCE.values())
INSTRUCTION: Layout = {
    "op": OPCODE_BITS,
    "dest": SOURCE["register"],
    "emit": 2,
    "sources": OPERANDS * SOURCE_BITS,
}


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


def unit(layout: Layout, name: str) -> int:
    """The word in which that field is 1."""
    return int(pack(layout, **dict.fromkeys(layout, 0) | {name: 1}))


class Description(NamedTuple):
    """What an accelerator says of itself."""

    version: int
    clusters: int  # each runs a command of its own
    cores: int  # in each cluster
    block_rows: int  # the rows of a core to which one line is applied before the next
    row_words: int  # the values that one core's row memory holds
    program_words: int
    columns: int  # the most in one command, except for VALUES
    window: int  # the words of commands that may wait, with two more for each packet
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


_DESCRIPTION = np.dtype("<u4," * 8 + "S16,S24")
DESCRIPTION_WORDS = _DESCRIPTION.itemsize // 4
RANGE_WORDS = 3  # for each column


def encode_scales(shifts: NDArray[np.int32], offsets: NDArray[np.int32]) -> Words:
    """A level fits 18 bits, so the low 18 bits of its offset are enough."""
    words = pack(SCALE, minus_offset=-offsets.astype(np.int64), shift=shifts.astype(np.int64))
    return np.asarray(words, dtype=np.uint32)


PLANE_BITS = 32 // moments.GROUPS
MAX_PLANES = (SUM_BITS - 32) // PLANE_BITS


def planes_for(rows: int) -> int:
    """The fewest that hold any sum over so many rows."""
    bits = PRODUCT_BITS + ((rows - 1) // moments.GROUPS).bit_length()
    return -(-(bits - 32) // PLANE_BITS)


def encode_sums(sums: NDArray[np.int64], planes: int) -> Words:
    """From pairs × groups. The last pair comes first.

    A pair is each group's low 32 bits, and then *planes*: words with 4 more bits of each group.
    """
    nibbles = sums[:, None] >> 32 + PLANE_BITS * np.arange(planes)[:, None] & 15
    high = (nibbles << PLANE_BITS * np.arange(moments.GROUPS)).sum(axis=2)
    return np.hstack([sums, high])[::-1].astype(np.uint32).ravel()


def with_check(packet: bytes) -> bytes:
    """On a UART and in a datagram, a packet is followed by its CRC-32."""
    return packet + zlib.crc32(packet).to_bytes(4, "little")


CHECK_OF_CHECKED = zlib.crc32(with_check(b""))


def checked(data: bytes) -> bytes | None:
    """The packet before the CRC, or None if it is damaged."""
    is_whole = len(data) >= 8 and len(data) % 4 == 0
    return data[:-4] if is_whole and zlib.crc32(data) == CHECK_OF_CHECKED else None


# On a serial line, that stands between two FLAGs. Between frames, a host sends MORE to let the
# accelerator send up to ALLOWANCE bytes from then on. Inside a frame, each of these bytes is
# replaced by ESCAPE and the byte with the bit ESCAPED flipped.
ESCAPE, FLAG, MORE = RESERVED = (0x7D, 0x7E, 0x7C)
ESCAPED = 0x20
ALLOWANCE = 1280
BAUD = 3_000_000  # unless a board says otherwise


def frame(packet: bytes) -> bytes:
    body = with_check(packet)
    for byte in RESERVED:
        body = body.replace(bytes([byte]), bytes([ESCAPE, byte ^ ESCAPED]))
    return bytes([FLAG]) + body + bytes([FLAG])


def unframe(body: bytes) -> bytes | None:
    """The packet in the bytes between two FLAGs, or None if it is damaged."""
    body = body.replace(bytes([MORE]), b"")
    for byte in reversed(RESERVED):
        body = body.replace(bytes([ESCAPE, byte ^ ESCAPED]), bytes([byte]))
    return checked(body)
