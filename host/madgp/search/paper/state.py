"""The published search's state, as arrays that any engine can hold."""

from typing import NamedTuple

import numpy as np

from madgp.backends.engine import DeviceArray, Engine
from madgp.data.rows import MAX_TARGETS
from madgp.formulas.operators import SEARCHABLE
from madgp.numerics.compiled import FLOAT, INT, Record, record
from madgp.numerics.random import STREAM
from madgp.search.base import LOG
from madgp.search.paper.configurations import GRADIENT_DESCENT
from madgp.search.templates import TEMPLATES
from madgp_golden.moments import GROUPS, pair_index

VECTORS = 3  # that a learner needs for each job

RULES = record(
    seed=INT,
    variables=INT,
    targets=INT,
    weighted=INT,
    rows=INT,
    entrants=INT,  # of a tournament
    function_count=INT,
    functions=(INT, len(SEARCHABLE)),
    method=INT,
    alpha=FLOAT,
    l1_ratio=FLOAT,
    shuffles=INT,
    spreads=(FLOAT, MAX_TARGETS),  # what each target was divided by
    templates=TEMPLATES,
)

# One gene that ran. Nodes are in the genes' order, so each comes after its arguments.
NODE = record(
    gene=INT,
    left=INT,
    right=INT,
    lines=INT,  # the instructions of its subtree
    registers=INT,  # how many those need
    first_line=INT,
    register=INT,  # which holds its result
    stacked=INT,  # not about this node: the node at this depth of the stack
)

SCORE = record(
    error=FLOAT,  # in training, as a share of the targets' variance
    nodes=INT,
)

LASTING = {"generation": INT, "operations": INT, "champion": INT, "error": FLOAT, "nodes": INT}
STATUS = record(**LASTING, **LOG)

# What a job needs besides arrays. Its columns are the intercept's, the terms and the targets.
JOB = record(stream=STREAM, columns=INT)


class Population(NamedTuple):
    genomes: DeviceArray  # int64, individuals × genes
    scores: DeviceArray


class Workspace(NamedTuple):
    """Each array has an entry for each job of a batch."""

    jobs: DeviceArray
    nodes: DeviceArray  # a NODE for each gene
    products: DeviceArray  # float64, layers × columns × columns: all rows, then perhaps each group
    vectors: DeviceArray  # float64, VECTORS × columns
    orders: DeviceArray  # int64, at least an entry for each column and each group
    slopes: DeviceArray  # float64, targets × columns


class World(NamedTuple):
    rules: DeviceArray  # one RULES
    status: DeviceArray  # one STATUS
    operations: DeviceArray  # one int64, for this generation
    parents: Population
    children: Population
    workspace: Workspace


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
