"""The default search, through the regressor and stage by stage."""

import numpy as np
import pytest
import sympy

from madgp import M5GPRegressor
from madgp.backends import open_backend
from madgp.backends.base import column_count
from madgp.data.rows import ArrayRows
from madgp.data.sampling import sample_order
from madgp.formulas.nodes import Function, walk
from madgp.formulas.parsing import parse
from madgp.formulas.tape import Tape
from madgp.numerics.compiled import on_cpu
from madgp.search.genes import (
    DIV,
    MUL,
    constant_gene,
    decode,
    encode,
    gene_of,
    operator_names,
    spelling,
)
from madgp.search.problem import SAMPLE_ROWS, Problem
from madgp.search.settings import Settings
from madgp.search.terms import evidence, state
from madgp.search.terms.canonical import tidy
from madgp.search.terms.programs import write_job
from madgp.search.terms.rules import SELECTIONS
from madgp.search.terms.search import TermsSearch
from madgp_golden.program import VARIABLE, operand
from madgp_golden.sets import primitive_set

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 3, (400, 4))
NEW = RNG.uniform(1, 3, (400, 4))
NOISE = RNG.normal(size=400)
a, b, c, d = sympy.symbols("x0:4")


def hilly(X):
    return np.sin(2.3 * X[:, 0]) * X[:, 1] + 0.7 * X[:, 2] ** 2


def fit(X, y, generations=120, **settings):
    return M5GPRegressor(random_state=0, generations=generations, **settings).fit(X, y)


def evolve(generations, backend="cpu", threads=1, rows=X, **settings):
    y = hilly(rows)[:, None] + 0.05 * NOISE[: len(rows), None]
    with open_backend(backend, primitive_set("mad10"), threads=threads) as device:
        search = TermsSearch(ArrayRows(rows, y), Settings(1, **settings), device)
        return [search.step() for _ in range(generations)], search.snapshot(), search


def living_terms(snapshot):
    for model in snapshot.arrays["individuals"]:
        for k in range(model.count if model.alive else 0):
            yield model.genes[k, : model.lengths[k]]


@pytest.mark.parametrize(
    "law",
    [
        a * b + c / d,
        a * b**2 / (4 * sympy.pi * c * sympy.sqrt(d)),
        sympy.sqrt(a**2 + b * c),
        1 / (a + b * c),
        b * sympy.exp(-a / 2),
    ],
    ids=str,
)
def test_laws_are_written_down_exactly(law):
    model = fit(X, sympy.lambdify([a, b, c, d], law)(*X.T), generations=None)
    found = model.sympy()
    assert not found.atoms(sympy.Float)
    np.testing.assert_allclose(
        *(sympy.lambdify([a, b, c, d], f)(*(3 * NEW.T)) for f in (found, law)), rtol=1e-12
    )


def test_inner_constants_are_tuned():
    assert fit(X, hilly(X), 300).score(NEW, hilly(NEW)) > 1 - 1e-12


def test_a_link_finds_its_law_without_tuning():
    def law(X):
        return np.sqrt(X[:, 0] ** 2 + 3 * X[:, 1] * X[:, 2])

    model = fit(X, law(X), tune_constants=False)
    assert model.score(NEW, law(NEW)) > 1 - 1e-9
    assert model.model_.size < 20


def test_the_widest_job_fits_its_batch():
    with open_backend("cpu", primitive_set("mad10")) as device:
        search = TermsSearch(ArrayRows(X, X[:, :2]), Settings(0), device)
    world, batch = search._world, search._batch
    pool = world.workspaces[0].pool
    pool.count, pool.lengths[:], pool.site = state.MAX_TERMS, 4, -1
    pool.genes[:, :4] = operand(VARIABLE, 0), constant_gene(1.5), MUL, gene_of("sin")
    write_job(batch, 0, world.workspaces[0], world.slots[0].tuning, world, 0, True)
    assert column_count(batch.code[0, : batch.lengths[0]]) == batch.lows.shape[1] == 55


def test_columns_that_differ_only_outside_the_sample_are_both_kept():
    table = np.zeros((40_000, 3))
    unseen = np.setdiff1d(np.arange(40_000), sample_order(40_000, SAMPLE_ROWS, 0))
    table[unseen[0], 0] = table[unseen[0], 2] = table[unseen[1], 1] = 1
    assert Problem(ArrayRows(table, table[:, :1]), Settings(0)).view.used.tolist() == [0, 1]


def test_one_seed_gives_one_state_on_any_back_end_and_threads():
    small = {"rows": X[:40], "population_size": 6}
    golden, cpu = (evolve(6, backend, **small) for backend in ("golden", "cpu"))
    assert golden[0] == cpu[0]
    assert (golden[1].arrays["individuals"] == cpu[1].arrays["individuals"]).all()
    one, three = (evolve(70, threads=threads) for threads in (1, 3))
    assert one[0] == three[0]
    assert (one[1].arrays["individuals"] == three[1].arrays["individuals"]).all()


@pytest.mark.parametrize("selection", SELECTIONS)
def test_each_selection_learns(selection):
    y = hilly(X) + 0.05 * NOISE
    assert fit(X, y, selection=selection).score(NEW, hilly(NEW)) > 0.995


def test_every_term_is_well_formed_safe_and_allowed():
    allowed = frozenset({"add", "mul", "div", "tanh", "log"})
    _, snapshot, _ = evolve(150, operators=allowed, max_size=30)
    terms = [decode(genes) for genes in living_terms(snapshot)]
    assert len(terms) > 100
    assert Tape(terms).is_safe(np.array([X.min(axis=0), X.max(axis=0)]))
    assert {n.name for n in walk(*terms) if isinstance(n, Function)} <= allowed
    assert snapshot.arrays["individuals"]["nodes"].max() <= 30


def test_the_canonical_form_changes_only_outer_constants():
    terms = [genes for genes in living_terms(evolve(40)[1]) if len(genes) < 16]
    draft = np.zeros(1, state.EDITOR)[0]
    correlations = []
    for first, second in zip(terms, terms[7:], strict=False):
        for genes in ([*first, *second, MUL], [*second, *first, MUL, *second, DIV]):
            draft.length, draft.genes[: len(genes)] = len(genes), genes
            on_cpu(tidy)(draft)
            if draft.length == 0:  # a power too high
                continue
            before, after = Tape([decode(genes), decode(draft.genes[: draft.length])]).columns(X)
            if before.std() > 1e-9 * np.abs(before).max():
                correlations.append(abs(np.corrcoef(before, after)[0, 1]))
    assert len(correlations) > 200
    assert min(correlations) > 1 - 1e-6


@pytest.mark.parametrize(
    ("scales", "shifts"),
    [((1e-9, 1e7, 3e3, 1), 0), ((86400, 1, 1, 1), (1.7e9, 0, 0, 0)), (1, (-2, 273.15, 40, 0))],
)
def test_units_do_not_matter(scales, shifts):
    model = fit(X * scales + shifts, hilly(X) + 0.05 * NOISE, 200)
    assert model.score(NEW * scales + shifts, hilly(NEW)) > 0.995


def test_irrelevant_columns_do_not_matter():
    extra = np.random.default_rng(1).normal(size=(2, 400, 40))
    model = fit(np.hstack([extra[0], X]), hilly(X) + 0.05 * NOISE, 200)
    assert model.score(np.hstack([extra[1], NEW]), hilly(NEW)) > 0.995


@pytest.mark.parametrize("column", [0, 4])
@pytest.mark.filterwarnings("ignore:set aside")
def test_one_huge_outlier_does_not_matter(column):
    table = np.column_stack([X, hilly(X) + 0.05 * NOISE])
    table[17, column] = -9999
    assert fit(table[:, :4], table[:, 4]).score(NEW, hilly(NEW)) > 0.995


def test_a_target_over_many_decades_is_right_in_each():
    def steep(X):
        return X[:, 1] * np.exp(9.1 * X[:, 0])

    np.testing.assert_allclose(fit(X, steep(X), None).predict(NEW), steep(NEW), rtol=1e-4)


def test_thirty_rows_are_not_overfitted():
    rng = np.random.default_rng(3)
    scores = []
    for rows in np.split(X[:150], 5):
        y = 2 * rows[:, 0] - rows[:, 1] + rng.normal(0, 0.4, 30)
        scores.append(fit(rows, y, 200).score(NEW, 2 * NEW[:, 0] - NEW[:, 1]))
    assert min(scores) > 0.85


def test_rows_that_err_alike_count_for_less():
    def redundancy(residuals, order=slice(None)):
        return evidence.redundancy(residuals[order], (5 * X[:, 0] + residuals)[order])

    assert redundancy(NOISE) < 1.2
    assert redundancy(NOISE, np.argsort(5 * X[:, 0] + NOISE)) < 1.2
    assert redundancy(np.repeat(NOISE[:40], 10)) > 4


def whole_state(snapshot):
    return snapshot.lasting, {name: array.tobytes() for name, array in snapshot.arrays.items()}


def test_nothing_that_a_place_held_before_reaches_a_job():
    rows, rng = ArrayRows(X, hilly(X)[:, None] + 0.05 * NOISE[:, None]), np.random.default_rng(0)
    with open_backend("cpu", primitive_set("mad10")) as device:
        search, run_jobs = TermsSearch(rows, Settings(1), device), device.run_jobs

        def on_spoilt_places(count, prepare, batch, conclude, world, *args):
            for array in (world.workspaces, *batch):
                spoilt = array[:1].view(np.uint8)
                spoilt[...] = rng.integers(256, size=spoilt.shape, dtype=np.uint8)
            run_jobs(count, prepare, batch, conclude, world, *args)

        device.run_jobs = on_spoilt_places
        history = [search.step() for _ in range(250)]
    wanted, snapshot, _ = evolve(250)
    assert (history, whole_state(search.snapshot())) == (wanted, whole_state(snapshot))


@pytest.mark.parametrize("noise", [0.0, 0.05])
def test_how_many_generations_are_queued_at_once_changes_nothing(noise, monkeypatch):
    models = []
    for seconds in (0.0, 0.003, 100.0):
        monkeypatch.setattr("madgp.search.running.RESPONSE_SECONDS", seconds)
        model = fit(X, hilly(X) + noise * NOISE, None, effort=0.2, validate=False)
        models.append((model.progress_, model.export("text")))
    assert models[0] == models[1] == models[2]


def test_a_term_that_overflows_does_not_give_the_target_away():
    """Times its weight it saturates at a constant, which the weighted 1/y is under this loss."""
    x, y = 10 ** (X[:12, :1] + 0.5), 0.45 * (1 + 0.03 * NOISE[:12, None])
    guess = parse("exp(35082 + 1/x)", ["x"])
    with open_backend("cpu", primitive_set("mad10")) as device:
        search = TermsSearch(ArrayRows(x, y), Settings(1, loss="relative"), device)
        search.step()
        lasting = search.snapshot().lasting
        term = " ".join(map(spelling, encode(guess, operator_names())))
        lasting["archive"] = [{"link": "reciprocal", "loss": 0, "size": 9, "terms": [term]}]
        search.adopt(lasting)
        assert min(search.step().error for _ in range(100)) > 0.01
