"""The user's choices that steer a search."""

from dataclasses import dataclass
from typing import Literal

from madgp.search.knowledge import Knowledge

MAX_POPULATION = 65_536


@dataclass(frozen=True)
class Settings:
    """None takes the search's own default."""

    seed: int  # from 0 to 2**63 − 1
    effort: float = 1.0
    operators: frozenset[str] | None = None
    population_size: int | None = None
    max_size: int | None = None
    selection: str = "tournament"
    search_rows: int | Literal["auto", "all"] = "auto"
    tune_constants: bool = True
    loss: str = "squared"
    knowledge: Knowledge = Knowledge()
    scores_classes: bool = False  # whether the targets are classes, to be searched as such
    prunes: bool = False  # whether each of several targets drops the terms that it does not need
