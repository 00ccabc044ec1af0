"""The first thing to run on a new board: describes the accelerator, and tests it and its link."""

import statistics
import time
from collections.abc import Iterator

import numpy as np

from madgp.backends.accelerator import open_link
from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.driver import Driver, Request
from madgp.backends.base import Batch
from madgp.backends.selftest import self_test
from madgp.formulas.assembler import assemble
from madgp_golden import sets
from madgp_golden.recipe import PrimitiveSet
from madgp_golden.wire import Command

_ROWS = 500
_PINGS = 9
_WIDE = 24  # columns, whose sums take longer to send than to make
_ENOUGH_SECONDS = 0.25


def inspect(name: str, primitives: PrimitiveSet) -> Iterator[tuple[str, str]]:
    """Facts about `sim...` or `fpga:...`, each as soon as it is known. A fault is an error.

    A board that holds another of the built-in sets is tested with that one.
    """
    link = open_link(name, primitives)
    try:
        device = Driver(link).description
    except BaseException:
        link.close()
        raise
    if device.primitives != primitives.name and device.primitives in sets.NAMES:
        primitives = sets.primitive_set(device.primitives)
    with AcceleratorBackend(link, primitives) as backend:
        clusters = f" in {device.clusters} clusters" * (device.clusters > 1)
        cores = f"{device.clusters * device.cores}{clusters}"
        yield "primitives", f"{device.primitives} ({device.fingerprint})"
        yield "cores", f"{cores}, each holding {device.row_words} values"
        yield (
            "programs",
            f"up to {device.program_words} words and {device.columns} columns at a time",
        )
        self_test(backend, primitives, link.name, "check its power and its timing", _ROWS)
        yield "self-test", "operators, ranges and moments equal the golden model's"
        yield "round trip", f"{1e3 * _round_trip(backend.driver):.3g} ms"
        yield "rate", f"{_rate(backend) / 1e6:.3g} MB/s, of jobs that are mostly replies"
        yield "link", f"{backend.driver.traffic.retries} commands had to be sent again"


def _round_trip(driver: Driver) -> float:
    times = [time.perf_counter()]
    for _ in range(_PINGS):
        driver.exchange([Request(Command.PING)])
        times.append(time.perf_counter())
    return float(statistics.median(np.diff(times)))


def _rate(backend: AcceleratorBackend) -> float:
    """In bytes a second, on as many jobs as it takes to time them."""
    backend.load(np.zeros((1, 8), np.float32))
    programs, traffic = [assemble([float(k) for k in range(_WIDE)])], backend.driver.traffic
    while True:
        batch = Batch.of(backend.engine, programs)
        before, started = traffic.bytes, time.perf_counter()
        backend.measure(batch)
        if (seconds := time.perf_counter() - started) >= _ENOUGH_SECONDS:
            return (traffic.bytes - before) / seconds
        programs *= 2
