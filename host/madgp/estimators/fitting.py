"""One fit from end to end: screen the rows, merge replicates, search, finish and validate."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from madgp.backends import open_backend
from madgp.backends.base import Backend
from madgp.columns import listed
from madgp.errors import MadgpError
from madgp.estimators import screening, validation
from madgp.estimators.checkpoint import RunState, identify
from madgp.estimators.classes import classifiers
from madgp.estimators.data import Data
from madgp.estimators.finishing import Finisher
from madgp.estimators.parameters import Parameters
from madgp.estimators.running import Clock, HurriedRows, Report, Stop, run
from madgp.estimators.validation import Fold, Judge, Predictor, Validation
from madgp.expression import Array
from madgp.models.model import Context, Model
from madgp.portable import variance_of
from madgp.primitives import EXACT, find_primitives, fingerprint_of
from madgp.rows import BLOCK_ROWS, NOWHERE, ArrayRows, Block, Mask, Rows, rows_where
from madgp.search.base import Outcome, Progress, Search
from madgp.search.problem import Problem, draw_sample
from madgp.search.replicates import MergedRows, merged
from madgp.search.sampling import NOTED_AT_ONCE, Split

Finish = Callable[[Finisher, Data], tuple[list[Model], int]]

TRIAL_GENERATIONS = 120  # of a search that judges suspect rows
# A fold's search is a fifth as long as the fit's own, within these limits.
FEWEST_FOLD_GENERATIONS, MOST_FOLD_GENERATIONS = 30, 500
EXACT_ERROR = 1e-10
HURRIED_SECONDS = 1.0  # for validation, after Ctrl-C


def _fold_generations(done: int) -> int:
    return min(max(done // validation.FOLDS, FEWEST_FOLD_GENERATIONS), MOST_FOLD_GENERATIONS, done)


def _finite_values(model: Model, X: Array) -> Array:
    values = model.values(X)
    return values if np.isfinite(values).all() else model.clamped(X, values)


def _has_no_value(model: Model, block: Block) -> Mask:
    return np.asarray(~np.isfinite(model.values(block.X)).all(axis=1))


class Fit:
    """Call `search`, `finish` and `validate`, in that order."""

    stop: Stop
    state: RunState

    def __init__(
        self,
        parameters: Parameters,
        data: Data,
        seed: int,
        clock: Clock,
        earlier: RunState | None,
        remedy: str,
    ) -> None:
        """`remedy` is for an `earlier` run that does not match."""
        self._parameters, self._data, self._clock, self._earlier = parameters, data, clock, earlier
        self._has_classes, self._settings = data.classes is not None, parameters._settings(seed)
        if self._has_classes:
            if parameters.loss not in ("auto", "squared"):
                raise MadgpError(f"the {parameters.loss} loss is for quantities, not for classes")
            self._settings = replace(self._settings, loss="squared")
        labels = () if data.classes is None else tuple(data.classes.tolist())
        self._context = Context(
            data.layout.columns, np.zeros(0), parameters.deploy, parameters.primitives, labels
        )
        self._rows = data.rows()
        self._identity = self._identify()
        if earlier:
            earlier.check(self._identity, parameters.generations, remedy)
        self.progress: list[Progress] = list(earlier.history) if earlier else []
        self.notes: list[str] = []
        self.checkpoint_error: OSError | None = None
        self.set_aside = self._held = NOWHERE
        self._may_hold_out = earlier.may_hold_out if earlier else True
        self._folds = dict(earlier.folds) if earlier else {}
        self._telling_rows = len(self._rows)
        self._before_release: Outcome | None = None
        self._sample = draw_sample(self._rows, self._settings)
        if parameters.search != "paper":  # which takes the rows as they are
            self._prepare_rows()
        if type(self._rows) is ArrayRows:
            self._rows = HurriedRows(self._rows)

    def search(self, report: Report | None) -> Outcome:
        parameters, rows, clock = self._parameters, self._rows, self._clock
        with parameters._open_backend(rows) as backend:
            search = parameters._open_search(
                rows, self._settings, backend, Split(self._sample, self._held)
            )
            if self._earlier:
                search.restore(self._earlier.snapshot)
            keep = partial(self._keep_state, search)
            must_stop = partial(self._must_stop, search, time.monotonic(), search.generation)
            save = keep if parameters.checkpoint is not None else None
            self.stop = run(search, self.progress, parameters.generations, must_stop, report, save)
            clock.has_model = True
            if save or parameters.warm_start:
                keep()
            if self.stop == "interrupt":
                done = f"{search.generation} generations"
                self.notes.append(f"interrupted after {done}: keeping the best so far")
                if isinstance(rows, HurriedRows):
                    rows.is_hurried = True
            if len(self._held) and parameters.validate:
                self._before_release = search.outcome_for_validation()
            return search.outcome()

    def finish(self, outcome: Outcome, finish: Finish) -> tuple[list[Model], int]:
        """The front, and the chosen model's place in it."""
        while True:
            finisher = Finisher(outcome, self._settings.seed, self._context)
            models, best = finish(finisher, self._data)
            if len(finisher.sample.X) == len(outcome.rows) or self.stop == "interrupt":
                break
            # Rows that rely on a rule for special values must be seen, for it to be written out.
            missed = rows_where(outcome.rows, partial(_has_no_value, models[best]))
            if not len(missed) or np.isin(missed, outcome.notable).any():
                break
            outcome = outcome._replace(notable=np.append(outcome.notable, missed[:NOTED_AT_ONCE]))
        if self._context.deploy == "same" and not self._has_classes:
            self._check_float32(finisher.sample, outcome.front[outcome.best].error)
        return models, best

    def validate(self, outcome: Outcome, chosen: Model) -> Validation:
        if not self._parameters.validate:
            return Validation()
        rows = self._rows
        if self._before_release:
            held = validation.in_memory(rows, self._held[:: -(-len(self._held) // BLOCK_ROWS)])
            predict = self._predictor(self._before_release)
            return Validation.of(Judge(held, self._has_classes).errors(predict, held))
        table = validation.spread_over(rows, self._sample, outcome.notable)
        usual = table.pick(validation.ordinary(table.block))
        judge, rows_per_node = (
            Judge(usual, self._has_classes),
            self._telling_rows / chosen.linear.size,
        )
        own = judge.errors(self._predictor(outcome), usual)
        if own[0] < EXACT_ERROR and rows_per_node > 2:  # no chance fits so many rows exactly
            return Validation.of(own)
        folds = self._run_folds(table, judge)
        return (
            Validation.of(validation.from_folds(folds, own, rows_per_node))
            if folds
            else Validation()
        )

    def _identify(self) -> dict[str, object]:
        given = self._parameters
        if not given.warm_start and given.checkpoint is None:
            return {}
        return identify(
            self._rows,
            self._settings,
            primitives=fingerprint_of(find_primitives(given.primitives)) or EXACT,
            search=given.search,
            configuration=str(given.configuration),
            learner=repr(getattr(given, "learner", None)),
            loss=given.loss,
            outliers=given.outliers,
        )

    def _prepare_rows(self) -> None:
        rows, seed, earlier = self._rows, self._settings.seed, self._earlier
        sample = self._sample
        if earlier and earlier.set_aside is not None:
            self.set_aside = earlier.set_aside
        elif self._parameters.outliers == "auto":
            self.set_aside = screening.outliers(
                rows, sample.block, seed, self._trial, self._has_classes
            )
        if len(self.set_aside):
            names = self._data.names_of(self.set_aside).tolist()
            self.notes.append(
                f"set aside {len(names):,} of the rows ({listed(names)}): each has a value far "
                "beyond the rest of its column, which no good formula explains. To keep them, set "
                "outliers='keep' (--outliers keep on the command line)"
            )
            rows, sample = rows.without(self.set_aside), sample.without(self.set_aside)
        asked = self._settings.search_rows
        self._rows = merged(
            rows, sample.block, self._has_classes or self._settings.loss == "robust"
        )
        self._sample = sample if self._rows is rows else draw_sample(self._rows, self._settings)
        wants_all = asked == "all" or (asked != "auto" and asked > 0.75 * len(self._rows))
        self._telling_rows = len(self._rows)
        if self._sample.block.weights is not None:
            self._telling_rows = Problem(
                self._rows, self._settings, Split(self._sample)
            ).telling_rows
        if self._may_hold_out and not wants_all and self._telling_rows >= validation.PLENTY:
            self._held = validation.held_rows(self._rows, self._sample)

    def _small_backend(self) -> Backend:
        """Every back end gives the same model, and for a short search the CPU is the quickest."""
        parameters = self._parameters
        return open_backend(
            "cpu", find_primitives(parameters.primitives), threads=parameters._threads()
        )

    def _trial(self, rows: Rows) -> Outcome:
        settings = replace(self._settings, population_size=None, search_rows="auto")
        with self._small_backend() as backend:
            search = self._parameters._open_search(rows, settings, backend)
            run(search, [], TRIAL_GENERATIONS)
            return search.outcome()

    def _must_stop(self, search: Search, started: float, resumed_at: int) -> Stop | None:
        """The search leaves the time that the folds will take."""
        clock, now, done = self._clock, time.monotonic(), search.generation
        clock.has_model, reserve = True, 0.0
        if self._parameters.validate and not len(self._held):
            generations = validation.fold_count(self._telling_rows) * _fold_generations(done)
            reserve = (now - started) * min(generations / max(done - resumed_at, 1), 1.0)
        if clock.is_interrupted:
            return "interrupt"
        return "max_time" if now + reserve >= clock.deadline else None

    def _keep_state(self, search: Search | None = None) -> None:
        """A full disk must not cost the user the run, so a failure to write is only kept."""
        snapshot = search.snapshot() if search else self.state.snapshot
        self.state = RunState(
            self._identity,
            list(self.progress),
            snapshot,
            self.set_aside,
            self._may_hold_out,
            dict(self._folds),
        )
        if (path := self._parameters.checkpoint) is None:
            return
        try:
            self.state.write(path)
        except OSError as error:
            if not self.checkpoint_error:
                cause = f"cannot write the checkpoint {path} ({error.strerror})"
                warnings.warn(f"{cause}: finishing the fit first", stacklevel=2)
            self.checkpoint_error = error
        else:
            self.checkpoint_error = None

    def _predictor(self, outcome: Outcome) -> Predictor:
        """The chosen model, as it is deployed."""
        if outcome.learner and not outcome.learner.is_linear:
            return outcome.learner.predict  # type: ignore[no-any-return]
        if self._has_classes:
            finisher = Finisher(outcome, self._settings.seed, self._context)
            models, best = classifiers(finisher, self._parameters.max_size)
        else:
            alone = outcome._replace(front=[outcome.front[outcome.best]], best=0)
            models, best = Finisher(alone, self._settings.seed, self._context).regressions(
                self._data.targets
            )
        return partial(_finite_values, models[best])

    def _run_folds(self, table: MergedRows, judge: Judge) -> list[Fold]:
        """At least one is run, however late it is. One that is cut short is not kept for later."""
        parameters, clock = self._parameters, self._clock
        generations = _fold_generations(self.progress[-1].generation)
        tests = validation.folds_of(table, self._telling_rows, self._settings.seed)
        is_usual = validation.ordinary(table.block)
        keys = [f"{k} {generations} {parameters.deploy}" for k in range(len(tests))]
        self._folds = {key: self._folds[key] for key in keys if key in self._folds}
        folds, hurried_until = list(self._folds.values()), math.inf

        def must_stop(end: float) -> Stop | None:
            nonlocal hurried_until
            now = time.monotonic()
            if clock.is_interrupted:
                hurried_until = min(hurried_until, now + HURRIED_SECONDS)
            return "max_time" if now >= min(end, hurried_until) else None

        for k, (key, is_tested) in enumerate(zip(keys, tests, strict=True)):
            if key in self._folds or (folds and must_stop(clock.deadline)):
                continue
            now = time.monotonic()
            end = now + (clock.deadline - now) / (len(tests) - k)
            training, tested = table.pick(~is_tested), table.pick(is_tested)
            is_small = len(table) < validation.PLENTY and parameters.search != "paper"
            with (
                self._small_backend() if is_small else parameters._open_backend(training) as backend
            ):
                search = parameters._open_search(training, self._settings, backend)
                stop = run(search, [], generations, partial(must_stop, end))
                predict = self._predictor(search.outcome())
            trained = table.pick(~is_tested & is_usual)
            weight = float(tested.block.row_weights.sum())
            folds.append(
                Fold(weight, judge.errors(predict, tested), judge.errors(predict, trained))
            )
            if stop != "max_time" and hasattr(self, "state"):
                self._folds[key] = folds[-1]
                self._keep_state()
        return folds

    def _check_float32(self, sample: Block, error: float) -> None:
        sizes = np.abs(sample.Y).max(axis=0)
        variances = variance_of((sample.Y / np.where(sizes > 0, sizes, 1.0)).T, sample.row_weights)
        for name, variance in zip(self._data.targets, variances.tolist(), strict=True):
            rounding = 2.0**-48 / variance if variance else 0.0
            if rounding > max(error / 10, 1e-6):
                self.notes.append(
                    f"float32 cannot hold {name!r}, which varies too little for its size: rounding "
                    "alone limits the score. Subtract its offset, or use deploy='exact'"
                )
