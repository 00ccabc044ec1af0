"""Runs one configuration's stages, generation by generation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.backends.base import Backend, Batch
from madgp.data.rows import Rows
from madgp.formulas.expression import Expression
from madgp.numerics.arrays import Array
from madgp.search.base import Outcome, Progress, Search, Settings, Snapshot
from madgp.search.finish.tape import Tape
from madgp.search.genes import OPERATOR
from madgp.search.paper import stages, state
from madgp.search.paper.configurations import Configuration
from madgp.search.paper.genome import OPERATORS, terms_of
from madgp.search.paper.halving import Predictor
from madgp.search.paper.programs import longest_program
from madgp.search.paper.state import Population, World
from madgp.search.paper.table import TableMaker
from madgp.search.paper.winner import refit_winner
from madgp.search.paper.workspace import job_bytes, make_workspace
from madgp_golden.program import operand


class Evolution(Search):
    def __init__(
        self, rows: Rows, settings: Settings, backend: Backend, configuration: Configuration
    ) -> None:
        self._rows, self._backend, self._engine = rows, backend, backend.engine
        self._configuration = configuration
        self._table_maker = TableMaker.of(rows, settings)
        self._rules = self._make_rules(settings)
        self.generation = 0
        backend.load_rows(rows, self._table_maker)

        engine, rules = self._engine, self._rules[0]
        size, genes, targets = configuration.population, configuration.genes, int(rules.targets)
        jobs = min(max(engine.room() // job_bytes(rules, genes), 1), size)
        parents, children = (
            Population(engine.zeros((size, genes), np.int64), engine.zeros((size,), state.SCORE))
            for _ in range(2)
        )
        status, workspace = (
            engine.zeros((1,), state.STATUS),
            make_workspace(engine, rules, jobs, genes),
        )
        self._world = World(engine.upload(self._rules), status, parents, children, workspace)
        self._batch = Batch.empty(
            engine, jobs, longest_program(genes, targets), 1 + genes + targets
        )

    @property
    def default_generations(self) -> int:
        return self._configuration.generations

    def step(self) -> Progress:
        if self.generation == 0:
            self._replace_population()  # the random one, from which the first is bred
        self._replace_population()
        self.generation += 1
        status = self._engine.download(self._world.status)[0]
        return Progress(
            self.generation, float(status.error), int(status.nodes), int(status.operations)
        )

    def outcome(self) -> Outcome:
        formula = refit_winner(self._best_terms(), self._rows, self._table_maker, self._rules[0])
        return Outcome([formula], 0, self._rows)

    def predictor(self) -> Predictor:
        """The best model so far, in arithmetic that is the same on every platform."""
        (formula,) = self.outcome().front

        def predict(X: Array) -> Array:
            columns = Tape(formula.terms).columns(X)
            parts = (
                c[:, None] * slopes
                for c, slopes in zip(columns, formula.coefficients.T, strict=True)
            )
            with np.errstate(all="ignore"):
                return sum(parts, np.tile(formula.intercepts, (len(X), 1)))

        return predict

    def snapshot(self) -> Snapshot:
        arrays = {"status": self._world.status, **self._world.parents._asdict()}
        return {name: self._engine.download(array) for name, array in arrays.items()}

    def restore(self, snapshot: Snapshot) -> None:
        upload, status = self._engine.upload, snapshot["status"].astype(state.STATUS)
        self.generation = max(int(status[0].generation) - 1, 0)
        scores = snapshot["scores"].astype(state.SCORE)
        parents = Population(upload(snapshot["genomes"]), upload(scores))
        self._world = self._world._replace(status=upload(status), parents=parents)

    def _replace_population(self) -> None:
        self._make_children()
        self._engine.run(stages.keep_best, 1, self._world)
        world = self._world
        self._world = world._replace(parents=world.children, children=world.parents)

    def _make_children(self) -> None:
        for first in range(0, self._configuration.population, len(self._batch.lengths)):
            self._backend.run_jobs(stages.breed, self._batch, stages.score, self._world, first)

    def _best_terms(self) -> list[Expression]:
        champion = self._engine.download(self._world.status)[0].champion
        return terms_of(self._engine.download(self._world.parents.genomes)[champion])

    def _make_rules(self, settings: Settings) -> NDArray[Any]:
        array = np.zeros(1, state.RULES)
        rules, table_maker, configuration = array[0], self._table_maker, self._configuration
        functions = [operand(OPERATOR, op) for op in sorted(settings.operators or OPERATORS)]
        rules.seed, rules.rows = settings.seed, len(self._rows)
        rules.variables, rules.targets = table_maker.variables, len(table_maker.means)
        rules.weighted = table_maker.weighted
        rules.entrants = max(int(configuration.tournament_share * configuration.population), 1)
        rules.function_count, rules.functions[: len(functions)] = len(functions), functions
        rules.method, rules.alpha, rules.l1_ratio, rules.shuffles = configuration.learner
        rules.spreads[: rules.targets] = table_maker.spreads
        return array
