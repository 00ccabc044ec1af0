"""One fit from end to end: prepare the rows, search, finish and validate."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from madgp.data.columns import listed
from madgp.data.rows import BLOCK_ROWS, ArrayRows, Block, Mask, Rows, rows_where
from madgp.data.sampling import NOTED_AT_ONCE
from madgp.data.training import Data
from madgp.errors import MadgpError
from madgp.estimators import validation
from madgp.estimators.checkpoint import RunState, identify
from madgp.estimators.classes import classifiers
from madgp.estimators.finishing import Finisher
from madgp.estimators.folds import FoldRunner, fold_generations
from madgp.estimators.parameters import Parameters
from madgp.estimators.preparation import Prepared, prepare
from madgp.estimators.running import Clock, HurriedRows, Report, Stop, run
from madgp.estimators.validation import Judge, Predictor, Validation
from madgp.formulas.primitives import EXACT, find_primitives, fingerprint_of
from madgp.models.model import Context, Model
from madgp.numerics.arrays import Array
from madgp.numerics.portable import variance_of
from madgp.search.base import Outcome, Progress, Search

Finish = Callable[[Finisher, Data], tuple[list[Model], int]]

EXACT_ERROR = 1e-10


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
        rows = data.rows()
        self._identity = self._identify(rows)
        if earlier:
            earlier.check(self._identity, parameters.generations, remedy)
        self.progress: list[Progress] = list(earlier.history) if earlier else []
        self.notes: list[str] = []
        self.checkpoint_error: OSError | None = None
        self._may_hold_out = earlier.may_hold_out if earlier else True
        self._folds = dict(earlier.folds) if earlier else {}
        self._before_release: Outcome | None = None
        rows, self._split, self._effective_rows, self.set_aside = self._prepare(rows)
        self._rows = HurriedRows(rows) if type(rows) is ArrayRows else rows

    def search(self, report: Report | None) -> Outcome:
        parameters, rows, clock = self._parameters, self._rows, self._clock
        with parameters._open_backend(rows) as backend:
            search = parameters._open_search(rows, self._settings, backend, self._split)
            if self._earlier:
                search.restore(self._earlier.snapshot)
            keep = partial(self._keep_state, search)
            must_stop = partial(self._must_stop, search, time.monotonic(), search.generation)
            save = keep if parameters.checkpoint is not None else None
            self.stop = run(search, self.progress, parameters.generations, must_stop, report, save)
            clock.has_model = True
            if self._keeps_state:
                keep()
            if self.stop == "interrupt":
                done = f"{search.generation} generations"
                self.notes.append(f"interrupted after {done}: keeping the best so far")
                if isinstance(rows, HurriedRows):
                    rows.is_hurried = True
            if len(self._split.held) and parameters.validate:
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
        rows, (sample, held) = self._rows, self._split
        if self._before_release:
            tested = validation.in_memory(rows, held[:: -(-len(held) // BLOCK_ROWS)])
            predict = self._predictor(self._before_release)
            return Validation.of(Judge(tested, self._has_classes).errors(predict, tested))
        table = validation.spread_over(rows, sample, outcome.notable)
        usual = table.pick(validation.ordinary(table.block))
        judge = Judge(usual, self._has_classes)
        own = judge.errors(self._predictor(outcome), usual)
        rows_per_node = self._effective_rows / chosen.linear.size
        if own[0] < EXACT_ERROR and rows_per_node > 2:  # no chance fits so many rows exactly
            return Validation.of(own)
        runner = FoldRunner(self._parameters, self._settings, self._clock, self._predictor)
        done, folds = self.progress[-1].generation, []
        for key, fold in runner(table, self._effective_rows, judge, done, self._folds):
            folds.append(fold)
            if self._keeps_state and key and key not in self._folds:
                self._folds[key] = fold
                self._keep_state()
        if not folds:
            return Validation()
        return Validation.of(validation.from_folds(folds, own, rows_per_node))

    @property
    def _keeps_state(self) -> bool:
        return self._parameters.warm_start or self._parameters.checkpoint is not None

    def _identify(self, rows: Rows) -> dict[str, object]:
        given = self._parameters
        if not self._keeps_state:
            return {}
        return identify(
            rows,
            self._settings,
            primitives=fingerprint_of(find_primitives(given.primitives)) or EXACT,
            search=given.search,
            configuration=str(given.configuration),
            learner=repr(getattr(given, "learner", None)),
            loss=given.loss,
            outliers=given.outliers,
        )

    def _prepare(self, rows: Rows) -> Prepared:
        if self._parameters.search == "paper":
            return Prepared.as_given(rows, self._settings)
        decided = self._earlier.set_aside if self._earlier else None
        prepared = prepare(
            rows, self._parameters, self._settings, self._has_classes, decided, self._may_hold_out
        )
        if len(prepared.set_aside):
            names = self._data.names_of(prepared.set_aside).tolist()
            self.notes.append(
                f"set aside {len(names):,} of the rows ({listed(names)}): each has a value far "
                "beyond the rest of its column, which no good formula explains. To keep them, set "
                "outliers='keep' (--outliers keep on the command line)"
            )
        return prepared

    def _must_stop(self, search: Search, started: float, resumed_at: int) -> Stop | None:
        """The search leaves the time that the folds will take."""
        clock, now, done = self._clock, time.monotonic(), search.generation
        clock.has_model, reserve = True, 0.0
        if self._parameters.validate and not len(self._split.held):
            generations = validation.fold_count(self._effective_rows) * fold_generations(done)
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
