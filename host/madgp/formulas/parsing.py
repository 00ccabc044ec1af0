"""Reads a formula such as `sin(x0)*x1`. Python parses it, but nothing in it is run."""

import ast
import math
import re
from collections.abc import Sequence

from madgp.data.columns import listed
from madgp.errors import MadgpError
from madgp.formulas.expression import Constant, Expression, Variable, call, raised
from madgp_golden.operators import BY_LABEL, Op

MAX_CHARACTERS = 100_000

# A number comes first, so that the e of 1e5 is no name.
_WORD = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|`((?:[^`]|``)*)`|([^\W\d]\w*)")
_BINARY = {ast.Add: Op.ADD, ast.Sub: Op.SUB, ast.Mult: Op.MUL, ast.Div: Op.DIV}
_FUNCTIONS = BY_LABEL | {"safe_log": Op.LOG, "safe_div": Op.DIV}


def _power(base: Expression, exponent: Expression) -> Expression:
    if not isinstance(exponent, Constant) or not (2 * exponent.value).is_integer():
        return call(Op.EXP, call(Op.MUL, exponent, call(Op.LOG, base)))
    count = abs(exponent.value)
    if not count.is_integer():
        base, count = call(Op.SQRT, base), 2 * count
    return raised(base, int(math.copysign(count, exponent.value))) if count else Constant(1.0)


def _exponent(node: ast.expr, written: Expression) -> Expression:
    """A fraction such as 3/2 is one number."""
    match node:
        case ast.BinOp(ast.Constant(int(above)), ast.Div(), ast.Constant(int(beneath))) if beneath:
            written = Constant(above / beneath)
    if isinstance(written, Constant) and abs(written.value) > 256:
        raise ValueError("a constant exponent may be at most 256")
    return written


def parse(text: str, columns: Sequence[str]) -> Expression:
    """A name that is no plain word goes in backticks."""
    names: list[str] = []

    def hide(match: re.Match[str]) -> str:
        if match.lastindex is None:
            return match[0]
        names.append(match[2] or match[1].replace("``", "`"))
        return f" _{len(names) - 1} "

    def convert(node: ast.expr) -> Expression:
        match node:
            case ast.Constant(int(number) | float(number)):
                return Constant(float(number))
            case ast.Name(hidden):
                name = names[int(hidden[1:])]
                if name in columns:
                    return Variable(columns.index(name))
                if name == "pi":
                    return Constant(math.pi)
                raise ValueError(f"unknown column {name!r}: choose from {listed(columns)}")
            case ast.UnaryOp(ast.UAdd(), operand):
                return convert(operand)
            case ast.UnaryOp(ast.USub(), operand):
                inner = convert(operand)
                if isinstance(inner, Constant):
                    return Constant(-inner.value)
                return call(Op.SUB, Constant(0.0), inner)
            case ast.BinOp(left, ast.Pow(), right):
                return _power(convert(left), _exponent(right, convert(right)))
            case ast.BinOp(left, op, right) if type(op) in _BINARY:
                return call(_BINARY[type(op)], convert(left), convert(right))
            case ast.Call(ast.Name(hidden), args, []):
                name = names[int(hidden[1:])]
                if name == "saturate" and len(args) == 1:  # as every primitive does
                    return convert(args[0])
                if name not in _FUNCTIONS:
                    raise ValueError(
                        f"unknown operator {name!r}: choose from {', '.join(BY_LABEL)}"
                    )
                if len(args) != (function := _FUNCTIONS[name]).arity:
                    raise ValueError(f"{name} takes {function.arity} arguments, not {len(args)}")
                return call(function, *map(convert, args))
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
