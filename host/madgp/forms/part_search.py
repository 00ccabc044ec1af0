"""Finds a template's parts, in rounds of the default search on one part's arguments alone.

After a round its formulas go into the template, all constants are fitted together, and the best
curve says what the next round should match. Groups and units give templates of their own.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from madgp.backends.base import Backend
from madgp.data.rows import Rows
from madgp.data.sampling import Split
from madgp.finishing.front import front_of
from madgp.finishing.writing import written_out
from madgp.forms.assembly import Assembly
from madgp.forms.curve_search import in_users_columns
from madgp.forms.dimensions import dimensionless_template
from madgp.forms.fitter import Fitted, Fitter
from madgp.forms.judging import Judge
from madgp.formulas.algebra import add, scaled, simplify
from madgp.formulas.nodes import Column, Node, columns_of, map_columns
from madgp.formulas.parsing import parse
from madgp.formulas.printing import Dialect, float_number
from madgp.search.base import UNFIT, Archive, Progress, Search, Snapshot
from madgp.search.knowledge import FIRST_PART, Knowledge, Template
from madgp.search.problem import Problem
from madgp.search.settings import Settings
from madgp.search.terms.search import TermsSearch

ROUND = 160  # generations: enough for two epochs and an implicit fit
FEWEST_TURNS = 3  # of each part, unless a law is found
TRIED = 6  # formulas of a round's front
FEWEST_GROUP_ROWS = 6  # for a round on one group alone
PILOT_ROUNDS = 4  # of random starts
KEPT = 24


class _Found(NamedTuple):
    """Its fields are JSON values."""

    score: float
    size: int
    template: int
    parts: list[str]  # in the arguments x0, x1 and so on
    loss: int
    error: float
    table: list[list[float]]
    varying: list[int]


def _names(arguments: tuple[Node, ...]) -> list[str]:
    return [f"x{k}" for k in range(len(arguments))]


def _templates(knowledge: Knowledge, problem: Problem) -> list[Template]:
    if knowledge.template:
        return [knowledge.template]
    columns = [j for j in range(len(knowledge.columns)) if j not in knowledge.groups]
    free = Template(Column(FIRST_PART), (), (tuple(map(Column, columns)),))
    bound = knowledge.units and dimensionless_template(knowledge.units, columns, problem.sample.X)
    return [bound, free] if bound else [free]


class PartSearch(Search):
    def __init__(
        self, rows: Rows, settings: Settings, backend: Backend, split: Split | None = None
    ) -> None:
        self._whole, self._settings, self._backend = (
            Problem(rows, settings, split),
            settings,
            backend,
        )
        self._problem, self._knowledge = in_users_columns(self._whole), settings.knowledge
        self._judge = Judge(self._problem, settings)
        self._templates = _templates(self._knowledge, self._problem)
        self._tasks = [
            (t, part)
            for t, own in enumerate(self._templates)
            for part in range(len(own.parts))
            if own.parts[part]
        ]
        self._found: list[_Found] = []
        self._populations: dict[str, Any] = {}  # of each task, as its last round left them
        self._inner: TermsSearch | None = None
        self.generation = self._round = self._operations = self._wanted = 0

    @property
    def default_generations(self) -> int:
        fewest = FEWEST_TURNS * ROUND * len(self._tasks) * (2 if self._knowledge.groups else 1)
        return max(self._wanted, fewest, self.generation + (self._inner is not None), 1)

    @property
    def converged(self) -> bool:
        if self._inner or not self._found:
            return False
        return not self._tasks or self._found[0].error < 100 * self._problem.resolution

    def advance(self, most: int) -> list[Progress]:
        self._found = self._found or self._pilots()
        if not self._inner and self._tasks:
            self._inner = self._open_round()
        inner, first = self._inner, self.generation + 1
        made = (
            inner.advance(min(most, ROUND - inner.generation))
            if inner
            else [Progress(0, 0.0, 0, 0)]
        )
        totals = [self._operations + progress.operations for progress in made]
        history = [self._progress(*each) for each in enumerate(totals, first)]
        self.generation += len(made)
        if inner and (inner.converged or inner.generation == ROUND):
            self._found, self._operations = self._with_round(), totals[-1]
            self._populations[str(self._round % len(self._tasks))] = inner.snapshot().lasting
            self._wanted = max(self._wanted, inner.default_generations)
            self._inner, history[-1] = None, self._progress(self.generation, totals[-1])
        self._round += self._inner is None
        return history

    def archive(self) -> Archive:
        return self._archive(self._whole.released())

    def archive_for_validation(self) -> Archive:
        return self._archive(self._whole.on_sample())

    def snapshot(self) -> Snapshot:
        inner, arrays = self._inner.snapshot() if self._inner else (None, {})
        counters = self.generation, self._round, self._operations, self._wanted
        lasting = {"counters": counters, "found": list(self._found), "inner": inner}
        return Snapshot(lasting | {"populations": dict(self._populations)}, arrays)

    def restore(self, snapshot: Snapshot) -> None:
        lasting, arrays = snapshot
        self.generation, self._round, self._operations, self._wanted = lasting["counters"]
        self._found = [_Found(*each) for each in lasting["found"]]
        self._populations = dict(lasting["populations"])
        self._inner = self._open_round() if lasting["inner"] else None
        if self._inner:
            self._inner.restore(Snapshot(lasting["inner"], arrays))

    def _progress(self, generation: int, operations: int) -> Progress:
        return Progress(generation, self._found[0].error, self._found[0].size, operations)

    def _archive(self, whole: Problem) -> Archive:
        problem, found = in_users_columns(whole), self._with_round() if self._inner else self._found
        fits = [Fitter(problem, problem.losses[f.loss]).fit(self._assembly(f).curve) for f in found]
        return Judge(problem, self._settings).archive(fits)

    def _assemble(self, t: int, parts: list[str], named: Any) -> Assembly:
        template, knowledge = self._templates[t], self._knowledge
        pairs = zip(parts, map(_names, template.parts), strict=True)
        formulas = [simplify(parse(text, names, knowledge.functions)) for text, names in pairs]
        # A number that looks simple in one group, or in one choice of units, is so by luck.
        frees_simple = bool(knowledge.groups or (knowledge.units and t == len(self._templates) - 1))
        return Assembly.of(template, formulas, np.array(named), knowledge, frees_simple)

    def _assembly(self, found: _Found) -> Assembly:
        named = found.table[0][: len(self._templates[found.template].names)]
        assembly = self._assemble(found.template, found.parts, named)
        return assembly.at(
            assembly.curve.with_table(np.array(found.table), frozenset(found.varying))
        )

    def _noted(self, t: int, parts: list[str], loss: int, fit: Fitted) -> _Found:
        (score, size), curve = self._judge(fit), fit.curve
        table, error = np.nan_to_num(curve.table).tolist(), min(fit.error, UNFIT)
        return _Found(min(score, UNFIT), size, t, parts, loss, error, table, sorted(curve.varying))

    def _pilots(self) -> list[_Found]:
        """Each template with constants for its parts, and with lines."""
        found = []
        for t, template in enumerate(self._templates):
            lines = [
                add(1.0137, *(scaled(Column(k), 1.2137 + k / 97) for k in range(min(len(own), 4))))
                for own in template.parts
            ]
            for formulas in ([1.0137] * len(lines), lines)[: 1 + bool(self._knowledge.template)]:
                parts = list(map(self._text, formulas, template.parts))
                curve = self._assemble(t, parts, np.ones(len(template.names))).curve
                for k, loss in enumerate(self._problem.losses):
                    starts, sets = (
                        (fitter := Fitter(self._problem, loss)).starts(curve),
                        curve.values[None],
                    )
                    for turn in range(PILOT_ROUNDS if starts and template.names else 1):
                        sets = (
                            starts.improve(sets, self._settings.seed + 8 * turn)[0]
                            if starts
                            else sets
                        )
                    found.append(
                        self._noted(t, parts, k, fitter.fit_groups(replace(curve, values=sets[0])))
                    )
        return _ranked(found)

    def _text(self, formula: Node, arguments: tuple[Node, ...]) -> str:
        return Dialect(_names(arguments), float_number, {}, "pow").write(simplify(formula))

    def _task(self) -> tuple[_Found, int]:
        t, part = self._tasks[self._round % len(self._tasks)]
        return next(each for each in self._found if each.template == t), part

    def _open_round(self) -> TermsSearch | None:
        """With groups, every other turn is on one of the largest alone. None if no row can tell."""
        (pilot, part), problem = self._task(), self._problem
        assembly, block = self._assembly(pilot), problem.sample
        turn, groups = self._round // len(self._tasks), assembly.curve.group_of(block.X)
        counts = np.bincount(groups)
        group = np.argsort(-counts, kind="stable")[turn // 2 % len(counts)]
        is_pooled = turn % 2 == 1 or counts[group] < FEWEST_GROUP_ROWS or not self._knowledge.groups
        loss = Fitter(problem, problem.losses[self._found[0].loss]).following(assembly.curve).loss
        own = block if is_pooled else block.pick(groups == group)
        rows, name = assembly.wanted(
            part, own, float(problem.view.target_units[0]), loss, is_pooled
        )
        if len(rows) < 2:
            return None
        known = self._knowledge_of(assembly.template.parts[part], assembly.template)
        seed = (self._settings.seed + self._round) % 2**63
        settings = replace(self._settings, seed=seed, loss=name, knowledge=known)
        search = TermsSearch(rows, settings, self._backend)
        if earlier := self._populations.get(str(self._round % len(self._tasks))):
            search.adopt(earlier | {"generation": 0, "improved": 0, "operations": 0})
        return search

    def _knowledge_of(self, arguments: tuple[Node, ...], template: Template) -> Knowledge:
        """What carries over to a part: guesses in its arguments, and demands that fall to it."""
        places = {x.position: k for k, x in enumerate(arguments) if isinstance(x, Column)}
        given = self._knowledge
        guesses = (guess for guess in given.guesses if columns_of([guess]) <= places.keys())
        known = Knowledge(
            tuple(_names(arguments)),
            guesses=tuple(map_columns(g, lambda c: Column(places[c.position])) for g in guesses),
        )
        others = (x for own in template.parts if own is not arguments for x in own)
        met = columns_of([template.form, *others])
        unmet = (own for own in given.required if not met.intersection(own))
        required = (tuple(places[j] for j in own if j in places) for own in unmet)
        is_whole = template.form == Column(FIRST_PART)
        directions = tuple(
            (places[j], sign) for j, sign in given.directions if j in places and is_whole
        )
        return replace(known, required=tuple(filter(None, required)), directions=directions)

    def _with_round(self) -> list[_Found]:
        """What is found, with the formulas of the round so far."""
        assert self._inner
        (pilot, part), found = self._task(), list(self._found)
        front, assembly = front_of(self._inner.archive()), self._assembly(pilot)
        template, typical = assembly.template, assembly.curve.typical
        others = self._refitted_parts(pilot, typical)
        for k in sorted(range(len(front.models)), key=lambda k: abs(k - front.best))[:TRIED]:
            model = front.models[k]
            formula = model.formula(model.numbers[:, 0] * front.problem.view.target_units[0])
            formula = written_out(formula, front.problem.sample.X)
            parts = [*others[:part], self._text(formula, template.parts[part]), *others[part + 1 :]]
            curve = self._assemble(pilot.template, parts, typical[: len(template.names)]).curve
            for place, loss in enumerate(self._problem.losses):
                fit = Fitter(self._problem, loss).fit_groups(curve)
                found.append(self._noted(pilot.template, parts, place, fit))
        return _ranked(found)

    def _refitted_parts(self, found: _Found, values: Any) -> list[str]:
        assembly = self._assembly(found)
        pairs = zip(assembly.parts(values), assembly.template.parts, strict=True)
        return [self._text(*pair) for pair in pairs]


def _ranked(found: list[_Found]) -> list[_Found]:
    """The best of each size, loss and template, the best first. No template is left out."""
    ordered = sorted(found, key=lambda each: (each.score, each.error))
    best = list({(f.size, f.loss, f.template): f for f in reversed(ordered)}.values())
    best.sort(key=lambda each: (each.score, each.error))
    firsts = {each.template: each for each in reversed(best)}.values()
    return [each for k, each in enumerate(best) if k < KEPT or each in firsts]
