"""The first thing to run on a new board: compares the accelerator with the golden model."""

from collections.abc import Iterator

import numpy as np

from madgp.backends.accelerator import open_link
from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.driver import Driver
from madgp.backends.base import Batch
from madgp.backends.golden import GoldenBackend
from madgp.errors import DeviceError
from madgp.formulas.assembler import each_operator
from madgp_golden import sets
from madgp_golden.floats import to_values
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.recipe import PrimitiveSet
from madgp_golden.sample_programs import sample_program

EACH_OPERATOR = each_operator()
_ROWS = 500


def self_test(name: str, primitives: PrimitiveSet) -> Iterator[tuple[str, str]]:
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
        yield from compare_with_golden(backend, primitives)
        yield "link", f"{backend.driver.retries} commands had to be sent again"


def compare_with_golden(
    backend: AcceleratorBackend, primitives: PrimitiveSet
) -> Iterator[tuple[str, str]]:
    with GoldenBackend(primitives) as golden:

        def fault(what: str) -> DeviceError:
            return DeviceError(
                f"{backend.driver.link.name} gave wrong {what}: check its power and its timing"
            )

        for each in (backend, golden):
            each.load(sample_operands(_ROWS, seed=0))
        found, wanted = (each.values(EACH_OPERATOR).view(np.uint32) for each in (backend, golden))
        if wrong := [op.label for op in Op if (found[op] != wanted[op]).any()]:
            raise fault(f"results for {', '.join(wrong)}")
        yield "operators", f"{found.size} results equal the golden model's"

        rng = np.random.default_rng(0)
        table = to_values(rng.normal(size=(2, _ROWS)))
        programs = [sample_program(rng, lines, lines // 4, len(table)) for lines in (4, 24, 48)]
        answers = []
        for each in (backend, golden):
            each.load(table)
            answers.append(Batch.of(each.engine, programs))
            each.measure(answers[-1])
        for field, found, wanted in zip(Batch._fields, *answers, strict=True):
            if found.tobytes() != wanted.tobytes():
                raise fault(field)
        yield "moments", f"ranges and moments of {len(programs)} programs equal the golden model's"
