"""Lattice's ECP5, with Yosys and nextpnr."""

import shlex
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from madgp_boards.families.base import Family, shell_script

ECP5_SYNTHESIS = "synth_ecp5 -nowidelut"  # wide LUTs cost area, and the stages are short already
# In a full chip, nextpnr's default leaves multipliers and memories far from their logic.
PLACER = "static"


class Dividers(NamedTuple):
    """The loop always runs through CLKOP. The clock is CLKOS if that has a divider."""

    clki: int
    clkfb: int
    clkop: int
    clkos: int = 0


class Ecp5(Family):
    name = "ecp5"

    def dividers(self, mhz: int) -> Dividers | None:
        # The data sheet allows 10 to 400 MHz at the phase detector, and 400 to 800 in the VCO,
        # which is best near 600. (ecppll goes down to 3.125, where LOCK may never rise.)
        if self.oscillator > 400:
            return None
        outputs = [divider for divider in range(1, 129) if 400 <= divider * mhz <= 800]
        outputs.sort(key=lambda divider: abs(divider * mhz - 600))
        detectors = {clki: self.oscillator / clki for clki in range(1, self.oscillator // 10 + 1)}
        for clki, detector in detectors.items():
            if outputs and mhz % detector == 0:
                return Dividers(clki, mhz // detector, outputs[0])
        # Outside the loop, a clock need only divide the VCO.
        for output, (clki, detector) in product(outputs, detectors.items()):
            if output * mhz % detector == 0:
                return Dividers(clki, 1, output * mhz // detector, output)
        return None

    def pll(self) -> str:
        wanted = self.board.clock_mhz
        clki, clkfb, clkop, clkos = self.checked_dividers(wanted)
        outputs = {"CLKOP": clkop} | ({"CLKOS": clkos} if clkos else {})
        settings = ",\n".join(
            f'        .{name}_ENABLE("ENABLED"), .{name}_DIV({divider}), '
            f".{name}_CPHASE({divider // 2}), .{name}_FPHASE(0)"
            for name, divider in outputs.items()
        )
        rates = {"CLKI": self.oscillator, "CLKOP": self.oscillator / clki * clkfb}
        rates |= {"CLKOS": Fraction(wanted)} if clkos else {}
        notes = ", ".join(f'FREQUENCY_PIN_{pin} = "{float(mhz):g}"' for pin, mhz in rates.items())
        wiring = ".CLKOS(clock), .ENCLKOS(1'b0), " if clkos else ""
        loop = "feedback" if clkos else "clock"
        declaration = "    wire feedback;\n" if clkos else ""
        return f"""\
{declaration}    (* {notes} *)
    (* ICP_CURRENT = "12", LPF_RESISTOR = "8", MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
    EHXPLLL #(
        .CLKI_DIV({clki}), .CLKFB_DIV({clkfb}), .FEEDBK_PATH("CLKOP"),
{settings}
    ) pll (
        .CLKI(oscillator), .CLKFB({loop}), .CLKOP({loop}), {wiring}.LOCK(locked),
        .RST(1'b0), .STDBY(1'b0), .PLLWAKESYNC(1'b0), .ENCLKOP(1'b0), .PHASESEL0(1'b0),
        .PHASESEL1(1'b0), .PHASEDIR(1'b1), .PHASESTEP(1'b1), .PHASELOADREG(1'b1)
    );"""

    def files(self) -> dict[str, str]:
        lines = [f'FREQUENCY PORT "oscillator" {self.pins.oscillator_mhz:g} MHZ;']
        lines += [f'FREQUENCY PORT "{port}" {mhz} MHZ;' for port, mhz in self.phy_clocks.items()]
        for port, pin in self.pins.used.items():
            settings = " ".join(f"{key}={value}" for key, value in pin.attributes.items())
            lines += [
                f'LOCATE COMP "{port}" SITE "{pin.site}";',
                f'IOBUF PORT "{port}" {settings};',
            ]
        steps = "".join(f'"${{PREFIX}}"{shlex.join(step)}\n' for step in self.steps())
        script = f"# PREFIX=yowasp- takes the tools of madgp's `build` extra.\n{steps}"
        return {"top.lpf": "\n".join(lines) + "\n", "build.sh": shell_script(script)}

    def steps(self, seed: int = 1) -> list[list[str]]:
        """Synthesis, placing and routing, and packing."""
        series, size = self.platform.device.lower().removeprefix("lfe5").split("-")
        device = f"{'' if series == 'u' else series + '-'}{size.replace('f', 'k')}"
        package = self.platform.package.replace("BG", "CABGA").replace("MG", "CSFBGA")
        synthesis = f"read_verilog {self.sources}; {ECP5_SYNTHESIS} -top top -json top.json"
        placing = (
            f"--{device} --package {package} --speed {self.platform.speed} --seed {seed} "
            f"--freq {self.board.clock_mhz} --json top.json --lpf top.lpf --textcfg top.config "
            f"--placer {PLACER} --report nextpnr.json"
        )
        return [
            ["yosys", "-p", synthesis],
            ["nextpnr-ecp5", *placing.split()],
            ["ecppack", "--compress", "top.config", "top.bit"],
        ]
