"""Fits a template that has no part to find. A generation is a round of random starts."""

import math

import numpy as np

from madgp.data.rows import Rows
from madgp.data.sampling import Split
from madgp.forms.fitter import Fitted, Fitter
from madgp.forms.judging import Judge
from madgp.forms.starts import SAME_MINIMUM, STEPS
from madgp.formulas.algebra import printed_size, simplify
from madgp.formulas.curves import Curve
from madgp.numerics.arrays import Array
from madgp.search.base import UNFIT, Archive, Progress, Search, Snapshot
from madgp.search.problem import Problem
from madgp.search.settings import Settings

MOST_ROUNDS = 60
PATIENCE = 2.0  # rounds without a better minimum, for each constant
GROUP_ROUNDS = 2


def in_users_columns(problem: Problem) -> Problem:
    return problem.in_users_columns(problem.box)


class CurveSearch(Search):
    def __init__(self, rows: Rows, settings: Settings, split: Split | None = None) -> None:
        self._whole, self._settings, knowledge = (
            Problem(rows, settings, split),
            settings,
            settings.knowledge,
        )
        self._problem, template = in_users_columns(self._whole), knowledge.template
        assert template
        count, width = len(template.names), len(knowledge.columns)
        self._curve = Curve(template.form, width, template.names, np.ones(count), knowledge.groups)
        self._is_started = bool(knowledge.starts)
        known = np.array(knowledge.starts).reshape(int(self._is_started), count)
        self._minima = [known for _ in self._problem.losses]  # under each loss, the least first
        self._errors = [UNFIT for _ in self._problem.losses]
        self.generation = self._improved = 0

    @property
    def default_generations(self) -> int:
        return math.ceil(MOST_ROUNDS * self._settings.effort)

    @property
    def converged(self) -> bool:
        patience = (
            0 if self._is_started else PATIENCE * len(self._curve.names) * self._settings.effort
        )
        is_exact = min(self._errors) < self._problem.resolution
        return self.generation > 0 and (is_exact or self.generation - self._improved >= patience)

    def advance(self, most: int) -> list[Progress]:
        self.generation += 1
        for k, loss in enumerate(self._problem.losses):
            fitter, known = Fitter(self._problem, loss), self._minima[k]
            fitter = fitter.following(self._at(known[0])) if len(known) else fitter
            starts = fitter.starts(self._curve)
            assert starts
            if self._is_started:
                self._minima[k] = starts.descend(known, 2 * STEPS)[0]
            else:
                guests = [other[:1] for other in self._minima if other is not known]
                key = self._settings.seed + 8 * (2 * self.generation + k)
                self._minima[k] = starts.improve(np.vstack([known, *guests]), key)[0]
            error = min(fitter.fit(self._at(self._minima[k][0])).error, UNFIT)
            if error < self._errors[k] * (1 - 10 * SAME_MINIMUM):
                self._errors[k], self._improved = error, self.generation
        size = printed_size(simplify(self._curve.form))
        return [Progress(self.generation, self._errors[0], size, 0)]

    def archive(self) -> Archive:
        return self._archive(in_users_columns(self._whole.released()))

    def archive_for_validation(self) -> Archive:
        return self._archive(in_users_columns(self._whole.on_sample()))

    def snapshot(self) -> Snapshot:
        counters = {"generation": self.generation, "improved": self._improved}
        minima = [sets.tolist() for sets in self._minima]
        return Snapshot(counters | {"minima": minima, "errors": list(self._errors)}, {})

    def restore(self, snapshot: Snapshot) -> None:
        lasting = snapshot.lasting
        self.generation, self._improved = lasting["generation"], lasting["improved"]
        self._minima, self._errors = list(map(np.array, lasting["minima"])), list(lasting["errors"])

    def _at(self, values: Array) -> Curve:
        return self._curve.with_table(values[None], frozenset())

    def _archive(self, problem: Problem) -> Archive:
        """A lesser minimum counts only if the best one breaks a demand."""
        fits: list[Fitted] = []
        tried = None if self._settings.knowledge.has_demands else 1
        for loss, minima in zip(problem.losses, self._minima, strict=True):
            rounds = 0 if self._is_started else GROUP_ROUNDS
            fits += [
                Fitter(problem, loss).fit_groups(self._at(own), rounds) for own in minima[:tried]
            ]
        archive = Judge(problem, self._settings).archive(fits)
        settled = archive.settled
        assert settled
        best = slice(settled.best, settled.best + 1)
        return archive._replace(
            settled=settled._replace(
                models=settled.models[best], best=0, curves=settled.curves[best]
            )
        )
