"""Writes a formula on one line, in a dialect: plain text, SymPy, Python or C."""

import keyword
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from madgp.formulas.nodes import Column, Function, Node, Product, Sum, negated
from madgp.formulas.parsing import label_of
from madgp.formulas.simple_numbers import SIMPLE_NUMBERS

_SUM, _PRODUCT, _POWER, _ATOM = range(4)

# For a formula that is not in the normal form.
INFIX = {
    "add": "({0} + ({1}))",
    "sub": "({0} - ({1}))",
    "mul": "(({0})*({1}))",
    "div": "(({0})/({1}))",
}

Ratio = tuple[list[str], list[str]]  # the factors above and beneath the line


def exact_number(value: float) -> Ratio:
    """A positive number; a simple one as whole numbers and a power of pi."""
    simple = SIMPLE_NUMBERS.get(value)
    if simple is None:
        return [repr(value).removesuffix(".0")], []
    above, beneath = ([str(n)] if n != 1 else [] for n in simple.fraction.as_integer_ratio())
    if simple.pi_power:
        (above if simple.pi_power > 0 else beneath).append(
            ("pi", "pi**2")[abs(simple.pi_power) - 1]
        )
    return above, beneath


def float_number(value: float) -> Ratio:
    return [] if value == 1 else [repr(value)], []


@dataclass(frozen=True)
class Dialect:
    names: Sequence[str] | Mapping[int, str]  # of the columns, as the dialect spells them
    number: Callable[[float], Ratio]
    functions: Mapping[str, str]  # templates for those that are not called by their own name
    power_function: str | None = None  # None: the ** operator

    def write(self, node: Node) -> str:
        return self._write(node)[0]

    def _within(self, node: Node, level: int) -> str:
        text, own = self._write(node)
        return text if own >= level else f"({text})"

    def _write(self, node: Node) -> tuple[str, int]:
        if (opposite := negated(node)) is not None:
            return f"-{self._within(opposite, _PRODUCT)}", _SUM
        match node:
            case Column(position, shift) if shift:
                return self._write(Sum((Column(position, 0.0), -shift)))
            case Column(position):
                return self.names[position], _ATOM
            case Sum((first, *rest)):
                text = self._write(first)[0]
                for part in rest:
                    opposite = negated(part)
                    sign, size = ("+", part) if opposite is None else ("-", opposite)
                    text += f" {sign} {self._within(size, _PRODUCT)}"
                return text, _SUM
            case Product(coefficient, factors):
                return self._product(coefficient, factors)
            case Function("pow", (base, exponent)) if not self.power_function:
                return f"{self._within(base, _ATOM)}**{self._within(exponent, _ATOM)}", _POWER
            case Function(name, args):
                return self._call(name, *map(self.write, args)), _ATOM
        assert isinstance(node, float)
        return self._product(node, ())

    def _call(self, name: str, *args: str) -> str:
        template = self.functions.get(name)
        return template.format(*args) if template else f"{label_of(name)}({', '.join(args)})"

    def _product(
        self, coefficient: float, factors: Sequence[tuple[Node, float]]
    ) -> tuple[str, int]:
        above, beneath = self.number(coefficient)
        for base, power in factors:
            (above if power > 0 else beneath).append(self._power(base, abs(power)))
        text = "*".join(above) or ("1" if self.number is exact_number else "1.0")
        if beneath:
            text += f"/{beneath[0]}" if len(beneath) == 1 else f"/({'*'.join(beneath)})"
        is_number = not factors and not beneath and "*" not in text
        return text, _ATOM if is_number else _PRODUCT

    def _power(self, base: Node, power: float) -> str:
        if power == 1:
            return self._within(base, _POWER)
        if power == 0.5:
            return self._call("sqrt", self.write(base))
        if self.power_function:
            return self._call(self.power_function, self.write(base), self.write(power))
        return f"{self._within(base, _ATOM)}**{self._within(power, _ATOM)}"


def quoted(name: str) -> str:
    """A column's name in a formula: in backticks, as in pandas, unless it is a plain word."""
    if name.isidentifier() and name != "pi" and not keyword.iskeyword(name):
        return name
    return "`" + name.replace("`", "``") + "`"


def as_text(node: Node, columns: Sequence[str]) -> str:
    return Dialect(list(map(quoted, columns)), exact_number, {}).write(node)
