"""Guesses, demands and the user's functions; and all that is known, through files and back ends."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import madgp
from madgp import M5GPClassifier, M5GPRegressor, MadgpError
from madgp.formulas.algebra import simplify
from madgp.formulas.monotony import is_monotonic
from madgp.formulas.parsing import parse
from madgp.formulas.tape import Tape

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(0.5, 3, (150, 2)), columns=["a", "b"])
NOISE = RNG.normal(0, 0.05, 150)


def fit(X, y, **known):
    given = {"random_state": 0, "validate": False, "generations": 120} | known
    return M5GPRegressor(**given).fit(X, y)


def test_a_near_miss_is_tuned_and_completed(tmp_path):
    y = np.sin(2.6 * X.a * np.exp(np.cos(1.9 * X.b))) + 0.3 * X.b**2
    model = fit(X, y, guesses="sin(2.5*a*exp(cos(1.88*b)))", generations=100)
    assert model.score(X, y) > 1 - 1e-12
    model.save(tmp_path / "model.json")
    for guess in (model, tmp_path / "model.json"):
        assert fit(X, y, guesses=[guess], generations=1).score(X, y) > 1 - 1e-12


def test_wrong_guesses_do_no_harm():
    guesses = ["sin(70*a)", "1/(a - a)", "log(-b)", "7", "atan(a)", "+".join(["exp(a*b)"] * 60)]
    assert fit(X, X.a / X.b, guesses=guesses).export("text") == "y = a/b\n"


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("a**3 + step(a - 1)*b", 1), ("sqrt(a + 2)*exp(b)", 1), ("-tanh(a*b) - max(a, 0)", -1),
        ("a + 0.9*sin(a)", 1), ("(a + 3)/(a + 4)", 1), ("b/(a + 3)**2", -1), ("a + sin(a*b)", 0),
        ("(a + 2)**1.7/(3 + (a + 2)**1.7)", 1),
        ("sqrt(a)", 0),
        ("a**2", 0), ("1/a", 0), ("a - step(a)", 0), ("a*(b - 1)", 0), ("a - exp(-1e6*a**2)", 0),
    ],
)  # fmt: skip
def test_a_direction_is_proved_or_refused(text, sign):
    formula, box = simplify(parse(text, "ab")), np.array([[-2.0, 0.5], [2.0, 3.0]])
    assert [is_monotonic(formula, 0, way, box) for way in (1, -1)] == [sign == 1, sign == -1]


def test_no_proof_is_false(random_term):
    rng, box, proved = np.random.default_rng(1), np.array([[-1.0, 0.5, 1.2], [2.0, 3.0, 1.2]]), 0
    grid = np.column_stack(
        [np.tile(np.linspace(-1, 2, 300), 7), np.repeat(np.linspace(0.5, 3, 7), 300)]
    )
    grid = np.column_stack([grid, np.full(len(grid), 1.2)])
    for _ in range(200):
        formula = simplify(random_term(rng, 3))
        if is_monotonic(formula, 0, 1, box):
            curves = Tape([formula]).columns(grid).reshape(7, -1)
            assert not (np.diff(curves) < -1e-12 * abs(curves[:, 1:])).any()
            proved += np.ptp(curves, axis=1).max() > 0
    assert proved > 10


def test_every_model_of_the_front_keeps_the_demands():
    y = np.tanh(3 * X.a - 5) + 0.5 * np.sin(5 * X.a) + NOISE
    model = fit(X, y, monotonic_cst={"a": 1}, require=["b"])
    line = pd.DataFrame({"a": np.linspace(X.a.min(), X.a.max(), 3000), "b": 1.7})
    for own in map(model.pick, model.front_.index):
        assert np.diff(own.predict(line)).min() > -1e-12 and 1 in own.model_.used_columns
    assert model.score(X, y) > 0.8
    assert 0 not in fit(X, y, monotonic_cst=[-1, 0]).model_.used_columns


def test_a_required_column_does_work_in_the_formula():
    twins = X.assign(b=2 * X.a + NOISE)
    model = fit(twins, X.a**2 + 1.5 * NOISE[::-1], require="b")
    # The noise is 0.075, and b spans 5.
    assert abs(model.predict(twins.assign(b=twins.b + 1)) - model.predict(twins)).mean() > 0.15


def test_the_users_functions_are_used_and_print_by_name(formula_values):
    functions = {"hump": "u/(1 + u**2)", "both": "hump(u) + cos(u*v)**3"}
    y = 2.3 * (1.7 * X.a / (1 + (1.7 * X.a) ** 2) + np.cos(1.7 * X.a * X.b) ** 3)
    model = fit(X, y, functions=functions, operators="add mul", generations=400, deploy="same")
    assert "both(" in model.export("text") and model.score(X, y) > 1 - 1e-9
    exec(model.export("python"), scope := {})
    for found in (scope["predict"](X), formula_values(model.sympy(), X)):
        np.testing.assert_allclose(found, y, atol=1e-6)
    classifier = M5GPClassifier(functions=functions, generations=20, validate=False, random_state=0)
    assert classifier.fit(X, y > 1).score(X, y > 1) > 0.7


def test_a_found_formulas_errors_are_least_squares_own():
    y = 3.23 * X.a**2 - 0.86 * X.b + NOISE
    model, columns = fit(X, y, loss="squared"), np.column_stack([X.a**2, X.b])
    _, (squares,), *_ = np.linalg.lstsq(columns, y)
    errors = np.sqrt(np.diag(np.linalg.inv(columns.T @ columns)) * squares / 148)
    found = model.constants_.sort_values("value", ascending=False)
    np.testing.assert_allclose(found["stderr"], errors, rtol=0.01)
    assert (abs(model.predict(X, return_std=True)[1]) < 0.02).all()


GROUPED = X.assign(kind=list("PQR") * 50)
GROWTH = np.tile([1.0, 2.0, 4.0], 50) * np.log1p(np.exp(X.a)) / X.b * (1 + NOISE / 5)
KNOWN = {
    "curve": {"template": "k*soft(a)/b**p", "by": "kind", "functions": {"soft": "log(1 + exp(u))"}},
    "parts": {
        "template": "f(a)/b**p",
        "by": "kind",
        "monotonic_cst": {"a": 1},
        "guesses": ["a + 1"],
    },
    "units": {"units": {"a": "", "b": "s"}, "target_unit": "Hz", "by": "kind", "require": ["a"]},
    "search": {
        "functions": {"soft": "log(1 + exp(u))"},
        "guesses": ["soft(a)"],
        "monotonic_cst": {"b": -1},
    },
}


def everything(model):
    return (
        model.front_.to_csv(),
        model.constants_.to_csv(),
        np.array(model.predict(GROUPED, True)).tobytes(),
    )


@pytest.mark.parametrize("name", KNOWN)
def test_what_is_known_lasts_through_checkpoints_files_and_back_ends(name, tmp_path):
    known, (first, total) = KNOWN[name] | {"effort": 0.1}, (1, 3) if name == "curve" else (170, 175)
    if name == "curve":
        known["effort"] = 1
    whole = fit(GROUPED, GROWTH, generations=total, **known)
    assert whole.score(GROUPED, GROWTH) > 0.99
    path = tmp_path / "run.npz"
    fit(GROUPED, GROWTH, generations=first, checkpoint=path, n_jobs=2, **known)
    resumed = fit(GROUPED, GROWTH, generations=total, checkpoint=path, backend="golden", **known)
    assert everything(resumed) == everything(whole) and resumed.progress_ == whole.progress_
    whole.save(tmp_path / "model.json")
    loaded = madgp.load(tmp_path / "model.json")
    assert everything(loaded) == everything(whole) == everything(pickle.loads(pickle.dumps(whole)))
    assert {key: clone(loaded).get_params()[key] for key in known} == known
    with pytest.raises(MadgpError, match="differs in its .*guesses"):
        fit(GROUPED, GROWTH, generations=total, checkpoint=path, **known | {"guesses": ["b"]})


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"guesses": ["a*z"]}, "unknown column 'z'"),
        ({"require": ["z"]}, "require names the unknown column 'z'"),
        ({"require": ["c"]}, "no formula that was found uses 'c'"),
        ({"monotonic_cst": {"a": 2}}, "must be 1, -1 or 0"),
        ({"monotonic_cst": [1]}, "an entry for each column"),
        ({"monotonic_cst": {"a": -1}, "template": "k*a"}, "falls with 'a'"),
        ({"functions": {"sin": "u"}}, "cannot be called 'sin'"),
        ({"functions": {"f": "w"}}, "unknown column 'w'"),
        ({"functions": {"f": "+".join(f"sin({k}*u)" for k in range(2, 40))}}, "f is too long"),
        ({"functions": "u"}, "must be a dict"),
    ],
)
def test_a_mistake_is_named(known, message):
    with pytest.raises(MadgpError, match=message):
        fit(X.assign(c=1.0), X.a, generations=5, **known)


def test_several_targets_have_errors_but_take_no_template():
    Y = np.column_stack([2.7 * X.a + NOISE, 1.3 * X.a * X.b + NOISE[::-1]])
    model = fit(X, Y, generations=30)
    assert model.constants_.index.is_unique and (model.predict(X, True)[1] > 0).all()
    with pytest.raises(MadgpError, match="template is for one target"):
        fit(X, Y, template="k*a")
