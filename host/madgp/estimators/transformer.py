"""The transformer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from madgp.data.rows import MAX_TARGETS
from madgp.data.training import Data, as_target, is_lazy, read_data
from madgp.errors import MadgpError
from madgp.estimators.base import Estimator
from madgp.estimators.parameters import check_choice
from madgp.formulas.printing import as_text


def _holds_classes(y: Any) -> bool:
    """Text does; so do a few whole numbers that each come up again and again."""
    if y.ndim == 2 and y.shape[1] != 1:
        return False
    column = pd.DataFrame(y).iloc[:, 0]
    if not pd.api.types.is_numeric_dtype(column.infer_objects()):
        return True
    values = np.asarray(column.dropna().unique().tolist()).real * 1.0
    return len(values) <= min(MAX_TARGETS, len(column) / 10) and bool(
        (values == values.round()).all()
    )


@dataclass(kw_only=True, repr=False, eq=False)
class Transformer(Estimator):
    _kind = "transformer"
    task: str = "auto"

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Data:
        check_choice("task", self.task, ["auto", "regress", "classify"])
        owner = self._public_name
        y = as_target(y, owner)
        if self.task == "auto" and is_lazy(y):
            raise MadgpError("for Dask data, say which it is: task='regress' or task='classify'")
        classify = _holds_classes(y) if self.task == "auto" else self.task == "classify"
        return read_data(X, y, sample_weight, owner, classify)

    def transform(self, X: Any) -> Any:
        """Rows × features, even where one is NaN or infinite."""
        return self._apply(X, lambda features: features)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Each feature's formula."""
        model, layout = self.model_, self.layout_
        columns = model.context.columns
        if input_features is not None:
            given = tuple(map(str, input_features))
            if len(given) != len(layout.inputs):
                raise MadgpError(f"input_features should have length equal to {len(layout.inputs)}")
            if layout.is_named and given != layout.inputs:
                raise MadgpError("input_features is not equal to feature_names_in_")
            columns = columns if layout.categories else given
        return np.array([as_text(formula, columns) for formula in model.formulas], dtype=object)
