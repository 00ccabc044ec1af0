"""How fast formulas are evaluated, in operators × rows a second."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from madgp.backends.base import Backend
from madgp.formulas import nodes
from madgp.formulas.assembler import assemble
from madgp.formulas.nodes import Column, Function, Node
from madgp.formulas.operators import OPERATORS
from madgp.numerics.arrays import Array
from madgp.studies.benchmarks.runs import Run
from madgp_golden.floats import to_values
from madgp_golden.operators import Op

COLUMNS = 10
DISTINCT_ROWS = 512  # formulas are checked on these, and the table repeats them
OPERATORS_IN_A_FORMULA = 24  # about 35 nodes
MIX = (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.AQ, Op.SIN, Op.COS, Op.EXP, Op.LOG, Op.SQRT, Op.TANH)

Evaluator = Callable[[], NDArray[np.float32]]
"""Returns every formula's value on every row."""


@dataclass(frozen=True)
class Workload:
    """Random formulas, in which each operator of `MIX` is equally frequent.

    No part of a formula leaves its domain or grows large, so that evaluators with other rules for
    special values compute the same numbers, and none meets a slow path for NaNs or huge angles.
    """

    formulas: list[Node]
    table: NDArray[np.float32]  # columns × rows

    @classmethod
    def random(cls, formulas: int, rows: int, seed: int = 0) -> Self:
        rng = np.random.default_rng(seed)
        distinct = to_values(rng.uniform(0.5, 2, (COLUMNS, DISTINCT_ROWS)))
        table = distinct.take(rng.integers(DISTINCT_ROWS, size=rows), axis=1)
        ops = np.resize(MIX, (formulas, OPERATORS_IN_A_FORMULA))
        X = distinct.T.astype(np.float64)
        return cls([_tame_formula([Op(op) for op in own], X, rng) for own in ops], table)

    @property
    def operations(self) -> int:
        return len(self.formulas) * OPERATORS_IN_A_FORMULA * int(self.table.shape[1])

    def evaluator(self, backend: Backend) -> Evaluator:
        program = assemble(self.formulas)
        backend.load(self.table)
        return lambda: backend.values(program)


def _tame_formula(ops: list[Op], X: Array, rng: np.random.Generator) -> Node:
    """A tree of exactly these operators, joined at random from the leaves upwards."""
    while True:
        left = [ops[i] for i in rng.permutation(len(ops))]
        leaves = 1 + sum(op.arity - 1 for op in ops)
        columns = rng.permutation(COLUMNS).tolist()
        trees: list[Node] = [Column(columns[i % COLUMNS]) for i in range(leaves)]
        trees[0] = float(to_values(rng.uniform(0.5, 2)))
        values = {tree: nodes.values([tree], X)[:, 0] for tree in trees}
        for _ in range(10 * len(ops)):
            op = left[0]
            args = tuple(trees[i] for i in rng.permutation(len(trees))[: op.arity])
            inputs = [values[arg] for arg in args]
            with np.errstate(all="ignore"):
                result = OPERATORS[op.label].function(*inputs)
            in_domain = op not in (Op.DIV, Op.LOG, Op.SQRT) or inputs[-1].min() > 0.05
            if in_domain and np.abs(result).max() < 30 and np.ptp(result) > 0.01:
                for arg in args:
                    trees.remove(arg)
                trees.append(Function(left.pop(0).label, args))
                values[trees[-1]] = result
                if not left:
                    return trees[0]
            else:
                left.append(left.pop(0))


def compare(
    workload: Workload, evaluators: Mapping[str, Evaluator], rounds: int, peer: str
) -> list[Run]:
    """Each one's quickest call, and its distance from float64 as proof of the same work.

    They take turns, and the clock counts CPU time: by the wall clock, other load on the machine
    would interrupt the slower one's calls more often.
    """
    best = dict.fromkeys(evaluators, np.inf)
    for _ in range(rounds):
        for name, evaluate in evaluators.items():
            start = time.process_time()
            evaluate()
            best[name] = min(best[name], time.process_time() - start)
    X = workload.table[:, -DISTINCT_ROWS:].T.astype(np.float64)
    truth = nodes.values(workload.formulas, X).T
    return [
        {
            "rows": workload.table.shape[1],
            "evaluator": name,
            "operators × rows a second": workload.operations / best[name],
        }
        | ({f"times {peer}": best[peer] / best[name]} if peer in best else {})
        | {"largest error": np.abs(evaluate()[:, -DISTINCT_ROWS:] - truth).max()}
        for name, evaluate in evaluators.items()
    ]
