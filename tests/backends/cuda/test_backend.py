"""The cuda back end beside the CPU: on a GPU, and on its stand-ins (test_without_gpu)."""

import numpy as np
import pytest

from madgp.backends import open_backend
from madgp.backends.base import Batch
from madgp.backends.cuda import is_simulated
from madgp.data.rows import ArrayRows
from madgp.errors import DeviceError
from madgp.formulas.assembler import assemble, each_operator
from madgp.formulas.nodes import Column, call
from madgp.formulas.operators import OPERATORS
from madgp.search.paper.search import PaperSearch
from madgp.search.settings import Settings
from madgp.search.terms.search import TermsSearch
from madgp_golden import sets
from madgp_golden.floats import to_values
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op

pytestmark = pytest.mark.gpu

SMALL = is_simulated()
MAD10 = sets.primitive_set("mad10")
EACH_OPERATOR = each_operator()


def values(name, primitives, table, program=EACH_OPERATOR):
    with open_backend(name, primitives) as backend:
        backend.load(table)
        return backend.values(program)


@pytest.mark.parametrize("name", sets.NAMES)
def test_every_operator_has_goldens_bits(name, operand_count):
    table = sample_operands(50 if SMALL else operand_count + 3, seed=1)
    found, wanted = (values(b, sets.primitive_set(name), table) for b in ("cuda", "golden"))
    assert (found.view(np.uint32) != wanted.view(np.uint32)).sum(axis=1).tolist() == [0] * len(Op)


@pytest.mark.parametrize("name", ["mad04", "mad10", "mad16"])
def test_so_has_every_operator_that_is_a_program(name):
    table = sample_operands(20 if SMALL else 5000, seed=1)
    calls = [call(o.name, *map(Column, range(o.arity))) for o in OPERATORS.values() if o.program]
    found, wanted = (
        values(b, sets.primitive_set(name), table, assemble(calls)) for b in ("cuda", "golden")
    )
    assert found.tobytes() == wanted.tobytes()


def test_exact_primitives_are_close_to_the_cpus():
    table = to_values(np.random.default_rng(0).integers(-40, 41, (2, 99)) / 8)
    found, wanted = (values(name, "exact", table) for name in ("cuda", "cpu"))
    np.testing.assert_allclose(found, wanted, rtol=1e-6)


@pytest.mark.parametrize("rows", [1, 21] if SMALL else [1, 7, 257, 4097, 20_001])
@pytest.mark.parametrize("room", ["ample", "two jobs", "some rows"])
@pytest.mark.parametrize("fused", [True, False])
def test_answers_are_goldens_however_the_work_is_batched(
    rows, room, fused, monkeypatch, random_term
):
    rng = np.random.default_rng(rows)
    table = to_values(rng.normal(size=(3, rows)) + [[0], [5000], [0]])
    widths = (1, 9, 4) if SMALL else (1, 70, 4, 13, 6)
    programs = [assemble([random_term(rng, 3) for _ in range(n)]) for n in widths]
    answers = []
    for name in ("cuda", "golden"):
        with open_backend(name, MAD10) as backend:
            engine, job_bytes = backend.engine, 4 * max(widths) * rows
            limit = {"ample": 2**28, "two jobs": 2.4 * job_bytes, "some rows": job_bytes / 2.5}[
                room
            ]
            monkeypatch.setattr(engine, "room", lambda limit=limit: int(limit))
            backend.load(table)
            batch = Batch.of(engine, [*programs, programs[0][:0]])
            backend.measure(batch)
            if not fused:
                backend.ranges(batch)
                backend.moments(batch)
            answers.append([*map(engine.download, batch), backend.values(programs[1])])
    assert answers[1][-2].any() or rows == 1
    assert [array.tobytes() for array in answers[0]] == [array.tobytes() for array in answers[1]]


def test_values_can_stay_on_the_device():
    table = sample_operands(19, seed=2)
    with open_backend("cuda", MAD10) as backend:
        backend.load(table)
        columns = backend.device_values(EACH_OPERATOR)
    assert columns.tolist() == values("cpu", MAD10, table).tolist()


def state_of(search):
    lasting, arrays = search.snapshot()
    return lasting, {key: array.tobytes() for key, array in arrays.items()}


SEARCHES = {
    "terms": TermsSearch,
    **{f"paper {n}": lambda *args, n=n: PaperSearch(*args, n) for n in (2, 8, 11)},
}


@pytest.mark.parametrize("search", SEARCHES)
def test_a_whole_evolution_is_the_cpus(search):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (21 if SMALL else 1500, 3))
    y = 9 * np.sin(1.3 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2
    rows = ArrayRows(X, y[:, None], rng.uniform(1, 2, len(X)) if search == "paper 11" else None)
    genes = 14 if SMALL and search != "terms" else None
    settings = Settings(seed=2**40 + 1, population_size=5 if SMALL else 24, max_size=genes)
    runs = []
    for name in ("cuda", "cpu"):
        with open_backend(name, MAD10) as backend:
            run = SEARCHES[search](rows, settings, backend)
            history = [run.step() for _ in range(6 if search == "terms" else 2)]
            runs.append((history, state_of(run)))
    assert runs[0][0][-1].error < 0.9
    assert runs[0] == runs[1]


@pytest.mark.parametrize("loss", ["auto", "relative", "poisson", "robust"])
def test_so_is_one_under_each_loss(loss, monkeypatch):
    monkeypatch.setattr("madgp.search.terms.search.FIRST_EPOCH", 2)  # for new weights
    X = np.random.default_rng(0).uniform(1, 3, (21 if SMALL else 1500, 2))
    rows = ArrayRows(X, np.exp(X[:, :1] * np.sin(X[:, 1:]) + X[:, 1:]))
    settings = Settings(seed=3, population_size=8 if SMALL else 64, loss=loss)
    runs = []
    for name in ("cuda", "cpu"):
        with open_backend(name, MAD10) as backend:
            run = TermsSearch(rows, settings, backend)
            history = [run.step() for _ in range(3)]
            runs.append((history, state_of(run)))
    assert runs[0][0][-1].error < 0.9
    assert runs[0] == runs[1]


def test_a_wrong_operator_is_named_and_stops_the_back_end(monkeypatch):
    from madgp.backends.cuda.backend import CudaBackend

    def faulty(self, program, right=CudaBackend.values):
        columns = right(self, program)
        columns.view(np.uint32)[Op.TANH, 30] ^= 1
        return columns

    monkeypatch.setattr("madgp.backends.cuda._PASSED", set())
    monkeypatch.setattr(CudaBackend, "values", faulty)
    with pytest.raises(DeviceError, match=r"self-test on tanh\("):
        open_backend("cuda", MAD10)
