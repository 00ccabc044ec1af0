"""The back end for any accelerator. It fits tables and programs of any size to the chip's."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from madgp.backends.accelerator.driver import ATTEMPTS, Driver, Link, WasReset
from madgp.backends.accelerator.excerpts import Excerpts, relocated, tidied, variables
from madgp.backends.accelerator.tiles import Table, Tile, plan
from madgp.backends.base import Backend, Batch, column_count
from madgp.backends.engine import HostEngine
from madgp.errors import DeviceError
from madgp_golden import wire
from madgp_golden.moments import GROUPS, pair_index
from madgp_golden.program import Program
from madgp_golden.recipe import PrimitiveSet
from madgp_golden.wire import Command

Answer = TypeVar("Answer")


class Piece(NamedTuple):
    """A program for some of a job's columns."""

    job: int
    columns: NDArray[np.intp]
    program: Program


class AcceleratorBackend(Backend):
    def __init__(self, link: Link, primitives: PrimitiveSet) -> None:
        self._primitives = primitives
        self._loaded: tuple[Table, Tile] | None = None
        try:
            self.driver = Driver(link)
            self._device = self.driver.description
            self._check_device()
        except BaseException:
            link.close()
            raise
        self.engine = HostEngine()

    def load(self, table: NDArray[np.float32]) -> None:
        self._table = Table(dict(enumerate(table.copy())), table.shape[1])

    def values(self, program: Program) -> NDArray[np.float32]:
        whole = Excerpts(tidied(program))
        if len(program) <= self._device.lines or not whole.column_lines:
            return self._values(self._table, whole.program)
        results = self._staged(whole, whole.column_lines).columns
        return np.array([results[whole.variable_for(line)] for line in whole.column_lines])

    def ranges(self, batch: Batch) -> None:
        width = min(self._device.columns, self.driver.limits.words // 2)
        pieces = self._pieces(batch, width, lambda columns: _runs(columns, width))
        for piece in pieces:
            batch.lows[piece.job, piece.columns] = np.inf
            batch.highs[piece.job, piece.columns] = -np.inf
        answers = self._survey(pieces, Command.RANGES, lambda _, rows: self.driver.ranges(rows))
        for index, ranges in answers:
            place = pieces[index].job, pieces[index].columns
            batch.lows[place] = np.minimum(batch.lows[place], ranges[:, 0])
            batch.highs[place] = np.maximum(batch.highs[place], ranges[:, 1])

    def moments(self, batch: Batch) -> None:
        width = self._device.columns
        while wire.sum_words(width) > self.driver.limits.words:
            width -= 1

        def every_pair_together(columns: NDArray[np.intp]) -> list[NDArray[np.intp]]:
            halves = _runs(columns, width // 2)
            return [np.concatenate(two) for two in combinations(halves, 2)]

        def ask(piece: Piece, rows: int) -> NDArray[np.int64]:
            place = piece.job, piece.columns
            return self.driver.moments(rows, batch.shifts[place], batch.offsets[place])

        pieces = self._pieces(batch, width, every_pair_together)
        totals: dict[int, NDArray[np.int64]] = {}
        for index, sums in self._survey(pieces, Command.MOMENTS, ask):
            totals[index] = totals.get(index, 0) + sums
        for index, sums in totals.items():
            job, columns, _ = pieces[index]
            later, earlier = (columns[i] for i in np.tril_indices(len(columns)))
            batch.moments[job, pair_index(later, earlier)] = sums  # type: ignore[arg-type]

    def close(self) -> None:
        self.driver.link.close()
        super().close()

    def _check_device(self) -> None:
        found, name = self.driver.description, self.driver.link.name
        wanted = self._primitives.name
        if found.version != wire.VERSION:
            problem = f"speaks version {found.version} of the wire format, not {wire.VERSION}"
        elif found.fingerprint != self._primitives.fingerprint:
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

    def _pieces(
        self, batch: Batch, width: int, split: Callable[[NDArray[np.intp]], list[NDArray[np.intp]]]
    ) -> list[Piece]:
        pieces = []
        for job, program in batch.programs():
            whole = Excerpts(tidied(program))
            columns = np.arange(len(whole.column_lines))
            if len(columns) > width:
                for part in split(columns):
                    lines = [whole.column_lines[column] for column in part]
                    pieces.append(Piece(job, part, whole.cut(whole.needed_for(lines), lines)))
            elif len(columns):
                pieces.append(Piece(job, columns, whole.program))
        return pieces

    def _survey(
        self, pieces: Sequence[Piece], command: Command, ask: Callable[[Piece, int], Answer]
    ) -> Iterator[tuple[int, Answer]]:
        """An answer for each piece on each of its tiles, with the piece's place in the list."""

        def answers(table: Table, programs: dict[int, Program]) -> Iterator[tuple[int, Answer]]:
            return self._on_tiles(
                table, programs, command, lambda i, t: ask(pieces[i], len(t.rows_of(0)))
            )

        short = {i: p.program for i, p in enumerate(pieces) if len(p.program) <= self._device.lines}
        yield from answers(self._table, short)
        for index, piece in enumerate(pieces):
            if index not in short:
                table, program = self._shortened(piece.program)
                yield from answers(table, {index: program})

    def _shortened(self, program: Program) -> tuple[Table, Program]:
        """The columns of a piece that is too long, from a program of one line for each."""
        whole = Excerpts(program)
        table = self._staged(whole, whole.inputs(whole.column_lines))
        return table, whole.cut(whole.column_lines, whole.column_lines)

    def _staged(self, whole: Excerpts, wanted: Collection[int]) -> Table:
        """The table with the results of these lines, which the chip works out in stages."""
        needed = np.array(whole.needed_for(wanted), np.intp)
        stages = [stage.tolist() for stage in _runs(needed, self._device.lines)]
        crossing = set(wanted).union(*map(whole.inputs, stages))
        columns = {variable: self._table.columns[variable] for variable in variables(whole.program)}
        for stage in stages:
            outputs = sorted(crossing.intersection(stage))
            values = self._values(Table(columns, self._table.rows), whole.cut(stage, outputs))
            columns = columns | dict(zip(map(whole.variable_for, outputs), values, strict=True))
        return Table(columns, self._table.rows)

    def _values(self, table: Table, program: Program) -> NDArray[np.float32]:
        width = self.driver.limits.words // GROUPS  # a run has at least a row of each group
        if column_count(program) > width:
            whole = Excerpts(program)
            parts = (lines.tolist() for lines in _runs(np.array(whole.column_lines), width))
            cuts = (whole.cut(whole.needed_for(lines), lines) for lines in parts)
            return np.vstack([self._values(table, cut) for cut in cuts])
        columns = np.empty((column_count(program), table.rows), np.float32)

        def fill(_: int, tile: Tile) -> None:
            for core in range(self._device.cores):
                if rows := tile.rows_of(core):
                    columns[:, rows.start : rows.stop] = self.driver.values(core, len(rows))

        if len(columns):
            list(self._on_tiles(table, {0: program}, Command.VALUES, fill))
        return columns

    def _on_tiles(
        self,
        table: Table,
        programs: dict[int, Program],
        command: Command,
        ask: Callable[[int, Tile], Answer],
    ) -> Iterator[tuple[int, Answer]]:
        """Call `ask` while the chip holds each program, with each tile of the rows."""
        keys = list(programs)
        needs = [variables(program) for program in programs.values()]
        most_rows = [self.driver.most_rows(program, command) for program in programs.values()]
        for tile, members in plan(self._device, table, needs, most_rows):
            for key in (keys[member] for member in members):
                for resets_left in reversed(range(ATTEMPTS)):
                    try:
                        self._hold(table, tile)
                        self.driver.store(relocated(programs[key], tile.variables, tile.share))
                        yield key, ask(key, tile)
                        break
                    except WasReset:
                        self._loaded = None
                        if not resets_left:
                            raise
                        self.driver.hello()
                        self._check_device()

    def _hold(self, table: Table, tile: Tile) -> None:
        if self._loaded is None or self._loaded[0] is not table or self._loaded[1] != tile:
            self._loaded = None
            for core in range(self._device.cores):
                self.driver.load(core, tile.values_of(core, table), len(tile.rows_of(core)))
            self._loaded = table, tile


def _runs(items: NDArray[np.intp], length: int) -> list[NDArray[np.intp]]:
    return [items[start : start + length] for start in range(0, len(items), length)]
