"""Enumerates the small formulas of the columns, cheapest first, and one of any that are equal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from madgp.formulas.operators import SEARCHABLE, Operator, values_of
from madgp.numerics.arrays import Array
from madgp.numerics.compiled import on_cpu
from madgp.search import costs
from madgp.search.genes import ONE, Genes, gene_of, power_gene
from madgp_golden.program import VARIABLE, operand

LONGEST = 11  # genes
MOST_VARIABLES = 8
ROWS = 16  # on which two formulas must agree to count as one
_STEP = 0.25  # nats, to which costs are rounded

Entry = tuple[tuple[int, ...], Array]
"""A formula's genes and values."""


def _steps(cost: float) -> int:
    return round(cost / _STEP)


def _applied(operator: Operator, operands: list[tuple[Entry, Entry]]) -> Iterator[Entry]:
    """All at once, in arithmetic that is the same on every host."""
    a, b = (np.concatenate([pair[side][1] for pair in operands]) for side in range(2))
    on_cpu(values_of)(SEARCHABLE.index(operator), a, b, results := np.empty_like(a))
    gene = (gene_of(operator.name),)
    for ((left, _), (right, _)), values in zip(
        operands, results.reshape(len(operands), -1), strict=True
    ):
        yield left + (right if operator.arity == 2 else ()) + gene, values


def _of_cost(
    cost: int, known: dict[int, list[Entry]], operators: list[Operator]
) -> Iterator[Entry]:
    for genes, values in known[cost - _steps(costs.POWER)]:
        yield (*genes, power_gene(2)), values * values
        yield (*genes, power_gene(-1)), 1 / values
    for operator in operators:
        rest = cost - _steps(operator.cost)
        if operator.arity == 1:
            operands = [(entry, entry) for entry in known[rest]]
        else:
            operands = [pair for k in range(rest) for pair in product(known[k], known[rest - k])]
        yield from _applied(operator, operands) if operands else ()


def enumerate_terms(
    X: Array, variables: Sequence[int], allowed: frozenset[str], most: int
) -> Genes:
    """At most so many rows, each a length and then genes."""
    smooth = [each for each in SEARCHABLE if each.name in allowed and each.degree is None]
    operators = [each for each in smooth if each.arity == 1 or not each.draws]
    X, known, terms = (
        X[:ROWS],
        defaultdict[int, list[Entry]](list),
        np.zeros((most, 1 + LONGEST), np.int64),
    )
    known[_steps(costs.PLAIN_NUMBER)].append(((ONE,), np.ones(len(X))))
    leaves = [((operand(VARIABLE, j),), X[:, j]) for j in variables]
    seen: set[bytes] = set()
    found = 0
    with np.errstate(all="ignore"):
        for cost in range(_steps(costs.COLUMN), _steps(LONGEST * costs.COLUMN)):
            new = leaves if cost == _steps(costs.COLUMN) else list(_of_cost(cost, known, operators))
            if not new:
                continue
            values = np.array([entry[1] for entry in new])
            keys = (
                values / values[np.arange(len(new)), np.abs(values).argmax(axis=1), None]
            ).astype(np.float32)
            is_usable = np.isfinite(keys).all(axis=1) & (np.ptp(keys, axis=1) > 0)
            for k in np.flatnonzero(is_usable).tolist():
                genes, key = new[k][0], keys[k].tobytes()
                if len(genes) > LONGEST or key in seen:
                    continue
                seen.add(key)
                known[cost].append(new[k])
                terms[found, : 1 + len(genes)] = len(genes), *genes
                if (found := found + 1) == most:
                    return terms
    return terms[:found]
