"""A GPU beside one CPU core: evaluation alone, and a whole fit on all rows."""

from functools import partial
from timeit import repeat

import numpy as np
from sklearn.datasets import make_friedman1

from madgp.backends import open_backend
from madgp.backends.base import Batch
from madgp.errors import DeviceError
from madgp.estimators.regressor import M5GPRegressor
from madgp.formulas.assembler import assemble
from madgp.formulas.primitives import find_primitives
from madgp.studies.benchmarks.fits import timed_fit
from madgp.studies.benchmarks.runs import Run
from madgp.studies.benchmarks.speed import COLUMNS, Workload
from madgp_golden.recipe import PrimitiveSet

FORMULAS, FORMULAS_IN_A_JOB = 256, 4
ROUNDS = {"cuda": 9, "cpu": 1}


def _evaluation(
    name: str, primitives: str | PrimitiveSet, workload: Workload
) -> tuple[float, object]:
    """Every formula on every row. Only ranges come back, so that the link is not what is timed."""
    starts = range(0, len(workload.formulas), FORMULAS_IN_A_JOB)
    programs = [assemble(workload.formulas[s : s + FORMULAS_IN_A_JOB]) for s in starts]
    with open_backend(name, find_primitives(primitives)) as backend:
        batch = Batch.of(backend.engine, programs)

        def evaluate() -> bytes:
            backend.ranges(batch)
            return backend.engine.download(batch.highs).tobytes()  # this waits for the GPU

        backend.load(workload.table)
        answer = evaluate()
        return float(np.median(repeat(evaluate, number=1, repeat=ROUNDS[name]))), answer


def _fit(
    name: str, primitives: str | PrimitiveSet, rows: int, generations: int
) -> tuple[float, object]:
    X, y = make_friedman1(rows, COLUMNS, noise=1.0, random_state=0)
    model = M5GPRegressor(
        backend=name, primitives=primitives, search_rows="all", random_state=0, validate=False
    )
    model.set_params(n_jobs=1, generations=generations)
    return timed_fit(model, X, y)["wall_s"], model.export("text")


def against_one_core(primitives: str | PrimitiveSet, rows: int, generations: int) -> list[Run]:
    open_backend("cuda", find_primitives(primitives)).close()
    workload = Workload.random(FORMULAS, rows)
    tasks = {
        "evaluation": partial(_evaluation, primitives=primitives, workload=workload),
        "whole fit": partial(_fit, primitives=primitives, rows=rows, generations=generations),
    }
    lines: list[Run] = []
    for task, measure in tasks.items():
        (gpu, found), (cpu, wanted) = measure("cuda"), measure("cpu")
        if found != wanted and primitives != "exact":
            raise DeviceError(f"the GPU's {task} differs from the CPU's: run `madgp compare`")
        line: Run = {"task": task, "rows": rows, "GPU seconds": gpu, "one core's seconds": cpu}
        line["times one core"] = cpu / gpu
        if task == "evaluation":
            line["GPU operators × rows a second"] = workload.operations / gpu
        lines.append(line)
    return lines
