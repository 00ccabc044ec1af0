"""Reads what the user knows, from the regressor's parameters and the table's layout."""

import difflib
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from madgp.data.columns import Layout
from madgp.errors import MadgpError, listed
from madgp.formulas.algebra import inlined, simplify
from madgp.formulas.curves import Curve
from madgp.formulas.nodes import Column, Node, columns_of
from madgp.formulas.operators import INDEX, OPERATORS
from madgp.formulas.parsing import parse
from madgp.formulas.printing import INFIX, Dialect, as_text, float_number
from madgp.formulas.units import PLAIN, Unit, Units
from madgp.search.genes import MOST_DEFINED
from madgp.search.knowledge import FIRST_PART, MOST_DEMANDS, Knowledge, Template
from madgp.search.templates import entry_of

MOST_CONSTANTS, MOST_PARTS, MOST_GUESSES = 40, 8, 32
HEADER = "header"
_BRACKETED = re.compile(r".*\S\s*(?:\[([^][]*)\]|\s\(([^()]*)\))")


def _mapping(name: str, given: Any, example: str) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping | None):
        raise MadgpError(f"{name} must be a dict such as {example}, not {given!r}")
    return given or {}


def _each(given: Any) -> list[Any]:
    """One thing stands for a list of it."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _text(name: str, given: Any) -> str:
    if not isinstance(given, str):
        raise MadgpError(f"{name} must be a formula as text, not {given!r}")
    return given


def read_functions(given: Any) -> dict[str, str]:
    """Each one's definition, as `OPERATORS` knows it. One may call those before it."""
    functions: dict[str, str] = {}
    for label, text in _mapping("functions", given, "{'ramp': 'max(u, 0)'}").items():
        if not re.fullmatch(r"[^\W\d]\w*", str(label)) or label in OPERATORS or label == "pi":
            raise MadgpError(f"a function cannot be called {label!r}: choose a new, plain word")
        body = inlined(parse(_text(f"the function {label}", text), ["u", "v"], functions))
        if 0 not in (used := columns_of([body])):
            raise MadgpError(f"the function {label} must depend on u, or on u and v")
        # Products and sums are spelt out, so that reading gives this very formula again.
        spelt = Dialect("ab", float_number, INFIX).write(body)
        functions[label] = name = f"{label}({', '.join('ab'[: len(used)])}) = {spelt}"
        entry_of(name)  # which refuses one that is too long
    for operands in (1, 2):
        if sum(OPERATORS[name].arity == operands for name in functions.values()) > MOST_DEFINED:
            raise MadgpError(f"there may be {MOST_DEFINED} functions of u, and as many of u and v")
    return functions


def _bare_names(names: Sequence[str]) -> dict[str, int]:
    """Each column's place by its name, and by that less a unit in brackets where that is clear."""
    bare = [
        re.split(r"\s*\[|\s\(", name)[0] if _BRACKETED.fullmatch(name) else name for name in names
    ]
    counts = Counter(bare)
    unique = {name: place for place, name in enumerate(bare) if counts[name] == 1}
    return unique | {name: place for place, name in enumerate(names)}


def _nearly(name: str, known: Iterable[str]) -> str | None:
    """The known name that it may be a slip for."""
    folded = {each.casefold().replace("_", ""): each for each in known}
    own = name.casefold().replace("_", "")
    shuffled = [each for each in folded if len(own) > 3 and sorted(each) == sorted(own)]
    return next(
        (folded[each] for each in shuffled + difflib.get_close_matches(own, folded, 1, 0.8)), None
    )


def _template(
    text: str, layout: Layout, targets: Sequence[str], functions: dict[str, str]
) -> Template:
    places = _bare_names(layout.columns)
    constants: list[str] = []
    parts: dict[str, tuple[Node, ...]] = {}

    def unknown(name: str, arguments: list[Node] | None) -> Node:
        if name in layout.categories:
            raise ValueError(
                f"{name!r} holds categories: name it in `by`, or use a column "
                f"such as `{layout.columns_of(name)[0]}`"
            )
        if arguments is None:
            if name in places:
                return Column(places[name])
            if name in _bare_names(targets):
                raise ValueError(f"{name!r} is the target: give only the right-hand side")
            if meant := _nearly(name, [*layout.inputs, *places]):
                raise ValueError(
                    f"{name!r} is no column, but nearly {meant!r}: correct it, "
                    "or give the constant another name"
                )
            constants.extend({name} - set(constants))
            return Column(len(layout.columns) + constants.index(name))
        is_mathematical = len(name) > 1 and (
            hasattr(math, name) or isinstance(getattr(np, name, None), np.ufunc) or name == "ln"
        )
        if is_mathematical or _nearly(name, [*INDEX, *functions]) or name in layout.columns:
            raise ValueError(
                f"{name} is no operator: use one of {', '.join(INDEX)}, "
                "define it in `functions`, or call a part to find f"
            )
        used = columns_of(arguments)
        if max(used, default=FIRST_PART) >= FIRST_PART or parts.setdefault(
            name, tuple(arguments)
        ) != tuple(arguments):
            raise ValueError(
                f"the part {name} must always have the same arguments, "
                "with a column and no other part in them"
            )
        if bare := [
            x.position
            for x in arguments
            if isinstance(x, Column) and x.position >= len(layout.columns)
        ]:
            raise ValueError(
                f"unknown column {constants[bare[0] - len(layout.columns)]!r}: "
                f"choose from {listed(layout.columns)}"
            )
        return Column(FIRST_PART + list(parts).index(name))

    form = parse(text, layout.columns, functions, unknown)
    if len(constants) > MOST_CONSTANTS or len(parts) > MOST_PARTS:
        raise MadgpError(f"a template may have {MOST_CONSTANTS} constants and {MOST_PARTS} parts")
    return Template(form, tuple(constants), tuple(parts.values()))


def _column(name: Any, layout: Layout, owner: str) -> tuple[int, ...]:
    """Its places: several for categories. A number is a place among the inputs."""
    if name not in layout.inputs and str(name).isdecimal() and int(name) < len(layout.inputs):
        name = layout.inputs[int(name)]
    if name not in (*layout.inputs, *layout.columns):
        raise MadgpError(
            f"{owner} names the unknown column {name!r}: choose from {listed(layout.inputs)}"
        )
    return tuple(map(layout.columns.index, layout.columns_of(name)))


def _directions(given: Any, layout: Layout) -> tuple[tuple[int, int], ...]:
    if given is not None and not isinstance(given, Mapping):
        if len(_each(given)) != len(layout.inputs):
            raise MadgpError("monotonic_cst must be a dict, or have an entry for each column")
        given = dict(enumerate(given))
    directions = []
    for name, sign in (given or {}).items():
        column, *others = _column(name, layout, "monotonic_cst")
        if sign not in (-1, 0, 1) or (sign and others):
            raise MadgpError(
                f"monotonic_cst for {name!r} must be 1, -1 or 0, and of a column of numbers"
            )
        directions += [(column, int(sign))] if sign else []
    return tuple(directions)


def _units(given: Any, target_unit: Any, layout: Layout, target: str) -> Units | None:
    if given is None and target_unit is None:
        return None
    if isinstance(given, str) and given == HEADER:
        found = {name: _BRACKETED.fullmatch(name) for name in (*layout.inputs, target)}
        given = {
            name: (match[1] or match[2] or "").strip("-–") for name, match in found.items() if match
        }
        if not given:
            raise MadgpError("no column has a unit in its name, as in 'length [cm]'")
        target_unit = given.pop(target, target_unit or "")
    if target_unit is None:
        raise MadgpError("units need target_unit too: give '' for a plain number")
    units = dict.fromkeys(range(len(layout.columns)), PLAIN)
    for name, text in _mapping("units", given, "{'length': 'cm'}").items():
        places = _column(name, layout, "units")
        if layout.kinds.get(name) in ("date", "duration") and text not in ("s", "second"):
            raise MadgpError(f"dates and durations count seconds: give {name!r} the unit 's'")
        units |= dict.fromkeys(places, Unit.named(text, repr(name))) if len(places) == 1 else {}
    return Units(tuple(units.values()), Unit.named(target_unit, "the target"))


def _guess_text(guess: Any) -> str:
    """From text, a fitted regressor, or the path of a saved one."""
    if isinstance(guess, os.PathLike) or (isinstance(guess, str) and guess.endswith(".json")):
        guess = import_module("madgp").load(guess)  # which imports the estimators
    if not hasattr(guess, "model_"):
        return _text("a guess", guess)
    model = guess.model_
    if model.discriminant or len(model.formulas) != 1:
        raise MadgpError("only a model of one quantity can serve as a guess")
    curve = model.fitted[0].curve
    formula = simplify(curve.filled(curve.typical.tolist())) if curve.varying else model.formulas[0]
    return as_text(inlined(formula), model.context.columns)


@dataclass(kw_only=True, repr=False, eq=False)
class Known:
    """The parameters that only a regressor has. docs/knowledge.md describes each."""

    template: str | None = None
    guesses: Any = None
    units: Mapping[str, str] | str | None = None
    target_unit: str | None = None
    monotonic_cst: Any = None
    require: Any = None
    by: str | int | None = None

    def _known(self) -> dict[str, Any]:
        """Those that are set, as JSON values."""
        given = {name: getattr(self, name) for name in Known.__annotations__}
        given["guesses"] = list(map(_guess_text, _each(self.guesses))) or None
        given["require"] = _each(self.require) or None
        return {name: _plain(value) for name, value in given.items() if value is not None}


def _plain(value: Any) -> Any:
    """With lists and Python's numbers in place of NumPy's."""
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def read_knowledge(
    known: Mapping[str, Any], functions: dict[str, str], layout: Layout, targets: Sequence[str]
) -> Knowledge:
    """`known` is as `Known._known` gives it."""
    if known and len(targets) > 1:
        raise MadgpError(f"{next(iter(known))} is for one target: fit each by itself")
    groups = _column(known["by"], layout, "by") if "by" in known else ()
    if groups and layout.columns[groups[0]] in layout.inputs:
        raise MadgpError(f"by needs categories in {known['by']!r}: for Dask, call categorize()")
    guesses = tuple(parse(text, layout.columns, functions) for text in known.get("guesses", ()))
    template = known.get("template")
    knowledge = Knowledge(
        columns=layout.columns,
        functions=functions,
        guesses=guesses,
        required=tuple(_column(name, layout, "require") for name in known.get("require", ())),
        directions=_directions(known.get("monotonic_cst"), layout),
        template=None
        if template is None
        else _template(_text("template", template), layout, targets, functions),
        groups=groups,
        units=_units(known.get("units"), known.get("target_unit"), layout, targets[0]),
    )
    if (
        len(guesses) > MOST_GUESSES
        or len(knowledge.required) + len(knowledge.directions) > MOST_DEMANDS
    ):
        raise MadgpError(f"there may be {MOST_GUESSES} guesses and {MOST_DEMANDS} constraints")
    own, width = knowledge.template, len(layout.columns)
    if own and not own.parts and not groups and min(columns_of([own.form]), default=width) >= width:
        raise MadgpError(f"the template has none of the columns {listed(layout.columns)}")
    if own and knowledge.units and not own.parts:
        curve = Curve(own.form, len(layout.columns), own.names, np.full(len(own.names), 1.3))
        if not knowledge.units.suit(curve):
            raise MadgpError(
                "the template's units cannot agree with the columns' and the target's: correct "
                "or convert them, or add a constant that can carry a unit"
            )
    return knowledge
