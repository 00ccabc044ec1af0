import ctypes
import json
import math
import subprocess

import numpy as np
import pandas as pd
import pytest
import sympy
from madgp.formulas.expression import Call, Constant, Variable, compute
from scipy.special import softmax

from madgp import M5GPClassifier, M5GPTransformer, MadgpError, exports, load
from madgp.exports.symbolic import as_latex, expressions
from madgp.finishing.formula import Conditioning, Formula
from madgp.finishing.rounding import Transcriber
from madgp.formulas.parsing import parse
from madgp.formulas.printing import as_text
from madgp.models.model import Context, Model
from madgp_golden import program, wire
from madgp_golden.floats import to_values
from madgp_golden.operators import Op
from madgp_golden.sets import primitive_set

NAMES = ["E", "I", "lambda", "sin", "x1", "x10", "flow (m³/s)", 'a"; b', "*/ `pi`\\\n{??/}", "pi"]


def model_of(terms, X, names=None):
    """A model with one output for each term."""
    count, width = len(terms), X.shape[1]
    plain = Conditioning(np.zeros(width), np.ones(width))
    linear = Formula(plain, tuple(terms), np.eye(count), np.zeros(count), 1, 0.0)
    names = tuple(names or (f"x{j}" for j in range(width)))
    context = Context(names, np.array([X.min(axis=0), X.max(axis=0)]), "exact", "mad10")
    outputs = tuple(f"y{k}" for k in range(count))
    return Model(context, outputs, Transcriber(plain, X).formulas(linear), linear, np.zeros(count))


def run_python(source):
    module = {}
    exec(source, module)
    return module


@pytest.fixture
def run_c(tmp_path_factory):
    def run(source, X, outputs):
        folder = tmp_path_factory.mktemp("c")
        (folder / "model.c").write_text(source, encoding="ascii")
        flags = "-std=c99 -Wall -Wextra -pedantic -Werror -ffp-contract=off -shared -fPIC"
        subprocess.run(
            ["cc", *flags.split(), "model.c", "-omodel.so", "-lm"], cwd=folder, check=True
        )
        library = ctypes.CDLL(str(folder / "model.so"))
        rows, Y = np.ascontiguousarray(X, np.float64), np.zeros((len(X), outputs))
        for x, y in zip(rows, Y, strict=True):
            library.madgp_predict(x.ctypes, y.ctypes)
        return library, Y

    return run


@pytest.mark.parametrize(
    ("written", "printed", "latex"),
    [
        ("0.5*(x0*x0)", "x0**2/2", r"\frac{x_{0}^{2}}{2}"),
        (f"{math.tau}*sqrt(x0)/x1", "2*pi*sqrt(x0)/x1", r"\frac{2 \pi \sqrt{x_{0}}}{x_{1}}"),
        ("1.0*x0 - 1.0*x1 + 0.0", "x0 - x1", "x_{0} - x_{1}"),
        ("exp(1.2345*log(x0))", "x0**1.2345", "x_{0}^{1.2345}"),
        ("aq(x0, x1)", "x0/sqrt(x1**2 + 1)", r"\frac{x_{0}}{\sqrt{x_{1}^{2} + 1}}"),
        ("sqrt(x0)*sqrt(x0)*sqrt(x0)", "x0**(3/2)", r"x_{0}^{\frac{3}{2}}"),
        ("x0*(0.30000000000000004*(x1 + 1))", "0.30000000000000004*x0*(x1 + 1)", None),
        ("sin(1.2345*(x0 + x1))", "sin(1.2345*(x0 + x1))", None),
    ],
)
def test_constants_and_powers_print_as_people_write_them(written, printed, latex):
    columns = ["x0", "x1"]
    model = model_of([parse(written, columns)], np.array([[1.0, 2.0]]))
    (expression,) = expressions(model)
    assert as_text(model.formulas[0], columns) == printed
    assert sympy.sstr(expression, full_prec=False) == printed
    assert latex in (None, as_latex(expression))


def random_term(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        constant = Constant(float(rng.choice([0.5, -1.0, 2.0, math.pi, rng.normal()])))
        return Variable(int(rng.integers(3))) if rng.random() < 0.75 else constant
    op = Op(int(rng.choice([*Op, Op.MUL, Op.SUB])))
    return Call(op, tuple(random_term(rng, depth - 1) for _ in range(op.arity)))


@pytest.mark.parametrize("seed", range(3))
def test_every_export_of_random_formulas_computes_the_same(seed, run_c, formula_values):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.uniform(-2, 2, 40), rng.uniform(0.5, 2, 40), rng.integers(0, 3, 40)])
    terms = [random_term(rng, 3) for _ in range(40)]
    model, frame = model_of(terms, X), pd.DataFrame(X, columns=["x0", "x1", "x2"])
    wanted = np.column_stack([compute(term, X) for term in terms])
    texts = (as_text(formula, frame.columns) for formula in model.formulas)
    for found in (
        model.values(X).T,
        [formula_values(each, frame) for each in expressions(model)],
        [compute(parse(text, list(frame)), X) for text in texts],
    ):
        np.testing.assert_allclose(np.transpose(found), wanted, rtol=1e-8, atol=1e-8)
    outside = np.vstack([X, -X, [[0, 0, 0]]])
    own = model.values(outside)
    assert not np.isfinite(own).all()
    for undefined, wanted in (("nan", own), ("clamp", model.clamped(outside, own))):
        python = run_python(exports.export(model, "python", undefined))["predict"](outside)
        from_c = run_c(exports.export(model, "c", undefined), outside, len(terms))[1]
        for found in (python, from_c):
            np.testing.assert_allclose(found, wanted, rtol=1e-8, atol=1e-8)


def test_clamping_takes_a_row_without_a_value_to_the_training_range():
    terms = [parse(text, ["x0"]) for text in ("log(x0)", "1/x0", "x0", "1/(x0 - 3)")]
    model = model_of(terms, np.array([[2.0], [4.0]]))
    X = np.array([[0.0], [3.0]])
    assert model.values(X)[0].tolist() == [-math.inf, math.inf, 0.0, -1 / 3]
    clamped = model.clamped(X, model.values(X))
    assert clamped[0].tolist() == [math.log(2), 0.5, 0.0, -1 / 3]
    assert clamped[1, 3] == model.defaults[3]


def test_names_stay_names(quick, run_c, formula_values):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (300, len(NAMES))), columns=NAMES)
    model = quick(generations=30).fit(X, (X @ (1.1 + np.arange(len(NAMES)) / 7)).rename(NAMES[-2]))
    predicted = model.predict(X)
    for formula in (model.sympy(), sympy.sympify(model.export("sympy"))):
        assert {symbol.name for symbol in formula.free_symbols} == set(NAMES)
        np.testing.assert_allclose(formula_values(formula, X), predicted, rtol=1e-12)
    text = model.front_["formula"][model.chosen_]
    np.testing.assert_allclose(compute(parse(text, NAMES), X.to_numpy()), predicted, rtol=1e-12)
    python = run_python(model.export("python"))
    np.testing.assert_allclose(python["predict"](X[NAMES[::-1]]), predicted, rtol=1e-12)
    library, values = run_c(model.export("c"), X, 1)
    np.testing.assert_allclose(values[:, 0], predicted, rtol=1e-12)
    spelt = (ctypes.c_char_p * len(NAMES)).in_dll(library, "madgp_columns")
    assert [name.decode() for name in spelt] == NAMES
    assert {each["column"] for each in json.loads(model.export("image"))["inputs"]} == set(NAMES)
    for name in ("x_{10}", r"\text{lambda}", r"\text{sin}", r"\textbackslash{} \{??/\}}"):
        assert name in model.latex() and name in model.export("latex")


@pytest.mark.parametrize("is_linear", [True, False])
def test_a_classifier_exports_its_scores(quick, run_c, formula_values, is_linear):
    rng = np.random.default_rng(0)
    y = np.resize(["near", 'far "out"'], 2000)
    is_far = (y != "near")[:, None]
    X = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["f0", "b"])
    X = X + 3 * is_far if is_linear else X * (1 + 4 * is_far)
    model = quick(M5GPClassifier, operators="add").fit(X, y)
    assert model.model_.discriminant.is_linear == is_linear
    python = run_python(model.export("python"))
    library, from_c = run_c(model.export("c"), X, 2)
    from_sympy = np.transpose([formula_values(s, X) for s in sympy.sympify(model.export("sympy"))])
    for scores in (python["outputs"](X), from_c, from_sympy):
        np.testing.assert_allclose(softmax(scores, axis=1), model.predict_proba(X), atol=1e-9)
    assert (python["predict"](X) == model.predict(X)).all()
    places = [library.madgp_classify(row.ctypes) for row in np.ascontiguousarray(X)]
    assert (model.classes_[places] == model.predict(X)).all()
    assert model.export("text").startswith("ff0 = f0\n")


def test_the_image_gives_the_bits_that_deploying_the_same_predicts(quick, table):
    X, y = table[0].assign(c=table[0].c + 1e9), table[1] * 1e-60
    model = quick(deploy="same", primitives="mad04").fit(X, y)
    image = json.loads(model.export("image"))
    code = []
    for line in image["program"]:
        word, left, right = (int(text, 16) for text in line.split())
        fields = wire.unpack(wire.INSTRUCTION, word)
        sources = program.operand(fields["left"], left), program.operand(fields["right"], right)
        code.append([fields["op"], fields["dest"], *sources, fields["emit"]])
    inputs = to_values([(X[i["column"]] - i["shift"]) * i["scale"] for i in image["inputs"]])
    (output,) = program.run(primitive_set(image["primitives"]), np.array(code), inputs)
    assert (output.astype(float) * image["outputs"][0]["unit"] == model.predict(X)).all()
    assert model.score(X, y) > 0.98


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
