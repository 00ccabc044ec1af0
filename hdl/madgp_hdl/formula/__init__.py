"""One formula as a circuit: `netlist`, then `schedule`, then `pipeline` behind `stream`.

`steps`, `netlist`, `schedule` and `cost` need no Amaranth, so any installation can price a formula.
"""
