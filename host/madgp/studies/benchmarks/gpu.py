"""A GPU beside one CPU core: evaluation alone, generations of each search, and each kernel."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from timeit import repeat
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import make_friedman1

from madgp.backends import open_backend
from madgp.backends.base import EVERYTHING, Backend, Batch
from madgp.backends.cuda import open_cuda
from madgp.data.rows import ArrayRows
from madgp.errors import DeviceError
from madgp.formulas.assembler import assemble
from madgp.formulas.primitives import Primitives
from madgp.search.base import Progress, Search
from madgp.search.paper.configurations import candidates
from madgp.search.paper.search import PaperSearch
from madgp.search.settings import Settings
from madgp.search.terms.search import TermsSearch
from madgp.studies.benchmarks.runs import Run
from madgp.studies.benchmarks.speed import COLUMNS, Workload
from madgp_golden.program import Program

PROGRAMS, FORMULAS_IN_A_PROGRAM = 64, 4
ROUNDS = {"cuda": 9, "cpu": 1}
PROFILED = 3  # generations
PAPERS_RATE = 1.49e8  # genes × rows a second, as published for configuration 2


class Case(NamedTuple):
    name: str
    search: Callable[..., Search]
    rows: int
    generations: int
    settings: Settings


def _cases(scale: float) -> list[Case]:
    cases = [
        Case("effort=100", TermsSearch, 1000, 140, Settings(0, effort=100 * scale)),
        Case("all rows", TermsSearch, 10**6, 10, Settings(0, search_rows="all")),
        Case("paper(2)", partial(PaperSearch, number=2), 10**4, 30, Settings(0)),
    ]
    return [
        case._replace(
            rows=max(int(scale * case.rows), 50), generations=max(int(scale * case.generations), 1)
        )
        for case in cases
    ]


class _Watched:
    """The GPU's back end. It keeps its last table and batch, and can time each launch."""

    label, run_jobs, load_rows = Backend.label, Backend.run_jobs, Backend.load_rows

    def __init__(self, backend: Backend) -> None:
        self._backend, self.engine = backend, cast(Any, backend.engine)

    def load(self, table: NDArray[np.float32]) -> None:
        self.table = table
        self._backend.load(table)

    def measure(self, batch: Batch, wanted: int = EVERYTHING) -> None:
        self._batch = batch
        self._backend.measure(batch, wanted)

    def programs(self) -> list[Program]:
        head = Batch(*map(self.engine.download, self._batch.head(PROGRAMS)))
        return [program for _, program in head.programs()]

    def time_kernels(self) -> Counter[str]:
        """From now on, wait for each launch and add up its nanoseconds."""
        totals, launch, mark = Counter[str](), self.engine.launch, self.engine.zeros((1,), np.int32)

        def timed(kernel: Any, *args: Any) -> None:
            started = time.perf_counter_ns()
            launch(kernel, *args)
            self.engine.download(mark)
            totals[kernel.__name__] += time.perf_counter_ns() - started

        self.engine.launch = timed
        return totals


def _generations(search: Search, count: int) -> tuple[float, list[Progress]]:
    history, started = list[Progress](), time.perf_counter()
    while len(history) < count:
        history += search.advance(count - len(history))
    return time.perf_counter() - started, history


def _ranges(
    name: str, primitives: Primitives, table: NDArray[np.float32], programs: Sequence[Program]
) -> tuple[float, object]:
    """Only ranges come back, so that the link is not what is timed."""
    with open_backend(name, primitives) as backend:
        batch = Batch.of(backend.engine, programs)

        def evaluate() -> bytes:
            backend.ranges(batch)
            return backend.engine.download(batch.highs).tobytes()  # this waits for the GPU

        backend.load(table)
        answer = evaluate()
        return float(np.median(repeat(evaluate, number=1, repeat=ROUNDS[name]))), answer


class Benchmark:
    """`scale` shrinks every case's rows, generations and effort."""

    def __init__(self, primitives: Primitives, scale: float = 1.0) -> None:
        self._primitives, self._scale = primitives, scale
        self.kernels: list[Run] = []

    def cases(self) -> Iterator[Run]:
        open_cuda(self._primitives).close()
        rows = _cases(self._scale)[1].rows
        workload = Workload.random(PROGRAMS * FORMULAS_IN_A_PROGRAM, rows)
        parts = (workload.formulas[k::PROGRAMS] for k in range(PROGRAMS))
        yield self._evaluation("an even mix", workload.table, list(map(assemble, parts)))
        for number, case in enumerate(_cases(self._scale)):
            line, table, programs = self._search(case)
            yield line
            if number == 0:
                repeated = table[:, np.arange(rows) % table.shape[1]]
                yield self._evaluation("that search's programs", repeated, programs)

    def _line(
        self, name: str, rows: int, gpu: tuple[float, object], cpu: tuple[float, object]
    ) -> Run:
        if gpu[1] != cpu[1] and self._primitives != "exact":
            raise DeviceError(f"the GPU differs from the CPU on {name}: run `madgp compare`")
        line: Run = {"case": name, "rows": rows, "GPU seconds": gpu[0], "one core's": cpu[0]}
        return line | {"times one core": cpu[0] / gpu[0]}

    def _evaluation(self, name: str, table: NDArray[np.float32], programs: list[Program]) -> Run:
        gpu, cpu = (_ranges(each, self._primitives, table, programs) for each in ROUNDS)
        rate = sum(map(len, programs)) * table.shape[1] / gpu[0]
        return self._line(name, table.shape[1], gpu, cpu) | {"operators × rows a second": rate}

    def _search(self, case: Case) -> tuple[Run, NDArray[np.float32], list[Program]]:
        X, y = make_friedman1(case.rows, COLUMNS, noise=1.0, random_state=0)
        start = partial(case.search, ArrayRows(X, y[:, None]), case.settings)
        with open_backend("cpu", self._primitives) as cpu, open_cuda(self._primitives) as device:
            gpu = _Watched(device)
            # A first, short search compiles all that the timed ones run.
            _generations(
                case.search(ArrayRows(X[:50], y[:50, None]), Settings(0), cpu), case.generations
            )
            searches = [start(gpu), start(cpu)]
            for search in searches:
                search.step()
            timings = [_generations(search, case.generations) for search in searches]
            programs, totals = gpu.programs(), gpu.time_kernels()
            _generations(searches[0], PROFILED)
        self.kernels += [
            {"case": case.name, "kernel": name, "µs a generation": total / PROFILED / 1000}
            for name, total in totals.items()
        ]
        line = self._line(case.name, case.rows, *timings) | {"generations": case.generations}
        if isinstance(searches[0], PaperSearch):
            (size,) = {each.population * each.genes for each in candidates(2)}
            rate = size * case.rows * case.generations / timings[0][0]
            line["times the paper's rate"] = rate / PAPERS_RATE
        return line, gpu.table, programs
