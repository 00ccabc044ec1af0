"""A model as a module for JAX or PyTorch, whose constants can be trained."""

from madgp.formulas.algebra import inlined
from madgp.formulas.curves import Curve, numbered
from madgp.formulas.nodes import Column
from madgp.formulas.operators import OPERATORS
from madgp.formulas.printing import INFIX, Dialect, float_number
from madgp.models.model import Model

_HEAD = '''\
"""A model found by madgp. X is rows x COLUMNS, and the result {result}."""

import {library}

COLUMNS = {columns!r}
OUTPUTS = {outputs!r}
NAMES = {names!r}
CONSTANTS = {values!r}


'''
_JAX = """\
def formula(constants, X):
    c, x = jnp.asarray(constants), jnp.asarray(X).T
{statements}    return jnp.stack([jnp.broadcast_to(each, len(X)) for each in y], axis=1){selection}


def predict(X):
    return formula(CONSTANTS, X)
"""
_TORCH = """\
class Formula(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.constants = torch.nn.Parameter(torch.tensor(CONSTANTS, dtype=torch.float64))

    def forward(self, X):
        c = self.constants

        def t(value):
            return torch.as_tensor(value, dtype=c.dtype, device=c.device)

        x = t(X).T
{statements}        return torch.stack([t(each).expand(len(X)) for each in y], dim=1){selection}
"""


def _spellings(is_torch: bool) -> dict[str, str]:
    """NumPy's, which both follow. PyTorch's functions take only tensors."""
    library, operands = (
        ("torch.", ("t({0})", "t({1})")) if is_torch else ("jnp.", ("({0})", "({1})"))
    )
    spellings = {}
    for name, operator in OPERATORS.items():
        plain = operator.python or f"np.{name}({', '.join(['{0}', '{1}'][: operator.arity])})"
        plain = "np.sign(np.maximum({0}, 0*{0}))" if name == "step" else plain  # it has a gradient
        spellings[name] = plain.replace("np.", library).format(*operands)
    return spellings


def module(model: Model, library: str) -> str:
    is_torch, width = library == "torch", len(model.context.columns)
    curves, names = [estimate.curve for estimate in model.fitted], model.value_names
    layers = [("f" if model.discriminant else "y", "x", width, curves)]
    if model.discriminant:
        fresh, count = numbered([*names, *model.context.columns]), len(curves)
        scores = [Curve.of(score, count, fresh) for score in model.discriminant.formulas()]
        layers.append(("y", "f", count, scores))
        names = names + [name for score in scores for name in score.names]
    values: list[float] = []
    statements, indent = "", " " * (8 if is_torch else 4)
    for target, source, count, own in layers:
        statements += f"{indent}{target} = [\n"
        for curve in own:
            places = range(len(values), len(values) + len(curve.values))
            spelt = [f"{source}[{j}]" for j in range(count)] + [f"c[{k}]" for k in places]
            formula = inlined(curve.formula([Column(count + k) for k in range(len(places))]))
            dialect = Dialect(spelt, float_number, _spellings(is_torch) | INFIX)
            statements += f"{indent}    {dialect.write(formula)},\n"
            values += curve.values.tolist()
        statements += f"{indent}]\n"
    is_single = len(model.outputs) == 1
    head = _HEAD.format(
        result="has one value for each row" if is_single else "is rows x OUTPUTS",
        library="torch" if is_torch else "jax.numpy as jnp",
        columns=list(model.context.columns),
        outputs=list(model.outputs),
        names=names,
        values=values,
    )
    body = _TORCH if is_torch else _JAX
    return head + body.format(statements=statements, selection="[:, 0]" * is_single)
