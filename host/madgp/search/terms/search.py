"""Runs the default search's stages, generation by generation."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.backends.base import Backend, Batch
from madgp.data.rows import NOWHERE, Block, Places, Rows
from madgp.data.sampling import Split
from madgp.formulas.algebra import simplify
from madgp.formulas.assembler import keeps_to
from madgp.formulas.nodes import Column, Node
from madgp.formulas.operators import DEFAULT_OPERATORS
from madgp.numerics.compiled import source_stamp
from madgp.search.base import (
    RUN,
    UNFIT,
    Archive,
    Candidate,
    Progress,
    Search,
    Snapshot,
    logged_progress,
)
from madgp.search.linear import LinearModel
from madgp.search.problem import Problem
from madgp.search.refit import reweighed
from madgp.search.settings import Settings
from madgp.search.terms import (
    archiving,
    evidence,
    guesses,
    individuals,
    jobs,
    library,
    residuals,
    state,
    survival,
)
from madgp.search.terms.budget import Budget
from madgp.search.terms.heuristics import HEURISTICS, Heuristics
from madgp.search.terms.implicit import implicit_laws
from madgp.search.terms.links import TRANSFORMS
from madgp.search.terms.proofs import ROWS, Proofs
from madgp.search.terms.rules import make_islands
from madgp.search.terms.searched_rows import SearchedRows
from madgp.search.terms.state import World

PROBES = 64
_EVOLVING = ("status", "islands", "slots", "individuals", "library")
_COUNTERS = ("generation", "improved", "operations", "rows")

MAX_SIZE = 120  # three times this for several targets
FIRST_EPOCH = 60  # generations. Each later epoch doubles their total, and the rows.
IMPLICIT_AT = (140, 980)  # each just after an epoch begins
POLAR_REDUNDANCY = 2.9  # only tails as heavy as a missed pole's, or a time series, give so much
POOR_ERROR = 0.5  # such a model leaves structure in any table
MARGIN = 0.05  # of the box, in spans


def is_doubling(generation: int, first: int) -> bool:
    """Whether it is `first`, or twice or four times that, and so on."""
    return generation > 0 and generation % first == 0 and (generation // first).bit_count() == 1


class TermsSearch(Search):
    def __init__(
        self,
        rows: Rows,
        settings: Settings,
        backend: Backend,
        split: Split | None = None,
        heuristics: Heuristics = HEURISTICS,
    ) -> None:
        self._backend, self._engine = backend, backend.engine
        problem = Problem(rows, settings, split)
        self._operators = settings.operators or DEFAULT_OPERATORS
        max_size = settings.max_size or MAX_SIZE * (1 if len(problem.means) == 1 else 3)
        self._settings = replace(settings, operators=self._operators, max_size=max_size)
        self._budget = Budget.of(settings, heuristics).shared_by(len(problem.means))
        self._proofs = Proofs()
        population = self._budget.population
        # The search keeps only the first target's coefficients.
        self._can_prove = len(problem.means) == 1 and settings.tune_constants
        self._can_prove &= not settings.knowledge.has_demands  # which a law may break
        self._rows = SearchedRows(problem, self._settings, self._budget.heuristics, backend)
        self._guessed = [
            guesses.terms(g, problem, self._rows.table_maker) for g in settings.knowledge.guesses
        ]
        self._set_hints([])
        self.generation = 0

        self._status = np.zeros(1, state.STATUS)
        self._status[["error", "redundancy"]] = 1.0, 1.0
        self._status["rows"] = self._rows.count(int(self._budget.heuristics.first_rows))
        # Of n rows, about 2/n of new ones fall outside the range seen.
        self._box = problem.wider_box(MARGIN + 2 / problem.row_count)
        upload, zeros = self._engine.upload, self._engine.zeros
        islands = make_islands(population, self._rows.table_maker.links, self._search_parsimony())
        if self._guessed:
            slots = upload(guesses.seeded_slots(self._guessed, islands))
        else:
            slots = zeros((population,), state.SLOT)
        members = zeros((population + state.BINS,), state.INDIVIDUAL)
        shape = state.MAX_INSTRUCTIONS, 1 + len(problem.means) + state.TERM_COLUMNS
        job_bytes = state.WORKSPACE.itemsize + Batch.job_bytes(*shape)
        places = min(max(self._engine.room() // job_bytes, 1), population)
        self._batch = Batch.empty(self._engine, places, *shape)
        self._world = World(
            rules=upload(self._rows.rules),
            box=upload(self._box),
            probes=upload(problem.sample.X[:PROBES]),
            library=zeros((0, 1 + library.LONGEST), np.int64),
            workspaces=zeros((places,), state.WORKSPACE),
            status=upload(self._status),
            islands=upload(islands),
            slots=slots,
            individuals=members,
            claims=zeros((state.BINS + 1,), np.int64),
        )

    @property
    def default_generations(self) -> int:
        """Like every decision of the host, this takes effect only between two runs."""
        wanted = max(self._budget.generations(self._status[0]), self.generation)
        return wanted + -wanted % RUN

    @property
    def converged(self) -> bool:
        if self.generation % RUN:
            return False
        status = self._status[0]
        # The longer an exact model is, the likelier that a shorter one exists.
        nodes = max(status.nodes, self._proofs.size)
        is_settled = self.generation - status.improved >= 10 + nodes**2 // 4
        if not self._can_prove:
            return bool(status.exact and is_settled)
        return bool(self._proofs.law and (is_settled or not status.exact))

    @property
    def progress(self) -> Progress:
        return logged_progress(self._status[0], self.generation, 1)[0]

    @property
    def sample(self) -> Block:
        """Of the variables."""
        return self._rows.problem.sample

    @property
    def lacks_a_proof(self) -> bool:
        """Whether the fit is so close that a law seems within reach, but none is proved."""
        if not self._can_prove or self._proofs.law or self._settings.scores_classes:
            return False
        return self._may_miss_a_law and self.progress.error < self._budget.heuristics.close_error

    def models(self, variable: individuals.Variables = Column) -> list[Candidate]:
        """The archive's best of each size."""
        best = individuals.undominated(self._archived())
        return [individuals.candidate(each, self._rows.table_maker, variable) for each in best]

    def examine(self, formulas: Iterable[Node]) -> bool:
        """Whether one of these formulas of the variables can fit the sample exactly."""
        self._try_to_prove(formulas)
        is_proved = bool(self._proofs.law)
        if self.converged:
            self._check_all_rows()
        return is_proved

    def advance(self, most: int) -> list[Progress]:
        is_new_epoch = is_doubling(self.generation, FIRST_EPOCH)
        if is_new_epoch:
            self._start_epoch()
        elif not self._rows.is_loaded:
            self._load()
        count = min(most, RUN - self.generation % RUN, FIRST_EPOCH - self.generation % FIRST_EPOCH)
        engine, world = self._engine, self._world
        for made in range(count):
            self._run_jobs(len(world.slots), jobs.EVOLVE)
            engine.run(archiving.review, 1, world)
            engine.run(survival.survive, len(world.islands), world, int(is_new_epoch and not made))
        self._status = engine.download(world.status)
        self.generation += count
        if self._can_prove and not self._proofs.law and self.generation % RUN == 0:
            self._look_for_proof()
        if self.converged:
            self._check_all_rows()
        return logged_progress(self._status[0], self.generation, count)

    def archive(self) -> Archive:
        return self._archive(self._rows.problem.released())

    def archive_for_validation(self) -> Archive:
        return self._archive(self._rows.problem.on_sample(int(self._status[0].rows)))

    def snapshot(self) -> Snapshot:
        arrays = {name: self._engine.download(getattr(self._world, name)) for name in _EVOLVING}
        population, archive = np.split(arrays["individuals"], [len(self._world.slots)])
        lasting = {name: int(self._status[0][name]) for name in _COUNTERS} | {
            "proofs": asdict(self._proofs),
            "code": source_stamp(__name__),
            "columns": self._rows.problem.view.used.tolist(),
            "notable": self._rows.problem.notable.tolist(),
            "losses": len(self._rows.problem.losses),
            "population": individuals.to_json(population),
            "archive": individuals.to_json(archive),
        }
        return Snapshot(
            lasting, arrays | {"pilot": self._rows.pilot, "hints": self._rows.rules["hints"].copy()}
        )

    def restore(self, snapshot: Snapshot) -> None:
        lasting, arrays = snapshot
        self._rows.problem = self._rows.problem.noting(np.array(lasting["notable"], np.int64))
        self.generation = lasting["generation"]
        if lasting.get("losses", 1) > 1:
            self._admit_reserve_loss()
        self._rows.outdate()
        if lasting["code"] != source_stamp(__name__):
            self.adopt(lasting)
            return
        self._status = arrays["status"].astype(state.STATUS)
        self._proofs = Proofs(**deepcopy(lasting["proofs"]))
        self._rows.rules["hints"] = arrays["hints"]
        self._rows.pilot = arrays["pilot"].astype(state.INDIVIDUAL)
        self._upload(**{n: arrays[n].astype(getattr(self._world, n).dtype) for n in _EVOLVING})
        self._rows.reweigh()

    def _upload(self, **arrays: NDArray[Any]) -> None:
        uploaded = {name: self._engine.upload(array) for name, array in arrays.items()}
        self._world = self._world._replace(**uploaded)

    def adopt(self, lasting: dict[str, Any]) -> None:
        """Go on from the formulas of another release, or of a search on other rows."""
        members = individuals.from_json(lasting, len(self._world.slots), self._rows.table_maker)
        islands = self._engine.download(self._world.islands)
        # An island has one link, so members of any other make way.
        islands["link"], islands["improved"] = members["link"][islands["first"]], self.generation
        links = np.repeat(islands["link"], islands["last"] - islands["first"])
        members["alive"][: len(links)] &= members["link"][: len(links)] == links
        members["count"] *= members["alive"]
        for name in _COUNTERS:
            self._status[name] = lasting[name]
        self._status["rows"] = self._rows.count(lasting["rows"])
        self._upload(individuals=members, islands=islands)
        self._renew(True)
        archive = self._archived()
        if self._rows.problem.losses[0].needs_pilot and archive["alive"].any():
            errors = np.where(archive["alive"], archive["error"], UNFIT)
            self._rows.pilot = archive[[errors.argmin()]]
            self._renew(True)

    def _archived(self) -> NDArray[Any]:
        return self._engine.download(self._world.individuals[len(self._world.slots) :])

    def _archive(self, problem: Problem) -> Archive:
        reading = self._rows.table_maker, problem.view.written
        candidates = self.models(problem.view.written)
        if self._proofs.law:
            law = self._proofs.formula(problem.variables, problem.view.written)
            least = min(each.log_error for each in candidates)
            candidates.append(
                Candidate((), law, -1, len(problem.losses) - 1, False, least, 0, True)
            )
        guessed = self._settings.knowledge.guesses if candidates else ()
        candidates += (
            guesses.as_candidates(guessed, candidates, self._search_parsimony()) if guessed else []
        )
        problem = problem.in_users_columns(self._box)
        if problem.losses[0].needs_pilot:
            problem = reweighed(problem, individuals.as_it_stands(self._champion()[0], *reading))
        return Archive(problem, self._settings, candidates, self._parsimony(problem.row_count))

    def _run_jobs(self, count: int, remeasured: int) -> None:
        stages = jobs.prepare, self._batch, jobs.conclude
        self._backend.run_jobs(count, *stages, self._world, remeasured)

    def _parsimony(self, rows: int) -> float:
        return self._rows.parsimony(rows, float(self._status[0].redundancy))

    def _search_parsimony(self) -> float:
        return min(self._parsimony(int(self._status[0].rows)), evidence.DEAREST_NAT)

    def _champion(self) -> NDArray[Any]:
        place = int(self._status[0].champion)
        return self._engine.download(self._world.individuals[place : place + 1])

    def _start_epoch(self) -> None:
        """Take a larger sample, and reconsider its notable rows and weights, and size's price."""
        status, champion = self._status[0], self._champion()
        before = int(status.rows), len(self._rows.problem.notable), self._rows
        misses = self._misses(champion)
        status.redundancy = misses.redundancy()
        # No formula fits a step between classes, so its misses always have structure.
        may_tell = status.error < POOR_ERROR and not self._settings.scores_classes
        status.has_structure = may_tell and misses.have_structure()
        self._note(misses, self._rows.problem.held)
        # Under a poor fit, the relative loss would win by the target's skew alone.
        is_close = status.error < self._budget.heuristics.close_error
        if is_close and (reserve := self._rows.problem.reserve_loss) and misses.favour(reserve):
            self._admit_reserve_loss()
        self._set_hints(misses.hints(state.HINTS))
        if self._may_miss_a_law:
            self._list_formulas(sorted(misses.variables))
        if self._budget.wants_more_rows(status):
            status.rows = self._rows.count(2 * int(status.rows))
        is_new = before != (status.rows, len(self._rows.problem.notable), self._rows)
        if self._rows.problem.losses[0].needs_pilot:
            self._rows.pilot, is_new = champion, True
        self._renew(is_new)

    def _admit_reserve_loss(self) -> None:
        """Its links are open to each island that starts afresh."""
        if reserve := (problem := self._rows.problem).reserve_loss:
            both = problem.under(*problem.losses, reserve)
            self._rows = SearchedRows(both, self._settings, self._budget.heuristics, self._backend)
            self._set_hints([])

    def _set_hints(self, found: list[list[int]]) -> None:
        """A guess stays among them, since it may fit poorly until the rest is found."""
        hints = self._rows.rules[0].hints
        guessed = [own for terms in self._guessed for own in terms]
        hints.count = len(found := found + guessed[: state.GUESSED_TERMS])
        for k, own in enumerate(found):
            hints.lengths[k], hints.genes[k, : len(own)] = len(own), own

    @property
    def _may_miss_a_law(self) -> bool:
        status = self._status[0]
        return bool(status.exact or status.has_structure or status.redundancy > POLAR_REDUNDANCY)

    def _list_formulas(self, used: list[int]) -> None:
        """Of all variables if they are few, or else of those that the champion uses."""
        count, most = self._rows.problem.variables, int(self._budget.heuristics.library)
        if count > library.MOST_VARIABLES or not len(self._world.library):
            variables = used if count > library.MOST_VARIABLES else range(count)
            X = self._rows.problem.sample.X
            self._upload(library=library.enumerate_terms(X, variables, self._operators, most))

    def _look_for_proof(self) -> None:
        status, problem, proofs = self._status[0], self._rows.problem, self._proofs
        if status.exact:
            untried = proofs.untried(self._archived(), self._rows.table_maker)
            proofs.examine(untried, problem, self._box)
        is_due = self.generation in IMPLICIT_AT and self._may_miss_a_law
        is_due |= self.generation == IMPLICIT_AT[0] and problem.row_count < 100
        if is_due and not proofs.law:
            model = individuals.candidate(self._champion()[0], self._rows.table_maker, Column).whole
            X, Y, _ = problem.sample.pick(slice(ROWS))
            self._try_to_prove(implicit_laws(simplify(model), X, Y[:, 0]))

    def _try_to_prove(self, formulas: Iterable[Node]) -> None:
        allowed = (each for each in formulas if keeps_to(each, self._operators))
        self._proofs.examine(allowed, self._rows.problem, self._box)

    def _check_all_rows(self) -> None:
        """A law that fits the sample must fit every row, held ones too, or the search goes on."""
        before = len(self._rows.problem.notable)
        self._note(self._misses(self._champion()), NOWHERE)
        if len(self._rows.problem.notable) > before:
            self._status["exact"], self._status["improved"] = 0, self.generation
            self._proofs = Proofs()
            self._renew(True)

    def _misses(self, champion: NDArray[Any]) -> residuals.Misses:
        best = champion[0]
        loss, rows = self._rows.problem.losses[best.link // TRANSFORMS], int(self._status[0].rows)
        model = individuals.as_it_stands(best, self._rows.table_maker)
        error = float(best.error)
        if self._proofs.law:
            law = self._proofs.formula(self._rows.problem.variables)
            model, error = LinearModel((law,), np.array([[0.0], [1.0]])), min(error, 1e-9)
        return residuals.Misses.of(self._rows.problem, rows, model, loss, error)

    def _note(self, misses: residuals.Misses, barred: Places) -> None:
        if self._status[0].rows < self._rows.problem.row_count:
            self._rows.problem = misses.noting_worst(barred)

    def _renew(self, has_new_table: bool) -> None:
        self._upload(status=self._status)
        if has_new_table:
            self._rows.outdate()
        self._rows.reweigh()
        self._load()
        if has_new_table:
            members, slots = len(self._world.individuals), len(self._world.slots)
            for first in range(0, members, slots):
                self._run_jobs(min(slots, members - first), first)

    def _load(self) -> None:
        rows = self._rows
        rows.load(int(self._status[0].rows))
        rows.rules["parsimony"] = self._search_parsimony()
        self._upload(rules=rows.rules, probes=rows.problem.view(rows.problem.raw.probes(PROBES)).X)
