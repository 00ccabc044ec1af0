"""madgp as an SRBench method. add_to.sh puts this file in experiment/methods/madgp."""

import pandas as pd
import sympy

from madgp import M5GPRegressor

MOST_SOLUTIONS = 100

est = M5GPRegressor(undefined="clamp")  # the harness's scores refuse a NaN
hyper_params: list[dict[str, list[object]]] = [{}]
eval_kwargs = {
    # madgp conditions the columns itself, and a law is short only in their own units.
    "scale_x": False,
    "scale_y": False,
    "test_params": {"generations": 5, "population_size": 16},
}


def model(est: M5GPRegressor, X: pd.DataFrame | None = None) -> str:
    """The formula as text for SymPy, in the names of X's columns."""
    formula = est.sympy()
    if X is not None and hasattr(X, "columns") and not est.layout_.is_named:
        names = dict(zip(est.layout_.inputs, map(str, X.columns), strict=True))
        formula = formula.xreplace({s: type(s)(names[s.name]) for s in formula.free_symbols})
    return str(formula)


def complexity(est: M5GPRegressor) -> int:
    """The nodes of the formula's SymPy tree, as SRBench counts them."""
    return len(list(sympy.preorder_traversal(est.sympy())))


def get_population(est: M5GPRegressor) -> list[M5GPRegressor]:
    return [est.pick(index) for index in range(len(est.models_))][-MOST_SOLUTIONS:]


def get_best_solution(est: M5GPRegressor) -> M5GPRegressor:
    return est
