"""Runs recipes in NumPy. This is the definition that every device is compared with."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from madgp_golden import floats
from madgp_golden.floats import Words
from madgp_golden.recipe import Node, Recipe, Step

# Each takes the node's inputs and then its params.
MEANING: dict[Step, Callable[..., Words]] = {
    Step.CONSTANT: lambda bits: np.array([bits], dtype=np.uint32),
    Step.MAD: floats.mad,
    Step.ADD: np.add,
    Step.SUB: np.subtract,
    Step.AND: np.bitwise_and,
    Step.OR: np.bitwise_or,
    Step.XOR: np.bitwise_xor,
    Step.SHIFT_LEFT: np.left_shift,
    Step.SHIFT_RIGHT: np.right_shift,
    Step.SHIFT_SIGNED: lambda i, distance: (i.view(np.int32) >> distance).view(np.uint32),
    Step.LESS: lambda a, b: (a.view(np.int32) < b.view(np.int32)).astype(np.uint32),
    Step.EQUAL: lambda a, b: (a == b).astype(np.uint32),
    Step.SELECT: lambda condition, a, b: np.asarray(np.where(condition & 1, a, b)),
    Step.TO_FIXED: floats.to_fixed,
    Step.TO_FLOAT: floats.to_float,
    Step.LOOKUP: lambda row, *column: np.array(column, dtype=np.uint32)[row % len(column)],
}


def apply(recipe: Recipe, *operands: NDArray[np.float32]) -> NDArray[np.float32]:
    """The primitive's result for arrays of values."""
    words: dict[Node, Words] = {}
    for node in recipe.nodes:
        if node.step is Step.OPERAND:
            words[node] = operands[node.params[0]].view(np.uint32)
        else:
            words[node] = MEANING[node.step](*(words[n] for n in node.inputs), *node.params)
    return floats.finish(words[recipe.nodes[-1]]).view(np.float32)
