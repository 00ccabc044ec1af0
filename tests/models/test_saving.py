import json
import math
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPClassifier, M5GPTransformer, MadgpError, exports, load
from madgp_golden.operators import BY_LABEL, Op
from madgp_golden.recipe import PrimitiveSet, Step, mad
from madgp_golden.sets import primitive_set


@pytest.mark.parametrize("deploy", ["exact", "same"])
def test_a_saved_model_loads_as_it_was(quick, table, rings, tmp_path, deploy):
    X = table[0].assign(colour=np.resize(["red", "blue"], 300))
    for model, method, rows in [
        (quick(deploy=deploy, operators=["add", "mul"]).fit(X, table[1]), "predict", X),
        (quick(M5GPClassifier, deploy=deploy).fit(*rings), "predict_proba", rings[0]),
        (quick(M5GPTransformer, deploy=deploy).fit(*table), "transform", table[0]),
    ]:
        model.save(tmp_path / "model.json")
        loaded = load(tmp_path / "model.json")
        assert type(loaded) is type(model)
        assert loaded.front_.equals(model.front_) and loaded.history_.equals(model.history_)
        assert (getattr(loaded, method)(rows) == getattr(model, method)(rows)).all()
        assert all(loaded.export(kind) == model.export(kind) for kind in exports.FORMATS)


VERSION_1 = {
    "format": "madgp-model",
    "version": 1,
    "kind": "regressor",
    "inputs": ["t", "colour"],
    "inputs_are_named": True,
    "categories": {"colour": ["blue", "red"]},
    "targets": ["y"],
    "classes": [],
    "deploy": "exact",
    "primitives": "mad10",
    "fingerprint": "0123456789abcdef",
    "parameters": {"generations": 5},
    "seed": 0,
    "outliers": 0,
    "stopped_by": "generations",
    "chosen": 0,
    "box": [[1000, 0, 0], [1004, 1, 1]],
    "shifts": [1000, 0, 0],
    "scales": [1, 1, 1],
    "history": [[5, 0.0, 9, 1000]],
    "front": [
        {
            "size": 9,
            "error": 0.0,
            "names": ["y"],
            "formulas": [["sum", ["product", 0.5, [["column", 0, 1000], 2]], ["column", 2, 0], 1]],
            "defaults": [3],
            "terms": [["mul", ["column", 0], ["column", 0]], ["column", 2]],
            "coefficients": [[0.5, 1]],
            "intercepts": [1],
            "discriminant": None,
        }
    ],
}


def test_a_model_of_the_first_format_still_loads(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(VERSION_1))
    model = load(tmp_path / "model.json")
    assert model.predict(pd.DataFrame({"t": [1004], "colour": ["red"]})).tolist() == [10.0]
    assert model.export("text") == "y = (t - 1000)**2/2 + `colour=red` + 1\n"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 99', "upgrade madgp"),
        ('"exact"', '"same"', "whose recipes this madgp lacks"),
        ('["column", 2, 0]', '["eval", 1]', "not a whole madgp model"),
        ('["column", 2, 0]', '"open(1)"', "not a whole madgp model"),
        ('["column", 2, 0]', '["column", 9, 0]', "not a whole madgp model"),
        ("0.5", "NaN", "not a whole madgp model"),
        ("}]}", "", "not a whole madgp model"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, old, new, message):
    (tmp_path / "model.json").write_text(json.dumps(VERSION_1).replace(old, new))
    with pytest.raises(MadgpError, match=message):
        load(tmp_path / "model.json")


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: [["tan", *lines[0][1:]], *lines[1:]],
        lambda lines: [["pow", *lines[0][1:]], *lines[1:]],
        lambda lines: [["add", "r99", "x0", "x0", False], *lines],
        lambda lines: [["add", "r0", "x3", "x0", False], *lines],
        lambda lines: [["add", "r0", "x0", "r7", False], *lines],
        lambda lines: [["add", "r0", "x0", None, False], *lines],
        lambda lines: [["add", "r0", "x0", [1, 2], False], *lines],
        lambda lines: [["add", "r0", "x0", math.nan, False], *lines],
        lambda lines: [["add", "r0", "x0"], *lines],
        lambda lines: [*lines, lines[-1]],
        lambda lines: lines[:-1],
        lambda lines: [],
        lambda lines: "add",
    ],
)
def test_a_damaged_program_is_refused(quick, table, tmp_path, damage):
    quick(generations=1, deploy="same", validate=False).fit(*table).save(
        path := tmp_path / "m.json"
    )
    document = json.loads(path.read_text())
    document["front"][-1]["program"] = damage(document["front"][-1]["program"])
    path.write_text(json.dumps(document))
    with pytest.raises(MadgpError, match="not a whole madgp model"):
        load(path)


def own_set(**changes):
    """Only the twelve recipes that format 1 knew."""
    first = [op for op in Op if op not in (Op.MIN, Op.MAX, Op.STEP)]
    recipes = primitive_set("mad04").recipes
    functions = {op: partial(replay, recipes[op]) for op in first}
    return PrimitiveSet("own", 4, functions | {BY_LABEL[k]: v for k, v in changes.items()})


def replay(recipe, *operands):
    made = {}
    for node in recipe.nodes:
        copy = replace(node, inputs=tuple(made[each] for each in node.inputs))
        made[node] = operands[node.params[0]] if node.step is Step.OPERAND else copy
    return made[recipe.nodes[-1]]


def test_only_the_recipes_that_a_file_uses_must_match(quick, table, tmp_path):
    X, y = table[0], table[0].a * table[0].b + np.sin(table[0].c)
    settings = {"operators": "add mul sin max", "deploy": "same", "validate": False}
    unused, used = own_set(tanh=lambda x: x), own_set(mul=lambda a, b: mad(b, a, 0.0))

    def run(primitives, generations, checkpoint=tmp_path / "run.npz"):
        chosen = {"primitives": primitives, "generations": generations, "checkpoint": checkpoint}
        return quick(**chosen, **settings).fit(X, y)

    (model := run(own_set(), 4)).save(path := tmp_path / "model.json")
    assert model.score(X, y) > 0.9
    assert (load(path, primitives=unused).predict(X) == model.predict(X)).all()
    with pytest.raises(MadgpError, match="whose recipes this madgp lacks"):
        load(path, primitives=used)
    for other in (used, own_set(cos=lambda x: x)):  # the search runs sin's derivative too
        with pytest.raises(MadgpError, match="differs in its primitives"):
            run(other, 6)
    assert run(unused, 6).front_.equals(run(own_set(), 6, None).front_)
