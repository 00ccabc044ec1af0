"""Runs the default search's stages, generation by generation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp import portable
from madgp.backends.base import Backend, Batch
from madgp.errors import MadgpError
from madgp.rows import Rows
from madgp.search.base import UNFIT, Outcome, Progress, Search, Settings, Snapshot
from madgp.search.problem import Problem
from madgp.search.terms import evidence, jobs, state, survival
from madgp.search.terms.candidates import Candidate, Criteria
from madgp.search.terms.front import finish
from madgp.search.terms.links import LINKS, Tabulator
from madgp.search.terms.state import World
from madgp_golden.operators import Op

SELECTIONS = {
    "tournament": state.TOURNAMENT,
    "lexicase": state.LEXICASE,
    "age-fitness": state.AGE_FITNESS,
}
OPERATORS = frozenset(Op) - {Op.ABS}
PROBES = 64
_EVOLVING = ("status", "islands", "slots", "individuals")

POPULATION = 64
ISLAND_SIZE = 4
MAX_SIZE = 120  # three times this for several targets
GENERATIONS = 850
# With an error this low a law may be within reach, which is worth more generations on fewer rows.
LOW_ERROR, LOW_ERROR_GENERATIONS, LOW_ERROR_ROWS = 3e-3, 1400, 1024
SETTLED = 450  # generations with the same champion, after which a default run stops

# The first era's generations and rows. Each later era doubles the total of both.
FIRST_ERA, FIRST_ROWS = 60, 256
MARGIN, FAR_MARGIN = 0.05, 0.3  # of the boxes, in spans
TARGET_SPAN = 6.0  # in deviations


class TermsSearch(Search):
    def __init__(self, rows: Rows, settings: Settings, backend: Backend) -> None:
        if settings.selection not in SELECTIONS:
            choices = ", ".join(SELECTIONS)
            raise MadgpError(f"unknown selection {settings.selection!r}: choose from {choices}")
        self._settings, self._backend, self._engine = settings, backend, backend.engine
        self._problem = problem = Problem(rows, settings)
        self._operators = settings.operators or OPERATORS
        self._tabulator = Tabulator.of(problem, self._operators)
        self._rules = self._make_rules()
        self._loaded = 0
        self.generation = 0

        population = settings.population_size or POPULATION
        self._status = np.zeros(1, state.STATUS)
        self._status[["error", "redundancy", "fitness"]] = 1.0, 1.0, UNFIT
        self._status["rows"] = self._sample_size(FIRST_ROWS)
        # Of n rows, about 2/n of new ones fall outside the range seen.
        self._box = problem.wider_box(MARGIN + 2 / problem.row_count, shrink=2)
        upload, zeros = self._engine.upload, self._engine.zeros
        self._world = World(
            rules=upload(self._rules),
            box=upload(self._box),
            far_box=upload(problem.wider_box(FAR_MARGIN + 2 / problem.row_count, shrink=4)),
            probes=upload(problem.sample.X[:PROBES]),
            benches=zeros((population,), state.BENCH),
            status=upload(self._status),
            islands=upload(self._make_islands(population)),
            slots=zeros((population,), state.SLOT),
            individuals=zeros((population + LINKS * state.SHELVES,), state.INDIVIDUAL),
        )
        columns = 1 + len(problem.means) + state.TERM_COLUMNS
        self._batch = Batch.empty(self._engine, population, state.MAX_INSTRUCTIONS, columns)

    @property
    def default_generations(self) -> int:
        status = self._status[0]
        most = LOW_ERROR_GENERATIONS if status.error < LOW_ERROR else GENERATIONS
        return min(most, int(status.improved) + SETTLED)

    @property
    def converged(self) -> bool:
        status = self._status[0]
        # The longer an exact model is, the likelier that a shorter one exists.
        patience = 20 + status.nodes**2 // 4
        return bool(status.exact and self.generation - status.improved >= patience)

    def step(self) -> Progress:
        eras, within = divmod(self.generation, FIRST_ERA)
        is_new_era = within == 0 and eras.bit_count() == 1
        if is_new_era:
            self._start_era()
        elif not self._loaded:
            self._load()
        self._run_jobs(jobs.EVOLVE)
        self._engine.run(survival.review, 1, self._batch, self._world)
        self._engine.run(survival.survive, len(self._world.islands), self._world, int(is_new_era))
        self._status = self._engine.download(self._world.status)
        self.generation += 1
        status = self._status[0]
        return Progress(
            self.generation, float(status.error), int(status.nodes), int(status.operations)
        )

    def outcome(self) -> Outcome:
        archive = self._engine.download(self._world.individuals)[len(self._world.slots) :]
        candidates = [Candidate.of(model) for model in archive if model.alive]
        price = self._parsimony(self._problem.row_count)
        criteria = Criteria(
            price,
            self._box,
            self._operators,
            int(self._rules[0].max_size),
            self._settings.tune_constants,
        )
        return finish(candidates, self._problem, self._tabulator, criteria, self._engine.threads)

    def snapshot(self) -> Snapshot:
        return {name: self._engine.download(getattr(self._world, name)) for name in _EVOLVING}

    def restore(self, snapshot: Snapshot) -> None:
        self._status = snapshot["status"].astype(state.STATUS)
        self.generation = int(self._status[0].generation)
        arrays = {
            name: self._engine.upload(snapshot[name].astype(getattr(self._world, name).dtype))
            for name in _EVOLVING
        }
        self._world, self._loaded = self._world._replace(**arrays), 0

    def _run_jobs(self, remeasured: int) -> None:
        self._backend.run_jobs(jobs.prepare, self._batch, jobs.conclude, self._world, remeasured)

    def _parsimony(self, rows: int) -> float:
        problem, redundancy = self._problem, float(self._status[0].redundancy)
        return evidence.parsimony(rows, problem.row_count, redundancy, len(problem.means))

    def _start_era(self) -> None:
        """Take a larger sample, and reconsider the price of size."""
        status, problem = self._status[0], self._problem
        if len(problem.means) == 1:
            best = Candidate.of(self._engine.download(self._world.individuals)[status.champion])
            model = self._tabulator.target_from(best.link, best.expression())
            status.redundancy = evidence.redundancy(model, problem.run)
        before = int(status.rows)
        if status.error >= LOW_ERROR or before < LOW_ERROR_ROWS:
            status.rows = self._sample_size(2 * before)
        self._world = self._world._replace(status=self._engine.upload(self._status))
        self._load()
        if status.rows != before:
            for first in range(0, len(self._world.individuals), len(self._world.slots)):
                self._run_jobs(first)

    def _sample_size(self, enough: int) -> int:
        asked, sample = self._settings.search_rows, len(self._problem.sample.X)
        if asked != "auto":
            return self._problem.row_count if asked == "all" else min(asked, sample)
        return sample if 2 * sample <= 3 * enough else enough

    def _load(self) -> None:
        rows, sample = int(self._status[0].rows), self._problem.sample
        if rows != self._loaded and rows > len(sample.X):
            self._backend.load_rows(self._problem.rows, self._tabulator)
        elif rows != self._loaded:
            self._backend.load(self._tabulator.table(sample.pick(slice(rows))))
        self._loaded = self._rules["rows"] = rows
        self._rules["parsimony"] = self._parsimony(rows)
        self._world = self._world._replace(rules=self._engine.upload(self._rules))

    def _make_rules(self) -> NDArray[Any]:
        array = np.zeros(1, state.RULES)
        rules, settings, links = array[0], self._settings, self._tabulator.links
        rules.seed = settings.seed
        rules.operators = sum(1 << op for op in self._operators)
        rules.selection = SELECTIONS[settings.selection]
        rules.tunes = settings.tune_constants
        rules.targets = len(self._problem.means)
        rules.weighted = self._problem.sample.weights is not None
        rules.max_size = settings.max_size or MAX_SIZE * (1 if rules.targets == 1 else 3)
        rules.link_count, rules.links[: len(links)] = len(links), links
        rules.variable_cost = 0.5 * portable.log(max(self._problem.box.shape[1] / 4, 1.0))
        # How far each link's transform of the target moves for one deviation of the target.
        relative = self._problem.spreads[0] / (abs(self._tabulator.unit) or 1.0)
        rules.swing_units = 1 / (
            TARGET_SPAN * np.array([1, relative, relative, 2 * relative, 2 * relative])
        )
        return array

    def _make_islands(self, population: int) -> NDArray[Any]:
        islands = np.zeros(max(population // ISLAND_SIZE, 1), state.ISLAND)
        borders = population * np.arange(len(islands) + 1) // len(islands)
        islands["first"], islands["last"] = borders[:-1], borders[1:]
        others = self._tabulator.links[1:]
        if others:
            islands["link"][1::2] = np.resize(others, len(islands) // 2)
        islands["parsimony"] = self._parsimony(int(self._status[0].rows))
        islands["best"] = islands["worst"] = UNFIT
        return islands
