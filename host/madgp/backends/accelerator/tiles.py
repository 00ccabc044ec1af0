"""Which rows and columns of a table the cores hold at one time."""

from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from madgp.backends.accelerator.driver import Driver, Request
from madgp_golden import wire
from madgp_golden.moments import GROUPS, core_share
from madgp_golden.wire import Command, Description


class Table(NamedTuple):
    columns: Mapping[int, NDArray[np.float32]]  # by variable
    rows: int


class Tile(NamedTuple):
    """Each core takes a run of `share` rows that starts with group 0, so groups stay in step."""

    rows: range
    share: int

    def rows_of(self, core: int) -> range:
        return self.rows[core * self.share : (core + 1) * self.share]


def untiled_variables(device: Description, rows: int) -> int:
    """How many the cores can hold with all of their rows."""
    share = core_share(device.cores, rows)
    return device.row_words // share if share <= device.core_rows else 0


def tiles(device: Description, rows: int, variables: int) -> list[Tile]:
    """The fewest that leave room for so many variables, as each costs every program a reply."""
    most = min(device.row_words // max(variables, 1) // GROUPS * GROUPS, device.core_rows)
    count = -(-core_share(device.cores, rows) // most)
    share = core_share(device.cores, -(-rows // count))
    # A line takes as long on part of a block as on all of it.
    in_blocks = -(-share // device.block_rows) * device.block_rows
    step = device.cores * (in_blocks if count > 1 and in_blocks <= most else share)
    parts = (range(rows)[start : start + step] for start in range(0, rows, step))
    return [Tile(part, core_share(device.cores, len(part))) for part in parts]


def parties(needs: Mapping[int, set[int]], limit: int) -> Iterator[tuple[list[int], set[int]]]:
    """Programs that can run on one load of at most `limit` variables, with those."""
    members: list[int] = []
    variables: set[int] = set()
    # Programs differ most in their last variables, which are targets, so the like come together.
    for member in sorted(needs, key=lambda member: sorted(needs[member], reverse=True)):
        if len(variables | needs[member]) > limit:
            yield members, variables
            members, variables = [], set()
        members.append(member)
        variables |= needs[member]
    yield members, variables


class RowMemory:
    """The cores' rows, as a cache of one tile's columns."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self.forget()

    def forget(self) -> None:
        self._held: tuple[Table, Tile] | None = None
        self._places: dict[int, int] = {}  # by variable, the least recently used first

    def hold(self, table: Table, tile: Tile, variables: Collection[int]) -> dict[int, int]:
        """Load those that are missing. Returns each one's address."""
        is_same = self._held and self._held[0] is table and self._held[1] == tile
        places = self._places if is_same else {}
        self.forget()  # unless all goes well
        for variable in sorted(places.keys() & variables):
            places[variable] = places.pop(variable)
        missing = sorted(set(variables) - places.keys())
        for variable in missing:
            is_full = len(places) == self._driver.description.row_words // tile.share
            places[variable] = places.pop(next(iter(places))) if is_full else len(places)
        if missing:
            columns = {places[variable]: table.columns[variable] for variable in missing}
            self._driver.exchange(list(loads(self._driver.description, tile, columns)))
        self._held, self._places = (table, tile), places
        return {variable: places[variable] * tile.share for variable in variables}


def loads(
    device: Description, tile: Tile, columns: Mapping[int, NDArray[np.float32]]
) -> Iterator[Request]:
    """The commands that put a tile of each column at its place, in shares, in the cores."""
    step = wire.BODY_WORDS - 1
    for _, neighbours in groupby(enumerate(sorted(columns)), lambda item: item[1] - item[0]):
        places = [place for _, place in neighbours]
        values = np.zeros((len(places), device.cores * tile.share), "<f4")
        for row, place in zip(values, places, strict=True):
            row[: len(tile.rows)] = columns[place][tile.rows.start : tile.rows.stop]
        for core in range(-(-len(tile.rows) // tile.share)):
            own = values[:, core * tile.share : (core + 1) * tile.share].ravel()
            for start in range(0, len(own), step):
                place = wire.pack(wire.PLACE, address=places[0] * tile.share + start, core=core)
                body = place.to_bytes(4, "little") + own[start : start + step].tobytes()
                yield Request(Command.LOAD, body, 0, len(body) // 4)
