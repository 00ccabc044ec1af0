"""The `dask` back end: shards of rows on a cluster's workers, whose exact moments are added."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from copy import copy
from functools import partial, reduce
from typing import Any, NamedTuple

import dask
import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray

from madgp.backends import open_backend
from madgp.backends.base import Backend, Batch, Work, column_count
from madgp.backends.cpu.backend import CpuBackend
from madgp.backends.engine import HostEngine
from madgp.data.dask_rows import DaskRows, computed, current_client
from madgp.data.rows import BLOCK_ROWS, Block, Rows
from madgp.errors import MadgpError
from madgp.formulas.primitives import Primitives
from madgp.numerics.compiled import Stage
from madgp_golden.moments import GROUPS
from madgp_golden.program import Program

Table = NDArray[np.float32]
Question = Callable[[Backend, int], NDArray[Any]]
"""Takes a back end that holds a shard, and the place of the shard's first row."""

_ENDLESS_WORK = Work(2**20, 2**20, 2**20)  # so that a worker with a GPU uses it
_JOINED_AT_ONCE = 8


class _Request(NamedTuple):
    """The parts of a batch that a worker needs, without their unused room."""

    code: NDArray[np.int64]
    lengths: NDArray[np.int32]
    shifts: NDArray[np.int32]
    offsets: NDArray[np.int32]

    @classmethod
    def of(cls, batch: Batch) -> "_Request":
        width = max((column_count(program) for _, program in batch.programs()), default=1)
        code = batch.code[:, : max(batch.lengths.max(), 1)]
        return cls(code, batch.lengths, batch.shifts[:, :width], batch.offsets[:, :width])

    def batch(self, backend: Backend) -> Batch:
        jobs, instructions, _ = self.code.shape
        empty = Batch.empty(backend.engine, jobs, instructions, self.shifts.shape[1])
        sent = {name: backend.engine.upload(array) for name, array in self._asdict().items()}
        return empty._replace(**sent)


def _answer(question: Question, primitives: Primitives, start: int, table: Table) -> NDArray[Any]:
    """A task relies on no earlier one and leaves nothing behind, so any worker can repeat it."""
    with open_backend("auto", primitives, work=_ENDLESS_WORK) as backend:
        backend.load(table)
        return question(backend, start)


def _values(program: Program, backend: Backend, start: int) -> Table:
    return backend.values(program)


def _ranges(request: _Request, backend: Backend, start: int) -> Table:
    """The highs are negated, so that both ends of all shards are joined by a minimum."""
    backend.ranges(batch := request.batch(backend))
    return np.array([backend.engine.download(batch.lows), -backend.engine.download(batch.highs)])


def _moments(request: _Request, backend: Backend, start: int) -> NDArray[np.int64]:
    backend.moments(batch := request.batch(backend))
    # A shard counts groups from its own first row.
    return np.roll(backend.engine.download(batch.moments), start % GROUPS, axis=-1)


def _connect() -> Client:
    address = dask.config.get("scheduler-address", None)
    if not address:
        raise MadgpError(
            "the dask back end needs a running cluster: create a `distributed.Client` first, "
            "or set DASK_SCHEDULER_ADDRESS"
        )
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MadgpError(
            f"no Dask scheduler answers at {address} ({error}): start it, "
            "or correct DASK_SCHEDULER_ADDRESS"
        ) from error


class DaskBackend(Backend):
    """A table of one block is measured here, since no round trip could pay."""

    engine: HostEngine

    def __init__(self, primitives: Primitives, threads: int = 1) -> None:
        self._connection = ExitStack()
        self._client = current_client() or self._connection.enter_context(closing(_connect()))
        self._local = CpuBackend(primitives, threads)
        self.engine = self._local.engine
        self._primitives = self._client.submit(copy, primitives, pure=False)  # sent only once
        self._shards: list[tuple[int, Future]] = []  # each with the place of its first row

    def load(self, table: Table) -> None:
        self._shards = []
        if table.shape[1] <= BLOCK_ROWS:
            self._local.load(table)
            return
        for start in range(0, table.shape[1], BLOCK_ROWS):
            # Unlike scattered data, a task's result outlives the worker that held it.
            piece = table[:, start : start + BLOCK_ROWS].copy()
            self._shards.append((start, self._client.submit(np.asarray, piece, pure=False)))

    def load_rows(self, rows: Rows, to_table: Callable[[Block], Table]) -> None:
        if not isinstance(rows, DaskRows) or len(rows) <= BLOCK_ROWS:
            super().load_rows(rows, to_table)
            return
        tables = self._client.compute(rows.lazily(to_table))
        counts = computed((dask.delayed(np.size)(table, 1) for table in tables), self._client)
        starts = np.cumsum([0, *counts]).tolist()
        self._shards = [(starts[k], table) for k, table in enumerate(tables) if counts[k]]

    def values(self, program: Program) -> Table:
        if not self._shards:
            return self._local.values(program)
        return np.concatenate(computed(self._ask(partial(_values, program)), self._client), axis=1)

    def ranges(self, batch: Batch) -> None:
        if not self._shards:
            self._local.ranges(batch)
            return
        lows, negated_highs = self._joined(np.minimum, partial(_ranges, _Request.of(batch)))
        width = lows.shape[1]
        batch.lows[:, :width], batch.highs[:, :width] = lows, -negated_highs

    def moments(self, batch: Batch) -> None:
        if not self._shards:
            self._local.moments(batch)
            return
        total = self._joined(np.add, partial(_moments, _Request.of(batch)))
        batch.moments[:, : total.shape[1]] = total

    def run_jobs(
        self, count: int, prepare: Stage, batch: Batch, conclude: Stage, *args: Any
    ) -> None:
        run = super().run_jobs if self._shards else self._local.run_jobs
        run(count, prepare, batch, conclude, *args)

    def close(self) -> None:
        self._shards = []
        self._primitives.release()
        self._connection.close()
        super().close()

    def _ask(self, question: Question) -> list[Any]:
        """Each shard's answer, as a delayed value."""
        shared = dask.delayed(question, traverse=False)
        return [dask.delayed(_answer)(shared, self._primitives, *shard) for shard in self._shards]

    def _joined(self, join: np.ufunc, question: Question) -> Any:
        """The workers join the answers, so that one comes back however many shards there are."""
        parts = self._ask(question)
        while len(parts) > 1:
            starts = range(0, len(parts), _JOINED_AT_ONCE)
            parts = [dask.delayed(reduce)(join, parts[k : k + _JOINED_AT_ONCE]) for k in starts]
        return computed(parts, self._client)[0]
