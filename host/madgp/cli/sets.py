"""The `--primitives` option, which also takes a file with a set of the user's own.

Only the command line runs such a file. A name in a saved model is never taken for one.
"""

import runpy
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from madgp.errors import MadgpError

if TYPE_CHECKING:
    from madgp_golden.recipe import PrimitiveSet

Choice: TypeAlias = "str | PrimitiveSet"  # what an estimator's `primitives` takes
HELP = "mad04, mad10, mad16, their -published, or a Python file that defines PRIMITIVES"


def own_set(path: Path) -> "PrimitiveSet":
    from madgp.formulas.primitives import NAMES
    from madgp_golden.recipe import PrimitiveSet

    if not path.is_file():
        raise MadgpError(f"there is no file {path}: check its name and folder")
    try:
        found = runpy.run_path(str(path)).get("PRIMITIVES")
    except Exception as error:
        raise MadgpError(f"{path} failed with {error!r}: correct that file") from error
    if not isinstance(found, PrimitiveSet):
        raise MadgpError(f"{path} defines no set: assign a PrimitiveSet to PRIMITIVES")
    if found.name in NAMES:
        raise MadgpError(
            f"the set in {path} is named {found.name}, as one of madgp's is: rename it"
        )
    return found


def chosen_set(text: str) -> Choice:
    return own_set(Path(text)) if text.endswith(".py") else text


def load_model(path: Path, pick: int | None, primitives: str | None) -> Any:
    """A saved estimator. With a set, its programs run on that one."""
    from madgp.estimators.loading import read_estimator
    from madgp.formulas.primitives import find_primitives, name_of

    choice = chosen_set(primitives) if primitives else None
    found = find_primitives(choice) if choice else None
    if isinstance(choice, str):
        context = read_estimator(path).model_.context
        if context.deploy == "same" and name_of(context.primitives) != choice:
            raise MadgpError(
                f"the model is deployed as same, so it keeps {name_of(context.primitives)}: "
                f"leave out --primitives, or fit again with {choice}"
            )
    estimator = read_estimator(path, None if isinstance(found, str) else found)
    return estimator if pick is None else estimator.pick(pick)


def chosen_sets(texts: Iterable[str]) -> dict[str, Choice]:
    """By their names."""
    from madgp.formulas.primitives import name_of

    found: dict[str, Choice] = {}
    for choice in map(chosen_set, texts):
        if found.setdefault(name_of(choice), choice) != choice:
            raise MadgpError(f"two different sets are named {name_of(choice)}: rename one")
    return found
