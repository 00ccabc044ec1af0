"""The exports for JAX and PyTorch. The latter is too large to lock: `-m long` needs it."""

import numpy as np
import pandas as pd
import pytest

from madgp import M5GPClassifier, M5GPRegressor, M5GPTransformer

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 3, (90, 2)), columns=["a", 'b"""\n']).assign(kind=list("PQR") * 30)
Y = 1.7 * np.exp(-0.6 * X.a) * np.tile([1, 2, 3], 30) + 0.3 * X.iloc[:, 1] + RNG.normal(0, 0.01, 90)
EVERY_OPERATOR = (
    "k*max(a, 1.5) + min(a, h)*step(a - 2) + abs(atan(a))**p + soft(a)"
    " + sqrt(a)*tanh(w*a) + sin(a)*cos(1)"
)
CASES = {
    "found": (M5GPRegressor, {}, Y),
    "groups": (M5GPRegressor, {"template": "top*exp(-k*a) + c", "by": "kind"}, Y),
    "operators": (
        M5GPRegressor,
        {"template": EVERY_OPERATOR, "functions": {"soft": "log(1 + exp(u))"}},
        Y,
    ),
    "targets": (M5GPRegressor, {}, np.column_stack([Y, np.full(90, 2.345)])),
    "classes": (M5GPClassifier, {}, np.digitize(Y, [1.3, 2])),
    "features": (M5GPTransformer, {}, Y),
}


def exported(case, library):
    kind, known, y = CASES[case]
    model = kind(generations=10, random_state=0, validate=False, **known).fit(X, y)
    rows = model.layout_.matrix(X, "test")
    exec(model.export(library), scope := {})
    if kind is M5GPRegressor:
        assert scope["NAMES"] == model.constants_.index.tolist()
    return scope, np.array(rows), model.model_.values(rows).squeeze()


@pytest.mark.parametrize("case", CASES)
def test_jax_predicts_alike_and_a_gradient_step_gains(case):
    import jax

    jax.config.update("jax_enable_x64", True)
    scope, rows, wanted = exported(case, "jax")
    np.testing.assert_allclose(scope["predict"](rows), wanted, rtol=1e-6)

    def loss(constants):
        return ((scope["formula"](constants, rows) - wanted - 0.1) ** 2).mean()

    start = np.array(scope["CONSTANTS"])
    if case != "features" or len(start):
        slope = jax.grad(loss)(start)
        assert loss(start - 1e-6 * slope / abs(slope).max()) < loss(start)


@pytest.mark.long
@pytest.mark.parametrize("case", CASES)
def test_so_does_pytorch(case):
    import torch

    scope, rows, wanted = exported(case, "torch")
    module = scope["Formula"]()
    np.testing.assert_allclose(module(rows).detach(), wanted, rtol=1e-6)

    def loss():
        return ((module(torch.tensor(rows)) - torch.tensor(wanted) - 0.1) ** 2).mean()

    if case != "features" or len(module.constants):
        (before := loss()).backward()
        torch.optim.SGD(module.parameters(), 1e-6 / module.constants.grad.abs().max().item()).step()
        assert loss() < before
