"""Fused operators: two of the arithmetic ones in one line of a core, on two of its MADs.

Each has three operands, and gives `second(first(a, b), c)` bit for bit.
"""

from collections.abc import Callable
from functools import cache
from itertools import product

from madgp_golden.floats import LARGEST_VALUE, SMALLEST_VALUE
from madgp_golden.operators import OPCODE_BITS, Op
from madgp_golden.recipe import Node, PrimitiveSet, Recipe, less, select
from madgp_golden.sets.parts import ARITHMETIC, magnitude, sign

COMMUTATIVE = (Op.ADD, Op.MUL)


@cache
def fused_opcodes(primitives: PrimitiveSet) -> dict[tuple[Op, Op], int]:
    """By first and second operator. A set with arithmetic of its own, or one MAD, has none."""
    recipes = primitives.recipes
    is_usual = all(
        recipes[op].listing() == Recipe.trace(function, op.arity).listing()
        for op, function in ARITHMETIC.items()
    )
    if not is_usual or max(recipe.mads for recipe in recipes.values()) < 2:
        return {}
    free = sorted(set(range(1 << OPCODE_BITS)) - set(Op))
    return dict(zip(product(ARITHMETIC, COMMUTATIVE), free, strict=False))


def core_recipes(primitives: PrimitiveSet) -> dict[int, Recipe]:
    """All that a core runs, by opcode."""
    recipes: dict[int, Recipe] = {op: primitives.recipes[op] for op in Op}
    for (first, second), opcode in fused_opcodes(primitives).items():
        recipes[opcode] = Recipe.trace(_composed(first, second), 3)
    return recipes


def _composed(first: Op, second: Op) -> Callable[..., Node]:
    return lambda a, b, c: ARITHMETIC[second](_finished(ARITHMETIC[first](a, b)), c)


def _finished(x: Node) -> Node:
    """`floats.finish`."""
    saturated = select(less(magnitude(x), LARGEST_VALUE + 1), x, sign(x) | LARGEST_VALUE)
    return select(less(magnitude(x), SMALLEST_VALUE), 0, saturated)
