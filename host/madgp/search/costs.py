"""What a formula costs: the nats that it takes to describe to someone who knows science.

A formula is worth its cost if it raises the rows' log-likelihood by more. The search prices genes
from these figures and the table of operators, and finishing prices whole formulas.
"""

from madgp.numerics import portable

COLUMN = 1.25
NUMBER = 1.5  # one that was fitted
PLAIN_NUMBER = 0.75  # 1 or −1, where it is written
POWER = 1.25
TERM = 2.0  # for the coefficient and the sum
UNSEEN_CYCLE = 8.0  # for a wave of less than a turn over the rows, which can pass for any bend
POLE = 4.0  # for a formula that intervals cannot show to be finite between the rows
NESTED_POLYNOMIAL = 1.5  # for x·(x + c), which people write as x² + c·x
NO_DEPENDENCE = 5.0  # for a constant: people bring tables whose target depends on something


def column_cost(columns: int) -> float:
    """For each use of a column. The more there are, the likelier one fits by chance."""
    return COLUMN + 0.5 * portable.log(max(columns / 4, 1.0))


def choice_cost(columns: int) -> float:
    """For each different column of a finished formula."""
    return 0.5 * portable.log(max(columns, 1.0))
