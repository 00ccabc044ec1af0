"""What a formula's circuit takes of an ECP5, estimated without synthesis."""

from collections import Counter
from math import ceil
from typing import NamedTuple

from madgp_golden.recipe import Step
from madgp_hdl.datapath.cells import unknown_bits
from madgp_hdl.formula.schedule import Schedule, common_bits

SHORTEST_RING = 5  # a shorter delay is registers
_MOST_ROWS_IN_LUTS = 32  # Yosys gives a longer queue of results block RAM

# LUTs for one of each of `parts`, as sim/measure_formulas.py fits them to nextpnr's counts.
_LUTS = {
    "ports": 58.23,
    "carry bits": 0.31,
    "gates": 1.93,
    "to fixed": 260.05,
    "to float bits": 7.08,
    "adder": 304.11,
    "adder bits": 4.03,
    "multiplier": 274.36,
    "mad": 498.12,
    "mad bits": 2.52,
    "choices": 0.7,
    "RAM slices": 10.46,
}


class Cost(NamedTuple):
    mads: int
    latency: int
    luts: int
    products: int  # the soft MADs that multiply
    block_rams: int


def parts(schedule: Schedule) -> Counter[str]:
    """How much there is of each thing that takes LUTs. Masks merge with the logic around them."""
    found = Counter({"ports": 1})
    for cell in schedule.netlist.names:
        if cell.step in (Step.ADD, Step.SUB, Step.LESS):
            found["carry bits"] += len(cell.inputs[0])
        elif cell.step in (Step.AND, Step.OR, Step.XOR, Step.SELECT):
            pairs = zip(*cell.inputs[:2], strict=True)
            found["gates"] += sum(bool(a.source and b.source) for a, b in pairs)
        elif cell.step is Step.TO_FIXED:
            found["to fixed"] += 1
        elif cell.step is Step.TO_FLOAT:
            found["to float bits"] += len(unknown_bits(*cell.inputs))
    for kind, users in schedule.mads:
        found[kind] += 1
        for index in range(3):
            if kind in ("mad", "adder"):
                found[f"{kind} bits"] += common_bits(users, index).count(None)
            if len(users) > 1:
                found["choices"] += sum(len(unknown_bits(cell.inputs[index])) for cell in users)
    memories = [
        (len(places), stop - start - 1)
        for _, places, start, stop in schedule.delays()
        if stop - start >= SHORTEST_RING
    ]
    if schedule.queue_rows <= _MOST_ROWS_IN_LUTS:
        memories.append((32 * len(schedule.netlist.outputs), schedule.queue_rows))
    found["RAM slices"] = sum(ceil(bits / 4) * ceil(words / 16) for bits, words in memories)
    return found


def cost_of(schedule: Schedule) -> Cost:
    counts = parts(schedule)
    luts = sum(_LUTS.get(part, 0.0) * count for part, count in counts.items())
    queues = [schedule.queue_rows] * len(schedule.netlist.outputs)
    queues *= schedule.queue_rows > _MOST_ROWS_IN_LUTS
    tables = (len(cell.params) for cell in schedule.netlist.names if cell.step is Step.LOOKUP)
    return Cost(
        len(schedule.mads),
        schedule.latency,
        int(round(luts, -1)),
        counts["mad"] + counts["multiplier"],
        sum(ceil(words / 512) for words in [*tables, *queues]),
    )
