"""The cuda back end beside the CPU: on a GPU, and on its stand-ins (test_without_gpu)."""

from functools import partial

import numpy as np
import pytest

from madgp.backends import open_backend
from madgp.backends.base import Batch
from madgp.backends.cuda import is_simulated
from madgp.data.rows import ArrayRows
from madgp.errors import DeviceError
from madgp.estimators.knowledge import read_functions
from madgp.formulas.assembler import assemble, each_operator
from madgp.formulas.nodes import Column, call
from madgp.formulas.operators import DEFAULT_OPERATORS, OPERATORS
from madgp.formulas.parsing import parse
from madgp.search.knowledge import Knowledge
from madgp.search.paper.search import PaperSearch
from madgp.search.settings import Settings
from madgp.search.terms.search import TermsSearch
from madgp_golden import sets
from madgp_golden.floats import to_values
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.program import REGISTERS
from madgp_golden.sample_programs import sample_program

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


@pytest.mark.parametrize("rows", [1, 21, 85] if SMALL else [1, 7, 257, 1024, 4097, 20_001])
@pytest.mark.parametrize("room", ["ample", "two jobs", "some rows"])
@pytest.mark.parametrize("fused", [True, False])
def test_answers_are_goldens_however_the_work_is_batched(
    rows, room, fused, monkeypatch, random_term
):
    rng = np.random.default_rng(rows)
    table = to_values(rng.normal(size=(3, rows)) + [[0], [5000], [0]])
    widths = (1, 9, 4) if SMALL else (1, 70, 4, 13, 6)
    programs = [assemble([random_term(rng, 3) for _ in range(n)]) for n in widths]
    programs.append(sample_program(rng, 12 if SMALL else 300, widths[2], len(table)))
    answers = []
    for name in ("cuda", "golden"):
        with open_backend(name, MAD10) as backend:
            engine, job_bytes = backend.engine, 4 * (max(widths) + REGISTERS) * rows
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


def assert_same_runs(start, generations):
    """The GPU's generations are queued together, and the CPU's made one by one."""
    runs = []
    for name in ("cuda", "cpu"):
        with open_backend(name, MAD10) as backend:
            run, history = start(backend), []
            while left := generations - run.generation:
                history += run.advance(left if name == "cuda" else 1)
            runs.append((history, state_of(run)))
    assert runs[0][0][-1].error < 0.9
    assert runs[0] == runs[1]


def wavy_rows(count, is_weighted=False):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (21 if SMALL else count, 3))
    y = 9 * np.sin(1.3 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2
    return ArrayRows(X, y[:, None], rng.uniform(1, 2, len(X)) if is_weighted else None)


@pytest.mark.parametrize(("effort", "generations"), [(0.1, 12), (1, 4), (3, 2)])
def test_a_whole_evolution_is_the_cpus(effort, generations):
    settings = Settings(seed=2**40 + 1, effort=effort)
    rows = wavy_rows(1500)
    assert_same_runs(partial(TermsSearch, rows, settings), generations // (2 if SMALL else 1))


def test_so_is_one_in_waves_on_all_rows():
    def start(backend):
        backend.engine.room = lambda: 2**21
        return TermsSearch(
            wavy_rows(1500), Settings(1, population_size=13, search_rows="all"), backend
        )

    assert_same_runs(start, 3)


@pytest.mark.parametrize("number", [2, 8, 11])
def test_so_is_one_of_the_published_search(number):
    rows, is_short = wavy_rows(1500, is_weighted=number == 11), SMALL or number == 8
    settings = Settings(
        2**40 + 1, population_size=5 if is_short else 40, max_size=14 if is_short else None
    )
    assert_same_runs(lambda backend: PaperSearch(rows, settings, backend, number), 2)


@pytest.mark.parametrize(
    "loss", ["auto", "poisson"] if SMALL else ["auto", "relative", "poisson", "robust"]
)
def test_so_is_one_under_each_loss(loss, monkeypatch):
    monkeypatch.setattr("madgp.search.terms.search.FIRST_EPOCH", 2)  # for new weights
    X = np.random.default_rng(0).uniform(1, 3, (21 if SMALL else 1500, 2))
    rows = ArrayRows(X, np.exp(X[:, :1] * np.sin(X[:, 1:]) + X[:, 1:]))
    settings = Settings(seed=3, population_size=8 if SMALL else 32, loss=loss)
    assert_same_runs(partial(TermsSearch, rows, settings), 3 if SMALL else 6)


def test_so_is_one_that_screens_and_uses_what_the_user_knows():
    functions = read_functions({"hump": "u/(1 + u**2)", "mix": "log(exp(u) + exp(v))"})
    guess = parse("sin(a)*b + hump(2.5*c)", "abc", functions)
    knowledge = Knowledge(("a", "b", "c"), functions, (guess,), ((1,),), ((2, 1),))
    operators = DEFAULT_OPERATORS | set(functions.values())
    settings = Settings(
        5, operators=operators, population_size=8 if SMALL else 32, knowledge=knowledge
    )

    def start(backend):
        search = TermsSearch(wavy_rows(300), settings, backend)
        search._list_formulas([])
        return search

    assert_same_runs(start, 4 if SMALL else 8)


def test_a_wrong_operator_is_named_and_stops_the_back_end(monkeypatch):
    from madgp.backends.cuda.backend import CudaBackend

    def faulty(self, program, right=CudaBackend.values):
        columns = right(self, program)
        columns.view(np.uint32)[Op.TANH, 20] ^= 1
        return columns

    monkeypatch.setattr("madgp.backends.cuda._PASSED", set())
    monkeypatch.setattr(CudaBackend, "values", faulty)
    with pytest.raises(DeviceError, match=r"self-test on tanh\("):
        open_backend("cuda", MAD10)
