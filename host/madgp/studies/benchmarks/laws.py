"""Formulas in SymPy: their size and values, and whether one is a known law."""

import ast
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import sympy

from madgp.numerics.arrays import Array

_KNOWN_NAMES = {
    name: getattr(sympy, name)
    for name in ("pi", "sqrt", "exp", "log", "sin", "cos", "tan", "cot", "tanh", "asin", "acos")
} | {"ln": sympy.log, "arcsin": sympy.asin, "arccos": sympy.acos}
_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.Call, ast.operator, ast.unaryop, ast.Load)


def parse_law(text: str, variables: Iterable[str]) -> Any:
    """SymPy runs the text as Python, so anything but arithmetic is refused first."""
    names = _KNOWN_NAMES | {name: sympy.Symbol(name) for name in variables}
    for node in ast.walk(ast.parse(text.strip(), mode="eval").body):
        is_number = isinstance(node, ast.Constant) and isinstance(node.value, int | float)
        is_known = isinstance(node, ast.Name) and node.id in names
        if not (is_number or is_known or isinstance(node, _ARITHMETIC)):
            raise ValueError(f"{ast.unparse(node)} is no variable, number or known function")
    return sympy.parse_expr(text, names)


def size(formula: Any) -> int:
    return len(list(sympy.preorder_traversal(formula)))


def values(formula: Any, X: pd.DataFrame) -> Array:
    used = {symbol: X[str(symbol)].to_numpy(float) for symbol in formula.free_symbols}
    with np.errstate(all="ignore"):
        result = sympy.lambdify(list(used), formula, "numpy", dummify=True)(*used.values())
    return np.full(len(X), result, float)


def agrees(formula: Any, X: pd.DataFrame, predicted: Array, spread: float) -> bool:
    """Whether the formula has a value on most rows, and it is the predicted one."""
    found = values(formula, X)
    defined = np.isfinite(found)
    is_close = np.allclose(found[defined], predicted[defined], rtol=1e-6, atol=1e-6 * spread)
    return bool(defined.mean() > 0.8 and is_close)


def is_law(formula: Any, law: Any, X: pd.DataFrame) -> bool:
    """Whether, with its constants rounded, it is the law but for a constant or a constant factor.

    This is SRBench's criterion, tested on the rows of X and not by SymPy's simplifier.
    """
    formula = _round_constants(formula)
    if not formula.free_symbols or formula.has(sympy.I, sympy.nan, sympy.zoo):
        return False
    found = values(formula, X)
    # A law with π in it may be found with π or with 3.14.
    forms = (law, _round_constants(law.evalf()))
    return any(_matches(found, values(form, X)) for form in forms)


def _round_constants(formula: Any) -> Any:
    """To three decimals and at most three digits, as exact fractions."""
    rounded = {c: f"{round(float(c), 3):.3g}" for c in formula.atoms(sympy.Float)}
    return formula.xreplace({c: sympy.Rational(text) for c, text in rounded.items()})


def _matches(found: Array, wanted: Array) -> bool:
    if not np.isfinite([found, wanted]).all() or wanted.std() == 0:
        return False
    with np.errstate(all="ignore"):
        rescaled = found * (found @ wanted / (found @ found))
    tolerance = 1e-10 * np.abs(wanted).max()
    return bool(np.ptp(found - wanted) < tolerance or np.abs(rescaled - wanted).max() < tolerance)
