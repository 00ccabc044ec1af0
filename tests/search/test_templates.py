"""The programs that a search copies for each gene, against the gene's own function."""

import numpy as np
import pytest

from madgp.formulas.nodes import values
from madgp.formulas.operators import INDEX
from madgp.search import genes
from madgp.search.templates import LONGEST, VALUE, opcodes, row_of, templates, write_template
from madgp_golden import program
from madgp_golden.floats import to_values
from madgp_golden.program import CENTRED, EMIT, FIELDS, OP, VARIABLE, operand
from madgp_golden.sets import primitive_set

OPERANDS = tuple(operand(VARIABLE, j) for j in range(4))
GENES = [*map(genes.gene_of, INDEX), *map(genes.power_gene, (-8, -3, -1, 2, 3, 8))]
SO_FAR = 1.5  # the derivative that a template continues


def run(gene, which, table):
    known, code = templates()[None][0], np.zeros((LONGEST, FIELDS), np.int64)
    length = write_template(code, 0, known, gene, which, 0, OPERANDS)
    if genes.spelling(gene) in INDEX:
        assert set(code[:length, OP].tolist()) <= opcodes([genes.spelling(gene)])
    code[length - 1, EMIT] = CENTRED
    found = (
        program.run(primitive_set("mad16"), code[:length], to_values(table)) if length else table
    )
    return found[-1].astype(np.float64) * known.factors[row_of(gene), which]


@pytest.mark.parametrize("gene", GENES, ids=genes.spelling)
def test_a_genes_value_and_slopes(gene):
    def truth(rows):
        return values([genes.decode([*OPERANDS[: genes.arity(gene)], gene])], rows)[:, 0]

    rows = to_values(np.random.default_rng(0).uniform(-3, 3, (300, 2))).astype(np.float64)
    rows = rows[np.isfinite(truth(rows))]
    table = np.vstack([rows.T, truth(rows), np.full(len(rows), SO_FAR)])
    assert len(rows) > 100
    np.testing.assert_allclose(run(gene, VALUE, table), truth(rows), rtol=1e-5, atol=1e-6)
    for side in range(genes.arity(gene)):
        step = 1e-7 * np.eye(2)[side]
        slope = (truth(rows + step) - truth(rows - step)) / 2e-7
        np.testing.assert_allclose(run(gene, 1 + side, table), SO_FAR * slope, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "gene", [*GENES, OPERANDS[3], genes.constant_gene(0.1)], ids=genes.spelling
)
def test_a_genes_name_reads_back(gene):
    assert genes.spelt(genes.spelling(gene)) == gene
