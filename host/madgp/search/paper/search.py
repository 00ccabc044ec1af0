"""The published search in one of its twelve configurations."""

from typing import Any

from madgp.backends.base import Backend, Work
from madgp.data.rows import Rows
from madgp.errors import MadgpError
from madgp.search.base import Archive, Progress, Search, Snapshot
from madgp.search.paper import halving
from madgp.search.paper.configurations import DEFAULT_CONFIGURATION, Configuration, candidates
from madgp.search.paper.cuml import published_learner
from madgp.search.paper.evolution import Evolution
from madgp.search.paper.outside import OutsideEvolution, check_learner
from madgp.search.settings import Settings

MAX_GENES = 1024
CUML = "cuml"


def _check(settings: Settings) -> None:
    if settings.selection != "tournament":
        raise MadgpError(
            f"the paper search has no {settings.selection!r} selection: use 'tournament', "
            "or the terms search"
        )
    if isinstance(settings.search_rows, int):
        raise MadgpError(
            "the paper search uses all rows: leave out search_rows, or pass fewer rows"
        )
    if (settings.max_size or 0) > MAX_GENES:
        raise MadgpError(
            f"in the paper search max_size counts genes, and {settings.max_size} are over the "
            f"limit of {MAX_GENES}: use fewer"
        )


def _candidates(settings: Settings, number: int | None) -> list[Configuration]:
    adjusted = (
        candidate._replace(
            population=settings.population_size or candidate.population,
            genes=settings.max_size or candidate.genes,
        )
        for candidate in candidates(DEFAULT_CONFIGURATION if number is None else number)
    )
    return list(dict.fromkeys(adjusted))


def expected_work(rows: int, settings: Settings, number: int | None) -> Work:
    tried = _candidates(settings, number)
    return Work(sum(each.generations for each in tried), tried[0].population, rows)


class PaperSearch(Search):
    """`population_size` and `max_size`, where set, replace the population and the genes."""

    def __init__(
        self,
        rows: Rows,
        settings: Settings,
        backend: Backend,
        number: int | None = None,
        learner: Any = None,
    ) -> None:
        _check(settings)
        if learner not in (None, CUML):
            check_learner(learner)
        self._learner = learner
        self._rows, self._settings, self._backend = rows, settings, backend
        self._candidates = _candidates(settings, number)
        self._choice = 0
        self._evolution: Evolution | None = None
        self.generation = 0

    @property
    def default_generations(self) -> int:
        return self._candidates[self._choice].generations

    def advance(self, most: int) -> list[Progress]:
        if self._evolution is None and len(self._candidates) > 1:
            seed = self._settings.seed
            self._choice = halving.choose(self._candidates, self._rows, seed, self._train)
        progress = self._chosen().advance(most)
        self.generation = progress[-1].generation
        return progress

    def archive(self) -> Archive:
        return self._chosen().archive()

    def snapshot(self) -> Snapshot:
        return Snapshot(self._chosen().snapshot().lasting | {"choice": self._choice}, {})

    def restore(self, snapshot: Snapshot) -> None:
        self._choice, self._evolution = snapshot.lasting["choice"], None
        self._chosen().restore(snapshot)
        self.generation = self._chosen().generation

    def _chosen(self) -> Evolution:
        if self._evolution is None:
            self._evolution = self._start(self._rows, self._candidates[self._choice])
        return self._evolution

    def _start(self, rows: Rows, configuration: Configuration) -> Evolution:
        if self._learner is None:
            return Evolution(rows, self._settings, self._backend, configuration)
        learner = published_learner(configuration) if self._learner == CUML else self._learner
        return OutsideEvolution(rows, self._settings, self._backend, configuration, learner)

    def _train(self, rows: Rows, configuration: Configuration) -> halving.Predictor:
        evolution = self._start(rows, configuration)
        while left := configuration.generations - evolution.generation:
            evolution.advance(left)
        return evolution.predictor()
