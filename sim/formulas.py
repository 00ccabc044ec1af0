"""Hand-made and random models, whose circuits the tests and measurements build."""

import numpy as np

from madgp.backends.core import Core
from madgp.data.view import condition
from madgp.finishing.discriminant import Discriminant
from madgp.formulas.nodes import Column, call
from madgp.formulas.operators import OPERATORS
from madgp.models.model import Context, Model

BOX = [(-3.0, 3.0), (0.5, 20.0), (-100.0, 400.0)]


def model_of(formulas, primitives="mad04", box=BOX, discriminant=None, columns=None):
    """Deployed as `same`. The formulas are of the columns as a device sees them."""
    box, outputs = np.array(box, float).T, len(formulas)
    classes = tuple(range(len(discriminant.linear))) if discriminant else ()
    columns = tuple(columns or (f"x{j}" for j in range(box.shape[1])))
    return Model(
        Context(columns, box, "same", primitives, classes),
        tuple(f"y{k}" for k in range(outputs)),
        formulas=tuple(formulas),
        core=Core.assembled(formulas, np.eye(outputs + 1)[1:], condition(*box)),
        size=1,
        error=0.0,
        defaults=np.zeros(len(classes) or outputs),
        discriminant=discriminant,
    )


def random_formulas(rng, operators, outputs=1, columns=3):
    """Each of those operators once, in a random order, on constants, columns and each other."""
    unread = [[] for _ in range(outputs)]

    def operand(results, may_be_constant):
        if may_be_constant and rng.random() < 0.4:
            return float(rng.choice([-2, 0.5, 3, *rng.normal(0, 2, 5)]))
        if results and rng.random() < 0.6:
            return results.pop(rng.integers(len(results)))
        return Column(int(rng.integers(columns)))

    for turn, name in enumerate(rng.permutation(operators)):
        results = unread[turn % outputs]
        operands = [operand(results, side > 0) for side in range(OPERATORS[name].arity)]
        results.append(call(str(name), *operands[:: rng.choice([1, -1])]))
    for results in unread:
        while len(results) > 1:
            results.append(call("add", results.pop(0), results.pop(0)))
    return [results[0] for results in unread]


def random_discriminant(rng, classes, features, squares=0):
    shapes = (classes, features + 1), (classes, squares, features + 1)
    return Discriminant(*(rng.normal(size=shape) for shape in shapes))
