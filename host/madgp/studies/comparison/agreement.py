"""Whether back ends agree: on each operator, and on a whole run."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from madgp.backends.base import Backend
from madgp.data.training import Data, read_data
from madgp.estimators.parameters import Parameters
from madgp.search.problem import Problem
from madgp.search.settings import Settings
from madgp.studies.comparison.operators import operator_values, operator_verdict
from madgp.studies.comparison.runs import Inputs, run_verdict
from madgp_golden.floats import to_values
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op

SAME = "same"
_OWNER = "madgp compare"


def _inputs(data: Data, table: pd.DataFrame, settings: Settings, search: str) -> Inputs:
    names, X = data.layout.columns, data.layout.matrix(table, _OWNER).astype(np.float64)
    if search == "paper":
        return Inputs(names, to_values(X.T))
    view = Problem(data.rows(), settings).view
    return Inputs([names[j] for j in view.used], to_values(view.conditioning.apply(X).T[view.used]))


def agreement(
    backends: Mapping[str, Backend],
    X: pd.DataFrame,
    y: pd.Series,
    parameters: Parameters,
    operand_count: int,
) -> pd.DataFrame:
    """A row for each check, and a column for each back end but the first: SAME, or what differs."""
    (_, reference), *others = backends.items()
    data = read_data(X, y, None, _OWNER, classify=False)
    rows, settings = data.rows(), parameters._settings(parameters._draw_seed())
    inputs, generations = _inputs(data, X, settings, parameters.search), parameters.generations
    operands = sample_operands(operand_count, settings.seed)
    wanted = operator_values(reference, operands)
    table = {"check": [*(op.label for op in Op), f"run of {generations} generations"]}
    for name, backend in others:
        found = operator_values(backend, operands)
        verdicts = list(map(operator_verdict, Op, [operands] * len(Op), wanted, found))
        verdicts.append(
            run_verdict(
                lambda witness: parameters._open_search(rows, settings, witness),
                (reference, backend),
                generations or 1,
                inputs,
            )
        )
        table[name] = [verdict or SAME for verdict in verdicts]
    return pd.DataFrame(table)
