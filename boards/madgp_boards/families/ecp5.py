"""Lattice's ECP5, with Yosys and nextpnr."""

import shlex

from madgp_boards.families.base import SOURCES, Family, shell_script

ECP5_SYNTHESIS = "synth_ecp5 -nowidelut"  # wide LUTs cost area, and the stages are short already


class Ecp5(Family):
    def pll(self) -> str:
        source, wanted = self.pins.oscillator_mhz, self.board.clock_mhz
        # The phase detector needs at least 3.125 MHz, and the VCO is best near 600 MHz.
        dividers = (d for d in range(1, int(source / 3.125) + 1) if wanted * d % source == 0)
        if (divider := next(dividers, None)) is None:
            raise self._no_pll_setting()
        output_divider = round(600 / wanted)
        return f"""\
    (* FREQUENCY_PIN_CLKI = "{source:g}", FREQUENCY_PIN_CLKOP = "{wanted}" *)
    (* ICP_CURRENT = "12", LPF_RESISTOR = "8", MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
    EHXPLLL #(
        .CLKI_DIV({divider}), .CLKFB_DIV({round(wanted * divider / source)}), .FEEDBK_PATH("CLKOP"),
        .CLKOP_ENABLE("ENABLED"), .CLKOP_DIV({output_divider}),
        .CLKOP_CPHASE({output_divider // 2}), .CLKOP_FPHASE(0)
    ) pll (
        .CLKI(oscillator), .CLKFB(clock), .CLKOP(clock), .LOCK(locked),
        .RST(1'b0), .STDBY(1'b0), .PLLWAKESYNC(1'b0), .ENCLKOP(1'b0), .PHASESEL0(1'b0),
        .PHASESEL1(1'b0), .PHASEDIR(1'b1), .PHASESTEP(1'b1), .PHASELOADREG(1'b1)
    );"""

    def files(self) -> dict[str, str]:
        lines = [f'FREQUENCY PORT "oscillator" {self.pins.oscillator_mhz:g} MHZ;']
        for port, pin in self.pins.ports.items():
            settings = " ".join(f"{key}={value}" for key, value in pin.attributes.items())
            lines += [
                f'LOCATE COMP "{port}" SITE "{pin.site}";',
                f'IOBUF PORT "{port}" {settings};',
            ]
        steps = "".join(f'"${{PREFIX}}"{shlex.join(step)}\n' for step in self.steps())
        script = (
            f"# PREFIX=yowasp- takes the tools that `pip install 'madgp[build]'` brings.\n{steps}"
        )
        return {"top.lpf": "\n".join(lines) + "\n", "build.sh": shell_script(script)}

    def steps(self, seed: int = 1) -> list[list[str]]:
        """Synthesis, placing and routing, and packing."""
        series, size = self.platform.device.lower().removeprefix("lfe5").split("-")
        device = f"{'' if series == 'u' else series + '-'}{size.replace('f', 'k')}"
        package = self.platform.package.replace("BG", "CABGA").replace("MG", "CSFBGA")
        synthesis = f"read_verilog {' '.join(SOURCES)}; {ECP5_SYNTHESIS} -top top -json top.json"
        placing = (
            f"--{device} --package {package} --speed {self.platform.speed} --seed {seed} "
            f"--freq {self.board.clock_mhz} --json top.json --lpf top.lpf --textcfg top.config "
            "--report nextpnr.json"
        )
        return [
            ["yosys", "-p", synthesis],
            ["nextpnr-ecp5", *placing.split()],
            ["ecppack", "--compress", "top.config", "top.bit"],
        ]
