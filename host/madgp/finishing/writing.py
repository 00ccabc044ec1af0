"""Writes a front's models out, as formulas and as programs. Every back end gives the same."""

from dataclasses import replace
from functools import cache, partial
from itertools import starmap, zip_longest

import numpy as np

from madgp.backends.core import Core
from madgp.data.sampling import sample_order
from madgp.finishing.demands import is_met
from madgp.finishing.formula import Finished
from madgp.finishing.front import Front, front_with
from madgp.finishing.rounding import FLOAT64_NOISE, shortened, without_dust
from madgp.finishing.uncertainty import Estimate
from madgp.formulas.algebra import simplify, term
from madgp.formulas.assembler import lowered
from madgp.formulas.curves import Curve, numbered
from madgp.formulas.nodes import (
    Column,
    Function,
    Node,
    Product,
    call,
    rewrite,
    values,
    with_children,
)
from madgp.formulas.operators import OPERATORS
from madgp.formulas.parsing import applied
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.search.linear import LinearModel
from madgp.search.losses import NEGLIGIBLE_ERROR, RelativeLoss
from madgp.search.refit import Columns, Refitter
from madgp_golden.recipe import PrimitiveSet

SAMPLE_ROWS = 4096
CURVE_NOISE = 1e-5  # a named form keeps five more digits, so that it stays at its minimum
_SAMPLE_CELLS = 2**22
_ROUNDING_ROWS = 512
_MIXED_ROWS = 2048
_FEATURE_SHARE = 1e-6  # of its range, by which a feature may move for the sake of fewer digits


def spans(columns: Array) -> tuple[Array, Array]:
    """A value of each column, and a power of two about its reach from there."""
    with np.errstate(all="ignore"):
        ordered = np.nan_to_num(np.sort(columns, axis=1))
        centres = ordered[:, ordered.shape[1] // 2]
        reach = np.nan_to_num(np.maximum(ordered[:, -1] - centres, centres - ordered[:, 0]))
    return centres, np.ldexp(0.5, np.frexp(reach)[1])


def bare(model: LinearModel) -> LinearModel:
    """With its terms as features, which need no coefficient."""
    terms = (term(each.factors) if isinstance(each, Product) else each for each in model.terms)
    return model._replace(terms=tuple(terms), solution=None)


def _with_rules(node: Node, X: Array) -> tuple[Node, Array]:
    """A lowered formula with each rule for special values that the rows rely on, and its values."""
    if not isinstance(node, Function):
        return node, values([node], X)[:, 0]
    args, columns = zip(*(_with_rules(arg, X) for arg in node.args), strict=True)
    operator, inputs = OPERATORS[node.name], np.array(columns).T
    (found,) = Tape([call(operator.name, *map(Column, range(len(args))))]).columns(inputs)
    with np.errstate(all="ignore"):
        true = operator.function(*columns)
        # A true value may be finite and still not the rule's, as for (−2)**2.
        is_plain = np.isfinite(true).all() and np.allclose(true, found, rtol=1e-9, atol=1e-15)
    is_special = operator.ruled and not is_plain
    node = applied(operator.ruled, args) if is_special else Function(node.name, args)
    return call("saturate", node) if np.abs(found).max() > 1e304 else node, np.nan_to_num(found)


def _folded(formula: Node, X: Array) -> Node:
    """With the magnitude under each root that one of these rows would make negative."""

    def fold(base: Node, power: float) -> Node:
        is_negative = power % 1 == 0.5 and Tape([base]).columns(X).min() < 0
        return call("abs", base) if is_negative else base

    def rule(node: Node) -> Node:
        return (
            with_children(node, starmap(fold, node.factors)) if isinstance(node, Product) else node
        )

    return rewrite(formula, rule)


def written_out(formula: Node, X: Array) -> Node:
    """The normal form, with each rule for special values that these rows rely on."""
    box = np.array([X.min(axis=0), X.max(axis=0)])
    if Tape([formula]).is_safe(box) and np.isfinite(values([formula], X)).all():
        return simplify(formula)
    return simplify(_with_rules(lowered(formula), X)[0])


class Writer:
    def __init__(
        self, front: Front, primitives: str | PrimitiveSet | None, has_estimates: bool = True
    ) -> None:
        """With `primitives`, the models will predict with those."""
        self.front, self.problem, self._primitives = front, front.problem, primitives
        self._has_estimates = has_estimates
        count = min(SAMPLE_ROWS, max(_SAMPLE_CELLS // self.problem.box.shape[1], 256))
        self.sample = self.problem.raw.first(count)
        self.box = np.array([self.sample.X.min(axis=0), self.sample.X.max(axis=0)])
        self._written = cache(partial(written_out, X=self.sample.X))
        # Fresh rows may combine their cells anew, and only an exact law can rule that out.
        X = self.sample.X[np.arange(_MIXED_ROWS) % len(self.sample.X)]
        mixed = np.array([x[sample_order(len(x), len(x), j)] for j, x in enumerate(X.T)]).T
        self._folded = cache(partial(_folded, X=np.ascontiguousarray(mixed)))

    def _terms(self, model: LinearModel) -> list[Node]:
        is_exact = model.error < NEGLIGIBLE_ERROR
        return [self._written(term if is_exact else self._folded(term)) for term in model.terms]

    def as_deployed(self, terms: list[Node]) -> Columns:
        if self._primitives is None:
            return Tape(terms).columns
        core = Core.of(terms, None, self.problem.conditioning)
        return partial(core.columns, primitives=self._primitives)

    def regressions(self) -> tuple[list[Finished], int]:
        """The front, and the chosen model's place in it."""
        models, best = self.front.models, self.front.best
        # A refit could take a formula out of its form, or break a demand.
        knowledge = self.front.knowledge
        if self._primitives is not None and not (knowledge.has_form or knowledge.has_demands):
            models = self._refitted_on_primitives(models)
            places = front_with(best, models)
            models, best = [models[i] for i in places], places.index(best)
        return list(starmap(self._regression, zip_longest(models, self.front.curves))), best

    def features(self, model: LinearModel) -> Finished:
        """With the model's terms as its outputs."""
        terms, X = bare(model).terms, self.sample.X[:_ROUNDING_ROWS]
        formulas = self._terms(bare(model))
        centres, spreads = spans(values(formulas, X).T)
        noises = np.outer(_FEATURE_SHARE * spreads, np.ones(len(X)))
        return Finished(
            formulas=tuple(
                shortened(f, X, noise, 1) for f, noise in zip(formulas, noises, strict=True)
            ),
            core=Core.of(terms, None, self.problem.conditioning),
            size=model.size,
            error=model.error,
            defaults=centres,
        )

    def _regression(self, model: LinearModel, curve: Curve | None) -> Finished:
        X, Y, _ = block = self.sample.pick(slice(_ROUNDING_ROWS))
        solution, terms = (
            model.numbers * self.problem.view.target_units,
            list(model.terms) if curve else self._terms(model),
        )
        written = model._replace(terms=tuple(terms))
        formulas, knowledge = [], self.front.knowledge
        for numbers, y in zip(solution.T, Y.T, strict=True):
            whole = written.formula(numbers)
            formula = whole if curve else without_dust(whole, X, y)
            # How large each row's noise is, beside the others'.
            sizes = np.sqrt(block.row_weights.max() / block.row_weights)
            sizes *= np.abs(y) if isinstance(self.front.loss, RelativeLoss) else 1.0
            with np.errstate(all="ignore"):
                typical = np.median(np.nan_to_num(np.abs(values([formula], X)[:, 0] - y) / sizes))
            noise = typical * sizes + FLOAT64_NOISE * np.abs(y) * (np.ptp(y) > 0)
            short = shortened(
                formula, X, noise * (CURVE_NOISE if curve else 1), len(self.problem.rows)
            )
            is_kept = not knowledge.has_demands or is_met(short, knowledge, self.problem.rows_box)
            formulas.append(short if is_kept else whole)
        return Finished(
            formulas=tuple(formulas),
            core=Core.of(model.terms, solution, self.problem.conditioning),
            size=model.size,
            error=model.error,
            defaults=spans(self.sample.Y.T)[0],
            estimates=self._estimates(formulas, curve) if self._has_estimates else (),
        )

    def _estimates(self, formulas: list[Node], curve: Curve | None) -> tuple[Estimate, ...]:
        knowledge, width = self.front.knowledge, self.box.shape[1]
        names, estimates = numbered(knowledge.columns), []
        for target, formula in enumerate(formulas):
            own = curve or Curve.of(formula, width, names)
            estimate = Estimate.of(own, self.problem, self.front.loss, target)
            units = knowledge.units.of_constants(own) if knowledge.units else ()
            estimates.append(replace(estimate, units=units))
        return tuple(estimates)

    def _feels_the_primitives(self, model: LinearModel) -> bool:
        assert self._primitives
        X, Y, _ = self.problem.sample.pick(slice(_ROUNDING_ROWS))
        core = Core.of(model.terms, model.numbers, self.problem.conditioning)
        with np.errstate(all="ignore"):
            moves = (core.columns(X, self._primitives) - model.values(X)).T
            moves /= Y if isinstance(self.front.loss, RelativeLoss) else spans(Y.T)[1]
            return not np.square(moves).max() <= 1e-9 + 1e-6 * model.error

    def _refitted_on_primitives(self, models: list[LinearModel]) -> list[LinearModel]:
        """Accurate primitives change nothing that matters, and then simple constants stay."""
        moved = {
            # A term that a target has dropped stays out.
            k: model._replace(
                is_polished=False, prices=np.where(model.numbers[1:] == 0, 1e100, 0.0)
            )
            for k, model in enumerate(models)
            if model.terms and self._feels_the_primitives(model)
        }
        problem, loss, models = self.problem, self.front.loss, list(models)
        fits = Refitter(problem, loss)(list(moved.values()), self.as_deployed) if moved else []
        for k, fit in zip(moved, fits, strict=True):
            if fit.error < np.inf:
                models[k] = fit._replace(error=problem.noise(loss).added_to(fit.error))
        return models
