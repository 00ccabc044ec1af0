"""One model as plain JSON values, and back. Reading checks every value."""

from typing import Any

import numpy as np

from madgp.formulas.expression import Call, Constant, Expression, Variable
from madgp.formulas.formula import Conditioning, Formula
from madgp.models.discriminant import Discriminant
from madgp.models.model import Context, Model
from madgp.models.notation import FUNCTIONS, Column, Function, Node, Product, Sum
from madgp.numerics.arrays import LARGEST, Array
from madgp_golden.operators import BY_LABEL

Json = Any


def _node_to_json(node: Node) -> Json:
    match node:
        case Column(position, shift):
            return ["column", position, shift]
        case Sum(parts):
            return ["sum", *map(_node_to_json, parts)]
        case Product(coefficient, factors):
            return ["product", coefficient, *([_node_to_json(b), power] for b, power in factors)]
        case Function(name, args):
            return [name, *map(_node_to_json, args)]
    return node


def _term_to_json(term: Expression) -> Json:
    if isinstance(term, Call):
        return [term.op.label, *map(_term_to_json, term.args)]
    return ["column", term.index] if isinstance(term, Variable) else float(term.value)


def model_to_json(model: Model) -> Json:
    linear, discriminant = model.linear, model.discriminant
    return {
        "size": int(linear.size),
        "error": min(float(linear.error), LARGEST),
        "names": model.names,
        "formulas": list(map(_node_to_json, model.formulas)),
        "defaults": model.defaults.tolist(),
        "terms": list(map(_term_to_json, linear.terms)),
        "coefficients": linear.coefficients.tolist(),
        "intercepts": linear.intercepts.tolist(),
        "discriminant": discriminant and {k: v.tolist() for k, v in vars(discriminant).items()},
    }


def finite_array(numbers: Json, *shape: int) -> Array:
    array = np.array(numbers, np.float64).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("a number is not finite")
    return array


def _number(value: Json) -> float:
    return float(finite_array(value))


def texts(values: Json) -> tuple[str, ...]:
    return tuple(map(str, values))


def _node_from_json(value: Json, columns: range) -> Node:
    match value:
        case ["column", position, shift]:
            return Column(columns.index(position), _number(shift))
        case ["sum", _, *_]:
            return Sum(tuple(_node_from_json(part, columns) for part in value[1:]))
        case ["product", coefficient, *factors]:
            powers = tuple(
                (_node_from_json(base, columns), _number(power)) for base, power in factors
            )
            return Product(_number(coefficient), powers)
        case [name, *args] if name in FUNCTIONS and len(args) == 1 + (name == "safe_div"):
            return Function(name, tuple(_node_from_json(arg, columns) for arg in args))
    return _number(value)


def _term_from_json(value: Json, columns: range) -> Expression:
    match value:
        case ["column", position]:
            return Variable(columns.index(position))
        case [name, *args] if len(args) == BY_LABEL[name].arity:
            return Call(BY_LABEL[name], tuple(_term_from_json(arg, columns) for arg in args))
    return Constant(_number(value))


def model_from_json(entry: Json, context: Context, conditioning: Conditioning) -> Model:
    columns, names = range(len(context.columns)), texts(entry["names"])
    terms = tuple(_term_from_json(term, columns) for term in entry["terms"])
    linear = Formula(
        conditioning,
        terms,
        finite_array(entry["coefficients"], len(names), len(terms)),
        finite_array(entry["intercepts"], len(names)),
        int(entry["size"]),
        _number(entry["error"]),
    )
    formulas = tuple(
        _node_from_json(f, columns) for f, _ in zip(entry["formulas"], names, strict=True)
    )
    discriminant, outputs = None, len(names)
    if head := entry["discriminant"]:
        outputs, width = len(context.classes), len(names) + 1
        squared = finite_array(head["squared"], outputs, len(head["squared"][0]), width)
        discriminant = Discriminant(finite_array(head["linear"], outputs, width), squared)
    return Model(
        context, names, formulas, linear, finite_array(entry["defaults"], outputs), discriminant
    )
