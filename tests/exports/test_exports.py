import ctypes
import json
import math
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.special import softmax

from madgp import M5GPClassifier, evaluate, exports, load
from madgp.backends.core import Core
from madgp.data.view import Conditioning
from madgp.exports.symbolic import as_latex, expressions
from madgp.finishing.writing import written_out
from madgp.formulas.algebra import simplify
from madgp.formulas.nodes import Column, call
from madgp.formulas.nodes import values as true_values
from madgp.formulas.operators import INDEX, OPERATORS
from madgp.formulas.parsing import parse
from madgp.formulas.printing import as_text
from madgp.formulas.tape import Tape
from madgp.models.model import Context, Model
from madgp_golden import program, wire
from madgp_golden.floats import to_values
from madgp_golden.sets import primitive_set

NAMES = ["E", "I", "lambda", "sin", "x1", "x10", "flow (m³/s)", 'a"; b', "*/ `pi`\\\n{??/}", "pi"]


def model_of(terms, X, names=None):
    """A model with one output for each term."""
    count, width = len(terms), X.shape[1]
    names = tuple(names or (f"x{j}" for j in range(width)))
    context = Context(names, np.array([X.min(axis=0), X.max(axis=0)]), "exact", "mad10")
    return Model(
        context,
        tuple(f"y{k}" for k in range(count)),
        formulas=tuple(written_out(term, X) for term in terms),
        core=Core.of(terms, None, Conditioning.none(width)),
        size=1,
        error=0.0,
        defaults=np.zeros(count),
    )


def run_python(source):
    module = {}
    exec(source, module)
    return module


def run_image(text, X):
    image = json.loads(text)
    code = []
    for line in image["program"]:
        word, left, right = (int(digits, 16) for digits in line.split())
        fields = wire.unpack({"op": 6, "dest": 5, "emit": 1, "left": 2, "right": 2}, word)
        sources = program.operand(fields["left"], left), program.operand(fields["right"], right)
        code.append([fields["op"], fields["dest"], *sources, fields["emit"]])
    inputs = to_values([(X[i["column"]] - i["shift"]) * i["scale"] for i in image["inputs"]])
    (output,) = program.run(primitive_set(image["primitives"]), np.array(code), inputs)
    return output.astype(float) * image["outputs"][0]["unit"]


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
        constant = float(rng.choice([0.5, -1.0, 2.0, math.pi, rng.normal()]))
        return Column(int(rng.integers(3))) if rng.random() < 0.75 else constant
    name = str(rng.choice([*INDEX, "mul", "sub"]))
    return call(name, *(random_term(rng, depth - 1) for _ in range(OPERATORS[name].arity)))


@pytest.mark.parametrize("seed", range(3))
def test_every_export_of_random_formulas_computes_the_same(seed, run_c, formula_values):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.uniform(-2, 2, 40), rng.uniform(0.5, 2, 40), rng.integers(0, 3, 40)])
    terms = [random_term(rng, 3) for _ in range(40)]
    model, frame = model_of(terms, X), pd.DataFrame(X, columns=["x0", "x1", "x2"])
    wanted = Tape(terms).columns(X).T
    texts = (as_text(formula, frame.columns) for formula in model.formulas)
    for found in (
        model.values(X).T,
        [formula_values(each, frame) for each in expressions(model)],
        true_values([parse(text, list(frame)) for text in texts], X).T,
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
    np.testing.assert_allclose(
        true_values([parse(text, NAMES)], X.to_numpy())[:, 0], predicted, rtol=1e-12
    )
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
    assert (run_image(model.export("image"), X) == model.predict(X)).all()
    assert model.score(X, y) > 0.98


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operators_spellings_give_its_true_function(name, run_c, formula_values):
    X = np.vstack([np.random.default_rng(0).uniform(-3, 3, (30, 2)), [[0, 0], [1, 0], [2, 2]]])
    frame = pd.DataFrame(X, columns=["x0", "x1"])
    # Sums as operands, since a spelling must keep them together.
    args = [simplify(parse(text, list(frame))) for text in ("x0 - x1", "x0 + x1")]
    args = args[: OPERATORS[name].arity]
    written = simplify(call(name, *args)) if OPERATORS[name].normal else call(name, *args)
    model = replace(model_of([Column(0)], X), formulas=(written,))
    wanted = true_values([call(name, *args)], X)[:, 0]
    text = exports.export(model, "text").removeprefix("y0 = ")
    for found in (
        true_values([parse(text, list(frame))], X)[:, 0],
        formula_values(expressions(model)[0], frame),
        formula_values(sympy.sympify(exports.export(model, "sympy")), frame),
        run_python(exports.export(model, "python"))["predict"](X),
        run_c(exports.export(model, "c"), X, 1)[1][:, 0],
    ):
        np.testing.assert_allclose(found, wanted, rtol=1e-12)
    assert "x_{" in exports.export(model, "latex")


LAWS = {
    "min": ("min(a, b)", r"\min"),
    "max": ("max(a, b)", r"\max"),
    "step": ("b*step(a - b)", r"\theta"),
    "pow": ("a**b", "^{"),
    "atan": ("b*atan(a)", "atan"),
}


@pytest.mark.parametrize("search", ["terms", "paper"])
@pytest.mark.parametrize("name", LAWS)
def test_an_optional_operator_is_found_exported_and_saved(
    name, search, quick, run_c, formula_values, tmp_path
):
    X = pd.DataFrame(np.random.default_rng(0).uniform(0.5, 3, (200, 2)), columns=["a", "b"])
    y = true_values([parse(LAWS[name][0], list(X))], X.to_numpy())[:, 0]
    model = quick(search=search, operators=["add", "sub", "mul", name], generations=200)
    model.set_params(population_size=64, max_size=12, validate=False).fit(X, y)
    predicted, text = model.predict(X), model.export("text").removeprefix("y = ")
    assert model.score(X, y) > 0.9999 and LAWS[name][1] in model.latex(), text
    for found in (
        formula_values(model.sympy(), X),
        formula_values(sympy.sympify(model.export("sympy")), X),
        run_python(model.export("python"))["predict"](X),
        run_c(model.export("c"), X, 1)[1][:, 0],
    ):
        np.testing.assert_allclose(found, predicted, rtol=1e-12, atol=1e-12)
    for found in (evaluate(text, X)[:, 0], run_image(model.export("image"), X)):
        np.testing.assert_allclose(found, predicted, atol=1e-5 * np.abs(y).max())
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert all(loaded.export(kind) == model.export(kind) for kind in exports.FORMATS)


def test_a_power_of_a_negative_base_is_written_by_its_rule_even_where_it_has_a_value():
    X = np.array([[-2.0, 2.0], [3.0, 2.0]])
    model = model_of([parse("x0**x1", ["x0", "x1"])], X)
    np.testing.assert_allclose(model.values(X)[:, 0], [0, 9], atol=1e-12)
