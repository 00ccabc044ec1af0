"""How often each kind of variation happens. One setting serves every problem."""

from itertools import accumulate

# A child's pool.
NEW_TERMS = 10
RESCALE_ALL = 0.03  # all terms times one factor
FOCUS = 0.65  # every new term comes from the same old one
LOOSEN = 0.35  # of focused pools: more constants in that term, straight to tuning
WITHHOLD = 0.5  # of focused pools: the old term may not stay
RUIN = 0.55  # of those: nor may most terms that share a variable with it
RUINED_SHARE = 0.9
CROSSOVER = 0.55  # of other pools: the mate's terms are in it
MIGRATION = 0.5  # the mate comes from the archive or another island
PLAIN_VARIABLES, FIRST_PLAIN_VARIABLES = 0.05, 0.7

# A new term.
PLAIN = 0.4
FRESH = 0.25  # of unfocused terms
RESUM = 0.15
MERGE = 0.1
MUTATE_AGAIN = 0.3
AT_ROOT = 0.35

# The edit of a subtree, as the upper end of each one's share of [0, EDITS).
MULTIPLY, SUM, WRAP, SHIFT, SCALE, REPLACE, CHANGE_OPERATOR, EDITS = accumulate(
    (30, 16, 11, 12, 4, 10, 8, 12)
)

# A new factor.
KNOWN_VARIABLE = 0.65
PART_OF_PARENT = 0.3
ANOTHER_VARIABLE = 0.25
SHIFTED_VARIABLES = 0.45
WRAPPED_FACTOR = 0.28
SHIFTED_FACTOR = 0.2

# The places of a loosened term.
MOST_LOOSENED = 0.8
LOOSENED_BY_VARIABLE = 0.2
