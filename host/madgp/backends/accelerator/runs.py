"""The commands that run packed lines on a tile."""

from collections.abc import Iterator, Mapping

import numpy as np

from madgp.backends.accelerator.driver import Request
from madgp.backends.accelerator.packing import (
    JOB,
    LATER_START,
    LATER_STOP,
    START,
    STOP,
    Integers,
    Packed,
)
from madgp.backends.accelerator.tiles import Tile
from madgp_golden import wire
from madgp_golden.floats import Words
from madgp_golden.moments import GROUPS
from madgp_golden.wire import Command, Description

_VALUES_WORDS = 4096  # in one reply, all of which must be worked out again if a packet is lost


def columns_of(piece: Integers) -> Integers:
    return np.array(
        [*range(piece[START], piece[STOP]), *range(piece[LATER_START], piece[LATER_STOP])]
    )


def placed(packed: Packed, addresses: Mapping[int, int]) -> Words:
    """The words with those variables at their addresses, and others anywhere."""
    words = packed.words.astype("<u4")
    if addresses:
        variables, places = np.array(sorted(addresses.items())).T
        found = np.searchsorted(variables, words[packed.is_variable])
        words[packed.is_variable] = places.take(found, mode="clip")
    return words


def measurements(
    device: Description,
    command: Command,
    tile: Tile,
    pieces: Integers,
    lines: Integers,
    programs: list[bytes],
    scales: Words | None,
) -> list[Request]:
    """One for each piece, whose program has so many `lines`. MOMENTS needs the jobs' `scales`."""
    widths = pieces[:, STOP] - pieces[:, START] + pieces[:, LATER_STOP] - pieces[:, LATER_START]
    rows, planes = len(tile.rows_of(0)), wire.planes_for(len(tile.rows))
    full, rest = divmod(len(tile.rows), rows)
    heads = np.empty((len(pieces), 2), "<u4")
    heads[:, 0] = wire.pack(wire.EXTENT, rows=rows, columns=widths, planes=planes)
    heads[:, 1] = wire.pack(wire.SPREAD, rest=rest, first=0, full=full)
    if scales is not None:
        given = (scales[piece[JOB], columns_of(piece)].astype("<u4").tobytes() for piece in pieces)
        programs = [own + program for own, program in zip(given, programs, strict=True)]

    pairs = widths * (widths + 1) // 2 * (command is not Command.RANGES)
    words = wire.RANGE_WORDS * widths * (command is not Command.MOMENTS) + pairs * (GROUPS + planes)
    passes = 1 + (command is Command.MEASURE and rows > device.block_rows)
    clocks = passes * lines * max(rows, device.block_rows) + pairs * device.block_rows // 4 + words
    head, size = heads.tobytes(), heads[0].nbytes
    return [
        Request(command, head[size * i : size * i + size] + program, reply, work)
        for i, (program, reply, work) in enumerate(
            zip(programs, words.tolist(), clocks.tolist(), strict=True)
        )
    ]


def evaluations(
    device: Description, tile: Tile, packed: Packed, addresses: Mapping[int, int], columns: int
) -> Iterator[tuple[range, Request]]:
    """VALUES for the one packed piece, each with the rows that it covers."""
    step = device.block_rows * max(_VALUES_WORDS // (columns * device.block_rows), 1)
    for start in range(0, tile.share, step):
        program = placed(packed, {v: address + start for v, address in addresses.items()}).tobytes()
        for core in range(device.cores):
            if rows := tile.rows_of(core)[start : start + step]:
                extent = wire.pack(wire.EXTENT, rows=len(rows), columns=0, planes=0)
                spread = wire.pack(wire.SPREAD, rest=0, first=core, full=core + 1)
                body = np.array([extent, spread], "<u4").tobytes() + program
                clocks = int(packed.lines[0]) * max(len(rows), device.block_rows)
                yield rows, Request(Command.VALUES, body, columns * len(rows), clocks)
