import numpy as np
import pytest

from madgp.data.rows import ArrayRows
from madgp.finishing.polish import Polisher
from madgp.finishing.pruning import Pruner
from madgp.formulas.algebra import printed_size, simplify
from madgp.formulas.nodes import columns_of, values
from madgp.formulas.parsing import parse
from madgp.search.losses import Loss
from madgp.search.problem import Problem
from madgp.search.settings import Settings

NAMES, ROWS = ["a", "b", "c", "idle"], 400


def form(text):
    return simplify(parse(text, NAMES))


def pruned(start, law, seed):
    """The polished start and then each shorter fit."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, (ROWS, len(NAMES))) * [1, 1, 1, 1e-4]
    Y = values([form(law)], X) + rng.normal(0, 0.02, (ROWS, 1))
    given = Problem(ArrayRows(X, Y), Settings(0)), Loss(), 4 / ROWS
    fit = Polisher(*given).finish(form(start))
    return [fit, *Pruner(*given)(fit)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("start", "law"),
    [
        ("(1 - idle)*(a**2 - b - c)", "a**2 - b - c"),
        ("exp(idle**4)*(a*b + c)", "a*b + c"),
        ("a/sqrt(b + idle*c)", "a/sqrt(b)"),
        ("-5000 + 25000000/(5000 - a - b*c)", "a + b*c"),
        ("100*tanh(a*b/100) + c", "a*b + c"),
    ],
)
def test_what_the_rows_do_not_show_is_taken_out(start, law, seed):
    first, *_, last = pruned(start, law, seed)
    assert columns_of([last.model]) == columns_of([form(law)])
    assert printed_size(last.model) <= printed_size(form(law)) + 2 < printed_size(first.model) + 2
    assert last.error < 1.05 * first.error


@pytest.mark.parametrize("law", ["a*b + 0.05*c**2", "a*exp(0.2*b*c)", "a", "2.5"])
def test_a_small_part_that_they_do_show_stays(law):
    assert len(pruned(law, law, 0)) == 1
