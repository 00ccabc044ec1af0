"""From the user's rows to those of a search: outliers aside, replicates merged, some rows held."""

from dataclasses import replace
from typing import NamedTuple, Self

from madgp.data.replicates import merged
from madgp.data.rows import NOWHERE, Places, Rows
from madgp.data.sampling import Split
from madgp.estimators import screening
from madgp.estimators.parameters import Parameters
from madgp.finishing import validation
from madgp.finishing.front import Front, front_of
from madgp.formulas.operators import DEFAULT_OPERATORS, OPERATORS
from madgp.search.knowledge import Knowledge
from madgp.search.losses import RobustLoss
from madgp.search.problem import Problem, draw_sample
from madgp.search.running import run
from madgp.search.settings import Settings

TRIAL_GENERATIONS = 120  # of a search that judges suspect rows
# With one of these, a formula could explain any far cell by ignoring it.
CUT_OFFS = {name for name, operator in OPERATORS.items() if operator.degree is not None} - {"abs"}


class Prepared(NamedTuple):
    rows: Rows
    split: Split
    effective_rows: int  # see `Problem`
    set_aside: Places = NOWHERE  # places among the user's rows

    @classmethod
    def as_given(cls, rows: Rows, settings: Settings) -> Self:
        return cls(rows, Split(draw_sample(rows, settings)), len(rows))


def prepare(
    rows: Rows,
    parameters: Parameters,
    settings: Settings,
    has_classes: bool,
    set_aside: Places | None,
    may_hold_out: bool,
) -> Prepared:
    """`set_aside` is None unless an earlier part of the run has decided it."""

    def trial(few: Rows) -> Front:
        smooth = (settings.operators or DEFAULT_OPERATORS) - CUT_OFFS or settings.operators
        usual = replace(
            settings,
            effort=1.0,
            operators=smooth,
            population_size=None,
            search_rows="auto",
            knowledge=Knowledge(),
            scores_classes=False,  # suspects are judged by their own 0/1 columns, not by scores
        )
        with parameters._open_cpu() as backend:
            search = parameters._open_search(few, usual, backend)
            run(search, [], TRIAL_GENERATIONS)
            return front_of(search.archive())

    sample = draw_sample(rows, settings)
    if parameters.outliers == "keep":
        set_aside = NOWHERE
    elif set_aside is None:
        set_aside = screening.outliers(rows, sample.block, settings.seed, trial, has_classes)
    kept, sample = rows.without(set_aside), sample.without(set_aside)
    rows = merged(kept, sample.block, by_target=has_classes or settings.loss == RobustLoss.name)
    split = Split(sample if rows is kept else draw_sample(rows, settings))

    is_weighted = split.sample.block.weights is not None
    effective_rows = Problem(rows, settings, split).effective_rows if is_weighted else len(rows)
    asked = settings.search_rows
    wants_all = asked == "all" or (asked != "auto" and asked > 0.75 * len(rows))
    if may_hold_out and not wants_all and effective_rows >= validation.PLENTY:
        split = split._replace(held=validation.held_rows(rows, split.sample))
    return Prepared(rows, split, effective_rows, set_aside)
