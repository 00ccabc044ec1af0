"""Which rows and columns of a table the cores hold at one time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from madgp_golden.moments import GROUPS
from madgp_golden.wire import Description


class Table(NamedTuple):
    columns: Mapping[int, NDArray[np.float32]]  # by variable
    rows: int


class Tile(NamedTuple):
    """Each core takes a run of `share` rows that starts with group 0, so groups stay in step."""

    variables: list[int]
    rows: range
    share: int

    def rows_of(self, core: int) -> range:
        return self.rows[core * self.share : (core + 1) * self.share]

    def values_of(self, core: int, table: Table) -> NDArray[np.float32]:
        rows = self.rows_of(core)
        values = np.zeros((len(self.variables), self.share), np.float32)
        for column, variable in zip(values, self.variables, strict=True):
            column[: len(rows)] = table.columns[variable][rows.start : rows.stop]
        return values


def plan(
    device: Description, table: Table, needs: Sequence[set[int]], most_rows: Sequence[int]
) -> Iterator[tuple[Tile, list[int]]]:
    """Tiles, each with the programs to run on it.

    `needs` are the variables that each reads, and `most_rows` what a core may run it on at once.
    """
    untiled_variables = device.row_words // _share(table.rows, device.cores)
    if len(table.columns) <= untiled_variables:
        needs = [set(table.columns)] * len(needs)  # so that all later programs find it loaded
    # More variables let more programs share a load, but every tile costs each of them a reply.
    widest = max(map(len, needs), default=0)
    limit = min(max(untiled_variables, 2 * widest), device.row_words // GROUPS)

    parties: list[tuple[set[int], list[int]]] = []
    for index, need in enumerate(needs):
        if not parties or len(parties[-1][0] | need) > limit:
            parties.append((set(), []))
        parties[-1][0].update(need)
        parties[-1][1].append(index)
    for variables, members in parties:
        most = min(most_rows[member] for member in members)
        for tile in _tiles(device, sorted(variables), range(table.rows), most):
            yield tile, members


def _share(rows: int, cores: int) -> int:
    return -(-rows // (cores * GROUPS)) * GROUPS


def _tiles(device: Description, variables: list[int], rows: range, most: int) -> Iterator[Tile]:
    most = min(most, device.row_words // max(len(variables), 1), device.core_rows)
    in_whole_blocks = _share(len(rows), device.cores) > most >= device.block_rows
    step = (most - most % (device.block_rows if in_whole_blocks else GROUPS)) * device.cores
    for start in rows[::step]:
        part = rows[start : start + step]
        yield Tile(variables, part, _share(len(part), device.cores))
