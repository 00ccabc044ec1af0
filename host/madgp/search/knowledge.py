"""What the user knows of the formula, with columns by their places."""

from dataclasses import dataclass

from madgp.formulas.nodes import Node

MOST_DEMANDS = 64  # required columns and directions together


@dataclass(frozen=True)
class Knowledge:
    columns: tuple[str, ...] = ()  # for messages
    guesses: tuple[Node, ...] = ()
    required: tuple[tuple[int, ...], ...] = ()  # of each, one column must be used
    directions: tuple[tuple[int, int], ...] = ()  # a column, and 1 to rise or −1 to fall with it
