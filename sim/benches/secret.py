"""The source of sessions' numbers, against Trivium as its specification writes it."""

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge

from benches import start


def trivium(noises):
    """Its bits are numbered from 1, and the noise joins the first register's feedback."""
    s = [None, *(3**200 >> place & 1 for width in (93, 84, 111) for place in range(width))]
    for noise in noises:
        t1, t2, t3 = s[66] ^ s[93], s[162] ^ s[177], s[243] ^ s[288]
        yield t1 ^ t2 ^ t3
        t1 ^= s[91] & s[92] ^ s[171]
        t2 ^= s[175] & s[176] ^ s[264]
        t3 ^= s[286] & s[287] ^ s[69] ^ noise
        s = [None, t3, *s[1:93], t1, *s[94:177], t2, *s[178:288]]


@cocotb.test()
async def it_is_the_latest_key_stream(dut):
    noises, wanted = np.random.default_rng(0).integers(2, size=600).tolist(), 0
    await start(dut)
    for dut.noise.value, bit in zip(noises, trivium(noises), strict=True):
        await FallingEdge(dut.clk)
        wanted = (wanted << 1 | bit) % 2**32
        assert dut.secret.value == wanted
