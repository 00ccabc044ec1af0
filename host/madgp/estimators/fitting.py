"""One fit from end to end: prepare the rows, search, finish and validate."""

import math
import time
import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from madgp.data.rows import BLOCK_ROWS, ArrayRows, Block, Mask, Rows, rows_where
from madgp.data.sampling import NOTED_AT_ONCE
from madgp.data.training import Data
from madgp.errors import MadgpError, listed
from madgp.estimators.folds import FoldRunner, fold_generations
from madgp.estimators.knowledge import read_functions, read_knowledge
from madgp.estimators.parameters import Parameters
from madgp.estimators.preparation import Prepared, prepare
from madgp.finishing import validation
from madgp.finishing.classes import classifiers, transformers
from madgp.finishing.front import Front, front_of
from madgp.finishing.validation import Judge, Predictor, Validation
from madgp.finishing.writing import Writer
from madgp.formulas.primitives import find_primitives, fingerprints
from madgp.models.checkpoint import RunState, identify
from madgp.models.model import Context, Model
from madgp.numerics.arrays import Array
from madgp.numerics.portable import variance_of
from madgp.search import templates
from madgp.search.base import Progress, Search
from madgp.search.running import UNTIL_STOPPED, Clock, HurriedRows, Report, Stop, run
from madgp.search.settings import Settings

EXACT_ERROR = 1e-10


def _finite_values(model: Model, X: Array) -> Array:
    values = model.values(X)
    return values if np.isfinite(values).all() else model.clamped(X, values)


def _has_no_value(model: Model, block: Block) -> Mask:
    return np.asarray(~np.isfinite(model.values(block.X)).all(axis=1))


class Fit:
    """Call `search`, `write` and `validate`, in that order."""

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
            self._settings = replace(
                self._settings, loss="squared", scores_classes=parameters.search != "paper"
            )
        self._known = parameters._known()
        functions = read_functions(parameters.functions)
        knowledge = read_knowledge(self._known, functions, data.layout, data.targets)
        self._settings, rows = replace(self._settings, knowledge=knowledge), data.rows()
        self._identity = self._identify(rows)
        if earlier:
            earlier.check(
                self._identity,
                find_primitives(parameters.primitives),
                parameters.generations,
                remedy,
            )
        self.progress: list[Progress] = list(earlier.history) if earlier else []
        self.notes: list[str] = []
        self.checkpoint_error: OSError | None = None
        self._may_hold_out = earlier.may_hold_out if earlier else True
        self._folds = dict(earlier.folds) if earlier else {}
        self._before_release: Front | None = None
        rows, self._split, self._effective_rows, self.set_aside = self._prepare(rows)
        self._rows = HurriedRows(rows) if type(rows) is ArrayRows else rows

    def search(self, report: Report | None) -> Front:
        parameters, rows, clock = self._parameters, self._rows, self._clock
        with parameters._open_backend(rows) as backend:
            search = parameters._open_search(rows, self._settings, backend, self._split)
            if self._earlier:
                search.restore(self._earlier.snapshot)
            keep = partial(self._keep_state, search)
            must_stop = partial(self._must_stop, search, time.monotonic(), search.generation)
            save = keep if parameters.checkpoint is not None else None
            fills_time = clock.deadline < math.inf and parameters.search != "paper"
            generations = parameters.generations or (UNTIL_STOPPED if fills_time else None)
            self.stop = run(search, self.progress, generations, must_stop, report, save)
            clock.has_model = True
            if self._keeps_state:
                keep()
            if self.stop == "interrupt":
                done = f"{search.generation} generations"
                self.notes.append(f"interrupted after {done}: keeping the best so far")
                if isinstance(rows, HurriedRows):
                    rows.is_hurried = True
            if len(self._split.held) and parameters.validate:
                self._before_release = front_of(
                    search.archive_for_validation(), backend.engine.threads
                )
            return front_of(search.archive(), backend.engine.threads)

    def write(self, front: Front, as_features: bool) -> tuple[list[Model], int]:
        """The models, and the chosen one's place among them."""
        while True:
            problem, writer = front.problem, self._writer(front)
            models, best = self._models(writer, as_features)
            if len(writer.sample.X) == len(problem.rows) or self.stop == "interrupt":
                break
            # Rows that rely on a rule for special values must be seen, for it to be written out.
            missed = rows_where(problem.rows, partial(_has_no_value, models[best]))
            if not len(missed) or np.isin(missed, problem.notable).any():
                break
            notable = np.append(problem.notable, missed[:NOTED_AT_ONCE])
            front = front._replace(problem=problem.noting(notable))
        if self._parameters.deploy == "same" and not self._has_classes:
            self._check_float32(writer.sample, front.models[front.best].error)
        return models, best

    def validate(self, front: Front, chosen: Model) -> Validation:
        if not self._parameters.validate:
            return Validation()
        rows, (sample, held) = self._rows, self._split
        if self._before_release:
            tested = validation.in_memory(rows, held[:: -(-len(held) // BLOCK_ROWS)])
            predict = self._predictor(self._before_release)
            return Validation.of(Judge(tested, self._has_classes).errors(predict, tested))
        table = validation.spread_over(rows, sample, front.problem.notable)
        usual = table.pick(validation.ordinary(table.block))
        judge = Judge(usual, self._has_classes)
        own = judge.errors(self._predictor(front), usual)
        rows_per_node = self._effective_rows / chosen.size
        if own[0] < EXACT_ERROR and rows_per_node > 2:  # no chance fits so many rows exactly
            return Validation.of(own)
        runner = FoldRunner(
            self._parameters, self._fold_settings(front), self._clock, self._predictor
        )
        done, folds = self.progress[-1].generation, []
        for key, fold in runner(table, self._effective_rows, judge, done, self._folds):
            folds.append(fold)
            if self._keeps_state and key and key not in self._folds:
                self._folds[key] = fold
                self._keep_state()
        if not folds:
            return Validation()
        return Validation.of(validation.from_folds(folds, own, rows_per_node))

    def _fold_settings(self, front: Front) -> Settings:
        """A fold need not find a template's minimum again."""
        knowledge = self._settings.knowledge
        if knowledge.template and not knowledge.template.parts:
            starts = tuple(front.curves[front.best].typical.tolist())
            return replace(self._settings, knowledge=replace(knowledge, starts=starts))
        return self._settings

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
            search=given.search,
            configuration=str(given.configuration),
            learner=repr(getattr(given, "learner", None)),
            loss=given.loss,
            outliers=given.outliers,
            **self._known,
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
        opcodes = templates.opcodes(
            self._settings.operators or self._parameters._default_operators()
        )
        self.state = RunState(
            self._identity,
            fingerprints(find_primitives(self._parameters.primitives), opcodes),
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

    def _writer(self, front: Front, has_estimates: bool = True) -> Writer:
        given = self._parameters
        return Writer(front, given.primitives if given.deploy == "same" else None, has_estimates)

    def _models(self, writer: Writer, as_features: bool = False) -> tuple[list[Model], int]:
        given, data = self._parameters, self._data
        if as_features:
            finished, best = transformers(writer, self._has_classes)
        elif self._has_classes:
            finished, best = classifiers(writer, given.max_size)
        else:
            finished, best = writer.regressions()
        labels = () if data.classes is None else tuple(data.classes.tolist())
        context = Context(data.layout.columns, writer.box, given.deploy, given.primitives, labels)

        def names(count: int) -> tuple[str, ...]:
            return tuple(f"f{k}" for k in range(count)) if as_features or labels else data.targets

        return [Model(context, names(len(each.formulas)), **vars(each)) for each in finished], best

    def _predictor(self, front: Front) -> Predictor:
        """The chosen model, as it is deployed."""
        if front.learner and not front.learner.is_linear:
            return front.learner.predict  # type: ignore[no-any-return]
        if not self._has_classes:
            best = slice(front.best, front.best + 1)
            front = front._replace(models=front.models[best], curves=front.curves[best], best=0)
        models, chosen = self._models(self._writer(front, has_estimates=False))
        return partial(_finite_values, models[chosen])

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
