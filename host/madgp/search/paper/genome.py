"""Genomes: how genes are drawn and mutated, and how they run on the stack."""

import numpy as np

from madgp.backends.engine import DeviceArray
from madgp.formulas.nodes import Node, call
from madgp.formulas.operators import SEARCHABLE
from madgp.numerics.compiled import Record, on_cpu, shared
from madgp.numerics.random import below, uniform
from madgp.search.genes import Genes, apply, arity, constant_gene, constant_of, decode
from madgp.search.paper.state import NODE
from madgp.search.templates import line_count
from madgp_golden.program import CONSTANT, VARIABLE, kind_of, operand, payload_of

NOOP = -1
FUNCTION_CHANCE, VARIABLE_CHANCE, CONSTANT_CHANCE = 0.50, 0.39, 0.10
LARGEST_CONSTANT = 999.0
REDRAW_CHANCE, DELETION_CHANCE = 0.1, 0.01


@shared
def draw_gene(stream: Record, rules: Record) -> int:
    kind = uniform(stream)
    if kind < FUNCTION_CHANCE:
        return int(rules.functions[below(stream, rules.function_count)])
    if kind < FUNCTION_CHANCE + VARIABLE_CHANCE:
        return operand(VARIABLE, below(stream, rules.variables))
    if kind < FUNCTION_CHANCE + VARIABLE_CHANCE + CONSTANT_CHANCE:
        return constant_gene(LARGEST_CONSTANT * (2.0 * uniform(stream) - 1.0))
    return NOOP


@shared
def mutate_gene(gene: int, stream: Record, rules: Record) -> int:
    fate = uniform(stream)
    if fate < REDRAW_CHANCE:
        return draw_gene(stream, rules)
    return NOOP if fate < REDRAW_CHANCE + DELETION_CHANCE else gene


@shared
def _join(node: Record, left: Record, right: Record) -> None:
    if kind_of(left.gene) == CONSTANT and kind_of(right.gene) == CONSTANT:
        node.gene = constant_gene(apply(node.gene, constant_of(left.gene), constant_of(right.gene)))
    elif node.left == node.right:
        node.lines, node.registers = left.lines + line_count(node.gene), max(left.registers, 1)
    else:
        node.lines = left.lines + right.lines + line_count(node.gene)
        fewer = min(left.registers, right.registers)
        node.registers = max(left.registers, right.registers, fewer + 1)


@shared
def run_stack(genes: Genes, nodes: DeviceArray) -> int:
    """Build the genes' trees, with constants folded, and return how many are left on the stack."""
    depth = count = 0
    for i in range(len(genes)):
        gene = genes[i]
        if gene == NOOP or arity(gene) > depth:
            continue
        node = nodes[count]
        node.gene, node.lines, node.registers = gene, 0, 0
        if arity(gene):
            node.left = nodes[depth - 1].stacked
            depth -= arity(gene)
            node.right = nodes[depth].stacked
            _join(node, nodes[node.left], nodes[node.right])
        nodes[depth].stacked = count
        depth += 1
        count += 1
    return depth


def terms_of(genes: Genes) -> list[Node]:
    """What is left on the stack, from the bottom, but for constants: the intercept covers those."""
    nodes = np.zeros(len(genes), NODE)
    depth = on_cpu(run_stack)(genes, nodes)

    def formula(node: Record) -> Node:
        if not node.lines:
            return decode([node.gene])
        op = SEARCHABLE[payload_of(node.gene)]
        return call(op.name, *(formula(nodes[arg]) for arg in (node.left, node.right)[: op.arity]))

    roots = nodes[nodes["stacked"][:depth]]
    return [formula(root) for root in roots if kind_of(root.gene) != CONSTANT]
