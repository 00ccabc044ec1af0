import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression

from madgp.data.rows import ArrayRows
from madgp.formulas.nodes import Column, call
from madgp.search.paper.configurations import ELASTIC_NET, LASSO, SGD, Learner
from madgp.search.paper.state import RULES
from madgp.search.paper.table import TableMaker
from madgp.search.paper.winner import refit_winner
from madgp.search.problem import Problem
from madgp.search.settings import Settings

VARIABLES = [Column(j) for j in range(4)]


def problem(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4)) * [1, 2, 3, 1] + [0, 5, -9, 0]
    return X, X @ [4, -3, 2, 0] + 70 + rng.normal(size=rows)


def refit(learner, X, y, weights=None, terms=VARIABLES):
    rows = ArrayRows(X, y[:, None], weights)
    table_maker = TableMaker.of(Problem(rows, Settings(seed=0)))
    rules = np.zeros(1, RULES)[0]
    rules.targets, rules.rows, rules.spreads[0] = 1, len(X), table_maker.spreads[0]
    rules.method, rules.alpha, rules.l1_ratio, rules.shuffles = learner
    return refit_winner(terms, rows, table_maker, rules)


def slopes_of(formula):
    found = dict(zip(formula.terms, formula.numbers[1:, 0], strict=True))
    return [found.get(variable, 0.0) for variable in VARIABLES]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("learner", "peer", "tolerance"),
    [
        (Learner(), LinearRegression(), 1e-10),
        (LASSO, Lasso(tol=1e-10), 1e-3),
        (ELASTIC_NET, ElasticNet(tol=1e-10), 1e-3),
    ],
)
def test_learners_agree_with_scikit_learns(learner, peer, tolerance, weighted):
    X, y = problem(300)
    weights = np.random.default_rng(1).uniform(1, 9, len(y)) if weighted else None
    formula, peer = refit(learner, X, y, weights), peer.fit(X, y, sample_weight=weights)
    assert slopes_of(formula) == pytest.approx(peer.coef_, abs=tolerance)
    assert formula.numbers[0, 0] == pytest.approx(peer.intercept_, rel=tolerance)
    assert len(formula.terms) == np.count_nonzero(peer.coef_)


def test_gradient_descent_on_one_batch_is_that_on_the_rows():
    X, y = problem(1000)
    centred, target = X - X.mean(axis=0), y - y.mean()
    slopes, rate, stalled, previous = np.zeros(4), 1e-3, 0, np.inf
    for _ in range(1000):
        slopes -= 2 * rate * (centred.T @ (centred @ slopes - target) / len(y) + 1e-4 * slopes)
        loss = np.mean((centred @ slopes - target) ** 2) + 1e-4 * slopes @ slopes
        stalled, previous = (stalled + 1 if loss > previous - 1e-3 else 0), loss
        if stalled > 5 and rate <= 1e-6:
            break
        if stalled > 5:
            rate, stalled = rate / 5, 0
    assert slopes_of(refit(SGD, X, y)) == pytest.approx(slopes, abs=1e-9)


@pytest.mark.parametrize("rows", [3000, 20_000])
def test_gradient_descent_on_many_batches_nears_least_squares(rows):
    assert slopes_of(refit(SGD, *problem(rows))) == pytest.approx([4, -3, 2, 0], abs=0.3)


def test_a_diverged_descent_leaves_the_mean():
    X, y = problem(100)
    formula = refit(SGD, X * 1e9, y)
    assert formula.terms == () and formula.numbers[0, 0] == pytest.approx(y.mean())


def test_the_held_out_error_is_that_of_eight_folds():
    X, y = problem(50)
    folds, squares = np.arange(50) % 8, 0.0
    for fold in range(8):
        peer = LinearRegression().fit(X[folds != fold], y[folds != fold])
        squares += ((peer.predict(X[folds == fold]) - y[folds == fold]) ** 2).sum()
    assert refit(Learner(), X, y).error == pytest.approx(squares / 50 / y.var())


def test_terms_that_overflow_repeat_or_never_vary_are_left_out():
    x = Column(0)
    useless = [call("exp", call("mul", x, 60.0)), call("add", x, x)]
    useless += [call("sub", x, x), call("add", call("sin", x), 1e12)]
    assert refit(Learner(), *problem(100), terms=VARIABLES + useless).terms == tuple(VARIABLES)
