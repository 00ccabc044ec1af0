"""The written Verilog as an integrator meets it: its modules and names, and a four-state run."""

import re
import subprocess
import time
from dataclasses import replace

import pytest
from sessions import MAD04

from madgp.backends.accelerator.dialogue import dialogue
from madgp_boards import find_board
from madgp_boards.export import export
from madgp_boards.network import Address
from madgp_golden.sets import primitive_set

GENERIC = find_board("generic")
LONG = pytest.mark.long


def icarus(folder, board, design, change=lambda text: text):
    files = export(board, design, dialogue(design))
    names = [f"{board.module}{end}.v" for end in ("_tb", "")]
    for name in names:
        (folder / name).write_text(change(files[name]))
    subprocess.run(["iverilog", "-g2012", "-o", "bench", *names], cwd=folder, check=True)
    return subprocess.run(["vvp", "bench"], cwd=folder, capture_output=True, text=True, timeout=900)


@pytest.mark.parametrize(
    ("board", "name", "cores", "clusters"),
    [
        (replace(GENERIC, module="mine"), "mad04", 2, 2),
        (replace(find_board("ecpix5-85"), address=Address()), "mad04", 1, 1),
        pytest.param(replace(find_board("ulx3s-25f"), clock_mhz=12), "mad04", 1, 1, marks=LONG),
        pytest.param(GENERIC, "mad10", 2, 1, marks=LONG),
        pytest.param(GENERIC, "mad16", 1, 1, marks=LONG),
    ],
    ids=["axi", "udp", "uart", "mad10", "mad16"],
)
def test_the_testbench_passes_in_four_states(tmp_path, board, name, cores, clusters):
    done = icarus(tmp_path, board, board.design(primitive_set(name), cores, clusters=clusters))
    assert done.returncode == 0 and int(re.search(r"PASS: (\d+) words", done.stdout)[1]) > 150


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("23'h000000", "23'h000100", "a reply is wrong"),
        ("assign m_axis_tvalid = ", "assign m_axis_tvalid = 1'bx ^ ", "is X"),
    ],
)
def test_the_testbench_fails_a_broken_design(tmp_path, old, new, reason):
    done = icarus(tmp_path, GENERIC, GENERIC.design(MAD04), lambda text: text.replace(old, new))
    assert done.returncode != 0 and reason in done.stdout


def test_64_cores_take_less_than_twice_the_lines_and_time_of_one():
    def made(cores):
        started = time.process_time()
        text = export(GENERIC, GENERIC.design(MAD04, cores))["madgp.v"]
        return text, time.process_time() - started

    (one, short), (many, long) = made(1), made(64)
    assert many.count("\n") < 2 * one.count("\n") and long < 2 * short
    assert [many.count(f"module madgp_{kind}(") for kind in ("core", "cluster")] == [1, 1]
    assert [len(re.findall(rf"madgp_{k} {k}\d+ ", many)) for k in ("core", "cluster")] == [8, 8]


@pytest.mark.parametrize("address", [None, Address()])
def test_every_register_has_a_name_and_every_module_the_prefix(address):
    board = replace(find_board("ecpix5-85"), module="mine", address=address)
    text = export(board, board.design(MAD04, 2, clusters=2))["mine.v"]
    registers = set(re.findall(r"(?m)^ +(?:if \(.*\) )?([^ (\[]+) +<= ", text))
    assert len(registers) > 500
    assert [name for name in registers if not re.match(r"\\?[a-z]", name)] == []
    assert all(name.startswith("mine") for name in re.findall(r"^module (\S+)", text, re.MULTILINE))
