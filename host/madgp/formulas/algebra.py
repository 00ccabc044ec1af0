"""The normal form, in which constants fold, factors cancel and like terms merge.

Its identities hold wherever the formula has a value without the rules for special values.
"""

import math
from collections.abc import Iterable
from functools import lru_cache

from madgp.formulas.nodes import (
    Column,
    Factors,
    Function,
    Node,
    Product,
    Sum,
    call,
    children,
    rewrite,
)
from madgp.formulas.operators import INDEX, OPERATORS, value_of
from madgp.formulas.parsing import applied, is_defined
from madgp.formulas.simple_numbers import SIMPLE_NUMBERS, is_simple
from madgp.numerics import portable
from madgp.numerics.compiled import on_cpu

Term = tuple[Factors, float]  # with its coefficient


@lru_cache(maxsize=2**14)
def _key(node: Node) -> tuple[int, str]:
    """Columns in their order, then ever larger parts. Numbers only break ties."""
    if isinstance(node, Column):
        return 0, f"{node.position:06}"
    keys = list(map(_key, children(node)))
    name = node.name if isinstance(node, Function) else ""
    return 1 + sum(size for size, _ in keys), name + "".join(text for _, text in keys)


def _in_order(factors: Iterable[tuple[Node, float]]) -> Factors:
    kept = [factor for factor in factors if factor[1] != 0]
    return tuple(sorted(kept, key=lambda factor: _key(factor[0])) if len(kept) > 1 else kept)


def _term_key(term: Term) -> tuple[int, int, list[tuple[tuple[int, str], float]]]:
    keys = [(_key(base), -power) for base, power in term[0]]
    return max(size for (size, _), _ in keys), len(keys), keys


def terms_of(x: Node) -> tuple[list[Term], float]:
    """A normal form's terms, and its constant."""
    parts = x.parts if isinstance(x, Sum) else (x,)
    constant = parts[-1] if isinstance(parts[-1], float) else 0.0
    terms = [
        (part.factors, part.coefficient) if isinstance(part, Product) else (((part, 1.0),), 1.0)
        for part in parts
        if not isinstance(part, float)
    ]
    return terms, constant


def term(factors: Factors, coefficient: float = 1.0) -> Node:
    if not factors or coefficient == 0:
        return coefficient
    is_bare = coefficient == 1 and len(factors) == 1 and factors[0][1] == 1
    return factors[0][0] if is_bare else Product(coefficient, factors)


def _joined(terms: Iterable[Term], constant: float) -> Node:
    parts = [term(*each) for each in terms if each[1] != 0] + [constant] * (constant != 0)
    return Sum(tuple(parts)) if len(parts) > 1 else parts[0] if parts else 0.0


def scaled(x: Node, factor: float, divisor: float = 1.0) -> Node:
    terms, constant = terms_of(x)
    return _joined([(each, c * factor / divisor) for each, c in terms], constant * factor / divisor)


def _opened(x: Node) -> Node:
    """c·(a + b) as c·a + c·b, unless that would turn one constant into several."""
    match x:
        case Product(coefficient, ((Sum() as inner, 1.0),)):
            terms, constant = terms_of(inner)
            is_plain = constant == 0 and all(abs(c) == 1 for _, c in terms)
            if abs(coefficient) == 1 or not is_plain:
                return scaled(inner, coefficient)
    return x


def add(*parts: Node) -> Node:
    totals: dict[Factors, float] = {}
    constant = 0.0
    for part in parts:
        terms, own = terms_of(_opened(part))
        constant += own
        for factors, coefficient in terms:
            totals[factors] = totals.get(factors, 0.0) + coefficient
    return _joined(sorted(totals.items(), key=_term_key), constant)


def _value(name: str, a: float, b: float = 0.0) -> float:
    return float(on_cpu(value_of)(INDEX[name], float(a), float(b)))


def raise_number(x: float, exponent: float) -> float:
    if exponent.is_integer() and abs(exponent) <= 64:
        return portable.whole_power(x, int(exponent))
    if (2 * exponent).is_integer() and abs(exponent) <= 32:
        return raise_number(math.sqrt(abs(x)), 2 * exponent)
    return _value("pow", abs(x), exponent)


def _unit(x: Sum) -> float:
    """What a sum gives up to the coefficient of its product, unless it reads well as it is."""
    terms, constant = terms_of(x)
    numbers = [c for _, c in terms] + [constant]
    return 1.0 if 1.0 in map(abs, numbers) or all(map(is_simple, numbers)) else numbers[0]


def _factored(x: Node, exponent: float) -> Term:
    """x**exponent as factors and a coefficient."""
    is_whole = exponent.is_integer()
    if isinstance(x, float):
        return (), raise_number(x, exponent)
    if isinstance(x, Sum):
        unit = _unit(x) if is_whole else abs(_unit(x))
        return ((scaled(x, 1.0, unit), exponent),), raise_number(unit, exponent)
    ((factors, lead),), _ = terms_of(x)
    if is_whole:
        return tuple((base, p * exponent) for base, p in factors), raise_number(lead, exponent)
    outside: list[tuple[Node, float]] = []
    inside = []
    for base, power in factors:
        if power % 2 == 0 and (len(factors) == 1 or (power * exponent).is_integer()):
            outside.append((call("abs", base), power * exponent))
        elif power % 1 or _is_call(base, "abs") or _is_call(base, "exp"):
            outside.append((base, power * exponent))
        else:
            inside.append((base, power))
    if len(inside) == 1 and inside[0][1] % 2 and (lead > 0 or isinstance(inside[0][0], Sum)):
        base, power = inside[0]
        outside.append((base if lead > 0 else scaled(base, -1.0), power * exponent))
    elif inside or lead < 0:
        outside.append((term(tuple(inside), math.copysign(1, lead)), exponent))
    return tuple(outside), raise_number(abs(lead), exponent)


def _is_call(x: Node, name: str) -> bool:
    return isinstance(x, Function) and x.name == name


def _is_ratio(x: Node) -> bool:
    return isinstance(x, Product) and abs(x.coefficient) == 1 and min(p for _, p in x.factors) < 0


def _can_fold(powers: Iterable[tuple[Node, float]]) -> bool:
    """Scales join a coefficient only while no partial product can leave float64's range."""
    numbers = ((base[0] if isinstance(base, Product) else base, p) for base, p in powers)
    octaves = [math.frexp(number)[1] * p for number, p in numbers if isinstance(number, float)]
    return math.fsum(map(abs, octaves)) + abs(math.fsum(octaves)) < 2000


def _merged(powers: dict[Node, float]) -> list[tuple[Node, float]]:
    """√a/√b and 1/√(b/a) as √(a/b), and exp(a)·exp(b)² as exp(a + 2b)."""
    roots: dict[float, list[tuple[Node, float]]] = {}
    merged, exponents = [], []
    for base, power in powers.items():
        if isinstance(base, Function) and base.name == "exp":
            exponents.append(scaled(base.args[0], power))
        elif power % 1:
            roots.setdefault(abs(power), []).append((base, math.copysign(1, power)))
        else:
            merged.append((base, power))
    for power, bases in roots.items():
        sign = max(1.0 if _is_ratio(base) else own for base, own in bases)
        inner = [(base, own * sign) for base, own in bases]
        is_alone = len(inner) == 1 and inner[0][1] == 1
        merged.append((inner[0][0] if is_alone else multiply(*inner), power * sign))
    if exponents and (exponent := add(*exponents)) != 0:
        merged.append((call("exp", exponent), 1.0))
    return merged


def multiply(*powers: tuple[Node, float]) -> Node:
    """The product of normal forms raised to exponents."""
    totals: dict[Node, float] = {}
    coefficient, folds = 1.0, _can_fold(powers)
    for base, exponent in powers:
        is_kept = not folds and isinstance(base, Product) and abs(base.coefficient) != 1
        factors, scale = (((base, exponent),), 1.0) if is_kept else _factored(base, exponent)
        coefficient *= scale
        for factor, power in factors:
            totals[factor] = totals.get(factor, 0.0) + power
    for factor, power in list(totals.items()):
        is_even_abs = isinstance(factor, Function) and factor.name == "abs" and power % 2 == 0
        is_opened = isinstance(factor, Product) and abs(factor.coefficient) == 1 and not power % 1
        if power and (is_even_abs or is_opened):
            inner = (children(factor)[0] if is_even_abs else factor, totals.pop(factor))
            return multiply((coefficient, 1.0), inner, *totals.items())
    return term(_in_order(_merged(totals)), coefficient)


def _exp(x: Node) -> Node:
    """Logarithms in the exponent become powers, and a constant becomes a factor."""
    terms, constant = terms_of(x)
    if abs(constant) > 70:
        return call("exp", x)
    powers: list[tuple[Node, float]] = [(_value("exp", constant), 1.0)]
    exponents: dict[Node, list[Node]] = {}
    for factors, coefficient in terms:
        log = next((f for f in factors if _is_call(f[0], "log") and f[1] == 1), None)
        rest = term(tuple(factor for factor in factors if factor is not log), coefficient)
        if log:
            exponents.setdefault(children(log[0])[0], []).append(rest)
        else:
            powers.append((call("exp", rest), 1.0))
    powers += [(function("pow", base, add(*parts)), 1.0) for base, parts in exponents.items()]
    return multiply(*powers)


def _log(x: Node) -> Node:
    terms, _ = terms_of(x)
    unit = abs(_unit(x) if isinstance(x, Sum) else terms[0][1])
    match scaled(x, 1.0, unit):
        case Function("exp", (inner,)):
            logarithm = inner
        case Product(1.0, ((base, power),)):
            logarithm = scaled(_log(function("abs", base) if power % 2 == 0 else base), power)
        case rest:
            logarithm = call("log", rest)
    return add(logarithm, _value("log", unit))


def _wave(name: str, x: Node) -> Node:
    """A phase of whole quarter turns goes into the choice of function and sign."""
    terms, phase = terms_of(x)
    quarters = round(phase / (math.pi / 2))
    if phase != quarters * (math.pi / 2):
        return call(name, _joined(terms, math.remainder(phase, math.tau)))
    quarters += name == "cos"
    wave = call("cos" if quarters % 2 else "sin", _joined(terms, 0.0))
    return scaled(wave, -1.0 if quarters % 4 >= 2 else 1.0)


def _homogeneous(name: str, args: list[Node], degree: int) -> Node:
    """The first argument gives up its scale. One that is chosen from two, its constant too."""
    terms, constant = terms_of(args[0])
    unit, shift = abs(terms[0][1]), constant if len(args) > 1 else 0.0
    apply = call if unit == 1 and shift == 0 else function
    inner = apply(name, *(scaled(add(arg, -shift), 1.0, unit) for arg in args))
    return add(scaled(inner, unit if degree else 1.0), shift)


def _is_in_range(x: Node) -> bool:
    """Folding can overflow, as when a divisor snaps to 0, and then no identity holds."""
    terms, constant = terms_of(x)
    return math.isfinite(constant) and all(math.isfinite(c) for _, c in terms)


def function(name: str, *args: Node) -> Node:
    """An operator on normal forms."""
    operator = OPERATORS[name]
    match name, args:
        case "add" | "sub", (a, b):
            return add(a, b if name == "add" else scaled(b, -1.0))
        case "mul" | "div", (a, b):
            return multiply((a, 1.0), (b, 1.0 if name == "mul" else -1.0))
        case _ if not operator.portable:
            return Function(name, args)
        case _, (float(a),) | (float(a), float()):
            return _value(name, a, *args[1:])  # type: ignore[arg-type]
        case "pow", (base, float(exponent)):
            return multiply((base, exponent))
        case "pow", (float(number), exponent) if number > 0:
            return _exp(_opened(scaled(exponent, _value("log", number))))
        case "abs", (Function("abs" | "exp") as positive,):
            return positive
        case _, (float(), b) if operator.degree:
            return function(name, b, args[0])
    if operator.normal:
        return simplify(applied(operator.normal, args))
    opened = list(map(_opened, args))
    if not terms_of(opened[0])[0] or not all(map(_is_in_range, opened)):
        return Function(name, args)
    if operator.mirror and terms_of(opened[0])[0][0][1] < 0:
        return simplify(applied(operator.mirror, [scaled(arg, -1.0) for arg in opened]))
    if operator.degree is not None:
        return _homogeneous(name, opened, operator.degree)
    if name in ("sin", "cos"):
        return _wave(name, *opened)
    return _exp(*opened) if name == "exp" else _log(*args) if name == "log" else call(name, *opened)


def simplify(node: Node) -> Node:
    match node:
        case Sum(parts):
            return add(*map(simplify, parts))
        case Product(coefficient, factors):
            return multiply((coefficient, 1.0), *((simplify(base), p) for base, p in factors))
        case Function(name, args):
            return function(name, *map(simplify, args))
    return node


def inlined(formula: Node) -> Node:
    """With the user's functions written out, and all else as it is."""

    def rule(x: Node) -> Node:
        return simplify(applied(OPERATORS[x.name].program, x.args)) if is_defined(x) else x

    return rewrite(formula, rule)


def weighted_sum(terms: Iterable[Node], coefficients: Iterable[float], constant: float) -> Node:
    """Of normal forms."""
    pairs = zip(terms, coefficients, strict=True)
    return add(constant, *(multiply((c, 1.0), (each, 1.0)) for each, c in pairs if c))


def _number_size(value: float, is_factor: bool) -> int:
    simple = SIMPLE_NUMBERS.get(abs(value))
    if simple is None or simple.pi_power == 0:
        return int(value != 1 or not is_factor)
    has_fraction = simple.fraction != 1 or value < 0
    return (1 if simple.pi_power == 1 else 3) + has_fraction * (2 - is_factor)


def printed_size(x: Node) -> int:
    """The nodes of SymPy's tree, but for what SymPy rewrites on its own."""
    size = sum(map(printed_size, children(x)))
    if isinstance(x, Product):
        size += _number_size(x.coefficient, is_factor=True) + (len(x.factors) > 1 or x[0] != 1)
        return size + 2 * sum(power != 1 for _, power in x.factors)
    if isinstance(x, float):
        return _number_size(x, is_factor=False)
    return size + (3 if isinstance(x, Column) and x.shift else 1)
