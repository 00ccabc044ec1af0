"""A formula's circuit as Verilog."""

import re
from functools import cache

from madgp_golden.row_wire import Label
from madgp_hdl.formula.schedule import Schedule
from madgp_hdl.formula.server import RowServer
from madgp_hdl.formula.stream import AxiFormula
from madgp_hdl.formula.units import SOFT_MADS
from madgp_hdl.hard_mads import MADS, HardMad, StandIn
from madgp_hdl.serial import Serial
from madgp_hdl.verilog import TOP, to_verilog

STAND_IN = "MADGP_STAND_IN"
"""Defining this macro puts a soft MAD in the place of a hard block, as Verilator always does."""
# A register that starts at zero cannot be folded into a constant of one.
_FIRST_VALUE = re.compile(r"^( *reg .* )= \d+'[hd]0+;$", re.MULTILINE)


@cache
def _mad_verilog(kind: str, name: str) -> str:
    if kind in SOFT_MADS:
        return _FIRST_VALUE.sub(r"\1;", to_verilog(SOFT_MADS[kind](), name))
    hard = MADS[kind]
    assert issubclass(hard, HardMad)
    stand_in, block = (to_verilog(part(), name) for part in (StandIn, hard.block))
    by_default = f"`ifdef VERILATOR\n`ifndef {STAND_IN}\n`define {STAND_IN}\n`endif\n`endif\n"
    return f"{by_default}`ifdef {STAND_IN}\n{stand_in}`else\n{block}`endif\n"


def formula_verilog(schedule: Schedule, name: str) -> str:
    """The module of that name. Those under it begin with the same."""
    kinds = sorted({mad.kind for mad in schedule.mads})
    mads = (_mad_verilog(kind, f"{name}_{kind}") for kind in kinds)
    return "".join([to_verilog(AxiFormula(schedule, name), name), *mads])


def link_verilog(schedule: Schedule, name: str, label: Label, bit_clocks: int) -> str:
    """A module named `TOP`, which puts the module `name` behind a UART."""
    return to_verilog(Serial(RowServer(schedule.netlist, name, label), bit_clocks), TOP)
