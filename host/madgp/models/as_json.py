"""One model as plain JSON values, and back. Reading checks every value."""

from typing import Any

import numpy as np

from madgp.backends.core import Core
from madgp.data.view import Conditioning
from madgp.finishing.discriminant import Discriminant
from madgp.finishing.uncertainty import Estimate
from madgp.formulas.curves import Curve
from madgp.formulas.nodes import Column, Function, Node, Product, Sum
from madgp.formulas.operators import OPERATORS
from madgp.models.model import Context, Model
from madgp.numerics.arrays import LARGEST, Array
from madgp_golden import program
from madgp_golden.operators import BY_LABEL, Op
from madgp_golden.program import CENTRED, CONSTANT, KEEP, REGISTER, VARIABLE, Program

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


def _operand_to_json(source: int) -> Json:
    kind, payload = program.kind_of(source), program.payload_of(source)
    if kind == CONSTANT:
        return float(np.uint32(payload).view(np.float32))
    return f"{'x' if kind == VARIABLE else 'r'}{payload}"


def core_to_json(core: Core) -> Json:
    lines = [
        [Op(op).label, f"r{to}", _operand_to_json(left), _operand_to_json(right), emit != KEEP]
        for op, to, left, right, emit in core.program.tolist()
    ]
    return {"program": lines, "units": core.units.tolist()}


def _estimate_to_json(estimate: Estimate) -> Json:
    curve, is_known = estimate.curve, not np.isnan(estimate.root).any()
    return {
        "form": _node_to_json(curve.form),
        "names": curve.names,
        "values": curve.values.tolist(),
        "groups": curve.groups,
        "varying": sorted(curve.varying),
        "root": estimate.root.tolist() if is_known else None,
        "confounded": estimate.confounded,
        "units": estimate.units,
    }


def model_to_json(model: Model) -> Json:
    discriminant = model.discriminant
    return {
        "size": int(model.size),
        "error": min(float(model.error), LARGEST),
        "names": model.names,
        "formulas": list(map(_node_to_json, model.formulas)),
        "defaults": model.defaults.tolist(),
        "estimates": list(map(_estimate_to_json, model.estimates)),
        "discriminant": discriminant and {k: v.tolist() for k, v in vars(discriminant).items()},
    } | core_to_json(model.core)


def finite_array(numbers: Json, *shape: int) -> Array:
    array = np.array(numbers, np.float64).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("a number is not finite")
    return array


def _number(value: Json) -> float:
    return float(finite_array(value))


def texts(values: Json) -> tuple[str, ...]:
    return tuple(map(str, values))


def node_from_json(value: Json, columns: range) -> Node:
    match value:
        case ["column", position, *shift]:
            return Column(columns.index(position), *map(_number, shift))
        case ["sum", _, *_]:
            return Sum(tuple(node_from_json(part, columns) for part in value[1:]))
        case ["product", coefficient, *factors]:
            powers = tuple(
                (node_from_json(base, columns), _number(power)) for base, power in factors
            )
            return Product(_number(coefficient), powers)
        case [name, *args] if len(args) == OPERATORS[name].arity:
            return Function(name, tuple(node_from_json(arg, columns) for arg in args))
    return _number(value)


def _program_from_json(lines: Json, columns: range, outputs: int) -> Program:
    """A back end trusts a program, so this one must read only what exists."""
    registers = {f"r{number}": number for number in range(program.REGISTERS)}
    known = {f"x{column}": program.operand(VARIABLE, column) for column in columns}
    code = []
    for name, to, left, right, is_output in lines:
        sources = [
            known[s] if isinstance(s, str) else program.constant(_number(s)) for s in (left, right)
        ]
        code.append([BY_LABEL[name], registers[to], *sources, CENTRED if is_output else KEEP])
        known[to] = program.operand(REGISTER, registers[to])
    array = np.array(code, np.int64).reshape(-1, program.FIELDS)
    if np.count_nonzero(array[:, program.EMIT]) != outputs:
        raise ValueError("the program has other outputs than the model")
    return array


def _estimate_from_json(entry: Json, columns: range) -> Estimate:
    names, groups = texts(entry["names"]), tuple(map(columns.index, entry["groups"]))
    varying = frozenset(map(range(len(names)).index, entry["varying"]))
    count = len(names) + len(varying) * (len(groups) - 1)
    form = node_from_json(entry["form"], range(len(columns) + len(names)))
    curve = Curve(form, len(columns), names, finite_array(entry["values"], count), groups, varying)
    known = entry["root"]
    root = Estimate.unknown(curve).root if known is None else finite_array(known, count, count)
    units = texts(
        unit for unit, _ in zip(entry["units"], names if entry["units"] else (), strict=True)
    )
    return Estimate(curve, root, tuple(map(range(count).index, entry["confounded"])), units)


def model_from_json(entry: Json, context: Context, conditioning: Conditioning) -> Model:
    columns, names = range(len(context.columns)), texts(entry["names"])
    code = _program_from_json(entry["program"], columns, len(names))
    formulas = (node_from_json(f, columns) for f, _ in zip(entry["formulas"], names, strict=True))
    discriminant, outputs = None, len(names)
    if head := entry["discriminant"]:
        outputs, width = len(context.classes), len(names) + 1
        squared = finite_array(head["squared"], outputs, len(head["squared"][0]), width)
        discriminant = Discriminant(finite_array(head["linear"], outputs, width), squared)
    return Model(
        context,
        names,
        formulas=tuple(formulas),
        core=Core(code, conditioning, finite_array(entry["units"], len(names))),
        size=int(entry["size"]),
        error=_number(entry["error"]),
        defaults=finite_array(entry["defaults"], outputs),
        estimates=tuple(_estimate_from_json(each, columns) for each in entry.get("estimates", ())),
        discriminant=discriminant,
    )
