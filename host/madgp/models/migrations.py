"""Brings the files of earlier releases up to today's format. Nothing here may ever change."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from madgp.backends.core import Core
from madgp.data.view import Conditioning
from madgp.models.as_json import Json, core_to_json, finite_array, node_from_json
from madgp.search.base import Snapshot

# Version 1 numbered its operators and links so, and had one fingerprint for all recipes.
_OPERATORS = "add sub mul div aq sin cos exp log sqrt tanh abs"
_LINKS = ("identity", "logarithm", "reciprocal", "square", "reciprocal square")


def _recipes(fingerprint: str | None) -> dict[str, str]:
    return {} if fingerprint in (None, "exact") else {_OPERATORS: str(fingerprint)}


def _with_program(entry: Json, columns: int) -> Json:
    terms = [node_from_json(term, range(columns)) for term in entry["terms"]]
    coefficients = finite_array(entry["coefficients"], len(entry["names"]), len(terms))
    lines = np.column_stack([finite_array(entry["intercepts"], -1), coefficients])
    return entry | core_to_json(Core.assembled(terms, lines, Conditioning.none(columns)))


def model_from_version_1(document: Json) -> Json:
    """It did not record its columns' kinds, so any is taken. It was never validated."""
    return document | {
        "kinds": {},
        "loss": "squared",
        "validation": [None, None],
        "validated": document["chosen"],
        "recipes": _recipes(document["fingerprint"]),
        "front": [_with_program(entry, len(document["shifts"])) for entry in document["front"]],
    }


def _word(gene: int) -> str:
    kind, payload = divmod(gene, 2**32)
    if kind == 0:
        return repr(float(np.uint32(payload).view(np.float32)))
    if kind == 3:
        return _OPERATORS.split()[payload]
    return {-1: "-", 1: f"x{payload}", 4: f"^{payload - 8}"}[kind]


def _text(genes: NDArray[np.int64]) -> str:
    return " ".join(map(_word, genes.tolist()))


def _individuals(individuals: NDArray[Any]) -> list[Json]:
    return [
        {
            "link": _LINKS[each["link"]],
            "loss": 0,
            "size": int(each["nodes"]),
            "terms": [_text(each["genes"][k, : each["lengths"][k]]) for k in range(each["count"])],
        }
        for each in individuals
        if each["alive"]
    ]


def checkpoint_from_version_1(header: Json, arrays: dict[str, Any]) -> tuple[Json, Snapshot]:
    """It held the search's raw records. That search has seen every row, so none is held out."""
    identity = header["identity"] | {"loss": "auto", "outliers": "auto", "effort": 1.0}
    recipes = _recipes(identity.pop("primitives"))
    (status,) = arrays["status"]
    lasting = {name: status[name].item() for name in status.dtype.names if not status[name].ndim}
    if identity["search"] == "terms":
        population, archive = np.split(arrays["individuals"], [len(arrays["slots"])])
        lasting |= {"code": None, "columns": None, "notable": []}
        lasting |= {"population": _individuals(population), "archive": _individuals(archive)}
    else:
        lasting |= {"choice": int(arrays["choice"]), "errors": arrays["scores"]["error"].tolist()}
        lasting |= {"population": list(map(_text, arrays["genomes"]))}
    news = {"recipes": recipes, "set_aside": None, "may_hold_out": False, "folds": {}}
    return header | {"identity": identity} | news, Snapshot(lasting, {})
