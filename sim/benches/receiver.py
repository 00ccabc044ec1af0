"""The UART's receiver, on a line that is not perfect."""

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge

from benches import start

BIT_CLOCKS = 25


@cocotb.test()
@cocotb.parametrize(speed=[0.97, 1, 1.03])
async def it_takes_a_rate_that_is_off_and_ignores_a_glitch(dut, speed):
    message, received = [0x00, 0xFF, 0x55, 0x80, 0x01], []
    bits = [bit for byte in message for bit in (0, *(byte >> i & 1 for i in range(8)), 1)]
    levels = [bits[int(bit)] for bit in np.arange(0, len(bits), speed / BIT_CLOCKS)]
    dut.line.value = 1
    await start(dut)
    for dut.line.value in [1] * 9 + [0] * 3 + [1] * 30 + levels + [1] * 30:
        await FallingEdge(dut.clk)
        received += [int(dut.payload.value)] * int(dut.valid.value)
    assert received == message
