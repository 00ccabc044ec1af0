"""Runs the cocotb benches, from the smallest part to the whole."""

from dataclasses import replace

import pytest
from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from benches.ethernet import BOARD
from benches.receiver import BIT_CLOCKS
from benches.top import DESIGN

from madgp_boards import find_board
from madgp_boards.export import export
from madgp_golden import sets
from madgp_hdl.axi import AxiAccelerator
from madgp_hdl.core import Core
from madgp_hdl.design import Design
from madgp_hdl.hard_mads import StandIn
from madgp_hdl.mad import SoftMad
from madgp_hdl.sessions import _secret
from madgp_hdl.uart import Receiver

SETS = [pytest.param(n, marks=[pytest.mark.long] * ("published" in n)) for n in sets.NAMES]


@pytest.mark.parametrize("mad", [SoftMad, pytest.param(StandIn, marks=pytest.mark.long)])
def test_mad(run_bench, mad):
    assert run_bench(mad(), "mad", LATENCY=str(mad.latency)) == 1


class Line(wiring.Component):
    """Verilator would mangle the names of a stream's ports."""

    line: In(1, init=1)
    payload: Out(8)
    valid: Out(1)

    def elaborate(self, platform):
        m = Module()
        m.submodules.receiver = receiver = Receiver(BIT_CLOCKS)
        m.d.comb += receiver.line.eq(self.line)
        m.d.comb += [self.payload.eq(receiver.bytes.p), self.valid.eq(receiver.bytes.valid)]
        return m


def test_receiver(run_bench):
    assert run_bench(Line(), "receiver") == 3


class Secret(wiring.Component):
    noise: In(1)
    secret: Out(32)

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.secret.eq(_secret(m, self.noise))
        return m


def test_secret(run_bench):
    assert run_bench(Secret(), "secret") == 1


@pytest.mark.parametrize("name", SETS)
def test_core(run_bench, name):
    core = Core(Design(sets.primitive_set(name)))
    assert run_bench(core, "core", PRIMITIVES=name) == 3


def test_top(run_bench):
    assert run_bench(AxiAccelerator(DESIGN), "top") == 14


@pytest.mark.parametrize("name", ["ecpix5-85", pytest.param("arty-a7-100", marks=pytest.mark.long)])
def test_ethernet(run_bench, name):
    board = replace(find_board(name), address=BOARD, module="chip")
    files = export(board, board.design(DESIGN.primitives, 1))
    text = "".join(text for name, text in files.items() if name.endswith(".v"))
    top = text.replace("module top ", "module madgp ")
    assert run_bench(top, "ethernet", INTERFACE=board.phy.interface) == 3
