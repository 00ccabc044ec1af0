"""How much work a search does: its population, its generations and its rows."""

import math
from typing import NamedTuple, Self

from madgp.backends.base import Work
from madgp.numerics import portable
from madgp.numerics.compiled import Record
from madgp.search.settings import MAX_POPULATION, Settings
from madgp.search.terms.heuristics import HEURISTICS, Heuristics
from madgp.search.terms.state import ISLAND_SIZE

WIDTH_SHARE = 0.9  # the population grows as this power of the effort
FEWEST_ISLANDS = 4
MOST_ISOLATION, MOST_PATIENCE = 6.0, 2.0  # the furthest that was tried


class Budget(NamedTuple):
    heuristics: Heuristics
    population: int
    depth: float  # by which the rest of the effort multiplies the generations

    @classmethod
    def of(cls, settings: Settings, heuristics: Heuristics) -> Self:
        if settings.scores_classes:
            most = heuristics.class_generations
            heuristics = heuristics._replace(generations=most, lawful_generations=most)
        if settings.population_size:
            return cls(heuristics, settings.population_size, settings.effort)
        wanted = heuristics.population * portable.power(settings.effort, WIDTH_SHARE)
        islands = max(round(wanted / ISLAND_SIZE), FEWEST_ISLANDS)
        population = min(ISLAND_SIZE * islands, MAX_POPULATION)
        # A wide search gains by its islands' differences, which the archive would soon level.
        breadth = math.sqrt(max(population / heuristics.population, 1.0))
        widened = heuristics._replace(
            migration=heuristics.migration / min(breadth, MOST_ISOLATION),
            patience=heuristics.patience * min(breadth, MOST_PATIENCE),
            library=heuristics.library * breadth,
        )
        return cls(widened, population, settings.effort * heuristics.population / population)

    def shared_by(self, targets: int) -> Self:
        """Each target adds to the evidence and the cost of a row."""
        given = self.heuristics
        longest = max(given.structured_generations / targets, given.lawful_generations)
        shared = given._replace(most_rows=given.most_rows / targets, structured_generations=longest)
        return self._replace(heuristics=shared) if targets > 1 else self

    def _is_near_a_law(self, status: Record) -> bool:
        """Whether what a close fit leaves is more than noise."""
        return bool(status.has_structure and status.error < self.heuristics.close_error)

    def generations(self, status: Record) -> int:
        given = self.heuristics
        if status.exact or self._is_near_a_law(status):
            return math.ceil(given.structured_generations * self.depth)
        most = given.lawful_generations if status.error < given.lawful_error else given.generations
        return math.ceil(min(most * self.depth, status.improved + given.settled * self.depth))

    def wants_more_rows(self, status: Record) -> bool:
        """They help only to see through noise."""
        given = self.heuristics
        if status.error < given.lawful_error:
            enough = given.first_rows if status.has_structure else given.lawful_rows
        else:
            enough = given.lawful_rows if self._is_near_a_law(status) else math.inf
        return bool(status.rows < min(enough, given.most_rows))


def expected_work(rows: int, settings: Settings) -> Work:
    budget, asked = Budget.of(settings, HEURISTICS), settings.search_rows
    searched = rows if asked == "all" else HEURISTICS.lawful_rows if asked == "auto" else asked
    generations = math.ceil(HEURISTICS.generations * budget.depth)
    return Work(generations, budget.population, min(rows, int(searched)))
