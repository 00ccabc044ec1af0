"""Operon (Burlacu, Kronberger and Kommenda, 2020) as a peer, through `pyoperon`, on one thread."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np
import pandas as pd
import sympy
from numpy.typing import NDArray

from madgp.errors import MadgpError
from madgp.formulas.nodes import Function, Node
from madgp.numerics.arrays import Array


def _load(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MadgpError(
            f"Operon cannot be loaded ({error}): install it with `pip install pyoperon`"
        ) from error


def evaluator(
    formulas: Sequence[Node], table: NDArray[np.float32]
) -> Callable[[], NDArray[np.float32]]:
    """A function that evaluates all formulas in one native call. `table` is columns × rows."""
    operon = _load("pyoperon")
    dataset = operon.Dataset(table.T)
    hashes = {variable.Index: variable.Hash for variable in dataset.Variables}

    def postfix(formula: Node) -> list[Any]:
        if isinstance(formula, float):
            return [operon.Node.Constant(formula)]
        if isinstance(formula, Function):
            # Operon keeps a node's first argument next to it.
            arguments = [node for arg in reversed(formula.args) for node in postfix(arg)]
            return [*arguments, getattr(operon.Node, formula.name.title())()]
        leaf = operon.Node.Variable(1.0)
        leaf.HashValue = hashes[formula[0]]
        return [leaf]

    trees = [operon.Tree(postfix(formula)).UpdateNodes() for formula in formulas]
    rows = table.shape[1]
    values = np.zeros((len(trees), rows), np.float32)

    def evaluate() -> NDArray[np.float32]:
        operon.EvaluateTrees(trees, dataset, operon.Range(0, rows), values.ravel(), 1)
        return values

    return evaluate


class OperonRegressor:
    """NSGA-II on R² and length with Levenberg-Marquardt steps, under SRBench's budget."""

    EVALUATIONS = 500_000

    def __init__(self, random_state: int) -> None:
        self._model = _load("pyoperon.sklearn").SymbolicRegressor(
            allowed_symbols="add,sub,mul,aq,sin,cos,exp,log,sqrt,tanh,square,constant,variable",
            objectives=["r2", "length"],
            model_selection_criterion="bayesian_information_criterion",
            population_size=500,
            max_evaluations=self.EVALUATIONS,
            optimizer_iterations=5,
            random_state=random_state,
        )

    def fit(self, X: pd.DataFrame, y: Array) -> Self:
        self._symbols = {name: sympy.Symbol(name) for name in X.columns}
        self._model.fit(np.array(X, float, order="F"), np.array(y, float))
        return self

    def predict(self, X: pd.DataFrame) -> Any:
        return self._model.predict(np.array(X, float, order="F"))

    def sympy(self) -> Any:
        text = self._model.get_model_string(self._model.model_, 12, list(self._symbols))
        return sympy.parse_expr(text.replace("^", "**"), self._symbols)
