"""The generic board's files: an AXI-Stream block, and a script that synthesises it alone."""

from madgp_boards.families.base import shell_script
from madgp_hdl.axi import AxiAccelerator
from madgp_hdl.design import Design
from madgp_hdl.hard_mads import AgilexMad
from madgp_hdl.verilog import TOP, design_verilog


def block_files(design: Design, clock_mhz: int) -> dict[str, str]:
    return {
        f"{TOP}.v": design_verilog(AxiAccelerator(design), design.mad),
        f"{TOP}.sdc": f"create_clock -period {1000 / clock_mhz:.3f} [get_ports aclk]\n",
        **(_quartus_check() if design.mad is AgilexMad else _vivado_check()),
    }


def _vivado_check() -> dict[str, str]:
    tcl = f"""\
read_verilog {TOP}.v
read_xdc -mode out_of_context {TOP}.sdc
synth_design -top {TOP} -part [lindex $argv 0] -mode out_of_context
report_utilization -file utilization.txt
report_timing_summary -file timing.txt
write_checkpoint -force {TOP}.dcp
"""
    command = 'vivado -mode batch -source build.tcl -tclargs "${1:?name the part}"\n'
    return {"build.tcl": tcl, "build.sh": shell_script(command)}


def _quartus_check() -> dict[str, str]:
    tcl = f"""\
package require ::quartus::flow
project_new -overwrite -part [lindex $argv 0] {TOP}
set_global_assignment -name VERILOG_FILE {TOP}.v
set_global_assignment -name SDC_FILE {TOP}.sdc
set_instance_assignment -name VIRTUAL_PIN ON -to ?_axis_*
execute_module -tool syn
project_close
"""
    command = 'quartus_sh -t build.tcl "${1:?name the part}"\n'
    return {"build.tcl": tcl, "build.sh": shell_script(command)}
