"""Saves an estimator as versioned JSON: numbers and names, never code. See docs/exports.md."""

import json
import math
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from madgp.files import PathLike, replacing
from madgp.formulas.primitives import find_primitives, fingerprints, name_of
from madgp.models.as_json import Json, model_to_json
from madgp.numerics.arrays import LARGEST
from madgp_golden.operators import Op
from madgp_golden.program import OP

FORMAT = "madgp-model"
VERSION = 2


def _parameters(estimator: Any) -> Json:
    """Those that are plain values. A path would tell of the machine that ran the fit."""
    given = estimator._parameters() | {"checkpoint": None, "random_state": estimator.seed_}
    if not isinstance(given["operators"], str | None):
        given["operators"] = " ".join(sorted(given["operators"]))
    if not isinstance(given["backend"], str) or given["backend"].startswith("fpga"):
        given["backend"] = "auto"
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
    kept = {k: v for k, v in plain.items() if isinstance(v, str | Real) and v != math.inf}
    functions = {"functions": dict(estimator.functions)} if estimator.functions else {}
    return kept | functions | estimator._known()


def save(estimator: Any, path: PathLike) -> None:
    model, layout = estimator.model_, estimator.layout_
    context, conditioning = model.context, model.core.conditioning
    primitives = find_primitives(context.primitives)
    opcodes = {op for each in estimator.models_ for op in each.core.program[:, OP].tolist()}
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": estimator._kind,
        "inputs": layout.inputs,
        "inputs_are_named": layout.is_named,
        "categories": layout.categories,
        "kinds": layout.kinds,
        "targets": estimator.targets_,
        "classes": context.classes,
        "deploy": context.deploy,
        "primitives": name_of(primitives),
        "recipes": fingerprints(primitives, map(Op, opcodes)),
        "parameters": _parameters(estimator),
        "seed": estimator.seed_,
        "outliers": int(estimator.n_outliers_),
        "loss": estimator.loss_,
        "validation": [x if math.isfinite(x) else None for x in estimator._validation],
        "validated": estimator._validated,
        "stopped_by": estimator.stopped_by_,
        "chosen": estimator.chosen_,
        "box": context.box.tolist(),
        "shifts": conditioning.shifts.tolist(),
        "scales": conditioning.scales.tolist(),
        "history": [[g, min(e, LARGEST), size, n] for g, e, size, n in estimator.progress_],
        "front": list(map(model_to_json, estimator.models_)),
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
    with replacing(path) as stream:
        stream.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def holds_model(path: Path) -> bool:
    with path.open("rb") as stream:
        return f'"{FORMAT}"'.encode() in stream.read(200)
