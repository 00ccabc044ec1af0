import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import madgp_boards
from madgp.backends.accelerator.toolchain import find_verilator
from madgp.cli import app
from madgp.errors import MadgpError
from madgp_boards import bitstream, find_board
from madgp_boards.families import family_of
from madgp_boards.network import Address
from madgp_boards.resources import estimate
from madgp_golden import sets

GUIDE = Path(__file__).parents[2] / "docs" / "guides" / "add-a-board.md"
SMALL = "--board ulx3s-25f --primitives mad04"


def madgp(arguments, *more):
    return CliRunner().invoke(app, [*arguments.split(), *map(str, more)], catch_exceptions=False)


def lint(folder):
    done = subprocess.run(
        [find_verilator(), "--lint-only", *sorted(folder.glob("*.v"))],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("options", "files"),
    [
        (
            "--board ulx3s-85f --primitives mad04 --cores 2",
            "build.sh madgp.core madgp.v top.lpf top.v",
        ),
        (
            "--board arty-a7-100 --cores 1 --link ethernet --name a",
            "a.core a.v a_liteeth.v build.sh build.tcl top.v top.xdc",
        ),
        (
            "--board generic --primitives mad16 --mad versal",
            "build.sh build.tcl madgp.core madgp.sdc madgp.v",
        ),
        (
            "--board generic --primitives mad04 --mad agilex --name b",
            "b.core b.sdc b.v build.sh build.tcl",
        ),
    ],
)
def test_verilog_passes_lint(tmp_path, options, files):
    result = madgp(f"verilog {options} --out", tmp_path)
    assert sorted(Path(line).name for line in result.stdout.splitlines()) == files.split()
    lint(tmp_path)
    text = "".join(path.read_text() for path in tmp_path.glob("*.v"))
    assert ("module madgp" in text) == ("--name" not in options)
    assert ("DSPFP32" in text, "tennm_fp_mac" in text) == ("versal" in options, "agilex" in options)
    assert ("never been through" in result.stderr) == ("--mad" in options)


@pytest.mark.long
@pytest.mark.parametrize("primitives", sets.NAMES)
@pytest.mark.parametrize("board", madgp_boards.NAMES)
def test_verilog_passes_lint_for_every_board_and_set(tmp_path, board, primitives):
    madgp(f"verilog --board {board} --primitives {primitives} --cores 1 --out", tmp_path)
    lint(tmp_path)


@pytest.mark.parametrize(
    ("board", "oscillator", "sites", "expected"),
    [
        ("ulx3s-85f", 25, "G2 M1 L4 B2", "--85k --package CABGA381 --speed 6|CLKFB_DIV(3)"),
        ("ulx3s-25f", 25, "G2 M1 L4 B2", "--25k --package CABGA381|CLKI_DIV(1)|CLKOP_DIV(8)"),
        ("ecpix5-85", 100, "K23 R26 R24", "--um5g-85k --package CABGA554 --speed 8|CLKI_DIV(4)"),
        ("arty-a7-100", 100, "E3 A9 D10 H5", "xc7a100ticsg324-1L|MULT_F(9.0)|DIVIDE_F(12.0)"),
    ],
)
def test_pins_and_clocks_are_the_makers(board, oscillator, sites, expected):
    family = family_of(find_board(board))
    ports = {port: pin.site for port, pin in family.pins.ports.items()}
    assert ports == dict(zip(("oscillator", "rx", "tx", "led"), sites.split(), strict=False))
    assert family.pins.oscillator_mhz == oscillator
    text = "".join([family.pll(), *family.files().values()])
    assert [part for part in expected.split("|") if part not in text] == []


@pytest.mark.parametrize(
    ("board", "sites", "constraints"),
    [
        (
            "ecpix5-85",
            "C13 A12 C9 D8 C8 B8 A8 E11 A11 B11 A10 B10 A9",
            ['"eth_rx_clk" 125 MHZ', '"eth_rx_data[3]" IO_TYPE=LVCMOS33 PULLMODE=UP'],
        ),
        (
            "arty-a7-100",
            "C16 H16 H15 H14 J14 J13 H17 F15 G16 D18 E17 E18 G17 G18",
            ["-period 40.000 [get_ports eth_tx_clk]", "set_clock_groups -asynchronous"],
        ),
    ],
)
def test_the_phys_pins_are_those_of_litex_boards(board, sites, constraints):
    family = family_of(replace(find_board(board), address=Address()))
    ports = family.pins.ports
    assert [pin.site for name, pin in ports.items() if name.startswith("eth_")] == sites.split()
    assert [line for line in constraints if line not in "".join(family.files().values())] == []


def test_rgmii_delays_only_the_clock_that_it_sends_and_by_2_ns(tmp_path):
    options = "--board ecpix5-85 --primitives mad04 --cores 1 --link ethernet"
    madgp(f"verilog {options} --address 10.1.2.3:99 --out", tmp_path)
    lint(tmp_path)
    text = (tmp_path / "madgp_liteeth.v").read_text()
    delays = re.findall(r"\.DEL_VALUE \(\d+'d(\d+)\).*?\.Z \((\S+)\)", text, re.DOTALL)
    assert len(delays) == 11 and [each for each in delays if each[0] != "0"] == [
        ("80", "eth_tx_clk")
    ]
    assert f"'d{0x0A010203}" in text and "'d99" in text


def test_the_core_file_names_the_files_and_the_part(tmp_path):
    options = "--board generic --primitives mad04 --name yes --part xc7a35t --testbench"
    madgp(f"verilog {options} --out", tmp_path)
    core = yaml.safe_load((tmp_path / "yes.core").read_text())
    files = [name for fileset in core["filesets"].values() for name in fileset["files"]]
    assert files == ["yes.v", "yes_tb.v", "yes.sdc"] and all((tmp_path / f).exists() for f in files)
    assert core["targets"]["default"]["toplevel"] == "yes"
    assert core["targets"]["synth"]["tools"]["vivado"]["part"] == "xc7a35t"
    assert "${1:-xc7a35t}" in (tmp_path / "build.sh").read_text()


def test_the_default_is_not_the_most_cores_where_those_have_too_little_memory():
    board, mad04 = find_board("ulx3s-85f"), sets.primitive_set("mad04")
    design = board.design(mad04)
    assert (design.cores, design.row_words, board.most_cores(mad04)) == (5, 8192, 8)


@pytest.mark.parametrize(("example", "site"), [(0, '"rx" SITE "M1"'), (1, '"rx" SITE "M13"')])
def test_the_guides_boards(tmp_path, example, site):
    path = tmp_path / "my_board.py"
    path.write_text(re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[example])
    madgp("verilog --primitives mad04 --cores 1 --board", path, "--out", tmp_path / "rtl")
    constraints = (tmp_path / "rtl" / "top.lpf").read_text()
    assert site in constraints
    assert ('"wifi_gpio0" SITE "L2"' in constraints) == (example == 0)  # which is a ULX3S
    lint(tmp_path / "rtl")


def test_output_repeats_in_another_process_and_an_edited_file_is_kept(tmp_path):
    note = madgp(f"verilog {SMALL} --out", tmp_path).stderr
    assert re.search(r"1 mad04 core; by estimate, [\d,]+ LUTs, 16 multipliers, ", note)
    subprocess.run(  # it would refuse to change a file
        [sys.executable, "-m", "madgp", "verilog", *SMALL.split(), "--out", tmp_path],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=True,
    )
    (tmp_path / "top.lpf").write_text("my pins")
    with pytest.raises(MadgpError, match="top.lpf exists"):
        madgp(f"verilog {SMALL} --out", tmp_path)
    assert (tmp_path / "top.lpf").read_text() == "my pins"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("verilog --board ulx4", "unknown board 'ulx4': choose from ulx3s-85f"),
        ("verilog --board absent.py", "unknown board"),
        ("verilog --board empty.py", "must set BOARD"),
        ("verilog --board broken.py", "broken.py failed with NameError"),
        ("verilog --board generic --cores 0", "1 to 1024 cores, not 0"),
        ("verilog --board generic --mad hard", "unknown MAD"),
        ("verilog --board generic --primitives exact", "no 'exact' primitives"),
        ("verilog --board ulx3s-85f --mad versal", "no hard float32 blocks"),
        (
            "verilog --board ulx3s-85f --clock 20",
            "3000000 baud from 20 MHz: use --clock 18 or --clock 21",
        ),
        ("verilog --board ulx3s-85f --clock 57", "make 57 MHz .*: use --clock 55 or --clock 60$"),
        ("build --board ecpix5-85 --clock 600", "cannot make 600 MHz .*: use --clock 400$"),
        ("verilog --board arty-a7-100 --clock 900", "cannot make 900 MHz .*: use --clock 400$"),
        ("build --board ulx3s-85f --primitives mad04 --cores 9", "--cores 8 would fit"),
        (
            "build --board ulx3s-25f --primitives mad10",
            "34 multipliers of 28 usable.: mad04.* would",
        ),
        ("verilog --board generic --cores 6 --clusters 4", "6 cores make no 4 equal clusters"),
        ("verilog --board generic --cores 65 --clusters 1", "clusters must be 2 to 65"),
        ("verilog --board generic --name 9lives", "no name for the module"),
        ("verilog --board generic --name ../x", "no name for the module"),
        ("verilog --board generic --name top", "no name for the module"),
        ("verilog --board generic --primitives mad04 --name wire", "wire is a keyword"),
        ("verilog --board generic --part $(x)", "is no part"),
        ("verilog --board ulx3s-85f --part xc7a35t", "has its own chip"),
        ("verilog --board ulx3s-85f --link ethernet", "has no Ethernet PHY"),
        ("build --board ecpix5-85 --link usb", "unknown link 'usb'"),
        ("build --board ecpix5-85 --address 10.0.0.2", "add --link ethernet"),
        *(
            (f"build --board ecpix5-85 --link ethernet --address {address}", "takes IP or IP:PORT")
            for address in ("board", "10.0.0.2:0", "10.0.0.2:x", "224.0.0.1", "255.255.255.255")
        ),
        ("build --board arty-a7-100", "needs its vendor's tools"),
        ("build --board generic", "needs its vendor's tools"),
    ],
)
def test_what_cannot_be_made_is_an_error_that_writes_nothing(
    tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    Path("empty.py").touch()
    Path("broken.py").write_text("BOARD = Bored")
    with pytest.raises(MadgpError, match=message):
        madgp(f"{arguments} --out made")
    assert not Path("made").exists()


def test_missed_timing_is_an_error_and_leaves_no_bitstream(tmp_path, monkeypatch):
    """The tools are replaced by one that only reports."""
    cells = ("TRELLIS_COMB", "TRELLIS_FF", "MULT18X18D", "DP16KD")
    placed = {"fmax": {"c": {"achieved": 74.999}}, "utilization": {c: {"used": 1} for c in cells}}
    tool = f"open('nextpnr.json', 'w').write({json.dumps(placed)!r})"
    monkeypatch.setattr(bitstream, "yowasp", lambda _: [sys.executable, "-c", tool])
    monkeypatch.setattr("madgp_boards.export.export", lambda *_: {"build.sh": ""})
    (tmp_path / "top.bit").write_text("an older design")
    with pytest.raises(MadgpError, match="top.bit exists"):
        madgp(f"build {SMALL} --out", tmp_path)
    with pytest.raises(MadgpError, match="reached 74.99 MHz, short of 75.*--clock 70, --cores 3"):
        madgp("build --board ulx3s-85f --primitives mad04 --cores 4 --force --out", tmp_path)
    assert not (tmp_path / "top.bit").exists()

    placed["fmax"] = {"liteeth_clk": {"achieved": 99}, "$glbnet$eth_rx_clk": {"achieved": 124}}
    tool = f"open('nextpnr.json', 'w').write({json.dumps(placed)!r})"
    with pytest.raises(MadgpError, match="the PHY's clock reached 124.0 MHz, short of 125"):
        madgp("build --board ecpix5-85 --link ethernet --force --out", tmp_path)


@pytest.mark.long
def test_a_real_build(tmp_path):
    report = json.loads(madgp(f"build {SMALL} --out", tmp_path).stdout)
    assert report == json.loads((tmp_path / "report.json").read_text())
    assert report["fmax_mhz"] >= report["clock_mhz"] == 75
    assert (tmp_path / "top.bit").stat().st_size > 100_000
    expected = estimate(find_board("ulx3s-25f").design(sets.primitive_set("mad04")))
    assert (report["multipliers"], report["block_rams"]) == expected[1:]
    assert report["luts"] == pytest.approx(expected.luts, rel=0.1)
