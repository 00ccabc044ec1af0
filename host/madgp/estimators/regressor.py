"""The regressor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from madgp.backends.base import Backend
from madgp.data.columns import as_frame
from madgp.data.rows import Rows
from madgp.data.sampling import Split
from madgp.data.training import Data, by_parts, read_data
from madgp.errors import MadgpError
from madgp.estimators.base import Estimator
from madgp.estimators.knowledge import Known
from madgp.numerics.arrays import Array
from madgp.search.base import Search
from madgp.search.settings import Settings


@dataclass(kw_only=True, repr=False, eq=False)
class Regressor(Known, Estimator):
    _kind = "regressor"
    learner: Any = None

    @property
    def learner_(self) -> Any:
        """The outside learner's `terms` and fitted `estimator`, or None without one."""
        self._check_fitted()
        return self._learner

    def _open_search(
        self, rows: Rows, settings: Settings, backend: Backend, split: Split | None = None
    ) -> Search:
        if self.learner is None:
            return super()._open_search(rows, replace(settings, prunes=True), backend, split)
        if self.search != "paper" or self.deploy != "exact":
            raise MadgpError("a learner needs search='paper' and deploy='exact': set both")
        from madgp.search.paper.search import PaperSearch

        return PaperSearch(rows, settings, backend, self.configuration, self.learner)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Data:
        return read_data(X, y, sample_weight, self._public_name, classify=False, by=self.by)

    @property
    def constants_(self) -> pd.DataFrame:
        """Each constant's `value` and `stderr`, given the form. One that differs between groups
        has a row for each, such as `c0[subject=A]`."""
        return self.model_.constants

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The formula's values, even NaN or infinity. Several targets give a column for each.

        With `return_std`, also the standard errors of the fitted curve, which leave the noise out.
        """
        results = [self._apply(X, lambda outputs: outputs)]
        if return_std:
            model, layout, owner = self.model_, self.layout_, self._public_name

            def deviations(part: Any, first_row: int) -> Array:
                return model.deviations(layout.matrix(part, owner, first_row))

            results.append(by_parts(as_frame(X), deviations, len(self.targets_), np.float64))
        results = [each[:, 0] if len(self.targets_) == 1 else each for each in results]
        return tuple(results) if return_std else results[0]
