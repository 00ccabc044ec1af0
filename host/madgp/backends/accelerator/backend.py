"""The back end for any accelerator. It fits tables and programs of any size to the chip's."""

from collections.abc import Callable, Collection, Iterator
from itertools import combinations, pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from madgp.backends.accelerator import runs
from madgp.backends.accelerator.driver import ATTEMPTS, Driver, Link, WasReset
from madgp.backends.accelerator.excerpts import Excerpts, tidied, variables
from madgp.backends.accelerator.packing import JOB, Integers, Packed, pack
from madgp.backends.accelerator.tiles import RowMemory, Table, parties, tiles, untiled_variables
from madgp.backends.accelerator.unpacking import count_columns, unpack
from madgp.backends.base import (
    EVERYTHING,
    MOMENTS,
    RANGES,
    Backend,
    Batch,
    choose_scales,
    column_count,
)
from madgp.backends.engine import HostEngine
from madgp.errors import DeviceError, MadgpError
from madgp.formulas.primitives import find_primitives, require_recipes
from madgp.numerics.compiled import on_cpu
from madgp_golden import wire
from madgp_golden.moments import GROUPS, pair_index
from madgp_golden.program import Program
from madgp_golden.recipe import PrimitiveSet
from madgp_golden.wire import Command

Answer = TypeVar("Answer")
_COMMANDS = {RANGES: Command.RANGES, MOMENTS: Command.MOMENTS, EVERYTHING: Command.MEASURE}
_UNKNOWN = -1


class _Survey(NamedTuple):
    """A batch on its way through the chip."""

    table: Table
    batch: Batch
    counts: Integers  # of each job's columns
    pieces: Integers
    packed: Packed
    chosen: Integers  # the scales that the chip chose, jobs × columns


class AcceleratorBackend(Backend):
    def __init__(self, link: Link, primitives: PrimitiveSet | str) -> None:
        if not (hasattr(link, "send") and hasattr(link, "receive")):
            raise MadgpError("a link needs `send` and `receive`: see docs/guides/add-a-link.md")
        try:
            self.primitives = require_recipes(find_primitives(primitives), link.name)
            self.driver = Driver(link)
            self._device = self.driver.description
            self._check_device()
        except BaseException:
            link.close()
            raise
        self._memory, self.engine = RowMemory(self.driver), HostEngine()

    def __deepcopy__(self, memo: object) -> "AcceleratorBackend":
        """There is one device, so the clones of an estimator share it."""
        return self

    def load(self, table: NDArray[np.float32]) -> None:
        self._table = Table(dict(enumerate(table.copy())), table.shape[1])

    def values(self, program: Program) -> NDArray[np.float32]:
        return self._despite_resets(lambda: self._values(self._table, program))

    def measure(self, batch: Batch, wanted: int = EVERYTHING) -> None:
        self._despite_resets(lambda: self._measure(self._table, batch, wanted))

    def close(self) -> None:
        self.driver.link.close()
        super().close()

    def _check_device(self) -> None:
        found, name, wanted = self.driver.description, self.driver.link.name, self.primitives.name
        if found.fingerprint != self.primitives.fingerprint:
            problem = (
                f"holds another version of the {wanted} recipes"
                if found.primitives == wanted
                else f"holds the {found.primitives} primitives, not {wanted}"
            )
        elif found != self._device:
            problem = "was given another design during the run"
        else:
            return
        raise DeviceError(
            f"{name} {problem}: load a bitstream from `madgp build --primitives {wanted}`, "
            "or choose the primitives that it was built with"
        )

    def _despite_resets(self, work: Callable[[], Answer]) -> Answer:
        self._check_device()
        for _ in range(ATTEMPTS - 1):
            try:
                return work()
            except WasReset:
                self._memory.forget()
                self.driver.open_session()
                self._check_device()
        return work()

    def _measure(self, table: Table, batch: Batch, wanted: int) -> None:
        counts = np.zeros(len(batch.lengths), np.int64)
        self.engine.run(count_columns, len(counts), batch, counts)
        pieces = _pieces(counts, self._device.columns, wanted != RANGES)
        packed = pack(self.primitives, batch.code, batch.lengths, pieces)
        fits = self._fits(packed)
        for piece in pieces[~fits]:
            self._measure_in_stages(table, batch, piece, wanted)

        survey = _Survey(table, batch, counts, pieces, packed, np.full(batch.lows.shape, _UNKNOWN))
        is_tiled = fits & (
            _needs(packed, limit := untiled_variables(self._device, table.rows)) > limit
        )
        is_tiled |= fits & (not limit)
        self._ask(survey, fits & ~is_tiled, _COMMANDS[wanted])
        self._ask(survey, is_tiled, Command.MOMENTS if wanted == MOMENTS else Command.RANGES)
        if wanted == EVERYTHING:
            self.engine.run(choose_scales, len(counts), batch)
            scales = wire.encode_scales(batch.shifts, batch.offsets)
            is_off = ((survey.chosen != _UNKNOWN) & (survey.chosen != scales)).any(axis=1)
            self._ask(survey, fits & ~is_tiled & is_off[pieces[:, JOB]], Command.MOMENTS)
            self._ask(survey, is_tiled, Command.MOMENTS)

    def _ask(self, survey: _Survey, is_asked: NDArray[np.bool_], command: Command) -> None:
        table, batch, counts, pieces, packed, chosen = survey
        if not len(asked := np.flatnonzero(is_asked).tolist()):
            return
        given = (
            wire.encode_scales(batch.shifts, batch.offsets) if command is Command.MOMENTS else None
        )
        chosen = chosen if command is Command.MEASURE else chosen.copy()
        starts = (4 * packed.starts).tolist()
        needs = {_ALL: set(np.unique(packed.words[packed.is_variable]).tolist())}
        if len(needs[_ALL]) > untiled_variables(self._device, table.rows):
            needs = {piece: packed.variables(piece) for piece in asked}
        for tile in tiles(self._device, table.rows, max(map(len, needs.values()))):
            planes = 0 if command is Command.RANGES else wire.planes_for(len(tile.rows))
            for party, held in parties(needs, self._device.row_words // tile.share):
                members = asked if party == [_ALL] else party
                text = runs.placed(packed, self._memory.hold(table, tile, held)).tobytes()
                programs = [text[starts[piece] : starts[piece + 1]] for piece in members]
                own, lines = pieces[members], packed.lines[members]
                words = self.driver.exchange(
                    runs.measurements(self._device, command, tile, own, lines, programs, given)
                )
                contents = command is not Command.MOMENTS, planes, tile.rows.start > 0
                on_cpu(unpack)(words, words.view("<f4"), own, counts, *contents, batch, chosen)

    def _fits(self, packed: Packed) -> NDArray[np.bool_]:
        """Which pieces have the registers, the words and the variables for one command."""
        words, most = np.diff(packed.starts), self._device.row_words // GROUPS
        return (words > 0) & (words <= self._device.program_words) & (_needs(packed, most) <= most)

    def _packed(self, program: Program) -> Packed | None:
        count, code = column_count(program), np.array([program], np.int64)
        piece = np.array([[0, 0, count, count, count]])
        packed = pack(self.primitives, code, np.array([len(program)], np.int32), piece)
        return packed if self._fits(packed)[0] else None

    def _values(self, table: Table, program: Program) -> NDArray[np.float32]:
        columns = np.empty((column_count(program), table.rows), np.float32)
        if not columns.size:
            return columns
        if (packed := self._packed(program)) is None:
            whole = Excerpts(tidied(program))
            results = self._staged(table, whole, whole.column_lines).columns
            return np.array([results[whole.variable_for(line)] for line in whole.column_lines])
        needs = packed.variables(0)
        for tile in tiles(self._device, table.rows, len(needs)):
            addresses = self._memory.hold(table, tile, needs)
            asked = list(runs.evaluations(self._device, tile, packed, addresses, len(columns)))
            values, end = self.driver.exchange([request for _, request in asked]).view("<f4"), 0
            for rows, _ in asked:
                for first in rows[:: self._device.block_rows]:
                    block = columns[:, first : min(first + self._device.block_rows, rows.stop)]
                    block[:] = values[end : (end := end + block.size)].reshape(block.shape)
        return columns

    def _measure_in_stages(self, table: Table, batch: Batch, piece: Integers, wanted: int) -> None:
        """All but the last line of each column is worked out beforehand, as variables."""
        job, columns = piece[JOB], runs.columns_of(piece)
        whole = Excerpts(tidied(batch.code[job, : batch.lengths[job]]))
        lines = [whole.column_lines[column] for column in columns]
        inputs = set().union(*(whole.inputs([line]) for line in lines))
        own = Batch.of(self.engine, [np.vstack([whole.cut([line], [line]) for line in lines])])
        own.shifts[0], own.offsets[0] = batch.shifts[job, columns], batch.offsets[job, columns]
        self._measure(self._staged(table, whole, inputs), own, wanted)
        if wanted & RANGES:
            batch.lows[job, columns], batch.highs[job, columns] = own.lows[0], own.highs[0]
        if wanted & MOMENTS:
            later, earlier = (columns[i] for i in np.tril_indices(len(columns)))
            batch.moments[job, pair_index(later, earlier)] = own.moments[0]  # type: ignore[arg-type]

    def _staged(self, table: Table, whole: Excerpts, wanted: Collection[int]) -> Table:
        """The table with the results of these lines, which the chip works out in stages."""

        def split(lines: list[int]) -> Iterator[list[int]]:
            if len(lines) > 1 and self._packed(whole.cut(lines, lines)) is None:
                yield from split(lines[: len(lines) // 2])
                yield from split(lines[len(lines) // 2 :])
            elif lines:
                yield lines

        stages = list(split(whole.needed_for(wanted)))
        crossing = set(wanted).union(*map(whole.inputs, stages))
        columns = {variable: table.columns[variable] for variable in variables(whole.program)}
        for stage in stages:
            outputs = sorted(crossing.intersection(stage))
            values = self._values(Table(columns, table.rows), whole.cut(stage, outputs))
            columns = columns | dict(zip(map(whole.variable_for, outputs), values, strict=True))
        return Table(columns, table.rows)


_ALL = -1  # in place of a piece, where one load serves every piece


def _needs(packed: Packed, limit: int) -> Integers:
    """How many variables each piece reads, or zeros if all together are within the limit."""
    if len(np.unique(packed.words[packed.is_variable])) <= limit:
        return np.zeros_like(packed.lines)
    return np.array([len(packed.variables(piece)) for piece in range(len(packed.lines))])


def _pieces(counts: Integers, width: int, pairs: bool) -> Integers:
    """Of at most `width` columns. For `pairs`, each two of a job's columns meet in some piece."""
    pieces = []
    for job, count in enumerate(counts.tolist()):
        if count > width and pairs:
            halves = pairwise([*range(0, count, width // 2), count])
            pieces += [(job, *early, *late) for early, late in combinations(halves, 2)]
        else:
            parts = pairwise([*range(0, count, width), count])
            pieces += [(job, start, stop, stop, stop) for start, stop in parts]
    return np.array(pieces, np.int64).reshape(-1, 5)
