"""Turns the user's choice of primitives and operators into what the back ends take."""

from collections.abc import Iterable
from typing import Final, Literal

from madgp.errors import MadgpError
from madgp_golden import sets
from madgp_golden.operators import BY_LABEL, Op
from madgp_golden.recipe import PrimitiveSet

EXACT: Final = "exact"
"""The platform's own float32 functions, which differ between platforms."""

Primitives = PrimitiveSet | Literal["exact"]
NAMES = (*sets.NAMES, EXACT)


def find_primitives(choice: str | PrimitiveSet) -> Primitives:
    if isinstance(choice, PrimitiveSet):
        return choice
    if choice == EXACT:
        return EXACT
    if choice not in sets.NAMES:
        raise MadgpError(f"unknown primitives {choice!r}: choose from {', '.join(NAMES)}")
    return sets.primitive_set(choice)


def name_of(primitives: str | PrimitiveSet) -> str:
    return primitives if isinstance(primitives, str) else primitives.name


def fingerprint_of(primitives: Primitives) -> str | None:
    return None if isinstance(primitives, str) else primitives.fingerprint


def require_recipes(primitives: Primitives, backend: str) -> PrimitiveSet:
    """For the back ends that can only follow recipes."""
    if not isinstance(primitives, PrimitiveSet):
        raise MadgpError(
            f"the {backend} back end has no {EXACT!r} primitives: use the cpu or cuda back end, "
            f"or one of {', '.join(sets.NAMES)}"
        )
    return primitives


def find_operators(choice: str | Iterable[str]) -> frozenset[Op]:
    """Operators from their names: a list, or one string with commas or spaces."""
    labels = choice.replace(",", " ").split() if isinstance(choice, str) else list(choice)
    unknown = [label for label in labels if label not in BY_LABEL]
    if unknown or not labels:
        problem = f"unknown operator {unknown[0]!r}" if unknown else "no operator given"
        raise MadgpError(f"{problem}: choose from {', '.join(BY_LABEL)}")
    return frozenset(BY_LABEL[label] for label in labels)
