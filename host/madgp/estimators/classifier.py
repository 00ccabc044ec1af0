"""The classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from madgp.data.training import ClassWeight, Data, read_data
from madgp.estimators.base import Estimator
from madgp.numerics.arrays import Array


def _probabilities(scores: Array) -> Array:
    with np.errstate(over="ignore"):
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(Estimator):
    _kind = "classifier"
    class_weight: ClassWeight = None

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Data:
        data = read_data(X, y, sample_weight, self._public_name, classify=True)
        return data.with_class_weights(self.class_weight)

    def predict(self, X: Any) -> Any:
        self._check_fitted()
        classes = self.classes_
        return self._apply(X, lambda s: classes[s.argmax(axis=1), None], 1, classes.dtype)[:, 0]

    def predict_proba(self, X: Any) -> Any:
        """Rows × `classes_`."""
        return self._apply(X, _probabilities)
