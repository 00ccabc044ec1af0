"""The handshakes, proved by induction with SymbiYosys. Covers show that they do happen."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest
from amaranth.back import rtlil
from amaranth.hdl import Assert, Cat, Cover, Module, Mux, Signal, Value

from madgp_golden import wire
from madgp_golden.sets import primitive_set
from madgp_hdl.commands import Decoder
from madgp_hdl.control import Controller
from madgp_hdl.design import Design
from madgp_hdl.framing import Deframer, Framer
from madgp_hdl.uart import BYTE_BITS, Transmitter

DESIGN = Design(primitive_set("mad04"), row_words=32, program_words=6, columns=2)
BIT_CLOCKS = 2


def past(m, value):
    """Zero after a reset."""
    before = Signal(len(Value.cast(value)))
    m.d.sync += before.eq(value)
    return before


def fires(stream):
    return stream.valid & stream.ready


def holds_until_taken(m, valid, ready, *payload):
    is_unchanged = valid & (Cat(payload) == past(m, Cat(payload)))
    m.d.comb += Assert(~past(m, valid & ~ready) | is_unchanged)


def keeps_its_offer(m, stream):
    holds_until_taken(m, stream.valid, stream.ready, stream.payload)


def decoder(m):
    m.submodules.part = part = Decoder(DESIGN)
    holds_until_taken(m, part.waiting, part.done, part.control, part.status, part.run)
    stores = part.store_value | part.store_program | part.store_scale
    m.d.comb += [
        Assert(~(part.waiting & (part.commands.ready | stores))),
        Assert(~stores | past(m, fires(part.commands))),
        Cover(past(m, part.waiting & ~part.done) & (part.status == wire.Status.OK)),
    ]
    return part


def controller(m):
    m.submodules.part = part = Controller(DESIGN)
    keeps_its_offer(m, part.replies)
    m.d.comb += Cover(past(m, part.commands.valid & ~part.commands.ready))
    return part


def deframer(m):
    m.submodules.part = part = Deframer(4)
    keeps_its_offer(m, part.packets)
    # No cover: the solver would have to find a frame's CRC. test_serial.py shows packets passing.
    return part


def framer(m):
    m.submodules.part = part = Framer()
    keeps_its_offer(m, part.bytes)
    m.d.comb += [
        Assert(~(past(m, fires(part.packets)) & part.packets.ready)),
        Cover(past(m, part.bytes.valid & ~part.bytes.ready) & (part.bytes.p == wire.ESCAPE)),
    ]
    return part


def transmitter(m):
    """It is ready exactly when the last byte's ten bits are out, and then the line is high."""
    m.submodules.part = part = Transmitter(BIT_CLOCKS)
    left = Signal(range(BYTE_BITS * BIT_CLOCKS))
    m.d.sync += left.eq(Mux(fires(part.bytes), BYTE_BITS * BIT_CLOCKS - 1, left - (left > 0)))
    m.d.comb += [
        Assert(part.bytes.ready == (left == 0)),
        Cover(fires(part.bytes) & past(m, left == 1)),
    ]
    return part


@pytest.mark.parametrize(
    ("properties", "depth", "cover_depth"),
    [
        (decoder, 4, 10),
        (controller, 3, 10),
        (deframer, 3, 1),
        (framer, 3, 10),
        (transmitter, 34, 23),
    ],
)
def test_handshakes(tmp_path, properties, depth, cover_depth):
    m = Module()
    part = properties(m)
    ports = [Value.cast(value) for _, _, value in part.signature.flatten(part)]
    (tmp_path / "top.il").write_text(
        rtlil.convert(m, ports=[p for p in ports if isinstance(p, Signal)])
    )
    (tmp_path / "proof.sby").write_text(
        f"[tasks]\nprove\ncover\n[options]\nprove: mode prove\nprove: depth {depth}\n"
        f"cover: mode cover\ncover: depth {cover_depth}\n[engines]\nsmtbmc --unroll z3\n"
        "[script]\nread_rtlil top.il\nprep -flatten -top top\n[files]\ntop.il\n"
    )
    scripts = Path(sysconfig.get_path("scripts"))
    tools = {"yosys": "yosys", "smtbmc": "yosys-smtbmc", "witness": "yosys-witness"}
    options = [f"--{option}={scripts / f'yowasp-{tool}'}" for option, tool in tools.items()]
    log = subprocess.run(
        [scripts / "yowasp-sby", *options, "--sequential", "proof.sby"],
        cwd=tmp_path,
        env=os.environ | {"PATH": os.pathsep.join([str(scripts), *os.get_exec_path()])},
        capture_output=True,
        text=True,
        timeout=600,
    ).stdout
    assert "successful proof by k-induction" in log, log
    assert log.count("DONE (PASS") == 2, log
