"""A formula in SymPy and LaTeX.

The tree is built unevaluated: SymPy's own rewriting would multiply sums out, which lengthens a
formula and cancels a shifted column's digits.
"""

import builtins
import keyword
import re
from collections.abc import Sequence
from functools import cmp_to_key
from typing import Any

import sympy

from madgp.exports.infix import Dialect, exact_number, feature_names
from madgp.formulas.simple_numbers import SIMPLE_NUMBERS
from madgp.models.model import Model
from madgp.models.notation import Column, Function, Node, Product, Sum
from madgp.numerics.arrays import LARGEST

Expr = Any

_TEMPLATES = {
    "abs": "Abs({0})",
    "safe_log": "Piecewise((log({0}), {0} > 0), ({0}, True))",
    "safe_div": "Piecewise((({0})/({1}), Ne({1}, 0)), (1, True))",
    "saturate": f"Max(Min({{0}}, {LARGEST!r}), {-LARGEST!r})",
}
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "\n": " ", "\r": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def _number(value: float) -> Expr:
    if simple := SIMPLE_NUMBERS.get(abs(value)):
        return sympy.Rational(simple.fraction if value > 0 else -simple.fraction) * (
            sympy.pi**simple.pi_power
        )
    if value.is_integer() and abs(value) < 2**53:
        return sympy.Integer(int(value))
    return sympy.Float(repr(value), 17)


def _joined(kind: Any, args: list[Expr]) -> Expr:
    """In SymPy's own order, so that the result equals the same formula typed by hand."""
    numbers = [arg for arg in args if arg.is_Number and arg is not kind.identity]
    others = sorted((arg for arg in args if not arg.is_Number), key=cmp_to_key(sympy.Basic.compare))
    return kind(*numbers, *others, evaluate=False)


def _function(name: str, *args: Expr) -> Expr:
    x = args[-1]
    match name:
        case "safe_log":
            positive = sympy.Gt(x, 0, evaluate=False)
            return sympy.Piecewise((_function("log", x), positive), (x, True), evaluate=False)
        case "safe_div":
            ratio = sympy.Mul(args[0], sympy.Pow(x, -1, evaluate=False), evaluate=False)
            return sympy.Piecewise(
                (ratio, sympy.Ne(x, 0, evaluate=False)), (1, True), evaluate=False
            )
        case "saturate":
            capped = sympy.Min(x, _number(LARGEST), evaluate=False)
            return sympy.Max(capped, _number(-LARGEST), evaluate=False)
    return getattr(sympy, "Abs" if name == "abs" else name)(x, evaluate=False)


def _as_sympy(node: Node, columns: Sequence[Expr]) -> Expr:
    def convert(node: Node) -> Expr:
        match node:
            case Column(position, shift):
                column = columns[position]
                return _joined(sympy.Add, [column, _number(-shift)]) if shift else column
            case Sum(parts):
                return _joined(sympy.Add, list(map(convert, parts)))
            case Product(coefficient, factors):
                powers = [
                    convert(base)
                    if p == 1
                    else sympy.Pow(convert(base), _number(p), evaluate=False)
                    for base, p in factors
                ]
                return _joined(sympy.Mul, [*sympy.Mul.make_args(_number(coefficient)), *powers])
            case Function(name, args):
                return _function(name, *map(convert, args))
        return _number(node)

    return convert(node)


def _formulas(model: Model) -> list[Expr]:
    symbols = [sympy.Symbol(name) for name in model.context.columns]
    return [_as_sympy(formula, symbols) for formula in model.formulas]


def expressions(model: Model) -> list[Expr]:
    """One for each output, in the columns."""
    formulas = _formulas(model)
    if model.discriminant is None:
        return formulas
    return [_as_sympy(score, formulas) for score in model.discriminant.formulas()]


def _spelt(name: str) -> str:
    """So that `sympify` reads neither E as a number nor lambda as a keyword."""
    is_free = not (hasattr(sympy, name) or hasattr(builtins, name) or keyword.iskeyword(name))
    return name if is_free and name.isascii() and name.isidentifier() else f"Symbol({name!r})"


def source(model: Model) -> str:
    """Text for `sympy.sympify`: one expression, or a list of them."""
    dialect = Dialect(list(map(_spelt, model.context.columns)), exact_number, _TEMPLATES)
    written = list(map(dialect.write, model.formulas))
    if model.discriminant:
        dialect = Dialect([f"({feature})" for feature in written], exact_number, _TEMPLATES)
        written = list(map(dialect.write, model.discriminant.formulas()))
    return f"{written[0]}\n" if len(written) == 1 else f"[{', '.join(written)}]\n"


def _latex_name(name: str) -> str:
    if match := re.fullmatch(r"([A-Za-z])([0-9]*)", name):
        return f"{match[1]}_{{{match[2]}}}" if match[2] else name
    return rf"\text{{{name.translate(_LATEX_ESCAPES)}}}"


def as_latex(expression: Expr) -> str:
    names = {symbol: _latex_name(symbol.name) for symbol in expression.free_symbols}
    return str(sympy.latex(expression, symbol_names=names))


def latex_equations(model: Model) -> str:
    """Lines for an `aligned` environment, or a lone equation."""
    names = feature_names(model) if model.discriminant else model.names
    sides = list(zip(map(_latex_name, names), _formulas(model), strict=True))
    if model.discriminant:
        features = [sympy.Symbol(name) for name in names]
        for label, score in zip(model.context.classes, model.discriminant.formulas(), strict=True):
            text = str(label).translate(_LATEX_ESCAPES)
            sides.append((rf"\text{{score}}_{{\text{{{text}}}}}", _as_sympy(score, features)))
    sign = "=" if len(sides) == 1 else "&="
    return " \\\\\n".join(f"{left} {sign} {as_latex(right)}" for left, right in sides) + "\n"
