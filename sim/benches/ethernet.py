"""A board's top level from its PHY's pins, under cocotbext-eth and the driver that boards use."""

import logging
import os

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, SimTimeoutError, with_timeout
from cocotbext.eth import GmiiFrame, MiiPhy, RgmiiPhy
from sessions import MAD04, answers, envelope, goldens, hello, work

from madgp.backends.accelerator import frames
from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.frames import ARP_REPLY, ARP_REQUEST, Arp, Datagram
from madgp_boards.network import Address
from madgp_golden import wire

BOARD = Address.parse("10.1.2.3:4567")
HOST = "10.1.2.1", 40_000


class Bench:
    """Also the driver's link."""

    name = "the bench"

    def __init__(self, dut):
        self.dut, self.asked = dut, []
        Clock(dut.oscillator, 11_112, "ps").start()  # under Verilator, it is the cores' clock
        if os.environ["INTERFACE"] == "rgmii":
            tx = dut.eth_tx_data, dut.eth_tx_ctrl, dut.eth_tx_clk
            self.phy = RgmiiPhy(*tx, dut.eth_rx_data, dut.eth_rx_ctrl, dut.eth_rx_clk)
        else:
            tx = dut.eth_tx_data, None, dut.eth_tx_en, dut.eth_tx_clk
            self.phy = MiiPhy(*tx, dut.eth_rx_data, None, dut.eth_rx_dv, dut.eth_rx_clk)
        for end in (self.phy.rx, self.phy.tx):
            end.log.setLevel(logging.ERROR)
        self.patience_us = 4e10 / self.phy.speed

    async def start(self):
        await ClockCycles(self.dut.oscillator, 400)
        assert self.dut.eth_rst.value == 1

    def put(self, frame):
        self.phy.rx.send_nowait(GmiiFrame.from_payload(frame))

    async def get(self):
        """The next frame that is no question for the host's address, which it answers."""
        while True:
            try:
                frame = await with_timeout(self.phy.tx.recv(), self.patience_us, "us")
            except SimTimeoutError:
                return None
            data = bytes(frame.get_payload())
            assert frame.check_fcs() and len(data) >= 60
            assert data[6:12] == BOARD.mac.to_bytes(6, "big")
            match found := frames.parsed(data):
                case Arp(frames.ARP_REQUEST, _, ip):
                    self.asked.append(ip)
                    self.put(frames.arp_frame(BOARD, ARP_REPLY, ip))
                    continue
                case Datagram():
                    assert int.from_bytes(data[14:34], "big") % 0xFFFF == 0  # IP's checksum
                    assert (data[:6], data[26:30]) == (frames.HOST_MAC, BOARD.ip.packed)
                    assert int.from_bytes(data[34:36], "big") == BOARD.port
            return found

    async def _send(self, packet):
        self.put(frames.udp_frame(BOARD, Datagram(HOST, wire.with_check(packet))))

    def send(self, packet):
        resume(self._send)(packet)

    def receive(self, seconds):
        if found := resume(self.get)():
            assert found.peer == HOST
            return wire.checked(found.payload)
        return None

    def close(self):
        pass


@cocotb.test()
async def the_phy_is_reset_and_arp_is_answered(dut):
    bench = Bench(dut)
    await ClockCycles(dut.oscillator, 20)
    assert dut.eth_rst.value == 0
    await bench.start()
    bench.put(frames.arp_frame(Address.parse("10.1.2.4"), ARP_REQUEST, HOST[0]))
    bench.put(b"\xff" * 6 + frames.arp_frame(BOARD, ARP_REQUEST, HOST[0])[6:])
    assert await bench.get() == Arp(ARP_REPLY, BOARD.mac.to_bytes(6, "big"), HOST[0])
    assert await bench.get() is None


@cocotb.test()
async def jobs_in_full_frames_have_goldens_bits(dut):
    bench = Bench(dut)
    await bench.start()
    job = work(rows=128, sizes=[(2, 1), (10, 9)])

    def run():
        backend = AcceleratorBackend(bench, MAD04)
        return answers(backend, *job), backend.driver.traffic.retries

    assert await bridge(run)() == (goldens(*job), 0)
    assert bench.asked == [HOST[0]]


@cocotb.test()
async def frames_that_are_damaged_or_for_others_get_no_reply(dut):
    bench, rng = Bench(dut), np.random.default_rng(0)
    await bench.start()

    def greeting(sequence, board=BOARD):
        return frames.udp_frame(board, Datagram(HOST, wire.with_check(hello(sequence))))

    for board in ("10.1.2.4:4567", "10.1.2.3:4568"):
        bench.put(greeting(0, Address.parse(board)))
    for place in (12, 23, 30, 60):
        frame = GmiiFrame.from_payload(greeting(0))
        frame.data[8 + place] ^= 1
        bench.phy.rx.send_nowait(frame)
    for size in (1, 9, 17, 35, 41, 45):  # runts
        bench.phy.rx.send_nowait(GmiiFrame.from_raw_payload(greeting(0)[:size]))
        bench.put(rng.bytes(60))
    for sequence in (1, 2, 3):  # a runt can take the next frame with it at each layer
        bench.put(greeting(sequence))
    heard = []
    while found := await bench.get():
        heard.append(envelope(wire.checked(found.payload))[1])
    assert heard[-1] == 3 and 0 not in heard
