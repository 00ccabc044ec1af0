"""The public estimators. They stand apart because scikit-learn takes a second to import."""

from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin

from madgp.data.columns import unmasked
from madgp.estimators.classifier import Classifier
from madgp.estimators.loading import read_estimator
from madgp.estimators.regressor import Regressor
from madgp.estimators.transformer import Transformer
from madgp.files import PathLike
from madgp_golden.recipe import PrimitiveSet


class M5GPRegressor(RegressorMixin, BaseEstimator, Regressor):  # type: ignore[misc]
    """Finds a short formula for a numeric target, or formulas with shared terms for several.

    >>> model = M5GPRegressor(random_state=0).fit(X, y)
    >>> model.sympy(), model.predict(X), model.front_
    """

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R² of `predict` on these rows."""
        return float(super().score(X, unmasked(y), unmasked(sample_weight)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class M5GPClassifier(ClassifierMixin, BaseEstimator, Classifier):  # type: ignore[misc]
    """Evolves features, and gives a row the class that is nearest by Mahalanobis distance.

    `sympy()` and `latex()` give one score for each of `classes_`; the greatest wins.
    """

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` on these rows."""
        return float(super().score(X, unmasked(y), unmasked(sample_weight)))


class M5GPTransformer(TransformerMixin, BaseEstimator, Transformer):  # type: ignore[misc]
    """Evolves features that serve a linear model of the target, for use in any other model.

    If no evolved feature helps, the features are the columns that vary.
    """

    transform = Transformer.transform  # `set_output` wraps only a class's own

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def load(path: PathLike, *, primitives: PrimitiveSet | None = None) -> Any:
    """The fitted estimator that `save` wrote. `primitives` is for a set of the user's own."""
    return read_estimator(path, primitives, (M5GPRegressor, M5GPClassifier, M5GPTransformer))
