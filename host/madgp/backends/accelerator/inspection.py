"""The first thing to run on a new board: describes the accelerator, and tests it."""

from collections.abc import Iterator

from madgp.backends.accelerator import open_link
from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.driver import Driver
from madgp.backends.selftest import self_test
from madgp_golden import sets
from madgp_golden.recipe import PrimitiveSet

_ROWS = 500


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
        yield "primitives", f"{device.primitives} ({device.fingerprint})"
        yield "cores", f"{device.cores}, each holding {device.row_words} values"
        yield "programs", f"up to {device.lines} lines and {device.columns} columns at a time"
        self_test(backend, primitives, link.name, "check its power and its timing", _ROWS)
        yield "self-test", "operators, ranges and moments equal the golden model's"
        yield "link", f"{backend.driver.retries} commands had to be sent again"
