"""What an estimator needs from a search."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from madgp.formulas.nodes import Node
from madgp.numerics.compiled import FLOAT, INT, Record, shared
from madgp.search.linear import LinearModel
from madgp.search.losses import Loss
from madgp.search.problem import Problem
from madgp.search.settings import Settings

if TYPE_CHECKING:
    from madgp.formulas.curves import Curve

RUN = 20  # generations that a device can make without the host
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


# What a search's status keeps of the last run. Generation g is at g mod RUN.
LOG = {"errors": (FLOAT, RUN), "sizes": (INT, RUN), "totals": (INT, RUN)}


@shared
def log_progress(status: Record, generation: int) -> None:
    place = generation % RUN
    status.errors[place], status.sizes[place] = status.error, status.nodes
    status.totals[place] = status.operations


def logged_progress(status: Record, last: int, count: int) -> list[Progress]:
    columns = [status[name].tolist() for name in LOG]
    generations = range(last - count + 1, last + 1)
    return [Progress(g, *(column[g % RUN] for column in columns)) for g in generations]


class Candidate(NamedTuple):
    terms: tuple[Node, ...]
    whole: Node  # the first target
    link: int
    loss: int  # its place among the problem's
    is_linear: bool  # whether the target is a sum of the terms
    log_error: float  # as the search compares it
    cost: float
    is_exact: bool  # as far as the search could resolve


class Settled(NamedTuple):
    """A front that needs no finishing."""

    models: list[LinearModel]
    best: int = 0
    loss: Loss = Loss()
    curves: Sequence["Curve"] = ()  # of the models, if their constants have names or groups


class Archive(NamedTuple):
    """What a search has found, in the user's columns."""

    problem: Problem
    settings: Settings  # with the search's own defaults filled in
    candidates: Sequence[Candidate] = ()
    parsimony: float = 0.0  # the fall in log error that a nat must bring
    settled: Settled | None = None
    learner: Any = None  # the paper search's outside learner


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
    def advance(self, most: int) -> list[Progress]:
        """Run from one to so many generations, and wait for the device only after the last.

        How a search is cut into such calls changes nothing in it, nor where it ends.
        """

    def step(self) -> Progress:
        return self.advance(1)[0]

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
