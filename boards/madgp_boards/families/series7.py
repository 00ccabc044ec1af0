"""Xilinx's 7 series, with Vivado."""

import math

from madgp_boards.families.base import Family, shell_script


class Series7(Family):
    name = "series7"

    def dividers(self, mhz: int) -> tuple[int, int, int] | None:
        """The input's, the feedback's and the output's."""
        # In the slowest grade the phase detector takes 10 to 450 MHz, and the VCO 600 to 1,200.
        if self.oscillator > 800:
            return None
        for first in range(math.ceil(self.oscillator / 450), self.oscillator // 10 + 1):
            # The least feedback and output that make the clock, scaled into the VCO's range.
            factor, step = (mhz * first / self.oscillator).as_integer_ratio()
            times = 600 // (mhz * step) + 1
            if times * step * mhz < 1200 and 2 <= times * factor <= 64:
                return first, times * factor, times * step
        return None

    def pll(self) -> str:
        source = self.pins.oscillator_mhz
        first, factor, divider = self.checked_dividers(self.board.clock_mhz)
        return f"""\
    wire feedback, unbuffered;
    MMCME2_BASE #(
        .CLKIN1_PERIOD({1000 / source:.3f}), .DIVCLK_DIVIDE({first}), .CLKFBOUT_MULT_F({factor}.0),
        .CLKOUT0_DIVIDE_F({divider}.0)
    ) pll (
        .CLKIN1(oscillator), .CLKFBIN(feedback), .CLKFBOUT(feedback), .CLKOUT0(unbuffered),
        .LOCKED(locked), .PWRDWN(1'b0), .RST(1'b0)
    );
    BUFG buffer (.I(unbuffered), .O(clock));"""

    def files(self) -> dict[str, str]:
        clocks = {"oscillator": self.pins.oscillator_mhz, **self.phy_clocks}
        lines = [f"create_clock -period {1000 / f:.3f} [get_ports {p}]" for p, f in clocks.items()]
        if self.phy_clocks:
            groups = (f"-group [get_clocks -include_generated_clocks {port}]" for port in clocks)
            lines.append(f"set_clock_groups -asynchronous {' '.join(groups)}")
        for port, pin in self.pins.used.items():
            for key, value in {"PACKAGE_PIN": pin.site, **pin.attributes}.items():
                name = f"{{{port}}}" if "[" in port else port
                lines.append(f"set_property {key} {value} [get_ports {name}]")
        part = f"{self.platform.device}{self.platform.package}-{self.platform.speed}"
        tcl = f"""\
read_verilog {{{self.sources}}}
read_xdc top.xdc
synth_design -top top -part {part}
opt_design
place_design
route_design
report_utilization -file utilization.txt
report_timing_summary -file timing.txt
if {{[get_property SLACK [get_timing_paths]] < 0}} {{error "timing is missed: use fewer cores"}}
write_bitstream -force top.bit
"""
        script = shell_script("vivado -mode batch -source build.tcl\n")
        return {"top.xdc": "\n".join(lines) + "\n", "build.tcl": tcl, "build.sh": script}
