"""What finishing gives."""

from dataclasses import dataclass

from madgp.backends.core import Core
from madgp.finishing.discriminant import Discriminant
from madgp.finishing.uncertainty import Estimate
from madgp.formulas.nodes import Node
from madgp.numerics.arrays import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Finished:
    formulas: tuple[Node, ...]  # for each target or feature, in the user's columns and units
    core: Core  # the same, for a device
    size: int  # about the nodes that it prints as
    error: float  # on the training rows, as a share of a constant's: under squared loss, 1 − R²
    defaults: Array  # for each output, what stands in where even a clamped row has no value
    estimates: tuple[Estimate, ...] = ()  # for each target
    discriminant: Discriminant | None = None  # with it, the outputs are the classes' scores
