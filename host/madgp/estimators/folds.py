"""Runs the short searches that validate a fit on few rows, within the time that is left."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from madgp.data.replicates import MergedRows
from madgp.estimators.parameters import Parameters
from madgp.finishing import validation
from madgp.finishing.front import Front, front_of
from madgp.finishing.validation import Fold, Judge, Predictor
from madgp.search.running import Clock, Stop, run
from madgp.search.settings import Settings

FEWEST_GENERATIONS, MOST_GENERATIONS = 30, 500
HURRIED_SECONDS = 1.0  # after Ctrl-C


def fold_generations(done: int) -> int:
    """A fold's search is a fifth as long as the fit's own, within limits."""
    return min(max(done // validation.FOLDS, FEWEST_GENERATIONS), MOST_GENERATIONS, done)


@dataclass
class FoldRunner:
    parameters: Parameters
    settings: Settings
    clock: Clock
    predictor: Callable[[Front], Predictor]
    _hurried_until: float = math.inf

    def __call__(
        self,
        table: MergedRows,
        effective_rows: int,
        judge: Judge,
        done: int,
        known: dict[str, Fold],
    ) -> Iterator[tuple[str | None, Fold]]:
        """Each fold, with a key for `known` unless it was cut short. One is run however late."""
        parameters, generations = self.parameters, fold_generations(done)
        tests = validation.folds_of(table, effective_rows, self.settings.seed)
        is_usual = validation.ordinary(table.block)
        for k, is_tested in enumerate(tests):
            if (key := f"{k} {generations} {parameters.deploy}") in known:
                yield key, known[key]
                continue
            if k and self._must_stop(self.clock.deadline):
                return
            now = time.monotonic()
            must_stop = partial(
                self._must_stop, now + (self.clock.deadline - now) / (len(tests) - k)
            )
            rows = table.pick(~is_tested)
            with parameters._open_backend(rows, generations) as backend:
                search = parameters._open_search(rows, self.settings, backend)
                stop = run(search, [], generations, must_stop)
                predict = self.predictor(front_of(search.archive(), backend.engine.threads))
            tested, trained = table.pick(is_tested), table.pick(~is_tested & is_usual)
            weight = float(tested.block.row_weights.sum())
            fold = Fold(weight, judge.errors(predict, tested), judge.errors(predict, trained))
            yield None if stop == "max_time" else key, fold

    def _must_stop(self, deadline: float) -> Stop | None:
        now = time.monotonic()
        if self.clock.is_interrupted:
            self._hurried_until = min(self._hurried_until, now + HURRIED_SECONDS)
        return "max_time" if now >= min(deadline, self._hurried_until) else None
