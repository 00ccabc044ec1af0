import numpy as np
import pytest

from madgp.formulas.operators import INDEX
from madgp.search import genes
from madgp.search.genes import bound


@pytest.mark.parametrize(
    "gene",
    list(map(genes.gene_of, INDEX)) + [genes.power_gene(k) for k in (-2, -1, 2, 3)],
    ids=genes.spelling,
)
def test_an_interval_holds_every_value_and_little_else(gene):
    rng = np.random.default_rng(1)
    safe = 0
    for a, b in np.sort(rng.uniform(-3, 6, (40, 2, 2))):
        low, high = bound(gene, *a.tolist(), *b.tolist())
        if low <= high:
            safe += 1
            xs, ys = np.linspace(*a, 60), [*b, np.clip(0, *b)]
            values = [genes.apply(gene, x, y) for x in xs for y in ys]
            assert low - 1e-12 <= min(values) < low + 0.1
            assert high - 0.1 < max(values) <= high + 1e-12
    assert safe > 10


@pytest.mark.parametrize("gene", [genes.DIV, genes.LOG, genes.SQRT, genes.power_gene(-1)])
def test_a_pole_or_a_domain_error_is_unsafe(gene):
    low, high = bound(gene, -1.0, 1.0, -1.0, 1.0)
    assert low > high
