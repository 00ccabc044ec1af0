"""One core, given another operator on every clock, with and without gaps."""

import os
from collections import deque
from itertools import product

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge

from benches import start
from madgp_golden.floats import SIGN
from madgp_golden.fused import fused_opcodes
from madgp_golden.interpreter import apply
from madgp_golden.operands import SPECIAL_VALUES, sample_operands
from madgp_golden.operators import Op
from madgp_golden.sets import primitive_set
from madgp_hdl.chain import EXTREMES, HIGHEST_KEY, Chain
from madgp_hdl.core import EXTREMES_CLOCKS
from madgp_hdl.design import Design

RANDOM = 1500


def work(opcodes, seed):
    """Operators and operands: each operator after each, on each special value, and at random."""
    rng = np.random.default_rng(seed)
    ops = [op for two in product(opcodes, opcodes) for op in two] + list(
        rng.choice(opcodes, RANDOM)
    )
    operands = np.vstack([sample_operands(len(ops), seed + k) for k in (0, 2)])[:3].T.tolist()
    for op, special, side in product(opcodes, SPECIAL_VALUES, range(2)):
        ops.append(op)
        operands.append(np.insert(rng.choice(SPECIAL_VALUES, 2), side, special).tolist())
    return np.array(ops), np.array(operands, np.float32)


@cocotb.test()
@cocotb.parametrize(gaps=[0.0, 0.3])
async def every_bit_is_goldens(dut, gaps):
    design = Design(primitive_set(os.environ["PRIMITIVES"]))
    chain, rng = Chain(design), np.random.default_rng(1)
    recipes, fused = design.primitives.recipes, fused_opcodes(design.primitives)
    opcodes = [*Op, *fused.values()]
    ops, operands = work(opcodes, seed=int(gaps > 0))

    def place(*path):
        """Where a field of the control word starts."""
        layout, offset = chain.control, 0
        for name in path:
            layout, offset = layout[name].shape, offset + layout[name].offset
        return offset

    places = [place("issue", "op"), *(place("issue", "operands", k, "word") for k in range(3))]
    retire = 1 << place("retire", "valid") | 1 << place("retire", "limit")
    await start(dut)
    dut.index.value = 0
    dut.extremes_in.value = EXTREMES.const({"low": HIGHEST_KEY}).as_bits()

    issues = []
    for fields in np.c_[ops, operands.view(np.uint32)].tolist():
        issues += [None] * (rng.geometric(1 - gaps) - 1)
        issues.append(sum(field << at for field, at in zip(fields, places, strict=True)))
    in_flight, keys = deque([False] * (design.latency - 1)), []
    for issue in issues + [None] * (design.latency + EXTREMES_CLOCKS):
        in_flight.append(issue is not None)
        dut.control_in.value = (issue or 0) | retire * in_flight.popleft()
        await FallingEdge(dut.clk)
        extremes = EXTREMES.from_bits(int(dut.extremes_out.value))
        if extremes.low == extremes.high != 0:
            keys.append(extremes.low)

    assert len(fused) == 6
    assert len(keys) == len(ops) == 2 * len(opcodes) * (len(opcodes) + len(SPECIAL_VALUES)) + RANDOM
    keys = np.array(keys, np.uint32)
    found = np.where(keys & SIGN, keys ^ SIGN, ~keys)
    for op, recipe in recipes.items():
        wanted = apply(recipe, *operands[ops == op].T[: op.arity])
        assert (found[ops == op] == wanted.view(np.uint32)).all(), op.label
    for (first, second), opcode in fused.items():
        a, b, c = operands[ops == opcode].T
        wanted = apply(recipes[second], apply(recipes[first], a, b), c)
        assert (found[ops == opcode] == wanted.view(np.uint32)).all(), (first, second)
