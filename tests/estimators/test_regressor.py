import numpy as np
import pandas as pd
import pytest
import sympy

from madgp import M5GPRegressor, MadgpError, evaluate
from madgp.examples import pendulums
from madgp_golden.sets import primitive_set


def test_a_law_comes_out_with_exact_constants():
    table = pendulums()
    model = M5GPRegressor(random_state=0).fit(table.drop(columns="period"), table["period"])
    length, gravity = sympy.symbols("length gravity", positive=True)
    found = model.sympy().subs({"length": length, "gravity": gravity})
    assert found == 2 * sympy.pi * sympy.sqrt(length / gravity)


def test_every_model_of_the_front_predicts_its_own_formula(quick, table, formula_values):
    X, y = table
    model = quick().fit(X, y)
    front = model.front_
    assert len(front) > 3
    assert front["size"].is_monotonic_increasing and front["error"].is_monotonic_decreasing
    assert front.index[front["chosen"]].tolist() == [model.chosen_]
    for index, error in front["error"].items():
        picked = model.pick(index)
        np.testing.assert_allclose(picked.predict(X), formula_values(picked.sympy(), X), 1e-10)
        assert 1 - picked.score(X, y) == pytest.approx(error, rel=0.3)
    assert model.front_.equals(front)
    with pytest.raises(MadgpError, match="no model 99"):
        model.pick(99)


def test_the_printed_front_holds_whole_formulas(quick, table, capsys):
    X, y = table
    model = quick().fit(X.rename(columns={"a": "[bold]a"}), y)
    model.print_front()
    shown = "".join(capsys.readouterr().out.split())
    assert all(formula.replace(" ", "") in shown for formula in model.front_["formula"])


def test_the_plot_shows_the_front_the_progress_and_the_residuals(quick, table, tmp_path):
    X, y = table
    model = quick().fit(X, y.rename(r"cost $\oops$"))
    front, progress, residuals, circuits, *curves = model.plot(X, y, tmp_path / "plot.png").axes
    assert [axes.get_xlabel() for axes in curves] == ["a", "b", "c"]
    along, heights = curves[0].lines[1].get_data()
    rows = pd.DataFrame({"a": along} | {name: np.sort(X[name])[150] for name in "bc"})
    np.testing.assert_allclose(heights, model.predict(rows))
    assert front.lines[0].get_ydata().tolist() == model.front_["error"].tolist()
    assert progress.lines[0].get_xdata()[-1] == 8
    np.testing.assert_allclose(residuals.lines[0].get_ydata(), y - model.predict(X))
    assert circuits.get_xlabel() == "estimated LUTs"
    assert (circuits.lines[0].get_ydata() == model.front_["error"]).all()
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_several_targets_get_a_formula_each(quick, table, formula_values):
    X, y = table
    Y = pd.DataFrame({"first": y, "second": 1e6 * X.a / X.c})
    model = quick(generations=20).fit(X, Y)
    assert model.score(X, Y) > 0.99
    for formula, predicted in zip(model.sympy(), model.predict(X).T, strict=True):
        np.testing.assert_allclose(formula_values(formula, X), predicted, 1e-10)


def test_weights_decide_which_rows_count(quick, table):
    X, y = table
    spoilt, is_good = y.where(X.index % 2 == 0, -y), X.index % 2 == 0
    weighted = quick().fit(X, spoilt, sample_weight=np.where(is_good, 1.0, 1e-6))
    assert weighted.score(X, y) > 0.98
    dropped = quick().fit(X, spoilt, sample_weight=is_good)
    assert dropped.export("text") == quick().fit(X[is_good], y[is_good]).export("text")


def test_a_wild_row_is_set_aside_and_counted(quick, table):
    X, y = table
    spoilt = X.copy()
    spoilt.loc[7, "a"] = -9999
    with pytest.warns(UserWarning, match="set aside 1 of the rows"):
        model = quick().fit(spoilt, y)
    assert model.n_outliers_ == 1
    assert model.score(X, y) > 0.98
    assert model.model_.context.box.min() >= 1


@pytest.mark.parametrize("primitives", ["mad04", "mad10", "mad04-published"])
def test_deploying_the_same_primitives_predicts_in_float32(quick, table, primitives):
    X, y = table
    model = quick(deploy="same", primitives=primitives).fit(X, y)
    predicted = model.predict(X)
    assert (predicted == predicted.astype(np.float32)).all()
    assert model.score(X, y) > 0.98
    # Had the coefficients been fitted to true functions, the residuals would not sum to zero.
    assert abs((y - predicted).mean()) < 1e-4


def test_primitives_may_be_a_set_object(quick, table):
    own = quick(primitives=primitive_set("mad04")).fit(*table)
    assert own.export("text") == quick(primitives="mad04").fit(*table).export("text")


def test_the_printed_formula_can_be_evaluated_again(quick, table):
    X, y = table[0].rename(columns={"a": "flow (m³/s)", "b": "sin"}), table[1]
    model = quick().fit(X, y)
    values = evaluate([model.front_["formula"][model.chosen_]], X)
    np.testing.assert_allclose(values[:, 0], model.predict(X), atol=1e-3)


def test_columns_are_matched_by_name(quick, table):
    X, y = table
    model = quick().fit(X, y)
    assert (model.predict(X[["c", "a", "b"]].assign(note="x")) == model.predict(X)).all()
    with pytest.raises(MadgpError, match="column 'b'"):
        model.predict(X.drop(columns="b"))


def test_a_text_column_is_one_hot_encoded(quick, table):
    X = table[0].assign(colour=np.resize(["red", "green", "blue"], 300))
    y = X.a + 5 * (X.colour == "green")
    model = quick().fit(X, y)
    assert model.score(X, y) > 0.9999
    assert sympy.Symbol("colour=green") in model.sympy().free_symbols
    with pytest.raises(MadgpError, match="'pink' in row 0, which training never saw"):
        model.predict(X.assign(colour="pink"))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"population_size": 1}, "population_size must be a whole number from 2 to 65,536"),
        ({"population_size": 10**7}, "population_size must be"),
        ({"generations": 0}, "generations must be"),
        ({"generations": 2.5}, "generations must be"),
        ({"max_size": 10**6}, "max_size must be"),
        ({"max_time": -1}, "max_time must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": -1}, "random_state must be"),
        ({"search_rows": "some"}, "search_rows"),
        ({"operators": ["add", "tan"]}, "unknown operator 'tan': choose from add"),
        ({"backend": "tpu"}, "unknown back end 'tpu': choose from"),
        ({"backend": None}, "backend"),
        ({"primitives": "mad99"}, "unknown primitives 'mad99'"),
        ({"deploy": "fast"}, "unknown deploy 'fast': choose from exact, same"),
        ({"selection": "best"}, "unknown selection"),
        ({"search": "grid"}, "unknown search"),
    ],
)
def test_a_bad_parameter_is_named(quick, table, parameters, message):
    with pytest.raises(MadgpError, match=message):
        quick(**parameters).fit(*table)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (np.nan, r"column 'b' has a missing value \(NaN\) in row 17"),
        (None, r"column 'b' has a missing value \(NaN\) in row 17"),
        (-np.inf, "column 'b' has infinity in row 17"),
        ("1.2x", "column 'b' has '1.2x' in row 17, which is not a number"),
    ],
)
def test_a_bad_cell_is_named(quick, table, cell, message):
    X, y = table
    spoilt = X.astype({"b": object})
    spoilt.loc[17, "b"] = cell
    with pytest.raises(MadgpError, match=message):
        quick().fit(spoilt, y)
    with pytest.raises(MadgpError, match=message):
        quick().fit(X, spoilt["b"])
    with pytest.raises(MadgpError, match=message):
        quick(generations=1).fit(X, y).predict(spoilt)


def test_input_past_a_limit_is_refused(quick, table):
    X, y = table
    endless = np.broadcast_to(np.float32(1), (2**31 + 1, 1))
    for arguments, message in [
        ((X[:0], y[:0]), "no rows"),
        ((X, y[:5]), "X has 300 rows but y has 5"),
        ((np.ones((2, 20_001)), [1, 2]), "the limit is 20,000"),
        ((endless, endless[:, 0]), "over the limit of 2,147,483,648"),
        ((X, np.ones((300, 33))), "33 targets"),
    ]:
        with pytest.raises(MadgpError, match=message):
            quick().fit(*arguments)
