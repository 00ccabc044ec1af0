"""How long a design takes over a default search, estimated well enough to choose between two."""

from madgp_golden.moments import core_share
from madgp_hdl.design import MOMENT_LANES, Design

# The mean job of a default search on 4,096 rows of ten columns, as packed.
_JOBS, _LINES, _PROGRAM_WORDS, _PAIRS = 64, 49, 93, 133
_VARIABLES, _TABLE_COLUMNS = 12, 30
_SAMPLES = (256, 512, 1024, 2048, 4096)  # a search doubles its rows as it goes
_PAIR_WORDS = 11


def search_seconds(design: Design, clock_hz: float, bytes_per_second: float) -> float:
    """For one generation on each size of sample. Rows that do not fit cost more of the link."""
    cores, block, total = design.cluster_cores, design.block_rows, 0.0
    for rows in _SAMPLES:
        share = core_share(cores, rows)
        tiles = -(-share * _VARIABLES // design.row_words)
        blocks = tiles * -(-share // (tiles * block))
        replies = tiles * _PAIRS * _PAIR_WORDS
        clocks = min(blocks, 2) * _LINES * blocks * block + _PAIRS * block // MOMENT_LANES + replies
        words = _JOBS * (replies + tiles * _PROGRAM_WORDS)
        if share * _TABLE_COLUMNS > design.row_words:
            words += min(tiles, 2) * _TABLE_COLUMNS * rows
        total += _JOBS * clocks / design.clusters / clock_hz + 4 * words / bytes_per_second
    return total
