"""A model as a circuit: its program between the ports' conversions. This needs no Amaranth."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np
import pandas as pd

from madgp.errors import MadgpError
from madgp.exports.ports import Inputs
from madgp.formulas.primitives import find_primitives
from madgp.models.model import Model
from madgp.numerics.arrays import Array
from madgp_golden import program, sets
from madgp_golden.floats import Words, to_values
from madgp_golden.operators import Op
from madgp_golden.recipe import PrimitiveSet
from madgp_golden.row_wire import Label
from madgp_hdl.datapath.cells import Word
from madgp_hdl.formula import steps
from madgp_hdl.formula.cost import Cost, cost_of
from madgp_hdl.formula.netlist import Netlist
from madgp_hdl.formula.schedule import MADS, Schedule

NAME = "madgp_formula"
_MOST_PORT_BITS = 2**16  # Verilog promises no wider vector
_LONGEST_INTERVAL = 2**16
_MOST_OCTAVES = 110  # of an output's unit, which leaves float32 room for the formula's own 2**±14
_MOST_PRICED_LINES = 1000  # a longer program takes seconds to price, and a million LUTs


@dataclass(frozen=True, eq=False)
class Circuit:
    model: Model
    _: KW_ONLY
    inputs: str = "float32"
    interval: int = 1
    mad: str = "soft"
    name: str = NAME

    def __post_init__(self) -> None:
        if not isinstance(self.interval, Integral) or not 1 <= self.interval <= _LONGEST_INTERVAL:
            raise MadgpError(
                f"the interval must be 1 to {_LONGEST_INTERVAL} clocks, not {self.interval!r}"
            )
        if self.mad not in MADS:
            raise MadgpError(f"unknown MAD {self.mad!r}: choose from {', '.join(MADS)}")

    @property
    def port(self) -> Inputs:
        return Inputs.named(self.inputs)

    @property
    def primitives(self) -> PrimitiveSet:
        primitives = find_primitives(self.model.context.primitives)
        if not isinstance(primitives, PrimitiveSet):
            raise MadgpError(
                "no circuit has the 'exact' primitives: fit with a set such as mad04, "
                "or name one with --primitives"
            )
        return primitives

    @property
    def columns(self) -> list[int]:
        """Those that the program reads."""
        kinds, payloads = program.sources(self.model.core.program)
        return sorted(set(payloads[kinds == program.VARIABLE].tolist()))

    @cached_property
    def schedule(self) -> Schedule:
        model = self.model
        netlist = Netlist(len(model.context.columns), self.port.lane_bits)
        variables = {j: self._variable(netlist, j) for j in self.columns}
        outputs = netlist.run(self.primitives, model.core.program, variables)
        if model.discriminant:
            scores = netlist.run(self.primitives, model.scoring.program, dict(enumerate(outputs)))
            outputs = [netlist.place_of_greatest(scores)]
        else:
            outputs = [
                netlist.part("unit", steps.times_power_of_two, [word], power) if power else word
                for word, power in zip(outputs, map(_octaves, model.core.units), strict=True)
            ]
        netlist.close(outputs)
        return Schedule(netlist, int(self.interval), self.mad)

    @property
    def cost(self) -> Cost:
        return cost_of(self.schedule)

    @property
    def label(self) -> Label:
        """Its fingerprint is of what the circuit computes, whatever the interval and the MADs."""
        model, (code, conditioning, units) = self.model, self.model.core
        code = np.vstack([code, model.scoring.program]) if model.discriminant else code
        recipes = self.primitives.fingerprint_of(sorted(map(Op, set(code[:, program.OP].tolist()))))
        arrays = (code, conditioning.shifts, conditioning.scales, units)
        text = repr((self.inputs, recipes, [array.tolist() for array in arrays]))
        fingerprint = hashlib.sha256(text.encode()).hexdigest()[:16]
        clocks = self.schedule.latency + self.schedule.interval
        return Label(fingerprint, self.inputs, self.primitives.name, clocks)

    def check(self) -> None:
        """Refuses a model whose columns or outputs the ports cannot carry."""
        model, conditioning = self.model, self.model.core.conditioning
        columns, most = model.context.columns, _MOST_PORT_BITS // self.port.lane_bits
        if len(columns) > most:
            raise MadgpError(
                f"a port holds {most:,} columns, and the model has {len(columns):,}: "
                "fit again on those that the formula uses"
            )
        for j in self.columns:
            low, high = model.context.box[:, j].tolist()
            self.port.check(columns[j], low, high, float(conditioning.shifts[j]))
        for name, unit in zip(model.names, model.core.units, strict=True):
            if abs(_octaves(unit)) > _MOST_OCTAVES and not model.discriminant:
                raise MadgpError(
                    f"{name!r} is of the order of {unit:.0e}, beyond float32: change its unit"
                )

    def results(self, X: Array) -> Words:
        """Rows × outputs: what `predict` gives under deploy="same", as the port's words."""
        same = replace(self.model, context=replace(self.model.context, deploy="same"))
        values = same.values(X)
        if same.discriminant:
            return np.asarray(values.argmax(axis=1)[:, None], np.uint32)
        return to_values(values).view(np.uint32)

    def training_like(self, rows: int) -> Array:
        """Rows that the port can carry, drawn evenly from each column's training range."""
        lows, highs = self.model.context.box
        shares = np.random.default_rng(0).random((rows, len(lows)))
        return self.port.nearest(lows * (1 - shares) + highs * shares)

    def _variable(self, netlist: Netlist, j: int) -> Word:
        conditioning, port, lane = self.model.core.conditioning, self.port, [netlist.lane(j)]
        shift, power = float(conditioning.shifts[j]), _octaves(conditioning.scales[j])
        if port.is_integer:
            settings = port.bits, port.is_signed, int(shift), power
            return netlist.part("input", steps.from_integer, lane, *settings)
        return netlist.part("input", steps.from_float, lane, shift, power)


def costs(models: Sequence[Model]) -> pd.DataFrame:
    """The MADs, latency and LUTs of each one's circuit. Without recipes there are no columns."""
    primitives = models[0].context.primitives
    if isinstance(primitives, str) and primitives not in sets.NAMES:
        return pd.DataFrame(index=range(len(models)))

    def cost(model: Model) -> tuple[float, ...]:
        lines = len(model.core.program)
        if model.discriminant:
            lines += 2 * sum(map(np.count_nonzero, vars(model.discriminant).values()))
        return Circuit(model).cost[:3] if lines <= _MOST_PRICED_LINES else (math.nan,) * 3

    return pd.DataFrame(map(cost, models), columns=["MADs", "latency", "LUTs"])


def _octaves(factor: float) -> int:
    fraction, power = math.frexp(factor)
    if fraction != 0.5:
        raise MadgpError(f"the model has a scale of {factor}, not a power of two: fit it again")
    return power - 1
