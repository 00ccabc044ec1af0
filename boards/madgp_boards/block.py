"""The generic board's files besides its Verilog: a script that synthesises the block alone."""

from madgp_boards.board import Board
from madgp_boards.families.base import shell_script
from madgp_hdl.design import Design
from madgp_hdl.hard_mads import AgilexMad


def is_for_quartus(design: Design) -> bool:
    return design.mad is AgilexMad


def block_files(board: Board, design: Design) -> dict[str, str]:
    name = board.module
    tcl, command = _quartus_check(name) if is_for_quartus(design) else _vivado_check(name)
    part = f"${{1:-{board.part}}}" if board.part else "${1:?name the part}"
    return {
        f"{name}.sdc": f"create_clock -period {1000 / board.clock_mhz:.3f} [get_ports aclk]\n",
        "build.tcl": tcl,
        "build.sh": shell_script(f'{command} "{part}"\n'),
    }


def _vivado_check(name: str) -> tuple[str, str]:
    tcl = f"""\
read_verilog {name}.v
read_xdc -mode out_of_context {name}.sdc
synth_design -top {name} -part [lindex $argv 0] -mode out_of_context
report_utilization -file utilization.txt
report_timing_summary -file timing.txt
write_checkpoint -force {name}.dcp
"""
    return tcl, "vivado -mode batch -source build.tcl -tclargs"


def _quartus_check(name: str) -> tuple[str, str]:
    tcl = f"""\
package require ::quartus::flow
project_new -overwrite -part [lindex $argv 0] {name}
set_global_assignment -name VERILOG_FILE {name}.v
set_global_assignment -name SDC_FILE {name}.sdc
set_instance_assignment -name VIRTUAL_PIN ON -to ?_axis_*
execute_module -tool syn
project_close
"""
    return tcl, "quartus_sh -t build.tcl"
