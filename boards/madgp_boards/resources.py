"""What a design takes of a chip, estimated without synthesis."""

from typing import NamedTuple

from madgp_golden import moments, wire
from madgp_golden.recipe import Step
from madgp_hdl.cluster import QUEUE_WORDS
from madgp_hdl.control import reply_queue_words
from madgp_hdl.datagrams import OUTBOX_WORDS
from madgp_hdl.design import MOMENT_LANES, Design
from madgp_hdl.mad import SoftMad

# Fitted to the builds in docs/hardware.md. Past this share of its LUTs, a chip misses timing.
_LINK_LUTS, _ETHERNET_LUTS, _CLUSTER_LUTS, _CORE_LUTS, _LUTS_PER_MAD = 1000, 4200, 3600, 3640, 1100
_USABLE_LUTS = 0.75
_LABELS = ("LUTs", "multipliers", "block RAMs")


class Resources(NamedTuple):
    luts: int  # of four inputs
    multipliers: int  # 18×18
    block_rams: int  # of 18 kbit

    def __str__(self) -> str:
        return ", ".join(f"{n:,} {label}" for n, label in zip(self, _LABELS, strict=True))

    def beyond(self, capacity: "Resources", lut_share: float = _USABLE_LUTS) -> list[str]:
        """What there is too little of, in words."""
        usable = capacity._replace(luts=int(capacity.luts * lut_share))
        return [
            f"about {needed:,} {label} of {limit:,} usable"
            for label, needed, limit in zip(_LABELS, self, usable, strict=True)
            if needed > limit
        ]


def _blocks(bits: int, words: int) -> int:
    """Block RAMs for a memory with one reader, in the best of their shapes."""
    shapes = ((36, 512), (18, 1024), (9, 2048), (4, 4096))
    return min(-(-bits // width) * -(-words // depth) for width, depth in shapes)


def estimate(design: Design, has_ethernet: bool = False) -> Resources:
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
        MOMENT_LANES + SoftMad.multipliers * design.mads,
        tables
        + _blocks(32, design.row_words)
        + 2 * _blocks(32, wire.REGISTERS * design.block_rows)
        + 1  # results that wait for their scale
        + MOMENT_LANES * _blocks(moments.BITS, levels),
    )
    sums = wire.SUM_BITS // 8 * _blocks(8, moments.pair_index(design.columns, 0) * moments.GROUPS)
    queues = _blocks(33, reply_queue_words(design)) + _blocks(33, QUEUE_WORDS) * (
        design.clusters > 1
    )
    cluster = Resources(_CLUSTER_LUTS, 0, sums + _blocks(32, design.program_words) + queues + 1)
    link = Resources(_LINK_LUTS, 0, _blocks(33, design.window))
    ethernet = Resources(_ETHERNET_LUTS, 0, _blocks(33, OUTBOX_WORDS))
    counts = {core: design.cores, cluster: design.clusters, link: 1, ethernet: has_ethernet}
    return Resources(*(sum(part[i] * count for part, count in counts.items()) for i in range(3)))
