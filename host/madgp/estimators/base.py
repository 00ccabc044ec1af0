"""What the three estimators share: the run, the front and the exports.

The command line uses these classes as they are, and `scikit.py` adds scikit-learn's interface.
"""

import copy
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from madgp import exports
from madgp.data.columns import Layout, as_frame
from madgp.data.training import Data, by_parts
from madgp.errors import MadgpError
from madgp.estimators import predicting, saving
from madgp.estimators.parameters import Parameters
from madgp.files import PathLike, check_writable
from madgp.finishing.validation import Validation
from madgp.formulas.printing import as_text
from madgp.models.checkpoint import RunState
from madgp.models.model import Model
from madgp.numerics.arrays import Array
from madgp.search.base import Progress
from madgp.search.running import Clock, Stop


class Estimator(Parameters, ABC):
    _kind: ClassVar[str]  # as a saved file names it
    layout_: Layout
    targets_: tuple[str, ...]
    models_: list[Model]
    chosen_: int
    progress_: list[Progress]
    seed_: int
    loss_: str
    n_outliers_: int
    outlier_rows_: pd.Index
    stopped_by_: Stop
    _state: RunState | None = None
    _is_loaded = False  # from a saved model, which holds no search to go on with
    _validation: Validation
    _validated: int  # the model of the front that it is of
    _learner: Any = None  # the paper search's outside learner, once fitted

    @abstractmethod
    def _read(self, X: Any, y: Any, sample_weight: Any) -> Data: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for formulas. X may be an array, a DataFrame or a Dask collection."""
        from madgp.estimators import display
        from madgp.estimators.fitting import Fit

        self._settings(0)
        clock, earlier = Clock(self.max_time), self._earlier_state()
        seed = self._seed(earlier)
        data = self._read(X, y, sample_weight)
        with display.reporter(self.verbose) as report, clock.deferring_interrupts():
            remedy = "set warm_start=False" if earlier is self._state else "name a new checkpoint"
            fit = Fit(self, data, seed, clock, earlier, remedy)
            front = fit.search(report)
            self.models_, self.chosen_ = fit.write(front, as_features=self._kind == "transformer")
            self._validation = fit.validate(front, self.models_[self.chosen_])
        self.layout_, self.targets_, self.seed_ = data.layout, data.targets, seed
        self.progress_, self.stopped_by_, self.loss_ = fit.progress, fit.stop, front.loss.name
        self.outlier_rows_ = data.names_of(fit.set_aside)
        self.n_outliers_, self._validated = len(self.outlier_rows_), self.chosen_
        self._state, self._learner = fit.state if self.warm_start else None, front.learner
        self._is_loaded = False
        if self._kind == "classifier":
            self.classes_ = np.asarray(data.classes)
        for note in fit.notes:
            warnings.warn(note, stacklevel=2)
        if fit.checkpoint_error:
            raise fit.checkpoint_error
        return self

    def _earlier_state(self) -> RunState | None:
        if self.checkpoint is not None:
            check_writable(self.checkpoint)
            if saved := RunState.read(self.checkpoint):
                return saved
        if self.warm_start and self._is_loaded:
            raise MadgpError(
                "a loaded model holds no search for a warm start to continue: name the run's "
                "checkpoint, or set warm_start=False to begin again"
            )
        return self._state if self.warm_start else None

    def _seed(self, earlier: RunState | None) -> int:
        """A run that is continued keeps the seed that it drew."""
        if isinstance(self.random_state, Integral):
            return self._draw_seed()
        if earlier:
            return earlier.seed
        return self.seed_ if self.warm_start and hasattr(self, "seed_") else self._draw_seed()

    def _apply(
        self, X: Any, then: Callable[[Array], Any], width: int = 0, dtype: Any = np.float64
    ) -> Any:
        """`then` of the outputs: lazily if X is a Dask collection."""
        self._check_fitted()
        model, layout, owner = self.models_[self.chosen_], self.layout_, self._public_name
        undefined, learner = self._undefined(), self._learner

        def convert(part: Any, first_row: int) -> Any:
            matrix = layout.matrix(part, owner, first_row)
            if learner and not learner.is_linear:
                return learner.predict(matrix.astype(np.float64))
            places = range(first_row, first_row + len(matrix))
            names = part.index if isinstance(part, pd.DataFrame) else places
            return then(predicting.outputs(model, matrix, names, undefined))

        return by_parts(as_frame(X), convert, width or len(model.defaults), dtype)

    def __sklearn_is_fitted__(self) -> bool:
        return "models_" in vars(self)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.utils.validation import check_is_fitted

            check_is_fitted(self)  # for its own error

    @property
    def _public_name(self) -> str:
        return f"M5GP{self._kind.title()}"

    def _check_has_formula(self) -> None:
        self._check_fitted()
        if self._learner and not self._learner.is_linear:
            raise MadgpError(
                "a learner that is not linear gives no formula: use predict and learner_, "
                "keep the estimator with pickle, or choose a linear learner"
            )

    @property
    def model_(self) -> Model:
        """The chosen model."""
        self._check_has_formula()
        return self.models_[self.chosen_]

    @property
    def validation_score_(self) -> float:
        """The R², or accuracy, to expect on fresh rows. NaN for a model that `pick` chose."""
        self._check_fitted()
        return self._validation.score if self.chosen_ == self._validated else math.nan

    @property
    def relative_error_(self) -> float:
        """Likewise the typical relative error, if the loss is relative."""
        self._check_fitted()
        applies = self.chosen_ == self._validated and self.loss_ == "relative"
        return self._validation.relative_error if applies else math.nan

    @property
    def n_features_in_(self) -> int:
        self._check_fitted()
        return len(self.layout_.inputs)

    @property
    def feature_names_in_(self) -> Any:
        self._check_fitted()
        if not self.layout_.is_named:
            raise AttributeError("feature_names_in_ exists only after a fit on named columns")
        return np.array(self.layout_.inputs, dtype=object)

    @property
    def n_generations_(self) -> int:
        self._check_fitted()
        return self.progress_[-1].generation

    @property
    def history_(self) -> pd.DataFrame:
        """The search's best model, at the first and last generation for which it was the best."""
        self._check_fitted()
        return pd.DataFrame(self.progress_)

    @property
    def front_(self) -> pd.DataFrame:
        """The best formula at each size, with its training error. `pick` takes a row's index."""
        self._check_has_formula()
        return pd.DataFrame(
            {
                "size": model.size,
                "error": model.error,
                "chosen": index == self.chosen_,
                "formula": "; ".join(as_text(f, model.shown[1]) for f in model.shown[0]),
            }
            for index, model in enumerate(self.models_)
        )

    def pick(self, index: int) -> Self:
        """A copy that predicts with, and exports, another model of `front_`."""
        self._check_fitted()
        count = len(self.models_)
        if not isinstance(index, Integral) or not -count <= index < count:
            raise MadgpError(f"the front has no model {index!r}: choose from 0 to {count - 1}")
        picked = copy.copy(self)
        picked.chosen_ = int(index) % count
        return picked

    def print_front(self) -> None:
        """Show `front_` with whole formulas, in a terminal or a notebook."""
        from madgp.estimators import display

        display.print_front(self.front_)

    def sympy(self) -> Any:
        """The formula in the user's units: a list, if there are several outputs."""
        from madgp.exports.symbolic import expressions

        outputs = expressions(self.model_)
        return outputs[0] if self._kind == "regressor" and len(outputs) == 1 else outputs

    def latex(self) -> Any:
        """Likewise, for LaTeX's math mode."""
        from madgp.exports.symbolic import as_latex

        outputs = self.sympy()
        return list(map(as_latex, outputs)) if isinstance(outputs, list) else as_latex(outputs)

    def export(self, format: str, **options: Any) -> str:
        """The model in one of `exports.FORMATS`, such as `text`, `python`, `c` or `jax`.

        For `verilog` the options are `inputs`, `interval`, `mad` and `name`.
        """
        return exports.export(self.model_, format, self._undefined(), **options)

    def save(self, path: PathLike) -> None:
        """Write the whole front as JSON, for `madgp.load`."""
        self._check_fitted()
        self._undefined()
        saving.save(self, path)

    def plot(self, X: Any = None, y: Any = None, path: PathLike | None = None) -> Any:
        """A Matplotlib figure of the front, the progress and, given rows, the errors on them."""
        from madgp.estimators.plots import plot

        self._check_fitted()
        return plot(self, X, y, path)
