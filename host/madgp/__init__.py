"""Short formulas for tables of data: one seed, one model, on every device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from madgp.errors import MadgpError

if TYPE_CHECKING:
    from madgp.estimators.evaluation import evaluate
    from madgp.estimators.scikit import M5GPClassifier, M5GPRegressor, M5GPTransformer, load

# Imported on first use, so that `madgp --help` and Dask's workers need not load scikit-learn.
_HOMES = {
    "M5GPClassifier": "madgp.estimators.scikit",
    "M5GPRegressor": "madgp.estimators.scikit",
    "M5GPTransformer": "madgp.estimators.scikit",
    "evaluate": "madgp.estimators.evaluation",
    "load": "madgp.estimators.scikit",
}
__all__ = ["M5GPClassifier", "M5GPRegressor", "M5GPTransformer", "MadgpError", "evaluate", "load"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
