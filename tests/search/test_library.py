"""The library of small formulas, and the jobs that screen it."""

from functools import partial

import numpy as np

from madgp.backends import open_backend
from madgp.backends.base import Backend, column_count
from madgp.data.rows import ArrayRows
from madgp.formulas.assembler import keeps_to
from madgp.formulas.operators import DEFAULT_OPERATORS
from madgp.formulas.parsing import parse
from madgp.formulas.tape import Tape
from madgp.search.genes import decode
from madgp.search.settings import Settings
from madgp.search.terms import heuristics
from madgp.search.terms.library import enumerate_terms
from madgp.search.terms.search import TermsSearch
from madgp.search.terms.state import NEW_TERMS
from madgp_golden.sets import primitive_set

X = np.random.default_rng(0).uniform(1.5, 3, (200, 3))


def listed(operators, most, variables=range(3), rows=X):
    entries = enumerate_terms(rows, variables, operators, most)
    return [decode(entry[1 : 1 + entry[0]]) for entry in entries]


def shapes(formulas):
    columns = Tape(formulas).columns(X)
    return [np.round(column / column[0], 6).tobytes() for column in columns]


def test_it_has_each_small_formula_once():
    found = shapes(listed(DEFAULT_OPERATORS, 2048))
    wanted = ["a*b/c", "a/(b + c)", "exp(a)*b", "sin(a)", "sqrt(a*b)", "1/(a + 1)", "a**2*c"]
    assert set(shapes([parse(text, "abc") for text in wanted])) <= set(found)
    assert len(found) == 2048 and len(set(found)) > 0.99 * len(found)


def test_it_keeps_to_the_operators_and_variables_given():
    operators = frozenset({"add", "mul", "div", "exp"})
    formulas = listed(operators, 300, [0, 2])
    assert all(keeps_to(formula, operators) for formula in formulas)
    assert np.array_equal(Tape(formulas).columns(X), Tape(formulas).columns(X * [1, 0, 1]))


def test_it_ends_where_there_is_little_to_list():
    assert listed(DEFAULT_OPERATORS, 100, []) == []
    assert len(listed(frozenset({"mul"}), 5000, [0])) < 200


def test_a_job_screens_a_run_of_it():
    only = heuristics.HEURISTICS._replace(screen=1.0, library=256)
    y = X[:, :1] * X[:, 1:2] / X[:, 2:]
    with open_backend("cpu", primitive_set("mad10")) as backend:
        search = TermsSearch(ArrayRows(X, y), Settings(0, population_size=400), backend, None, only)
        search._list_formulas([])
        backend.run_jobs = partial(Backend.run_jobs, backend)  # which keeps every job's program
        search.step()
    widths = [column_count(program) for _, program in search._batch.programs()]
    assert np.median(widths) > 2 + NEW_TERMS and search._status[0].exact
