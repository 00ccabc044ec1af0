"""One core, given another operator on every clock, with and without gaps."""

import os
from collections import deque
from functools import partial
from itertools import product

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge

from benches import start
from madgp_golden import moments, wire
from madgp_golden.floats import SIGN, to_values
from madgp_golden.fused import fused_opcodes
from madgp_golden.interpreter import apply
from madgp_golden.operands import SPECIAL_VALUES, sample_operands
from madgp_golden.operators import Op
from madgp_golden.program import VARIABLE
from madgp_golden.sets import primitive_set
from madgp_hdl.chain import EXTREMES, HIGHEST_KEY, Chain
from madgp_hdl.convert import QUANTISE_CLOCKS
from madgp_hdl.core import EXTREMES_CLOCKS, PRODUCTS_CLOCKS
from madgp_hdl.design import MOMENT_LANES, Design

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


def offset_in(layout, *path):
    """Where a field starts."""
    offset = 0
    for name in path:
        layout, offset = layout[name].shape, offset + layout[name].offset
    return offset


@cocotb.test()
@cocotb.parametrize(gaps=[0.0, 0.3])
async def every_bit_is_goldens(dut, gaps):
    design = Design(primitive_set(os.environ["PRIMITIVES"]))
    chain, rng = Chain(design), np.random.default_rng(1)
    recipes, fused = design.primitives.recipes, fused_opcodes(design.primitives)
    opcodes = [*Op, *fused.values()]
    ops, operands = work(opcodes, seed=int(gaps > 0))

    place = partial(offset_in, chain.control)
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


@cocotb.test()
async def rows_become_levels_whose_products_join_the_chains(dut):
    design = Design(primitive_set(os.environ["PRIMITIVES"]))
    chain, rng, slices = Chain(design), np.random.default_rng(2), 64
    count, shift, offset = slices * MOMENT_LANES, 7, -1234
    values = to_values(rng.uniform(-1000, 1000, count))
    levels = moments.quantise(values[None], np.int32([shift]), np.int32([offset]))
    levels = levels.reshape(slices, MOMENT_LANES).astype(np.int64)
    rows = rng.permutation(design.row_words)[:count].tolist()
    addresses = rng.permutation(1 << chain.level_address.size)[:slices].tolist()

    def field(number, *path):
        return int(number) << offset_in(chain.control, *path)

    def variable(k, row):
        return field(VARIABLE << 32 | row, "issue", "operands", k)

    async def hold(control, clocks=1):
        dut.control_in.value = control
        for _ in range(clocks):
            await FallingEdge(dut.clk)

    await start(dut)
    dut.index.value = 0
    for row, word in zip(rows, values.view(np.uint32), strict=True):
        await hold(field(1, "stores") | variable(0, row) | field(word, "issue", "operands", 1))
    stored = design.latency + chain.hold_clocks + QUANTISE_CLOCKS
    scale = wire.encode_scales(np.int32(shift), np.int32(offset))
    controls = [field(scale, "scale")] * (count + stored)
    for k, row in enumerate(rows):
        controls[k] |= field(Op.MAX, "issue", "op") | variable(0, row) | variable(1, row)
        controls[k + design.latency - 1] |= field(1, "retire", "valid") | field(
            1, "retire", "limit"
        )
        controls[k + stored] |= field(1, "level", "valid") | field(
            k % MOMENT_LANES, "level", "lane"
        )
        controls[k + stored] |= field(addresses[k // MOMENT_LANES], "level", "address")
    for control in controls:
        await hold(control)

    for first, second in enumerate(rng.permutation(slices)):
        dut.products_in.value = before = int(rng.integers(-(2**33), 2**33))
        dut.extremes_in.value = extremes = int(rng.integers(2**64, dtype=np.uint64))
        await hold(field(1, "scan", "is_first") | field(addresses[first], "scan", "address"))
        await hold(field(addresses[second], "scan", "address"), PRODUCTS_CLOCKS + 1)
        assert dut.products_out.value.to_signed() == before + levels[first] @ levels[second]
        assert dut.extremes_out.value == extremes
