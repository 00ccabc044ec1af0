"""The rows that a search sees: their weights, their worth as evidence and their table."""

import numpy as np

from madgp.backends.base import Backend
from madgp.search.problem import Problem
from madgp.search.refit import reweighed
from madgp.search.settings import Settings
from madgp.search.terms import evidence, individuals, state
from madgp.search.terms.heuristics import Heuristics
from madgp.search.terms.links import TableMaker
from madgp.search.terms.rules import make_rules, set_links


class SearchedRows:
    def __init__(
        self, problem: Problem, settings: Settings, heuristics: Heuristics, backend: Backend
    ) -> None:
        assert settings.operators
        self.problem, self._asked, self._backend = problem, settings.search_rows, backend
        self.table_maker = TableMaker.of(problem, settings.operators)
        self.rules = make_rules(problem, self.table_maker, settings, heuristics)
        self.pilot = np.zeros(1, state.INDIVIDUAL)  # the champion from which the weights follow
        self._drawn = len(problem.sample.X)
        self.outdate()

    @property
    def is_loaded(self) -> bool:
        return self._backend.label is self._label

    def outdate(self) -> None:
        """The rows or their weights have changed."""
        self._label = object()

    def count(self, enough: int) -> int:
        """How many to search."""
        asked, sample = self._asked, self._drawn
        if asked != "auto":
            return self.problem.row_count if asked == "all" else min(asked, sample)
        return sample if 2 * sample <= 3 * enough else enough

    def parsimony(self, rows: int, redundancy: float) -> float:
        problem, counted = self.problem, self._counted(rows)
        return evidence.parsimony(counted, problem.row_count, redundancy, len(problem.means))

    def reweigh(self) -> None:
        if self.pilot[0].alive:
            pilot = individuals.as_it_stands(self.pilot[0], self.table_maker)
            self.problem = problem = reweighed(self.problem, pilot)
            self.table_maker = self.table_maker.under(problem.losses[0], problem.sample)
            set_links(self.rules, problem, self.table_maker)

    def load(self, rows: int) -> None:
        """Give the back end so many, unless it has them, and bring the rules up to date."""
        problem, rules = self.problem, self.rules
        if not self.is_loaded and rows > self._drawn:
            self._backend.load_rows(problem.rows, self.table_maker)
            rules["rows"] = rows
        elif not self.is_loaded:
            sample = problem.view(problem.raw.first(rows))
            self._backend.load(self.table_maker.table(sample))
            rules["rows"] = len(sample.X)
            rules["weighted"] = sample.weights is not None or not problem.losses[0].is_linear
        self._backend.label = self._label
        rules["evidence"] = self._counted(rows) * len(problem.means)

    def _counted(self, rows: int) -> int:
        """How many rows a sample of that size is worth as evidence."""
        return min(rows, self.problem.effective_rows) + self.problem.spare_rows
