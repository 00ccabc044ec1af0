"""The published search with a scikit-learn style learner, which fits one individual at a time."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from madgp.backends.base import Backend
from madgp.data.rows import Block, Rows
from madgp.errors import MadgpError
from madgp.formulas.nodes import Node
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.search.base import UNFIT, Archive
from madgp.search.paper import stages
from madgp.search.paper.configurations import Configuration
from madgp.search.paper.cuml import is_cuml, to_device, to_host
from madgp.search.paper.evolution import Evolution
from madgp.search.paper.halving import Predictor
from madgp.search.paper.stages import OVERFLOWED
from madgp.search.paper.winner import linear_model
from madgp.search.settings import Settings
from madgp_golden.moments import GROUPS
from madgp_golden.program import Program

# A learner is linear if a formula gives its predictions to within this share of their deviation.
LINEAR_TOLERANCE = 1e-4


def check_learner(learner: Any) -> None:
    methods = ("fit", "predict", "get_params")
    if isinstance(learner, type) or not all(hasattr(learner, name) for name in methods):
        raise MadgpError(
            f"the learner must be 'cuml' or a regressor such as Ridge(), with "
            f"{', '.join(methods)}: {learner!r} is neither"
        )


@dataclass(frozen=True)
class FittedLearner:
    """The winner's terms, and the learner that was fitted on their float64 values."""

    terms: tuple[Node, ...]
    estimator: Any
    is_linear: bool

    def predict(self, X: Array) -> Array:
        """Rows × targets."""
        columns = np.nan_to_num(Tape(self.terms).columns(X)).clip(-OVERFLOWED, OVERFLOWED)
        return _predictions(self.estimator, columns.T)


def _usable(columns: Any) -> Any:
    """Which columns vary and never overflow. Like all that follows, it takes CuPy's arrays too."""
    lows, highs = columns.min(axis=1), columns.max(axis=1)
    return (lows > -OVERFLOWED) & (lows < highs) & (highs < OVERFLOWED)


def _predictions(estimator: Any, features: Array) -> Array:
    return np.asarray(to_host(estimator.predict(features)), np.float64).reshape(len(features), -1)


def _fit(learner: Any, features: Any, rows: Block) -> Any:
    y = rows.Y[:, 0] if rows.Y.shape[1] == 1 else rows.Y
    step = f"{learner.steps[-1][0]}__" if isinstance(learner, Pipeline) else ""
    weights = {} if rows.weights is None else {f"{step}sample_weight": rows.weights}
    estimator = clone(learner)
    estimator.fit(features, y, **weights)
    return estimator


def _unexplained(predicted: Any, rows: Block) -> float:
    """1 − R², averaged over the targets."""
    weights = 1.0 if rows.weights is None else (rows.weights / rows.weights.mean())[:, None]
    variances = (weights * (rows.Y - (weights * rows.Y).mean(axis=0)) ** 2).mean(axis=0)
    misses = (weights * (rows.Y - predicted.reshape(rows.Y.shape)) ** 2).mean(axis=0)
    share = float((misses / (variances + (variances == 0))).mean())
    return share if share < UNFIT else UNFIT


class OutsideEvolution(Evolution):
    def __init__(
        self,
        rows: Rows,
        settings: Settings,
        backend: Backend,
        configuration: Configuration,
        learner: Any,
    ) -> None:
        super().__init__(rows, settings, backend, configuration)
        self._learner, self._is_cuml = learner, is_cuml(learner)
        self._host_rows = self._learner_rows = rows.take(np.arange(len(rows)))
        if self._is_cuml:
            parts = (None if part is None else to_device(part) for part in self._host_rows[1:])
            self._learner_rows = Block(self._host_rows.X, *parts)  # type: ignore[arg-type]
        # The learner applies the weights, so the programs must not.
        self._rules["weighted"] = 0
        self._world = self._world._replace(rules=self._engine.upload(self._rules))

    def archive(self) -> Archive:
        """A learner that is not linear has no formula, so least squares stands in for it."""
        rows, terms = self._host_rows, self._best_terms()
        columns = Tape(terms).columns(rows.X)
        used = np.flatnonzero(_usable(columns)).tolist()
        kept, features = tuple(terms[k] for k in used), columns[used].T
        if not kept:
            return super().archive()
        estimator = _fit(self._learner, features, rows)
        predicted = _predictions(estimator, features)
        # Moving one term at a time reads the slopes off any linear learner, a pipeline too.
        centre, steps = features.mean(axis=0), features.std(axis=0)
        probed = _predictions(estimator, np.vstack([centre, centre + np.diag(steps)]))
        rises = probed[1:] - probed[0]
        rises[np.abs(rises) <= 4 * np.spacing(np.abs(probed[0]))] = 0.0
        slopes = rises / steps[:, None]
        misses = np.abs((features - centre) @ slopes + probed[0] - predicted)
        is_linear = bool((misses <= LINEAR_TOLERANCE * predicted.std(axis=0) + 1e-300).all())
        fitted = FittedLearner(kept, estimator, is_linear or not np.ptp(predicted))
        if not fitted.is_linear:
            return super().archive()._replace(learner=fitted)
        bases, error = probed[0] - centre @ slopes, self._held_out_error(features)
        return self._holding(linear_model(kept, slopes.T, bases, error), fitted)

    def predictor(self) -> Predictor:
        fitted: FittedLearner | None = self.archive().learner
        return fitted.predict if fitted else super().predictor()

    def _held_out_error(self, features: Array) -> float:
        rows = self._host_rows
        folds, predicted = np.arange(len(features)) % GROUPS, np.zeros_like(rows.Y)
        for held in (folds == fold for fold in np.unique(folds)):
            estimator = _fit(self._learner, features[~held], rows.pick(~held))
            predicted[held] = _predictions(estimator, features[held])
        return _unexplained(predicted, rows)

    def _make_children(self) -> None:
        engine, world, count = self._engine, self._world, self._configuration.population
        programs: list[Program] = []
        for first in range(0, count, len(self._batch.lengths)):
            batch = self._batch.head(count - first)
            engine.run(stages.breed, len(batch.lengths), first, batch, world)
            bred = batch._replace(
                code=engine.download(batch.code), lengths=engine.download(batch.lengths)
            )
            programs += [
                program[1 : -len(self._table_maker.means)] for _, program in bred.programs()
            ]
        scores, failures = engine.download(world.children.scores), []
        with warnings.catch_warnings(action="ignore"):
            for score, program in zip(scores, programs, strict=True):
                try:
                    score.error = self._error_of(program)
                except (ValueError, TypeError, ArithmeticError, RuntimeError) as failure:
                    if isinstance(failure, MadgpError):
                        raise
                    score.error = UNFIT
                    failures.append(failure)
        if failures and scores["error"].min() >= 1:
            raise MadgpError(
                f"the learner {self._learner!r} could fit no individual ({failures[0]}): "
                "check its parameters, or use another"
            ) from failures[0]
        children = world.children._replace(scores=engine.upload(scores))
        self._world = world._replace(children=children)

    def _error_of(self, program: Program) -> float:
        if not len(program):
            return 1.0
        if self._is_cuml:
            columns = to_device(self._backend.device_values(program))
        else:
            columns = self._backend.values(program).astype(np.float64)
        features, rows = columns[_usable(columns)].T, self._learner_rows
        if not features.shape[1]:
            return 1.0
        predicted = _fit(self._learner, features, rows).predict(features)
        return _unexplained(to_device(predicted) if self._is_cuml else predicted, rows)
