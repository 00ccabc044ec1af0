"""Puts the replies about pieces of jobs into a batch."""

import numpy as np
from numpy.typing import NDArray

from madgp.backends.accelerator.packing import JOB, LATER_START, LATER_STOP, START, STOP, Integers
from madgp.backends.base import Batch
from madgp.numerics.compiled import shared
from madgp_golden import wire
from madgp_golden.floats import Words
from madgp_golden.moments import GROUPS, pair_index
from madgp_golden.program import EMIT, KEEP

_PLANE_BITS, _RANGE_WORDS = wire.PLANE_BITS, wire.RANGE_WORDS


@shared
def count_columns(job: int, batch: Batch, counts: Integers) -> None:
    for line in range(batch.lengths[job]):
        counts[job] += batch.code[job, line, EMIT] != KEEP


@shared
def _column(piece: Integers, place: int) -> int:
    early = piece[STOP] - piece[START]
    return int(piece[START] + place if place < early else piece[LATER_START] + place - early)


@shared
def _answers_for(piece: Integers, columns: int, i: int, j: int) -> bool:
    """Pieces overlap, and of those that have a pair of columns i ≥ j, one answers for it."""
    if j < piece[STOP] <= i:
        return True
    is_joined = piece[STOP] == piece[LATER_START]
    return bool(is_joined and (i < piece[STOP] or piece[LATER_STOP] == columns))


@shared
def unpack(
    words: Words,
    values: NDArray[np.float32],
    pieces: Integers,
    counts: Integers,
    has_ranges: bool,
    planes: int,
    adds: bool,
    batch: Batch,
    scales: Integers,
) -> None:
    """`values` are the `words` as floats, and without `planes` they hold no sums.

    If it `adds`, the batch has the answers for other rows. The chip's own scales go to `scales`.
    """
    at = 0
    for piece in pieces:
        job = piece[JOB]
        width = piece[STOP] - piece[START] + piece[LATER_STOP] - piece[LATER_START]
        for place in range(width if has_ranges else 0):
            column, low, high = _column(piece, place), values[at], values[at + 1]
            batch.lows[job, column] = min(batch.lows[job, column], low) if adds else low
            batch.highs[job, column] = max(batch.highs[job, column], high) if adds else high
            scales[job, column] = words[at + 2]
            at += _RANGE_WORDS
        for later in range(width - 1 if planes else -1, -1, -1):
            for earlier in range(later, -1, -1):
                i, j = _column(piece, later), _column(piece, earlier)
                if _answers_for(piece, counts[job], i, j):
                    _take_sums(words, at, planes, adds, batch.moments[job, pair_index(i, j)])
                at += GROUPS + planes


@shared
def _take_sums(words: Words, at: int, planes: int, adds: bool, sums: Integers) -> None:
    """One pair of `wire.encode_sums`."""
    sign = 1 << 31 + planes * _PLANE_BITS
    for group in range(GROUPS):
        total = np.int64(words[at + group])
        for plane in range(planes):
            bits = np.int64(words[at + GROUPS + plane]) >> group * _PLANE_BITS
            total |= bits % (1 << _PLANE_BITS) << 32 + plane * _PLANE_BITS
        sums[group] = (total ^ sign) - sign + (sums[group] if adds else 0)
