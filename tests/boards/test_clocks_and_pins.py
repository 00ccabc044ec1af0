"""Reads the generated top level as a vendor's tool would, and holds it to the data sheets."""

import re
from dataclasses import replace
from fractions import Fraction

import pytest
from amaranth.build import Clock, Pins, Resource

from madgp_boards import BoardError, find_board
from madgp_boards.export import top_verilog
from madgp_boards.families import at_clock, family_of


def with_oscillator(name, mhz):
    board = find_board(name)

    class Platform(board.platform):
        default_clk = "other"
        resources = [
            *board.platform.resources,
            Resource("other", 0, Pins("A1", dir="i"), Clock(mhz * 1e6)),
        ]

    return replace(board, platform=Platform)


def accepted(board):
    """The PLL's Verilog for each value of --clock that is not refused."""
    family, plls = family_of(board), {}
    legal = family.clocks()
    for mhz in legal:
        plls[mhz] = family_of(at_clock(board, mhz)).pll()
    for mhz in sorted(set(range(10, 1001)) - set(legal))[::23]:
        with pytest.raises(BoardError) as refusal:
            at_clock(board, mhz)
        offered = list(map(int, re.findall(r"--clock (\d+)", str(refusal.value))))
        between = [c for c in legal if min(mhz, *offered) <= c <= max(mhz, *offered)]
        assert offered == between and min(offered) < mhz or mhz < legal[0]
    return plls


def numbers(pll):
    return {name: Fraction(value) for name, value in re.findall(r"\.(\w+)\(([\d.]+)\)", pll)}


@pytest.mark.parametrize("oscillator", [12, 25, 48, 100])
def test_every_clock_of_an_ecp5_is_exact_and_within_the_plls_limits(oscillator):
    plls = accepted(with_oscillator("ulx3s-85f", oscillator))
    assert len(plls) > 20
    for mhz, pll in plls.items():
        setting = numbers(pll)
        assert re.search(r"\.CLKFB\((\w+)\), \.CLKOP\(\1\)", pll) and '_PATH("CLKOP")' in pll
        (output,) = re.findall(r"\.(CLKO[PS])\(clock\)", pll)
        detector = oscillator / setting["CLKI_DIV"]
        vco = detector * setting["CLKFB_DIV"] * setting["CLKOP_DIV"]
        assert vco / setting[f"{output}_DIV"] == mhz
        assert 10 <= detector <= 400 and 400 <= vco <= 800 and setting["CLKFB_DIV"] <= 80
        for name in {"CLKOP", output}:
            assert 1 <= setting[f"{name}_DIV"] <= 128 and 10 <= vco / setting[f"{name}_DIV"] <= 400


@pytest.mark.parametrize("oscillator", [12, 100, 200])
def test_every_clock_of_a_7_series_chip_is_exact_and_within_the_mmcms_limits(oscillator):
    plls = accepted(with_oscillator("arty-a7-100", oscillator))
    assert len(plls) > 10
    for mhz, pll in plls.items():
        setting = numbers(pll)
        detector = oscillator / setting["DIVCLK_DIVIDE"]
        vco = detector * setting["CLKFBOUT_MULT_F"]
        assert vco / setting["CLKOUT0_DIVIDE_F"] == mhz
        assert 10 <= detector <= 450 and 600 <= vco <= 1200
        assert 2 <= setting["CLKFBOUT_MULT_F"] <= 64 and setting["CLKOUT0_DIVIDE_F"] <= 128


@pytest.mark.parametrize("name", ["ulx3s-85f", "ulx3s-25f", "ecpix5-85"])
def test_round_clocks_that_the_loop_cannot_make_are_made_outside_it(name):
    assert {45, 55, 60, 65, 70, 80, 85} <= set(family_of(find_board(name)).clocks())


@pytest.mark.parametrize("name", ["ulx3s-85f", "arty-a7-100"])
def test_an_oscillator_too_slow_for_the_phase_detector_is_refused(name):
    with pytest.raises(BoardError, match="from 5 MHz .* use another oscillator"):
        family_of(with_oscillator(name, 5)).pll()


@pytest.mark.parametrize("name", ["ulx3s-85f", "ulx3s-25f"])
def test_a_ulx3s_keeps_its_esp32s_gpio0_high_on_every_revision(name):
    family = family_of(find_board(name))
    top, constraints = top_verilog(family), family.files()["top.lpf"]
    assert "output wire wifi_gpio0" in top and "assign wifi_gpio0 = 1'b1;" in top
    assert 'LOCATE COMP "wifi_gpio0" SITE "L2";' in constraints
    assert "input wire wifi_en" in top and 'LOCATE COMP "wifi_en" SITE "F1";' in constraints
    assert re.search(r'IOBUF PORT "wifi_en" .*PULLMODE=UP', constraints)
