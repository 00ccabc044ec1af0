"""What a design takes of a chip, estimated without synthesis."""

from typing import NamedTuple

from madgp_golden import moments, wire
from madgp_golden.program import REGISTERS
from madgp_golden.recipe import Step
from madgp_hdl.design import MOMENT_LANES, Design
from madgp_hdl.layouts import LINE

# Fitted to the builds in docs/hardware.md. Past this share of its LUTs, a chip misses timing.
_SHARED_LUTS, _CORE_LUTS, _LUTS_PER_MAD = 2600, 3900, 1000
_USABLE_LUTS = 0.75
MULTIPLIERS_PER_MAD = 4
_QUEUE_BLOCKS = 2  # the frame being received, and the replies
_LABELS = ("LUTs", "multipliers", "block RAMs")


class Resources(NamedTuple):
    luts: int  # of four inputs
    multipliers: int  # 18×18
    block_rams: int  # of 18 kbit

    def __str__(self) -> str:
        return ", ".join(f"{n:,} {label}" for n, label in zip(self, _LABELS, strict=True))

    def beyond(self, capacity: "Resources") -> list[str]:
        """What there is too little of, in words."""
        usable = capacity._replace(luts=int(capacity.luts * _USABLE_LUTS))
        return [
            f"about {needed:,} {label} of {limit:,} usable"
            for label, needed, limit in zip(_LABELS, self, usable, strict=True)
            if needed > limit
        ]


def _blocks(bits: int, words: int) -> int:
    """Block RAMs for a memory with one reader, in the best of their shapes."""
    shapes = ((36, 512), (18, 1024), (9, 2048), (4, 4096))
    return min(-(-bits // width) * -(-words // depth) for width, depth in shapes)


def estimate(design: Design) -> Resources:
    schedule = design.schedule
    tables = sum(
        _blocks(32, sum(map(len, {cell.params for cell in users.values()})))
        for clock in range(schedule.result_clock + 1)
        for step, users in schedule.units_at(clock)
        if step is Step.LOOKUP
    )
    levels = 2 * design.block_rows // MOMENT_LANES << (design.columns - 1).bit_length()
    core = Resources(
        _CORE_LUTS + _LUTS_PER_MAD * design.mads,
        MOMENT_LANES + MULTIPLIERS_PER_MAD * design.mads,
        tables
        + _blocks(32, design.row_words)
        + 2 * _blocks(32, REGISTERS * design.block_rows)
        + MOMENT_LANES * _blocks(moments.BITS, levels),
    )
    sums = wire.SUM_BITS // 8 * _blocks(8, moments.pair_index(design.columns, 0) * moments.GROUPS)
    shared = Resources(_SHARED_LUTS, 0, _QUEUE_BLOCKS + sums + _blocks(LINE.size, design.lines))
    return Resources(*(once + design.cores * each for once, each in zip(shared, core, strict=True)))
