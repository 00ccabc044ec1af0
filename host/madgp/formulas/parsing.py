"""Reads a formula such as `sin(x0)*x1`. Python parses it, but nothing in it is run."""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TypeGuard

from madgp.errors import MadgpError, listed
from madgp.formulas.nodes import Column, Function, Node, Plan, call, map_columns, raised
from madgp.formulas.operators import INDEX, OPERATORS, Operator

MAX_CHARACTERS = 100_000
DEFINED_COST = 1.5  # in nats: the user expects the function

# A number comes first, so that the e of 1e5 is no name.
_WORD = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|`((?:[^`]|``)*)`|([^\W\d]\w*)")
_BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}


def _power(base: Node, exponent: Node) -> Node:
    match exponent:
        case Function("div", (float(above), float(beneath))) if beneath:  # 3/2 is one number
            exponent = above / beneath
    if not isinstance(exponent, float):
        return call("pow", base, exponent)
    return raised(base, exponent) if exponent else 1.0


def parse(
    text: str,
    columns: Sequence[str],
    functions: Mapping[str, str] | None = None,
    unknown: Callable[[str, list[Node] | None], Node] | None = None,
) -> Node:
    """The formula in the order in which it is written. An unusual name goes in backticks.

    `functions` has the definitions of the user's own. `unknown` gives the node for any other
    name, from its arguments if it is called.
    """
    names: list[str] = []

    def hide(match: re.Match[str]) -> str:
        if match.lastindex is None:
            return match[0]
        names.append(match[2] or match[1].replace("``", "`"))
        return f" _{len(names) - 1} "

    def convert(node: ast.expr) -> Node:
        match node:
            case ast.Constant(int(number) | float(number)):
                return float(number)
            case ast.Name(hidden):
                name = names[int(hidden[1:])]
                if name in columns:
                    return Column(columns.index(name))
                if name == "pi":
                    return math.pi
                if unknown:
                    return unknown(name, None)
                raise ValueError(f"unknown column {name!r}: choose from {listed(columns)}")
            case ast.UnaryOp(ast.UAdd(), operand):
                return convert(operand)
            case ast.UnaryOp(ast.USub(), operand):
                inner = convert(operand)
                return -inner if isinstance(inner, float) else call("sub", 0.0, inner)
            case ast.BinOp(left, ast.Pow(), right):
                return _power(convert(left), convert(right))
            case ast.BinOp(left, op, right) if type(op) in _BINARY:
                return call(_BINARY[type(op)], convert(left), convert(right))
            case ast.Call(ast.Name(hidden), args, []):
                label = names[int(hidden[1:])]
                name = (functions or {}).get(label, label)
                if name == label and name not in OPERATORS:
                    if unknown:
                        return unknown(name, list(map(convert, args)))
                    raise ValueError(f"unknown operator {name!r}: choose from {', '.join(INDEX)}")
                if len(args) != (arity := OPERATORS[name].arity):
                    raise ValueError(f"{label} takes {arity} arguments, not {len(args)}")
                return call(name, *map(convert, args))
            case ast.BinOp(_, ast.BitXor(), _):
                raise ValueError("write a power with **")
        raise ValueError("use only numbers, columns, operators such as sin(x0), and + - * / **")

    try:
        if len(text) > MAX_CHARACTERS:
            raise RecursionError
        return convert(ast.parse(" ".join(_WORD.sub(hide, text).split()), mode="eval").body)
    except SyntaxError:
        problem = "check its brackets and signs, and put an unusual column name in `backticks`"
    except (RecursionError, MemoryError):
        problem = "it is too long, so split it into parts"
    except (ValueError, OverflowError) as error:
        problem = str(error)
    raise MadgpError(f"cannot read the formula {text[:80]!r}: {problem}")


@cache
def table_formula(text: str) -> Node:
    """From the table of operators, with a, b and r as columns 0, 1 and 2."""
    return parse(text, ["a", "b", "r"])


def applied(text: str, args: Sequence[Node]) -> Node:
    return map_columns(table_formula(text), lambda column: args[column.position])


def label_of(name: str) -> str:
    """What an operator prints as."""
    return name.partition("(")[0]


@cache
def _defined(name: str) -> Operator:
    match = re.fullmatch(r"[^\W\d]\w*\((a|a, b)\) = (.+)", name)
    if not match:
        raise KeyError(name)
    operands = match[1].split(", ")
    plan = Plan([parse(match[2], operands)])
    return Operator(
        name,
        lambda *args: plan.outputs(args)[0],
        ("",) * len(operands),
        program=match[2],
        cost=DEFINED_COST,
    )


OPERATORS.read = _defined


def is_defined(node: Node) -> TypeGuard[Function]:
    """Whether it calls one of the user's functions."""
    return isinstance(node, Function) and node.name not in OPERATORS
