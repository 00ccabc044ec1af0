import numpy as np
import pytest

from madgp.formulas.assembler import assemble
from madgp.formulas.nodes import Column, call
from madgp.numerics.compiled import on_cpu
from madgp.numerics.random import STREAM, open_stream
from madgp.search import genes
from madgp.search.genes import ADD, EXP, MUL, SUB, constant_gene, gene_of
from madgp.search.paper.configurations import PUBLISHED_OPERATORS
from madgp.search.paper.genome import NOOP, draw_gene, mutate_gene, run_stack, terms_of
from madgp.search.paper.programs import longest_program, write_program
from madgp.search.paper.state import NODE, RULES
from madgp.search.templates import templates
from madgp_golden import program
from madgp_golden.floats import to_values
from madgp_golden.program import CONSTANT, VARIABLE, kind_of, operand
from madgp_golden.sets import primitive_set

A, B, C = (operand(VARIABLE, j) for j in range(3))
SIN = gene_of("sin")


@pytest.fixture
def rules():
    array = np.zeros(1, RULES)
    array["templates"], rules = templates(), array[0]
    rules.variables, rules.targets, rules.function_count = 3, 1, len(PUBLISHED_OPERATORS)
    rules.functions[:9] = sorted(map(gene_of, PUBLISHED_OPERATORS))
    return rules


@pytest.fixture
def stream():
    stream = np.zeros(1, STREAM)[0]
    open_stream(stream, 1, 2, 3)
    return stream


def test_genes_are_drawn_with_the_published_chances(rules, stream):
    drawn = np.array([draw_gene(stream, rules) for _ in range(20_000)])
    shares = [np.mean(kind_of(drawn) == kind) for kind in (genes.OPERATOR, VARIABLE, CONSTANT, -1)]
    assert shares == pytest.approx([0.50, 0.39, 0.10, 0.01], rel=0.02, abs=0.004)
    constants = [genes.constant_of(gene) for gene in drawn[kind_of(drawn) == CONSTANT]]
    assert -999 <= min(constants) < -990 and 990 < max(constants) <= 999
    assert len(set(drawn[kind_of(drawn) == genes.OPERATOR])) == 9


def test_genes_mutate_with_the_published_chances(rules, stream):
    original = constant_gene(5000.0)
    mutants = np.array([mutate_gene(original, stream, rules) for _ in range(20_000)])
    assert np.mean(mutants == original) == pytest.approx(0.89, abs=0.006)
    assert np.mean(mutants == NOOP) == pytest.approx(0.01 + 0.1 * 0.01, abs=0.002)


def test_the_stack_skips_starved_functions_and_has_its_top_on_the_left():
    two, three = constant_gene(2.0), constant_gene(3.0)
    genome = [SIN, A, ADD, NOOP, B, SUB, two, C, two, three, SUB, MUL, EXP]
    assert terms_of(np.array(genome)) == [
        call("sub", Column(1), Column(0)),
        call("exp", call("mul", 1.0, Column(2))),
    ]


@pytest.mark.parametrize("weighted", [False, True])
def test_a_genomes_program_computes_its_terms(rules, stream, weighted):
    rules.weighted = weighted
    table = to_values(np.random.default_rng(0).normal(size=(5, 9)))
    genomes = [[draw_gene(stream, rules) for _ in range(60)] for _ in range(15)]
    deeper_than_the_registers = [A, SIN] * 40 + [SUB] * 39
    for genome in map(np.array, [*genomes, deeper_than_the_registers, [A] * 9, [NOOP]]):
        nodes = np.zeros(len(genome), NODE)
        code = np.zeros((longest_program(len(genome), rules), program.FIELDS), np.int64)
        length, count = write_program(code, nodes, on_cpu(run_stack)(genome, nodes), rules)
        assert code[:, program.DEST].max() < 8
        base = Column(3) if weighted else 1.0
        terms = [call("mul", term, base) for term in terms_of(genome)]
        found, wanted = (
            program.run(primitive_set("mad10"), lines, table)
            for lines in (code[:length], assemble([base, *terms, Column(4)]))
        )
        assert count == len(terms)
        assert found.tobytes() == wanted.tobytes()
