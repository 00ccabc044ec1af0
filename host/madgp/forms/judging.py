"""Prices fitted curves, and makes an archive of them that needs no more finishing."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from madgp.errors import MadgpError
from madgp.finishing.demands import check_any_left, is_met
from madgp.finishing.description import describe
from madgp.finishing.front import front_with
from madgp.finishing.polish import Polisher
from madgp.finishing.rewrites import factored, respelt
from madgp.forms.fitter import FINALLY, Fitted, Fitter
from madgp.formulas.algebra import printed_size, scaled, simplify
from madgp.formulas.curves import Curve, numbered
from madgp.formulas.nodes import Node
from madgp.formulas.polynomials import expanded
from madgp.numerics import portable
from madgp.search import costs
from madgp.search.base import Archive, Settled
from madgp.search.linear import LinearModel
from madgp.search.problem import Problem
from madgp.search.settings import Settings
from madgp.search.terms import evidence

DIMENSIONED = 5.0  # nats for a constant with a dimension: the units say that none is needed
UNNOTICED = 0.5  # in χ²: a quarter of what one nat costs
MOST_FINISHED, MOST_RESPELT = 8, 2


class Verdict(NamedTuple):
    score: float  # as in finishing, the lower the better
    size: int


class Judge:
    def __init__(self, problem: Problem, settings: Settings) -> None:
        self._problem, self._settings, self._knowledge = problem, settings, settings.knowledge
        self._evidence = problem.effective_rows + problem.spare_rows
        self._parsimony = evidence.parsimony(self._evidence, problem.row_count, 1.0, 1)

    def _model(self, formula: Node) -> LinearModel:
        model = LinearModel.of(simplify(formula))
        return model._replace(solution=model.numbers / self._problem.view.target_units)

    def __call__(self, fit: Fitted) -> Verdict:
        problem, curve, units = self._problem, fit.curve, self._knowledge.units
        if not fit.error < np.inf:
            return Verdict(math.inf, 1)
        size, nats, constants = describe(self._model(curve.filled(curve.typical.tolist())), problem)
        further = len(curve.values) - len(curve.names)
        nats += costs.NUMBER * further
        nats += DIMENSIONED * units.dimensioned(curve) if units else 0.0
        is_short = self._knowledge.template or size <= (self._settings.max_size or math.inf)
        if not is_short or not self._meets_demands(curve):
            return Verdict(math.inf, size)
        unused = max(1 - (constants + further) / self._evidence, 0.0)
        error = problem.noise(fit.loss).of_a_mean * problem.spare_rows
        error = (error + problem.effective_rows * fit.error) / self._evidence + problem.resolution
        score = unused * portable.log(error) + fit.loss.log_size(problem.sample)
        return Verdict(score + self._parsimony * nats, size)

    def _meets_demands(self, curve: Curve) -> bool:
        """In each group."""
        formulas = (simplify(curve.filled(own)) for own in curve.table.tolist())
        knowledge = self._knowledge
        return not knowledge.has_demands or all(
            is_met(f, knowledge, self._problem.rows_box) for f in formulas
        )

    def _respelt(self, fit: Fitted) -> Iterator[Fitted]:
        """With its constants snapped, and also multiplied out, as people write a law."""
        curve, polisher = fit.curve, Polisher(self._problem, fit.loss, self._parsimony)
        unit = float(self._problem.view.target_units[0])
        plain = simplify(curve.formula())
        opened = expanded(plain) or plain
        forms = [plain, opened, factored(opened)]
        shortest = min(forms, key=printed_size)
        while (other := min([shortest, *respelt(shortest)], key=printed_size)) != shortest:
            shortest = other
        for form in dict.fromkeys([*forms, shortest]):
            if polished := polisher.finish(scaled(form, 1.0, unit)):
                own = Curve.of(scaled(polished.model, unit), curve.width, numbered(()))
                yield Fitted(own, fit.loss, polished.error)

    def _finished(self, fit: Fitted, promise: float) -> tuple[Verdict, Fitted]:
        """At its very minimum a curve may break a demand that it kept on the way there."""
        final = Fitter(self._problem, fit.loss).fit(fit.curve, self._problem.rows, promise)
        verdict = self(final)
        return (verdict, final) if verdict.score < math.inf else (self(fit), fit)

    def archive(self, fits: Sequence[Fitted]) -> Archive:
        """Of the best ones, each at its minimum on all rows."""
        problem, knowledge = self._problem, self._knowledge
        if not any(fit.error < np.inf for fit in fits):
            raise MadgpError(
                "the template has no finite value on these rows, for any constants that were "
                "tried: check its logarithms, roots and exponents"
            )
        verdicts = list(map(self, fits))
        best = min(range(len(fits)), key=lambda k: verdicts[k].score)
        alike = [k for k, fit in enumerate(fits) if fit.loss.name == fits[best].loss.name]
        alike.sort(key=lambda k: verdicts[k].score)
        chosen = [fits[k] for k in alike[:MOST_FINISHED]]
        if not knowledge.template and not knowledge.groups:
            chosen += [other for fit in chosen[:MOST_RESPELT] for other in self._respelt(fit)]
        # Where rows are many, only the winner is worth the steps that no ranking could notice.
        is_large = len(problem.rows) > len(problem.sample.X)
        promise = UNNOTICED / len(problem.rows) if is_large else FINALLY
        finished = (self._finished(fit, promise) for fit in chosen)
        kept = sorted(
            (pair for pair in finished if pair[0].score < math.inf), key=lambda p: p[0].score
        )
        check_any_left(kept, knowledge)
        if is_large:
            kept[0] = self._finished(kept[0][1], FINALLY)
        loss = kept[0][1].loss
        models = [
            self._model(fit.curve.formula())._replace(
                size=verdict.size, error=problem.noise(loss).added_to(fit.error), is_polished=True
            )
            for verdict, fit in kept
        ]
        places = front_with(0, models, problem.resolution)
        # Without a template or groups, a curve's constants are just its formula's numbers.
        curves = (
            [kept[k][1].curve for k in places] if knowledge.template or knowledge.groups else []
        )
        settled = Settled([models[k] for k in places], places.index(0), loss, curves)
        return Archive(problem, self._settings, settled=settled)
