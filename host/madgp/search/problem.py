"""Prepares raw rows for a search, so that float32 and 18-bit moments can resolve them."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from madgp.errors import MadgpError
from madgp.expression import Array, Expression, Variable, rewrite
from madgp.formula import Conditioning
from madgp.portable import total
from madgp.rows import Block, Rows
from madgp.search.base import MAX_TARGETS, Settings
from madgp.search.outliers import Screen
from madgp.search.sampling import sample_order

SAMPLE_ROWS = 2**14
SAMPLE_CELLS = 2**24
RUN_ROWS = 2048
LARGEST_OFFSET = 256.0  # in spans; a column further from zero is shifted
PLAIN_OCTAVES = 14  # a column of a size beyond 2**±this is scaled


def first_twins(X: Array) -> NDArray[np.int64]:
    """For each column, the first one that is equal to it."""
    firsts: dict[bytes, int] = {}
    return np.array([firsts.setdefault(x.tobytes(), j) for j, x in enumerate(X.T + 0.0)], np.int64)


def _survey(
    screen: Screen, twins: NDArray[np.int64], block: Block
) -> tuple[int, Array, Array, list[bool]]:
    """The rows kept, each column's range, and whether it differs from its seeming twin."""
    X = screen.keep(block).X
    differs = [twin != j and bool((X[:, j] != X[:, twin]).any()) for j, twin in enumerate(twins)]
    return len(X), X.min(axis=0, initial=np.inf), X.max(axis=0, initial=-np.inf), differs


def _condition(lows: Array, highs: Array) -> Conditioning:
    middles, half_spans = lows / 2 + highs / 2, highs / 2 - lows / 2
    # A round shift prints well.
    steps = np.ldexp(1.0, np.frexp(half_spans)[1] - 1)
    is_offset = (np.abs(middles) / (2 * LARGEST_OFFSET) > half_spans) & (half_spans > 0)
    shifts = np.where(is_offset, np.floor(lows / steps) * steps, 0.0)
    octaves = np.frexp(np.maximum(np.abs(lows - shifts), np.abs(highs - shifts)))[1]
    scales = np.ldexp(1.0, np.clip(2 - octaves, -1000, 1000))
    return Conditioning(shifts, np.where(np.abs(octaves) > PLAIN_OCTAVES, scales, 1.0))


@dataclass(frozen=True)
class View:
    """Turns raw rows into those that a search sees. It is small, so workers can have a copy."""

    screen: Screen
    conditioning: Conditioning
    used: NDArray[np.int64]  # the columns that vary and repeat no other
    target_units: Array  # 1, or a power of two that keeps a target's square in range
    weight_unit: float

    def __call__(self, block: Block) -> Block:
        X, Y, weights = self.screen.keep(block)
        return Block(
            np.ascontiguousarray(self.conditioning.apply(X)[:, self.used]),
            Y / self.target_units,
            None if weights is None else weights / self.weight_unit,
        )

    def in_all_columns(self, term: Expression) -> Expression:
        """A term of the search, with its variables numbered as the user's columns are."""
        return rewrite(
            term, lambda n: Variable(int(self.used[n.index])) if isinstance(n, Variable) else n
        )


class Problem:
    """What a search knows of its rows. `sample` and `box` are as `view` shows them."""

    def __init__(self, rows: Rows, settings: Settings) -> None:
        first = rows.take(np.zeros(1, np.int64))
        columns, targets = first.X.shape[1], first.Y.shape[1]
        if targets > MAX_TARGETS:
            raise MadgpError(f"{targets} targets are over the limit of {MAX_TARGETS}: use fewer")
        asked = settings.search_rows if isinstance(settings.search_rows, int) else 0
        count = min(len(rows), max(min(SAMPLE_ROWS, SAMPLE_CELLS // columns), 1024, asked))
        raw = rows.take(sample_order(len(rows), count, settings.seed))

        screen = Screen.of(raw)
        raw = screen.keep(raw)
        twins = first_twins(raw.X)
        surveys = rows.map_blocks(partial(_survey, screen, twins))
        counts, lows, highs, differences = zip(*surveys, strict=True)
        ends = np.array([np.min(lows, axis=0), np.max(highs, axis=0)])
        conditioning = _condition(*ends)

        is_distinct = (twins == np.arange(columns)) | np.any(differences, axis=0)
        used = np.flatnonzero(is_distinct & (ends[0] < ends[1]))
        octaves = np.frexp(np.abs(raw.Y).max(axis=0))[1]
        self.rows = rows
        self.row_count = sum(counts)
        self.view = View(
            screen,
            conditioning,
            used,
            np.ldexp(1.0, np.where(np.abs(octaves) > 100, octaves - 1, 0)),
            1.0 if raw.weights is None else total(raw.weights / len(raw.weights)),
        )
        self.sample = self.view(raw)
        self.box = conditioning.apply(ends)[:, used]

        Y, weights = self.sample.Y, self.sample.weights
        shares = np.full(len(Y), 1 / len(Y)) if weights is None else weights / total(weights)
        self.means = np.array([y[0] + total(shares * (y - y[0])) for y in Y.T])
        self.deviations = np.sqrt([total(shares * y * y) for y in (Y - self.means).T])

    @property
    def spreads(self) -> Array:
        """What to divide each target by: its deviation, or 1 if it is constant."""
        return np.where(self.deviations > 0, self.deviations, 1.0)

    @cached_property
    def run(self) -> Block:
        """Some consecutive rows from the middle of the table."""
        count = min(len(self.rows), RUN_ROWS)
        return self.view(self.rows.take((len(self.rows) - count) // 2 + np.arange(count)))

    @property
    def outliers(self) -> int:
        return len(self.rows) - self.row_count

    def wider_box(self, margin: float, shrink: float) -> Array:
        """The box grown by a share of its span, but at most `shrink` times nearer to zero."""
        lows, highs = self.box
        growth = margin * (highs - lows)
        return np.array(
            [
                np.where(lows >= 0, np.maximum(lows - growth, lows / shrink), lows - growth),
                np.where(highs <= 0, np.minimum(highs + growth, highs / shrink), highs + growth),
            ]
        )
