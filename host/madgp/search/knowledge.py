"""What the user knows of the formula, with columns by their places."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from madgp.formulas.nodes import Node

if TYPE_CHECKING:  # so that a change there does not make the search compile again
    from madgp.formulas.units import Units

MOST_DEMANDS = 64  # required columns and directions together
FIRST_PART = 2**30


class Template(NamedTuple):
    """Constant k follows the table's columns, and part k is the column `FIRST_PART` + k."""

    form: Node
    names: tuple[str, ...] = ()  # of the constants
    parts: tuple[tuple[Node, ...], ...] = ()  # the arguments of each


@dataclass(frozen=True)
class Knowledge:
    columns: tuple[str, ...] = ()
    functions: Mapping[str, str] = field(default_factory=dict)  # their definitions
    guesses: tuple[Node, ...] = ()
    required: tuple[tuple[int, ...], ...] = ()  # of each, one column must be used
    directions: tuple[tuple[int, int], ...] = ()  # a column, and 1 to rise or −1 to fall with it
    template: Template | None = None
    starts: tuple[float, ...] = ()  # for a template's constants, if a fit has found them already
    groups: tuple[int, ...] = ()  # the 0/1 columns of `by`
    units: "Units | None" = None

    @property
    def has_form(self) -> bool:
        return bool(self.template or self.groups or self.units)

    @property
    def has_demands(self) -> bool:
        return bool(self.required or self.directions)
