"""The classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from madgp.data.columns import unmasked
from madgp.data.training import ClassWeight, Data, read_data
from madgp.estimators.base import M5GPEstimator
from madgp.numerics.arrays import Array


def _probabilities(scores: Array) -> Array:
    with np.errstate(over="ignore"):
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(kw_only=True, repr=False, eq=False)
class M5GPClassifier(ClassifierMixin, M5GPEstimator):  # type: ignore[misc]
    """Evolves features, and gives a row the class that is nearest by Mahalanobis distance.

    `sympy()` and `latex()` give one score for each of `classes_`; the greatest wins.
    """

    _kind = "classifier"
    class_weight: ClassWeight = None

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Data:
        data = read_data(X, y, sample_weight, type(self).__name__, classify=True)
        return data.with_class_weights(self.class_weight)

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        classes = self.classes_
        return self._apply(X, lambda s: classes[s.argmax(axis=1), None], 1, classes.dtype)[:, 0]

    def predict_proba(self, X: Any) -> Any:
        """Rows × `classes_`."""
        return self._apply(X, _probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` on these rows."""
        return float(super().score(X, unmasked(y), unmasked(sample_weight)))
