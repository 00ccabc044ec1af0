"""Useful operators a clock in a default search on 4,096 rows, with the design's link at full speed.

Run it as `python sim/measure_utilisation.py BOARD:CORES...`, such as `ulx3s-85f:4 generic:64`. A
whole search is some 1e10 clocks, so it runs on the CPU, and a sample of its generations runs again
on the simulated design. An operator is useful once for each row, however often it is worked out.
"""

import sys
import time

import numpy as np
from sklearn.datasets import make_friedman1

from madgp import M5GPRegressor
from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.sim import SimLink
from madgp.studies.benchmarks.offload import Recorder, replay
from madgp_boards import find_board
from madgp_golden.sets import primitive_set

EVERY = 1201
MAD04 = primitive_set("mad04")


def sampled_search():
    recorder = Recorder(MAD04, EVERY)
    model = M5GPRegressor(primitives="mad04", backend=recorder, random_state=0)
    model.fit(*make_friedman1(4096, noise=1, random_state=0))
    return recorder.kept


def measure(design, generations):
    link, started = SimLink(design), time.process_time()
    with AcceleratorBackend(link, MAD04) as backend:
        counts = [[0, link.clocks, backend.driver.traffic.bytes]]
        for generation in generations:
            wanted = generation.batch.moments.copy()
            list(replay(backend, [generation]))
            assert (generation.batch.moments == wanted).all()
            useful = counts[-1][0] + generation.operators
            counts.append([useful, link.clocks, backend.driver.traffic.bytes])
        print(f"{design}: {link.clocks / (time.process_time() - started):,.0f} clocks a CPU second")
    spent = np.diff(counts, axis=0)
    labels = [generation.table.shape[1] for generation in generations]
    for rows, (operators, clocks, size) in zip(
        [*labels, "all"], [*spent, spent.sum(0)], strict=True
    ):
        print(f"{rows:>6} rows: {operators / clocks:.2f} a clock, {operators / size:.1f} a byte")


if __name__ == "__main__":
    generations = sampled_search()
    for choice in sys.argv[1:]:
        board, _, cores = choice.partition(":")
        measure(find_board(board).design(MAD04, int(cores)), generations)
