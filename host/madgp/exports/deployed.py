"""Predictions from a board that holds a model's circuit."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from madgp.backends.accelerator.driver import Link
from madgp.backends.circuit import CircuitDriver
from madgp.errors import DeviceError, MadgpError
from madgp.exports.circuit import Circuit
from madgp.exports.verilog import distance
from madgp.models.model import Model
from madgp.numerics.arrays import Array
from madgp_golden import sets
from madgp_golden.floats import Words, to_values
from madgp_golden.row_wire import Label, columns_sent


def _circuit_on(label: Label, model: Model, board: str) -> Circuit:
    """The model's circuit that the board holds. An `exact` model may have any set's."""
    if model.context.deploy == "exact" and label.primitives in sets.NAMES:
        model = replace(model, context=replace(model.context, primitives=label.primitives))
    circuit = Circuit(model, inputs=label.inputs)
    if circuit.label.fingerprint != label.fingerprint:
        raise DeviceError(
            f"{board} holds another formula: give the model and the --pick that it was built "
            "from, or build it again with `madgp build --model`"
        )
    return circuit


def _check_carried(circuit: Circuit, X: Array, rows: pd.Index) -> None:
    """A core is sent shifted columns, so it can see digits that the circuit's port drops."""
    model, port = circuit.model, circuit.port
    given, carried = (to_values(model.core.conditioning.apply(x)) for x in (X, port.nearest(X)))
    for j in circuit.columns:
        if len(lost := np.flatnonzero(given[:, j] != carried[:, j])):
            problem = (
                f"column {model.context.columns[j]!r} has {float(X[lost[0], j])!r} in row "
                f"{rows[lost[0]]}, which the board's {port.name} cannot hold"
            )
            if port.is_integer:
                raise MadgpError(f"{problem}: correct it, or build with other --inputs")
            warnings.warn(f"{problem}, so the results are those of rounded cells", stacklevel=2)


class Deployed:
    def __init__(self, link: Link, model: Model) -> None:
        self._driver = CircuitDriver(link)
        self._circuit = _circuit_on(self._driver.label, model, link.name)
        if model.context.deploy != "same":
            warnings.warn(" ".join(distance(self._circuit)), stacklevel=2)

    def results(self, X: Array, rows: pd.Index) -> Words:
        """Rows × the words of the circuit's output port. `rows` names them in messages."""
        circuit, netlist = self._circuit, self._circuit.schedule.netlist
        _check_carried(circuit, X, rows)
        lanes = circuit.port.lanes(X[:, columns_sent(netlist.lanes)])
        return self._driver.results(lanes, len(netlist.outputs))
