"""What an estimator needs from a search."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from madgp.formulas.nodes import Node
from madgp.search.linear import LinearModel
from madgp.search.problem import Problem
from madgp.search.settings import Settings

UNFIT = 1e300  # the error or fitness of what could not be fitted


class Snapshot(NamedTuple):
    """A search's state."""

    lasting: dict[str, Any]  # its formulas and counters as JSON, which every later release reads
    arrays: dict[str, NDArray[Any]]  # the rest, which only the very same code reads


class Progress(NamedTuple):
    """The best model so far. Every field is the same on every back end."""

    generation: int
    error: float  # as in `Formula`
    size: int
    operations: int  # operators × rows evaluated since generation 0


class Candidate(NamedTuple):
    terms: tuple[Node, ...]
    whole: Node  # the first target
    link: int
    loss: int  # its place among the problem's
    is_linear: bool  # whether the target is a sum of the terms
    log_error: float  # as the search compares it
    cost: float
    is_exact: bool  # as far as the search could resolve


class Archive(NamedTuple):
    """What a search has found, in the user's columns."""

    problem: Problem
    settings: Settings  # with the search's own defaults filled in
    candidates: Sequence[Candidate] = ()
    parsimony: float = 0.0  # the fall in log error that a nat must bring
    settled: LinearModel | None = None  # the paper search's one model, as its learner fitted it
    learner: Any = None  # its outside learner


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
    def archive(self) -> Archive:
        """The models so far. This leaves the state as it is, and needs at least one step."""

    def archive_for_validation(self) -> Archive:
        """As `archive`, but without a look at the rows that the search was told to hold out."""
        return self.archive()

    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    @abstractmethod
    def restore(self, snapshot: Snapshot) -> None:
        """Continue from a search with the same rows and settings, on any back end."""
