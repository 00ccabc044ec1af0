"""Xilinx's 7 series, with Vivado."""

from madgp_boards.families.base import SOURCES, Family, shell_script


class Series7(Family):
    def pll(self) -> str:
        source, wanted = self.pins.oscillator_mhz, self.board.clock_mhz
        # The VCO runs at 600 to 1,200 MHz in the slowest grade.
        factors = (f for f in range(2, 65) if 600 < f * source < 1200 and f * source % wanted == 0)
        if (factor := next(factors, None)) is None:
            raise self._no_pll_setting()
        return f"""\
    wire feedback, unbuffered;
    MMCME2_BASE #(
        .CLKIN1_PERIOD({1000 / source:.3f}), .DIVCLK_DIVIDE(1), .CLKFBOUT_MULT_F({factor}.0),
        .CLKOUT0_DIVIDE_F({factor * source / wanted:.1f})
    ) pll (
        .CLKIN1(oscillator), .CLKFBIN(feedback), .CLKFBOUT(feedback), .CLKOUT0(unbuffered),
        .LOCKED(locked), .PWRDWN(1'b0), .RST(1'b0)
    );
    BUFG buffer (.I(unbuffered), .O(clock));"""

    def files(self) -> dict[str, str]:
        lines = [
            f"create_clock -period {1000 / self.pins.oscillator_mhz:.3f} [get_ports oscillator]"
        ]
        for port, pin in self.pins.ports.items():
            for key, value in {"PACKAGE_PIN": pin.site, **pin.attributes}.items():
                lines.append(f"set_property {key} {value} [get_ports {port}]")
        part = f"{self.platform.device}{self.platform.package}-{self.platform.speed}"
        tcl = f"""\
read_verilog {{{" ".join(SOURCES)}}}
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
