"""Allocates the room in which jobs are bred and fitted."""

import numpy as np

from madgp.backends.engine import Engine
from madgp.numerics.compiled import Record
from madgp.search.paper.configurations import GRADIENT_DESCENT
from madgp.search.paper.learners import VECTORS
from madgp.search.paper.state import JOB, NODE, Workspace
from madgp_golden.moments import GROUPS, pair_index


def _layers(rules: Record) -> int:
    return 1 + GROUPS if rules.method == GRADIENT_DESCENT else 1


def job_bytes(rules: Record, genes: int) -> int:
    """About what one job takes, with its part of a batch. Every gene may be a term."""
    columns = int(1 + genes + rules.targets)
    return 8 * (GROUPS * pair_index(columns, 0) + (_layers(rules) * columns + 64) * columns)


def make_workspace(engine: Engine, rules: Record, jobs: int, genes: int) -> Workspace:
    columns = int(1 + genes + rules.targets)
    return Workspace(
        engine.zeros((jobs,), JOB),
        engine.zeros((jobs, genes), NODE),
        engine.zeros((jobs, _layers(rules), columns, columns), np.float64),
        engine.zeros((jobs, VECTORS, columns), np.float64),
        engine.zeros((jobs, max(columns, GROUPS)), np.int64),
        engine.zeros((jobs, int(rules.targets), columns), np.float64),
    )
