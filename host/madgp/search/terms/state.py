"""The search's whole state, as arrays of records that any engine can hold."""

from typing import NamedTuple

from madgp.backends.engine import DeviceArray
from madgp.data.rows import MAX_TARGETS
from madgp.numerics.compiled import FLOAT, INT, Record, record, shared
from madgp.numerics.random import STREAM
from madgp.search.base import LOG, UNFIT
from madgp.search.genes import MOST_DEFINED
from madgp.search.knowledge import MOST_DEMANDS
from madgp.search.templates import LONGEST_DEFINED, SCRATCH_REGISTERS, TEMPLATES
from madgp.search.terms.heuristics import Heuristics
from madgp.search.terms.links import LINKS, TRANSFORMS
from madgp_golden.moments import GROUPS
from madgp_golden.program import REGISTERS

ISLAND_SIZE = 4
TERM_GENES = 41
TERM_OPERATORS = REGISTERS - SCRATCH_REGISTERS - 1  # each has a register of its own
MAX_TERMS = 32
NEW_TERMS = 10  # in a pool
POOL_SIZE = MAX_TERMS + NEW_TERMS
HINTS, GUESSED_TERMS = 6, 32
TUNED = 20  # constants that one step can tune
TERM_COLUMNS = max(POOL_SIZE, MAX_TERMS + TUNED)  # of one job, whether it breeds or tunes
MAX_COLUMNS = 1 + MAX_TARGETS + TERM_COLUMNS
MAX_INSTRUCTIONS = 1024
DRAFT_GENES = 4 * TERM_GENES + 8
MAX_DRAWS = 256
SIZE_BINS = 40  # sizes for which the archive keeps the best model of each link
BINS = LINKS * SIZE_BINS


def _terms(count: int) -> dict[str, object]:
    return {
        "count": INT,
        "lengths": (INT, count),
        "shapes": (INT, count),  # a hash of each term that ignores its constants' values
        "sizes": (INT, count),
        "costs": (FLOAT, count),  # what parsimony charges for each, in nats
        "widths": (FLOAT, count),  # of the interval over the box
        "penalties": (FLOAT, count),  # what it charges on top, such as for rapid bends
        "poles": (INT, count),  # 1 if intervals cannot show it to be finite over the box
        "short_waves": (INT, count),  # fitted ones of less than a turn
        "coefficients": (FLOAT, count),  # for the first target
        "genes": (INT, (count, TERM_GENES)),
    }


INDIVIDUAL = record(
    alive=INT,
    link=INT,
    born=INT,  # the generation in which its line began
    shape=INT,
    nodes=INT,
    exact=INT,  # whether it fits to rounding error
    cost=FLOAT,
    error=FLOAT,  # held out, as a share of the targets' variance
    log_error=FLOAT,  # with its link's offset
    intercept=FLOAT,
    group_errors=(FLOAT, GROUPS),
    **_terms(MAX_TERMS),
)

# A term being edited, with the room that editing needs.
EDITOR = record(
    stream=STREAM,
    length=INT,
    is_plain=INT,
    transform=INT,  # of the link that it is for
    takes_poles=INT,  # whether a term may be unsafe over the box
    fault=INT,  # the place at which the subtree last bounded is unsafe
    short_waves=INT,
    folds=INT,  # how many roots in it may take a negative number
    roughness=FLOAT,  # how many times over the subtree last bounded bends within the box
    genes=(INT, DRAFT_GENES),
    saved=(INT, DRAFT_GENES),
    spare=(INT, DRAFT_GENES),
    starts=(INT, DRAFT_GENES),
    ends=(INT, DRAFT_GENES),
    powers=(INT, DRAFT_GENES),
    keys=(INT, DRAFT_GENES),
    pending=(INT, DRAFT_GENES),
    lows=(FLOAT, DRAFT_GENES),
    highs=(FLOAT, DRAFT_GENES),
)

# The terms of one job. The first `inherited` start in the model.
POOL = record(
    inherited=INT,
    is_loosened=INT,
    site=INT,  # where in the last of those the others are to be grafted, or −1
    site_factor=FLOAT,  # the derivative there is its column times this
    columns=(INT, POOL_SIZE),
    **_terms(POOL_SIZE),
)

# The constants being tuned, and the Gauss-Newton equations at the best values so far.
TUNING = record(
    count=INT,
    rounds=INT,
    has_step=INT,
    damping=FLOAT,
    residual=FLOAT,
    terms=(INT, TUNED),
    places=(INT, TUNED),
    columns=(INT, TUNED),
    factors=(FLOAT, TUNED),  # a derivative is its column times this
    units=(FLOAT, TUNED),
    equations=(FLOAT, (TUNED, TUNED + 1)),
    work=(FLOAT, (TUNED, TUNED + 1)),
    floors=(FLOAT, TUNED),
    steps=(FLOAT, TUNED),
)

REGRESSION = record(
    columns=INT,
    most_terms=INT,
    residual=FLOAT,
    floor=FLOAT,
    target_weights=(FLOAT, MAX_TARGETS),
    active=(INT, POOL_SIZE),
    prices=(FLOAT, POOL_SIZE),
    charges=(FLOAT, POOL_SIZE),
    order=(INT, MAX_COLUMNS),
    pivot=(FLOAT, MAX_COLUMNS),
    matrix=(FLOAT, (MAX_COLUMNS, MAX_COLUMNS)),
    folds=(FLOAT, (MAX_TERMS + 1, (MAX_TERMS + MAX_TARGETS + 1) * GROUPS)),
    solution=(FLOAT, (MAX_TERMS + 1) * GROUPS),
)

# A slot makes one child at a time: it breeds in one generation, and may tune in the next few.
BREEDING, GRAFTED, TUNING_CHILD, FINISHED = range(4)
SLOT = record(phase=INT, parent_shape=INT, parent_fitness=FLOAT, child=INDIVIDUAL, tuning=TUNING)

# What a job needs only until it is concluded.
WORKSPACE = record(editor=EDITOR, pool=POOL, regression=REGRESSION, trial=INDIVIDUAL)

ISLAND = record(
    first=INT,  # its members, and its slots, are first to last − 1
    last=INT,
    link=INT,
    plain_terms=INT,  # if not 0, it breeds only so many terms, and only plain ones
    improved=INT,  # the last generation in which it gained
    surcharge=FLOAT,  # what it adds to the rules' parsimony
    parsimony=FLOAT,
    best=FLOAT,
    worst=FLOAT,
    stream=STREAM,
)

# The user's own functions: each one's genes, and how many operators it counts as in a program.
DEFINITIONS = record(
    lengths=(INT, 2 * MOST_DEFINED),
    weights=(INT, 2 * MOST_DEFINED),
    genes=(INT, (2 * MOST_DEFINED, 2 * LONGEST_DEFINED + 1)),
)

# What the user demands of a model: to use one of the variables from first to last, or to rise or
# fall with the first.
DEMANDS = record(
    count=INT,
    firsts=(INT, MOST_DEMANDS),
    lasts=(INT, MOST_DEMANDS),
    directions=(INT, MOST_DEMANDS),  # 0 for mere use
    link_directions=(FLOAT, LINKS),  # whether the target rises or falls with a link's model
)

TOURNAMENT, LEXICASE, AGE_FITNESS = range(3)
RULES = record(
    seed=INT,
    operators=INT,  # a bit for each one allowed
    function_count=INT,
    functions=(INT, MAX_DRAWS),  # each as often as it should be drawn
    selection=INT,
    tunes=INT,
    targets=INT,
    weighted=INT,
    losses=INT,
    max_size=INT,
    transform_count=INT,
    transforms=(INT, TRANSFORMS),
    columns=(INT, LINKS),  # where each link's weight stands in the table, before its targets
    amplitude_units=(FLOAT, LINKS),  # one over the span of each link's target
    origins=(FLOAT, LINKS),  # what centring took from each link's target
    constant_errors=(FLOAT, LINKS),
    link_biases=(FLOAT, LINKS),  # the share by which a constant's true error exceeds that
    error_offsets=(FLOAT, LINKS),  # with these, log errors under two losses can be compared
    rows=INT,
    evidence=INT,  # the rows, and what their replicates add
    parsimony=FLOAT,  # the rise in log error that one nat must save
    column_cost=FLOAT,
    templates=TEMPLATES,
    definitions=DEFINITIONS,
    demands=DEMANDS,
    hints=record(**_terms(HINTS + GUESSED_TERMS)),  # from the champion's residuals and the user
    heuristics=record(**dict.fromkeys(Heuristics._fields, FLOAT)),
)

STATUS = record(
    generation=INT,
    operations=INT,
    champion=INT,  # the best individual's place
    shape=INT,  # the champion's, as are nodes, exact and error
    improved=INT,  # the last generation in which that shape changed
    rows=INT,  # in this epoch's sample
    nodes=INT,
    exact=INT,
    has_structure=INT,  # whether the champion's residuals are more than noise
    redundancy=FLOAT,  # see evidence.py
    error=FLOAT,
    link_fitness=(FLOAT, LINKS),
    **LOG,
)


class World(NamedTuple):
    rules: DeviceArray  # one RULES
    box: DeviceArray  # float64: the lows and highs of the variables
    probes: DeviceArray  # float64: a few rows, from which new constants take their scale
    library: DeviceArray  # int64: small formulas, cheapest first, each a length and then genes
    workspaces: DeviceArray  # one for each place of the batch
    status: DeviceArray  # one STATUS
    islands: DeviceArray
    slots: DeviceArray
    individuals: DeviceArray  # a member for each slot, then the archive's BINS
    claims: DeviceArray  # int64: for each bin, this generation's best bid; then its operations


@shared
def island_of(world: World, job: int) -> Record:
    return world.islands[((job + 1) * len(world.islands) - 1) // len(world.slots)]


@shared
def fitness(individual: Record, parsimony: float) -> float:
    """Lower is better."""
    return float(individual.log_error + parsimony * individual.cost if individual.alive else UNFIT)


@shared
def append_term(to: Record, source: Record, term: int) -> None:
    """Copy a term between individuals and pools."""
    place = to.count
    to.count += 1
    to.lengths[place] = source.lengths[term]
    to.shapes[place] = source.shapes[term]
    to.sizes[place] = source.sizes[term]
    to.costs[place] = source.costs[term]
    to.widths[place] = source.widths[term]
    to.penalties[place] = source.penalties[term]
    to.poles[place] = source.poles[term]
    to.short_waves[place] = source.short_waves[term]
    to.coefficients[place] = source.coefficients[term]
    for i in range(source.lengths[term]):
        to.genes[place, i] = source.genes[term, i]


@shared
def copy_individual(to: Record, source: Record) -> None:
    to.alive, to.link, to.born, to.shape = source.alive, source.link, source.born, source.shape
    to.nodes, to.exact, to.cost = source.nodes, source.exact, source.cost
    to.error, to.log_error, to.intercept = source.error, source.log_error, source.intercept
    for group in range(GROUPS):
        to.group_errors[group] = source.group_errors[group]
    to.count = 0
    for term in range(source.count):
        append_term(to, source, term)
