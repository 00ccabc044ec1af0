"""Opens what `saving.py` wrote."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from madgp.data.columns import KINDS, Layout
from madgp.data.view import Conditioning
from madgp.errors import MadgpError
from madgp.estimators.base import Estimator
from madgp.estimators.classifier import Classifier
from madgp.estimators.regressor import Regressor
from madgp.estimators.saving import FORMAT, VERSION
from madgp.estimators.transformer import Transformer
from madgp.files import PathLike
from madgp.finishing.validation import Validation
from madgp.formulas.primitives import has_recipes
from madgp.models.as_json import Json, finite_array, model_from_json, texts
from madgp.models.migrations import model_from_version_1
from madgp.models.model import Context
from madgp.search.base import Progress
from madgp_golden import sets
from madgp_golden.recipe import PrimitiveSet

Kinds = Sequence[type[Estimator]]


def _primitives(document: Json, own: PrimitiveSet | None) -> str | PrimitiveSet:
    name = str(document["primitives"])
    if document["deploy"] == "same" and document["recipes"]:
        found = own or (sets.primitive_set(name) if name in sets.NAMES else None)
        if found is None or not has_recipes(found, document["recipes"]):
            raise MadgpError(
                f"the model predicts with primitives {name!r} whose recipes this madgp lacks: "
                "pass that set, as in load(path, primitives=...) or --primitives FILE.py"
            )
    return own or name


def _estimator(document: Json, primitives: PrimitiveSet | None, choices: Kinds) -> Estimator:
    estimator = {each._kind: each for each in choices}[document["kind"]]()
    known = estimator._parameters()
    estimator.set_params(**{k: v for k, v in document["parameters"].items() if k in known})
    categories = {name: texts(each) for name, each in document["categories"].items()}
    kinds = {name: KINDS[KINDS.index(kind)] for name, kind in document["kinds"].items()}
    inputs, is_named = texts(document["inputs"]), bool(document["inputs_are_named"])
    layout = Layout(inputs, is_named, categories, kinds)
    width = len(layout.columns)
    estimator.primitives = _primitives(document, primitives)
    classes = np.array(document["classes"]).reshape(len(document["classes"]))
    context = Context(
        layout.columns,
        finite_array(document["box"], 2, width),
        {"exact": "exact", "same": "same"}[document["deploy"]],
        estimator.primitives,
        tuple(classes.tolist()),
    )
    conditioning = Conditioning(
        *(finite_array(document[key], width) for key in ("shifts", "scales"))
    )
    estimator.models_ = [
        model_from_json(entry, context, conditioning) for entry in document["front"]
    ]
    estimator.chosen_ = range(len(estimator.models_)).index(document["chosen"])
    estimator.layout_, estimator.targets_ = layout, texts(document["targets"])
    estimator.seed_, estimator.n_outliers_ = int(document["seed"]), int(document["outliers"])
    estimator.progress_ = [Progress(*entry) for entry in document["history"]]
    estimator.stopped_by_, estimator._is_loaded = document["stopped_by"], True
    estimator.loss_, estimator._validated = str(document["loss"]), int(document["validated"])
    estimator._validation = Validation(*np.array(document["validation"], np.float64).tolist())
    if isinstance(estimator, Classifier):
        estimator.classes_ = classes
    return estimator


def read_estimator(
    path: PathLike,
    primitives: PrimitiveSet | None = None,
    choices: Kinds = (Regressor, Classifier, Transformer),
) -> Any:
    try:
        document = json.loads(Path(path).read_bytes())
        version = {FORMAT: document["version"]}[document["format"]]
        if version > VERSION:
            raise MadgpError(f"{path} is a model of the later format {version}: upgrade madgp")
        if version == 1:
            document = model_from_version_1(document)
        return _estimator(document, primitives, choices)
    except MadgpError:
        raise
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise MadgpError(
            f"{path} is not a whole madgp model: use a file from `madgp fit --out` or `save`"
        ) from None
