"""The default search, with pauses in which a second one looks at what a baseline leaves.

A small part beside a large one gets none of the links, little of the weight and few of the 18 bits.
As a target of its own it gets them all. Only a proved law comes back, so on any other table the
first search ends as it would have alone.
"""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from madgp.backends.base import Backend
from madgp.data.rows import ArrayRows, Rows
from madgp.data.sampling import Split
from madgp.formulas.algebra import add, simplify
from madgp.formulas.nodes import Node
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import source_stamp
from madgp.search.base import RUN, Archive, Progress, Search, Snapshot
from madgp.search.settings import Settings
from madgp.search.terms.baselines import Baseline, baselines
from madgp.search.terms.heuristics import HEURISTICS
from madgp.search.terms.search import FIRST_EPOCH, TermsSearch, is_doubling

FIRST_PAUSE = 4 * FIRST_EPOCH  # generations. Each comes just after an epoch begins.
IN_A_ROW, PAUSE_GENERATIONS = 2, 200  # one of twice the length found no more
ROWS = 1024
FEWEST_TRIMMED = 100  # rows
EXAMINED_EVERY = 100  # generations
EXAMINED = 3  # of the best models, and as many of the simplest exact ones
NAT_PRICE = 0.01  # in log error, for ranking those
# Nothing that fits by chance can come back, so a pole need not earn much.
BOLD = HEURISTICS._replace(poles=0.6, pole_price=0.02)
_PREFIX = "remainder."  # of the second search's arrays in a snapshot


class _Turn(NamedTuple):
    node_price: float  # in the log of what a baseline leaves
    band: tuple[float, float]


# Without its largest and smallest values, no few rows of a remainder take all of a link's weight.
# Each band finds laws that the other misses.
MIDDLE, WHOLE = (0.1, 0.8), (0.0, 1.0)
TURNS = [_Turn(price, band) for price in (0.25, 0.7, 0.05) for band in (MIDDLE, WHOLE)]


def _key(baseline: Baseline, turn: int) -> int:
    return zlib.crc32(repr((baseline.terms, TURNS[turn % len(TURNS)].band)).encode())


def _after(operations: int, progress: Progress) -> Progress:
    return progress._replace(operations=operations + progress.operations)


def _within(band: tuple[float, float], X: Array, Y: Array) -> ArrayRows:
    """The rows between two quantiles of the target's size. A law holds on any rows."""
    if len(Y) < FEWEST_TRIMMED:
        return ArrayRows(X, Y)
    first, last = (int(share * len(Y)) for share in band)
    kept = np.sort(np.argsort(np.abs(Y[:, 0]), kind="stable")[first:last])
    return ArrayRows(X[kept], Y[kept])


class _Detour(NamedTuple):
    """One of a pause's searches."""

    baseline: Baseline
    search: TermsSearch

    def laws(self) -> Iterator[Node]:
        """Candidates for the whole target."""
        models = self.search.archive().candidates
        exact = sorted((each for each in models if each.is_exact), key=lambda each: each.cost)
        best = sorted(models, key=lambda each: each.log_error + NAT_PRICE * each.cost)
        for whole in dict.fromkeys(each.whole for each in exact[:EXAMINED] + best[:EXAMINED]):
            yield add(self.baseline.formula, simplify(whole))


class PeelingSearch(Search):
    def __init__(
        self, rows: Rows, settings: Settings, backend: Backend, split: Split | None = None
    ) -> None:
        self._main = TermsSearch(rows, settings, backend, split)
        self._settings, self._backend = settings, backend
        self._detour: _Detour | None = None
        self._tried: list[int] = []  # the baselines of the detours that have ended
        self._resumed_at = 0  # the first search's generation at the last of them
        self._operations = 0  # that they took
        self.generation = 0

    @property
    def default_generations(self) -> int:
        to_come = PAUSE_GENERATIONS - self._detour.search.generation if self._detour else 0
        return self.generation + to_come + self._main.default_generations - self._main.generation

    @property
    def converged(self) -> bool:
        return self._main.converged

    def advance(self, most: int) -> list[Progress]:
        main = self._main
        if not self._detour and self._is_detour_due:
            self._detour = self._open_detour()
        if self._detour:
            made = self._advance_detour(self._detour, most)
        else:
            made = [_after(self._operations, each) for each in main.advance(most)]
        first, self.generation = self.generation + 1, self.generation + len(made)
        return [progress._replace(generation=g) for g, progress in enumerate(made, first)]

    def archive(self) -> Archive:
        return self._main.archive()

    def archive_for_validation(self) -> Archive:
        return self._main.archive_for_validation()

    def snapshot(self) -> Snapshot:
        lasting, arrays = self._main.snapshot()
        inner, its_arrays = self._detour.search.snapshot() if self._detour else (None, {})
        pauses = {
            "generations": self.generation - self._main.generation,
            "operations": self._operations,
            "resumed_at": self._resumed_at,
            "tried": list(self._tried),
            "inner": inner,
            "code": source_stamp(__name__),
        }
        arrays |= {_PREFIX + name: array for name, array in its_arrays.items()}
        return Snapshot(lasting | {"pauses": pauses}, arrays)

    def restore(self, snapshot: Snapshot) -> None:
        """Other code may choose another baseline, so it drops a detour that is under way."""
        self._main.restore(snapshot)
        self.generation = self._main.generation
        if not (pauses := snapshot.lasting.get("pauses")):
            return
        self.generation += pauses["generations"]
        self._operations, self._resumed_at = pauses["operations"], pauses["resumed_at"]
        self._tried, inner = list(pauses["tried"]), pauses["inner"]
        if inner and pauses["code"] == source_stamp(__name__):
            own = {k.removeprefix(_PREFIX): a for k, a in snapshot.arrays.items() if _PREFIX in k}
            self._detour = self._open_detour()
            self._detour.search.restore(Snapshot(inner, own))
        elif inner:
            self._operations += inner["operations"]

    @property
    def _is_detour_due(self) -> bool:
        is_time = is_doubling((done := self._main.generation) - RUN, FIRST_PAUSE)
        is_time &= done > self._resumed_at or len(self._tried) % IN_A_ROW > 0
        return is_time and self._main.lacks_a_proof

    def _open_detour(self) -> _Detour:
        """Once every baseline has been tried, it searches the target afresh."""
        count, block = len(self._tried), self._main.sample.pick(slice(-ROWS, None))
        found = baselines((each.terms for each in self._main.models() if each.is_linear), block)
        untried = (each for each in found if _key(each, count) not in self._tried)
        price, band = TURNS[count % len(TURNS)]
        baseline = min(untried, key=lambda each: each.merit(price), default=Baseline())
        remainder = block.Y - Tape([baseline.rounded]).columns(block.X).T
        given = self._settings
        settings = replace(
            given,
            seed=given.seed ^ (1 + count),
            loss="auto",
            search_rows=int(BOLD.first_rows),
            knowledge=replace(given.knowledge, guesses=()),
        )
        rows = _within(band, block.X, remainder)
        return _Detour(baseline, TermsSearch(rows, settings, self._backend, heuristics=BOLD))

    def _advance_detour(self, detour: _Detour, most: int) -> list[Progress]:
        search, still = detour.search, self._main.progress
        before = still.operations + self._operations
        made = [still._replace(operations=before + p.operations) for p in search.advance(most)]
        is_over = search.converged or search.generation == PAUSE_GENERATIONS
        if is_over or search.generation % EXAMINED_EVERY == 0:
            is_over |= self._main.examine(detour.laws())
        if is_over:
            self._tried.append(_key(detour.baseline, len(self._tried)))
            self._operations += search.progress.operations
            self._detour, self._resumed_at = None, self._main.generation
        return made
