"""The published search's state, as arrays that any engine can hold."""

from typing import NamedTuple

from madgp.backends.engine import DeviceArray
from madgp.data.rows import MAX_TARGETS
from madgp.formulas.operators import SEARCHABLE
from madgp.numerics.compiled import FLOAT, INT, record
from madgp.numerics.random import STREAM
from madgp.search.templates import TEMPLATES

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
    lines=INT,
)

STATUS = record(generation=INT, operations=INT, champion=INT, error=FLOAT, nodes=INT)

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
    vectors: DeviceArray  # float64, `learners.VECTORS` × columns
    orders: DeviceArray  # int64, at least an entry for each column and each group
    slopes: DeviceArray  # float64, targets × columns


class World(NamedTuple):
    rules: DeviceArray  # one RULES
    status: DeviceArray  # one STATUS
    parents: Population
    children: Population
    workspace: Workspace
