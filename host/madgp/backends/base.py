"""What every back end answers: values, ranges and moments of programs, on rows that it holds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from madgp.backends.engine import DeviceArray, Engine, HostEngine
from madgp.data.rows import Block, Rows
from madgp.numerics.compiled import Stage, shared
from madgp_golden.moments import GROUPS, choose_scale, pair_index
from madgp_golden.program import CENTRED, EMIT, FIELDS, KEEP, Program

RANGES, MOMENTS, EVERYTHING = 1, 2, 3


class Work(NamedTuple):
    """About what a search will ask of a back end."""

    generations: int
    jobs: int  # in each
    rows: int


class Batch(NamedTuple):
    """Programs, one for each job, and room for the answers about their columns.

    A job of length 0 is idle. Entries past a job's own columns hold nothing of meaning.
    """

    code: DeviceArray  # int64, jobs × instructions × FIELDS
    lengths: DeviceArray  # int32, jobs
    lows: DeviceArray  # float32, jobs × columns
    highs: DeviceArray
    shifts: DeviceArray  # int32, jobs × columns
    offsets: DeviceArray
    moments: DeviceArray  # int64, jobs × pairs × GROUPS

    @classmethod
    def empty(cls, engine: Engine, jobs: int, instructions: int, columns: int) -> Self:
        return cls(
            engine.zeros((jobs, instructions, FIELDS), np.int64),
            engine.zeros((jobs,), np.int32),
            engine.zeros((jobs, columns), np.float32),
            engine.zeros((jobs, columns), np.float32),
            engine.zeros((jobs, columns), np.int32),
            engine.zeros((jobs, columns), np.int32),
            engine.zeros((jobs, pair_index(columns, 0), GROUPS), np.int64),
        )

    @classmethod
    def of(cls, engine: Engine, programs: Sequence[Program]) -> Self:
        longest, widest = max(map(len, programs)), max(map(column_count, programs))
        batch = cls.empty(HostEngine(), len(programs), longest, widest)
        for job, program in enumerate(programs):
            batch.code[job, : len(program)] = program
            batch.lengths[job] = len(program)
        return cls(*map(engine.upload, batch))

    @staticmethod
    def job_bytes(instructions: int, columns: int) -> int:
        return 8 * (FIELDS * instructions + GROUPS * pair_index(columns, 0) + 2 * columns)

    def head(self, jobs: int) -> "Batch":
        """The first places, in the same memory."""
        return self if jobs >= len(self.lengths) else Batch(*(array[:jobs] for array in self))

    def programs(self) -> Iterator[tuple[int, Program]]:
        """Each busy job of a batch on the host, with its program."""
        for job in np.flatnonzero(self.lengths).tolist():
            yield job, self.code[job, : self.lengths[job]]


def column_count(program: Program) -> int:
    return int(np.count_nonzero(program[:, EMIT] != KEEP))


@shared
def choose_column_scale(batch: Batch, job: int, column: int, emit: int) -> None:
    low, high = np.float64(batch.lows[job, column]), np.float64(batch.highs[job, column])
    batch.shifts[job, column], batch.offsets[job, column] = choose_scale(low, high, emit == CENTRED)


@shared
def choose_scales(job: int, batch: Batch) -> None:
    """The stage that fills a job's shifts and offsets from its ranges."""
    column = 0
    for line in range(batch.lengths[job]):
        emit = batch.code[job, line, EMIT]
        if emit != KEEP:
            choose_column_scale(batch, job, column, emit)
            column += 1


class Backend(ABC):
    """A device that evaluates programs. `madgp_golden` defines every bit of its answers."""

    engine: Engine
    label: object = None  # by which searches that take turns know their own table

    @abstractmethod
    def load(self, table: NDArray[np.float32]) -> None:
        """Hold this table of values, columns × rows, in place of any other."""

    def load_rows(self, rows: Rows, to_table: Callable[[Block], NDArray[np.float32]]) -> None:
        """Hold the tables of all blocks, joined in order. A block's table may leave out rows."""
        self.load(np.concatenate(rows.map_blocks(to_table), axis=1))

    @abstractmethod
    def values(self, program: Program) -> NDArray[np.float32]:
        """The program's columns, columns × rows."""

    def device_values(self, program: Program) -> Any:
        """As `values`, but left where they are computed: a GPU's are a CuPy array."""
        return self.values(program)

    # A back end defines either `ranges` and `moments`, or a `measure` that can do both at once.
    def ranges(self, batch: Batch) -> None:
        """Fill `lows` and `highs`."""
        self.measure(batch, RANGES)

    def moments(self, batch: Batch) -> None:
        """Fill `moments`, scaling by `shifts` and `offsets`."""
        self.measure(batch, MOMENTS)

    def measure(self, batch: Batch, wanted: int = EVERYTHING) -> None:
        """By default fill everything, with the scales that suit the ranges."""
        if wanted & RANGES:
            self.ranges(batch)
        if wanted == EVERYTHING:
            self.engine.run(choose_scales, len(batch.lengths), batch)
        if wanted & MOMENTS:
            self.moments(batch)

    def run_jobs(
        self, count: int, prepare: Stage, batch: Batch, conclude: Stage, *args: Any
    ) -> None:
        """Measure each of so many jobs between two stages, which take (place, first, batch, *args).

        They work on job `first + place`, in any order. A place of the batch serves one job after
        another, so it may hold anything when `prepare` gets it.
        """
        for first in range(0, count, len(batch.lengths)):
            wave = batch.head(count - first)
            self.engine.run(prepare, len(wave.lengths), first, wave, *args)
            self.measure(wave)
            self.engine.run(conclude, len(wave.lengths), first, wave, *args)

    def close(self) -> None:
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
