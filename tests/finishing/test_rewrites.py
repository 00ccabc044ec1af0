import numpy as np
import pytest

from madgp.finishing.rewrites import factored, respelt, unfolded
from madgp.formulas.algebra import simplify
from madgp.formulas.nodes import values
from madgp.formulas.parsing import parse
from madgp.formulas.polynomials import divided, expanded

X = np.column_stack([np.random.default_rng(0).uniform(1, 3, (50, 2)), np.arange(50) % 2])


def form(text):
    return simplify(parse(text, ["a", "b", "flag"]))


@pytest.mark.parametrize(
    ("rewrite", "given", "wanted"),
    [
        (expanded, "(a + 3)**2 - 9", "a**2 + 6*a"),
        (expanded, "sqrt(a*b)/a", "sqrt(b/a)"),
        (divided, "(a**2*b + 2*a + 3*a*b + 7)/(a*b + 2)", "a + 3 + 1/(a*b + 2)"),
        (factored, "a**2*b + a*b", "a*b*(a + 1)"),
        (factored, "sqrt(a**2*b + a**2)", "abs(a)*sqrt(b + 1)"),
        (lambda x: unfolded(x, X), "abs(a - 5) + max(b, 0)", "5 - a + b"),
        (lambda x: unfolded(x, X), "abs(a - 2)", "abs(a - 2)"),
        (lambda x: unfolded(x, X), "flag**2 + 3*sqrt(flag)", "4*flag"),
    ],
)
def test_a_rewrite_gives_the_plainer_form(rewrite, given, wanted):
    assert rewrite(form(given)) == form(wanted)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [("exp(-a)/(1 - exp(-a))", "1/(exp(a) - 1)"), ("2*max(a, 2) - a - 2", "abs(a - 2)")],
)
def test_respellings_keep_the_values_and_hold_the_short_one(given, wanted):
    others = list(respelt(form(given)))
    assert form(wanted) in others
    np.testing.assert_allclose(values(others, X) - values([form(given)], X), 0, atol=1e-12)
