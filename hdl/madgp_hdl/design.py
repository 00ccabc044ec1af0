"""The choices that make one accelerator, and the sizes that follow from them."""

from dataclasses import dataclass
from functools import cache

from madgp_golden import wire
from madgp_golden.moments import GROUPS
from madgp_golden.recipe import PrimitiveSet
from madgp_hdl.datapath.pipeline import datapath_latency
from madgp_hdl.datapath.schedule import Schedule
from madgp_hdl.mad import Mad, SoftMad

MAX_CORES = 1024
MAX_CLUSTER_CORES = 64
USUAL_CLUSTER_CORES = 8  # a search's first sample of 256 rows gives each of so many a stride
MOMENT_LANES = 4  # each core's multipliers for moments
STRIDE_ROWS = GROUPS * MOMENT_LANES  # a row of each group for each of those multipliers
OPERAND_CLOCKS = 2

_schedule = cache(Schedule)


def usual_clusters(cores: int) -> int:
    """Into how many equal clusters to divide them, so that each is nearest the usual size."""
    sizes = [size for size in range(1, MAX_CLUSTER_CORES + 1) if cores % size == 0]
    return cores // min(sizes, key=lambda n: max(n / USUAL_CLUSTER_CORES, USUAL_CLUSTER_CORES / n))


@dataclass(frozen=True)
class Design:
    """`cores` counts those of all clusters. The other sizes are as in `wire.Description`."""

    primitives: PrimitiveSet
    cores: int = 1
    clusters: int = 1
    row_words: int = 8192
    program_words: int = 1024
    columns: int = 31  # the most whose sums number under 4,096
    mad: type[Mad] = SoftMad

    def __post_init__(self) -> None:
        limits = {
            "cores": (1, MAX_CORES),
            "clusters": (-(-self.cores // MAX_CLUSTER_CORES), self.cores),
            "columns": (2, 256),
            # A program of one line for each column must fit, with a row of each group.
            "program_words": (3 * self.columns, 2**15),
            "row_words": (2 * self.columns * GROUPS, 2 ** wire.PLACE["address"]),
        }
        for name, (least, most) in limits.items():
            if not least <= getattr(self, name) <= most:
                raise ValueError(f"{name} must be {least} to {most}, not {getattr(self, name)}")
        if self.cores % self.clusters:
            raise ValueError(f"{self.cores} cores make no {self.clusters} equal clusters")

    def __str__(self) -> str:
        clusters = f" in {self.clusters} clusters" * (self.clusters > 1)
        return f"{self.cores} {self.primitives.name} core{'s' * (self.cores > 1)}{clusters}"

    @property
    def cluster_cores(self) -> int:
        return self.cores // self.clusters

    @property
    def schedule(self) -> Schedule:
        return _schedule(self.primitives, self.mad.latency)

    @property
    def mads(self) -> int:
        """In each core: as many as the longest recipe has."""
        return len(self.schedule.mad_clocks)

    @property
    def latency(self) -> int:
        """The clocks from the issue of a line for a row to its result."""
        return OPERAND_CLOCKS + datapath_latency(self.schedule)

    @property
    def block_rows(self) -> int:
        """So many rows are interleaved that a result is stored before the next line reads it."""
        return max(1 << self.latency.bit_length(), STRIDE_ROWS)

    @property
    def window(self) -> int:
        """2,048 words hold half of a default generation's commands."""
        return max(2048, 512 << (self.clusters - 1).bit_length())

    @property
    def description(self) -> wire.Description:
        return wire.Description(
            wire.VERSION,
            self.clusters,
            self.cluster_cores,
            self.block_rows,
            self.row_words,
            self.program_words,
            self.columns,
            self.window,
            self.primitives.fingerprint,
            self.primitives.name,
        )
