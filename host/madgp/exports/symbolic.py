"""A formula in SymPy and LaTeX.

The tree is built unevaluated: SymPy's own rewriting would multiply sums out, which lengthens a
formula and cancels a shifted column's digits.
"""

import builtins
import keyword
import re
from collections.abc import Sequence
from functools import cache, cmp_to_key
from typing import Any

import sympy

from madgp.exports.text import formula_names
from madgp.formulas.algebra import inlined
from madgp.formulas.nodes import Column, Function, Node, Product, Sum
from madgp.formulas.operators import OPERATORS
from madgp.formulas.printing import Dialect, exact_number
from madgp.formulas.simple_numbers import SIMPLE_NUMBERS
from madgp.models.model import Model

Expr = Any

_TEMPLATES = {name: operator.sympy for name, operator in OPERATORS.items()}
_OPERANDS = sympy.symbols("a b")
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


@cache
def _pattern(name: str) -> Expr:
    operands = _OPERANDS[: OPERATORS[name].arity]
    spelling = _TEMPLATES[name].format(*operands)
    return sympy.sympify(spelling) if spelling else getattr(sympy, name)(*operands)


def _filled(pattern: Expr, args: Sequence[Expr]) -> Expr:
    if not pattern.free_symbols or pattern.is_Symbol:
        return args[_OPERANDS.index(pattern)] if pattern.is_Symbol else pattern
    parts = [_filled(part, args) for part in pattern.args]
    is_pair = isinstance(pattern, sympy.Tuple)
    return pattern.func(*parts) if is_pair else pattern.func(*parts, evaluate=False)


def _as_sympy(node: Node, columns: Sequence[Expr]) -> Expr:
    def convert(node: Node) -> Expr:
        match node:
            case Column(position, shift):
                column = columns[position]
                return _joined(sympy.Add, [column, _number(-shift)]) if shift else column
            case Sum(parts):
                return _joined(sympy.Add, list(map(convert, parts)))
            case Product(coefficient, factors):
                # SymPy drops an exponent of 1 only if it may evaluate.
                powers = [sympy.Pow(convert(b), _number(p), evaluate=p == 1) for b, p in factors]
                return _joined(sympy.Mul, [*sympy.Mul.make_args(_number(coefficient)), *powers])
            case Function(name, args):
                return _filled(_pattern(name), list(map(convert, args)))
        return _number(node)

    return convert(node)


def _formulas(model: Model) -> list[Expr]:
    formulas, names = model.shown
    return [_as_sympy(inlined(formula), list(map(sympy.Symbol, names))) for formula in formulas]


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
    formulas, names = model.shown
    dialect = Dialect(list(map(_spelt, names)), exact_number, _TEMPLATES)
    written = [dialect.write(inlined(formula)) for formula in formulas]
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
    names = formula_names(model)
    sides = list(zip(map(_latex_name, names), _formulas(model), strict=True))
    if model.discriminant:
        features = [sympy.Symbol(name) for name in names]
        for label, score in zip(model.context.classes, model.discriminant.formulas(), strict=True):
            text = str(label).translate(_LATEX_ESCAPES)
            sides.append((rf"\text{{score}}_{{\text{{{text}}}}}", _as_sympy(score, features)))
    sign = "=" if len(sides) == 1 else "&="
    return " \\\\\n".join(f"{left} {sign} {as_latex(right)}" for left, right in sides) + "\n"
