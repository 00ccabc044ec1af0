"""What an estimator needs from a search."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from madgp.data.rows import NOWHERE, Places, Rows
from madgp.formulas.formula import Formula
from madgp.search.losses import Loss
from madgp_golden.operators import Op

UNFIT = 1e300  # the error or fitness of what could not be fitted

Snapshot = dict[str, NDArray[Any]]
"""A search's whole state, as plain arrays that `numpy.savez` can hold without pickling."""


@dataclass(frozen=True)
class Settings:
    """The user's choices. None takes the search's own default."""

    seed: int  # from 0 to 2**63 − 1
    operators: frozenset[Op] | None = None
    population_size: int | None = None
    max_size: int | None = None
    selection: str = "tournament"
    search_rows: int | Literal["auto", "all"] = "auto"
    tune_constants: bool = True
    loss: str = "squared"
    prunes: bool = False  # whether each of several targets drops the terms that it does not need


class Progress(NamedTuple):
    """The best model so far. Every field is the same on every back end."""

    generation: int
    error: float  # as in `Formula`
    size: int
    operations: int  # operators × rows evaluated since generation 0


class Outcome(NamedTuple):
    front: list[Formula]  # by rising size and falling error, each refitted on all rows
    best: int  # the chosen one's place in `front`
    rows: Rows  # on which they were fitted
    loss: Loss = Loss()
    notable: Places = NOWHERE  # those of the rows that any sample must hold
    learner: Any = None  # the paper search's outside learner, fitted on the winner


class Search(ABC):
    """Built as `Search(rows, settings, backend)`. No step depends on how many will follow."""

    generation: int  # how many are done

    @property
    @abstractmethod
    def default_generations(self) -> int:
        """How many to run if the user does not say. It may change as the search learns more."""

    @property
    def converged(self) -> bool:
        """Whether further generations cannot gain, as when a law fits to rounding error."""
        return False

    @abstractmethod
    def step(self) -> Progress:
        """Run one generation."""

    @abstractmethod
    def outcome(self) -> Outcome:
        """The models so far. This leaves the state as it is, and needs at least one step."""

    def outcome_for_validation(self) -> Outcome:
        """As `outcome`, but without a look at the rows that the search was told to hold out."""
        return self.outcome()

    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    @abstractmethod
    def restore(self, snapshot: Snapshot) -> None:
        """Continue from a search with the same rows and settings, on any back end."""
