"""Turns the user's choice of primitives and operators into what the back ends take."""

from collections.abc import Iterable, Mapping
from typing import Final, Literal

from madgp.errors import MadgpError
from madgp.formulas.operators import INDEX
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


def fingerprints(primitives: Primitives, ops: Iterable[Op]) -> dict[str, str]:
    """What a file records of the recipes that it relies on, by their operators' names."""
    if isinstance(primitives, str):
        return {}
    return {op.label: primitives.fingerprint_of([op]) for op in sorted(ops)}


def has_recipes(primitives: Primitives, recorded: Mapping[str, str]) -> bool:
    """A key may name several operators, whose recipes then share one fingerprint."""
    if isinstance(primitives, str) or not recorded:
        return isinstance(primitives, str) and not recorded
    return all(
        primitives.fingerprint_of(BY_LABEL[name] for name in names.split()) == fingerprint
        for names, fingerprint in recorded.items()
    )


def require_recipes(primitives: Primitives, backend: str) -> PrimitiveSet:
    """For the back ends that can only follow recipes."""
    if not isinstance(primitives, PrimitiveSet):
        raise MadgpError(
            f"the {backend} back end has no {EXACT!r} primitives: use the cpu or cuda back end, "
            f"or one of {', '.join(sets.NAMES)}"
        )
    return primitives


def find_operators(choice: str | Iterable[str]) -> frozenset[str]:
    """Operators from their names: a list, or one string with commas or spaces."""
    labels = choice.replace(",", " ").split() if isinstance(choice, str) else list(choice)
    unknown = [label for label in labels if label not in INDEX]
    if unknown or not labels:
        problem = f"unknown operator {unknown[0]!r}" if unknown else "no operator given"
        raise MadgpError(f"{problem}: choose from {', '.join(INDEX)}")
    return frozenset(labels)
