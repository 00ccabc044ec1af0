"""Runs one configuration's stages, generation by generation."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.backends.base import Backend, Batch
from madgp.data.rows import Rows
from madgp.formulas.algebra import printed_size, simplify, weighted_sum
from madgp.formulas.nodes import Node
from madgp.search.base import RUN, Archive, Progress, Settled, Snapshot, logged_progress
from madgp.search.genes import gene_of, spelling, spelt
from madgp.search.linear import LinearModel
from madgp.search.paper import stages, state
from madgp.search.paper.configurations import PUBLISHED_OPERATORS, Configuration
from madgp.search.paper.genome import NOOP, terms_of
from madgp.search.paper.halving import Predictor
from madgp.search.paper.programs import longest_program
from madgp.search.paper.state import Population, World, job_bytes, make_workspace
from madgp.search.paper.table import TableMaker
from madgp.search.paper.winner import refit_winner
from madgp.search.problem import Problem
from madgp.search.settings import Settings
from madgp.search.templates import templates


class Evolution:
    def __init__(
        self, rows: Rows, settings: Settings, backend: Backend, configuration: Configuration
    ) -> None:
        self._rows, self._backend, self._engine = rows, backend, backend.engine
        self._configuration = configuration
        self._problem, self._settings = Problem(rows, settings), settings
        self._table_maker = TableMaker.of(self._problem)
        self._rules = self._make_rules()
        self.generation = 0
        backend.load_rows(rows, self._table_maker)

        engine, rules = self._engine, self._rules[0]
        size, genes, targets = configuration.population, configuration.genes, int(rules.targets)
        jobs = min(max(engine.room() // job_bytes(rules, genes), 1), size)
        parents, children = (
            Population(engine.zeros((size, genes), np.int64), engine.zeros((size,), state.SCORE))
            for _ in range(2)
        )
        counters = engine.zeros((1,), state.STATUS), engine.zeros((1,), np.int64)
        workspace = make_workspace(engine, rules, jobs, genes)
        self._world = World(engine.upload(self._rules), *counters, parents, children, workspace)
        self._batch = Batch.empty(engine, jobs, longest_program(genes, rules), 1 + genes + targets)

    def advance(self, most: int) -> list[Progress]:
        count = min(most, RUN)
        # The first generation is bred from a random one.
        for _ in range(count + (self.generation == 0)):
            self._replace_population()
        self.generation += count
        return logged_progress(self._engine.download(self._world.status)[0], self.generation, count)

    def archive(self) -> Archive:
        return self._holding(self._winner())

    def predictor(self) -> Predictor:
        """The best model so far, in arithmetic that is the same on every platform."""
        winner = self._winner()
        return lambda X: winner.values(X).T

    def snapshot(self) -> Snapshot:
        download, parents = self._engine.download, self._world.parents
        status, scores = download(self._world.status)[0], download(parents.scores)
        spell = cache(lambda gene: "-" if gene == NOOP else spelling(gene))
        genomes = [" ".join(map(spell, genome)) for genome in download(parents.genomes).tolist()]
        lasting = {name: status[name].item() for name in state.LASTING}
        return Snapshot(lasting | {"population": genomes, "errors": scores["error"].tolist()}, {})

    def restore(self, snapshot: Snapshot) -> None:
        lasting, upload = snapshot.lasting, self._engine.upload
        status = np.zeros(1, state.STATUS)
        for name in state.LASTING:
            status[name] = lasting[name]
        self.generation = max(lasting["generation"] - 1, 0)
        read = cache(lambda word: NOOP if word == "-" else spelt(word))
        genomes = np.array([list(map(read, text.split())) for text in lasting["population"]])
        scores = np.zeros(len(genomes), state.SCORE)
        scores["error"] = lasting["errors"]
        parents = Population(upload(genomes), upload(scores))
        self._world = self._world._replace(status=upload(status), parents=parents)

    def _winner(self) -> LinearModel:
        return refit_winner(self._best_terms(), self._rows, self._table_maker, self._rules[0])

    def _holding(self, model: LinearModel, learner: Any = None) -> Archive:
        problem = self._problem.in_users_columns(self._problem.box)
        problem.conditioning = problem.view.conditioning  # the search saw every column as it is
        terms = list(map(simplify, model.terms))
        size = printed_size(weighted_sum(terms, [1.01] * len(terms), 1.01))
        scaled = model._replace(solution=model.numbers / problem.view.target_units, size=size)
        return Archive(problem, self._settings, settled=Settled([scaled]), learner=learner)

    def _replace_population(self) -> None:
        self._make_children()
        self._engine.run(stages.keep_best, 1, self._world)
        world = self._world
        self._world = world._replace(parents=world.children, children=world.parents)

    def _make_children(self) -> None:
        count = self._configuration.population
        self._backend.run_jobs(count, stages.breed, self._batch, stages.score, self._world)

    def _best_terms(self) -> list[Node]:
        champion = self._engine.download(self._world.status)[0].champion
        return terms_of(self._engine.download(self._world.parents.genomes)[champion])

    def _make_rules(self) -> NDArray[Any]:
        array = np.zeros(1, state.RULES)
        rules, table_maker, configuration = array[0], self._table_maker, self._configuration
        operators = self._settings.operators or PUBLISHED_OPERATORS
        functions = sorted(map(gene_of, operators))
        rules.seed, rules.rows = self._settings.seed, len(self._rows)
        rules.variables, rules.targets = table_maker.variables, len(table_maker.means)
        rules.weighted = table_maker.weighted
        rules.entrants = max(int(configuration.tournament_share * configuration.population), 1)
        rules.function_count, rules.functions[: len(functions)] = len(functions), functions
        rules.method, rules.alpha, rules.l1_ratio, rules.shuffles = configuration.learner
        rules.spreads[: rules.targets] = table_maker.spreads
        array["templates"] = templates()
        return array
