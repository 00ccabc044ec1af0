import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from madgp import M5GPRegressor, load
from madgp.backends.base import Backend
from madgp.errors import MadgpError
from madgp.search.paper.configurations import candidates
from madgp.search.paper.cuml import is_cuml, published_learner, to_host

X = np.random.default_rng(0).uniform(-2, 2, (60, 3))
Y = 5 * X[:, 0] * X[:, 1] + X[:, 2] + np.random.default_rng(1).normal(size=60)
WEIGHTS = np.linspace(1, 4, 60)


def small(learner, **parameters):
    budget = {"population_size": 12, "max_size": 16, "generations": 3, "random_state": 1}
    return M5GPRegressor.paper(2, learner=learner, **budget | parameters)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    "learner", [LinearRegression(), make_pipeline(StandardScaler(), LinearRegression())]
)
def test_an_outside_least_squares_scores_as_the_moments_do(learner, weights):
    inside, outside = (small(each).fit(X, Y, weights) for each in (None, learner))
    assert outside.progress_[0].error == pytest.approx(inside.progress_[0].error, rel=1e-3)
    assert inside.learner_ is None and outside.learner_.is_linear


@pytest.mark.parametrize("learner", [Lasso(0.5), make_pipeline(StandardScaler(), Ridge(20))])
def test_a_linear_learner_gives_a_formula_with_its_own_coefficients(learner, tmp_path):
    model = small(learner).fit(X, Y)
    assert model.predict(X) == pytest.approx(model.learner_.predict(X)[:, 0], abs=1e-2)
    assert model.score(X, Y) == pytest.approx(1 - model.progress_[-1].error, abs=1e-3)
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").sympy() == model.sympy()


def test_any_other_learner_predicts_but_claims_no_formula(tmp_path):
    model = small(KNeighborsRegressor(1)).fit(X, Y)
    assert model.predict(X) == pytest.approx(Y)
    for ask in (model.sympy, lambda: model.front_, lambda: model.save(tmp_path / "model.json")):
        with pytest.raises(MadgpError, match="not linear gives no formula"):
            ask()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (small(Ridge(alpha=-1)), "could fit no individual.*alpha"),
        (small(Ridge), "such as Ridge()"),
        (small("ridge"), "must be 'cuml' or a regressor"),
        (small("cuml"), r"pip install '\.\[cuml\]'"),
        (small(Ridge(), deploy="same"), "deploy='exact'"),
        (M5GPRegressor(learner=Ridge()), "search='paper'"),
    ],
)
def test_a_learner_that_cannot_be_used_gets_a_message(model, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuml", None)
    with pytest.raises(MadgpError, match=message):
        model.fit(X, Y)


class OnDevice(np.ndarray):
    """Stands in for a CuPy array."""


class FakeCuml(RegressorMixin, BaseEstimator):
    __module__ = "cuml.linear_model"
    seen = []

    def fit(self, X, y):
        self.seen.append((type(X), type(y), X.dtype))
        self.inner_ = Ridge().fit(np.asarray(X, float), np.asarray(y))
        return self

    def predict(self, X):
        return self.inner_.predict(np.asarray(X, float)).view(OnDevice)


def test_cumls_learners_get_the_back_ends_own_arrays(monkeypatch):
    def asarray(array):
        assert isinstance(array, OnDevice) or array.shape[1:] == (1,), "only the target is uploaded"
        return array.view(OnDevice)

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(asarray=asarray))
    monkeypatch.setattr(Backend, "device_values", lambda self, p: self.values(p).view(OnDevice))
    assert small(FakeCuml()).fit(X, Y).score(X, Y) > 0
    assert FakeCuml.seen[:40] == [(OnDevice, OnDevice, np.float32)] * 40
    assert not is_cuml(make_pipeline(StandardScaler(), FakeCuml()))


def stand_in(monkeypatch, classes, count_gpus):
    cuda = SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=count_gpus))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    monkeypatch.setitem(sys.modules, "cuml", SimpleNamespace(linear_model=classes, preprocessing=0))


def test_cuml_without_a_gpu_gets_a_message(monkeypatch):
    def count_gpus():
        raise RuntimeError("cudaErrorNoDevice")

    stand_in(monkeypatch, None, count_gpus)
    with pytest.raises(MadgpError, match="needs cuML and an NVIDIA GPU .cudaErrorNoDevice"):
        small("cuml").fit(X, Y)


def test_an_answer_in_cudf_comes_to_the_host(monkeypatch):
    series = SimpleNamespace(__cuda_array_interface__=Y, get=lambda key: None)
    cupy = SimpleNamespace(asarray=lambda a: SimpleNamespace(get=a.__cuda_array_interface__.copy))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    assert (to_host(series) == Y).all()


def test_the_published_learners_have_the_published_parameters(monkeypatch):
    names = ("LinearRegression", "ElasticNet", "MBSGDRegressor")
    classes = SimpleNamespace(**{n: lambda n=n, **given: given | {"": n} for n in names})
    stand_in(monkeypatch, classes, lambda: 1)
    plain, sgd, lasso, net = (published_learner(*candidates(n)) for n in (2, 8, 9, 11))
    assert plain == {"": "LinearRegression"}
    assert sgd.items() >= {"alpha": 1e-4, "batch_size": 1024, "learning_rate": "adaptive"}.items()
    assert lasso.items() >= {"alpha": 1, "l1_ratio": 1, "selection": "cyclic"}.items()
    assert net.items() >= {"l1_ratio": 0.5, "max_iter": 1000, "selection": "random"}.items()
