"""Short formulas for tables of data: one seed, one model, on every device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from madgp.errors import MadgpError

if TYPE_CHECKING:
    from madgp.estimators.classifier import M5GPClassifier
    from madgp.estimators.evaluation import evaluate
    from madgp.estimators.loading import load
    from madgp.estimators.regressor import M5GPRegressor
    from madgp.estimators.transformer import M5GPTransformer

# Imported on first use, so that `madgp --help` and Dask's workers need not load scikit-learn.
_HOMES = {
    "M5GPClassifier": "madgp.estimators.classifier",
    "M5GPRegressor": "madgp.estimators.regressor",
    "M5GPTransformer": "madgp.estimators.transformer",
    "evaluate": "madgp.estimators.evaluation",
    "load": "madgp.estimators.loading",
}
__all__ = ["M5GPClassifier", "M5GPRegressor", "M5GPTransformer", "MadgpError", "evaluate", "load"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
