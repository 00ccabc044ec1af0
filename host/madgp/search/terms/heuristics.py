"""The settings of the default search. One record serves every problem.

A figure says what switching the mechanism off did, by the method in docs/search.md: to the
generations that a law takes, or to the test error on tables without one. Two runs differ by about
10% and 2%. The others have no effect of their own to show, since other moves stand in for them.
"""

from typing import NamedTuple

from madgp.search.problem import SAMPLE_ROWS


class Heuristics(NamedTuple):
    # The kind of a child, as chances.
    graft: float = 0.25  # a term is screened for a place inside another; formulas 11% longer
    focus: float = 0.65  # every new term comes from the same old one
    loosen: float = 0.35  # that one gets more constants to tune; formulas 15% longer
    withhold: float = 0.5  # that one may not stay, so that the child must try another way
    ruin: float = 0.55  # nor may those that share a column with it; error +4%
    crossover: float = 0.55  # without a focus, a mate's terms are tried; formulas 16% longer
    migration: float = 0.5  # the mate is from the archive or another island; error +9%
    from_logarithm: float = 0.15  # the only way to a product whose sign no column gives
    screen: float = 0.25  # the new terms are a run of the library, once there is one
    poles: float = 0.2  # new terms may be unsafe over the box; 0.5 was no better

    # A new term, as chances.
    plain: float = 0.4  # its constants are such as 1 and 2; 0.55 was no better
    fresh: float = 0.25  # it owes nothing to an old one
    at_root: float = 0.35  # the edit is of the whole term
    edit_constant: float = 0.7  # the only way to move a threshold, which has no slope
    # The weights of the edits, which follow how often each shape occurs in formulas.
    multiply: float = 30
    sum: float = 16
    wrap: float = 11
    replace: float = 10
    change_operator: float = 8
    hoist: float = 12

    # A new factor, as chances.
    hint: float = 0.04  # a cycle, jump or peak of the residuals; without it, cycles are luck
    part_of_parent: float = 0.3  # error +3%
    known_variable: float = 0.65  # for tables in which most columns are irrelevant
    another_variable: float = 0.25
    wrapped_factor: float = 0.28
    sharp: float = 0.25  # a function bends far more often than once over the rows
    loosened_by_variable: float = 0.2  # error +4%

    # What a term is charged besides its description.
    pole_price: float = 0.15  # in log error; error +8%
    roughness_cost: float = 2.0  # nats for each factor of e in its bends: more could fit by chance
    amplitude_cost: float = 1.0  # for ranging far beyond the target; error +5%

    # Tuning. A child is tuned if it trails its island's worst by less than so many nats, and for
    # as long as a step promises `worthwhile` nats and `optimism` such steps would let it survive.
    tunable: float = 10.0
    worthwhile: float = 0.7
    optimism: float = 4.0
    tuning_rounds: float = 10

    # Islands.
    patience: float = 25  # generations without a gain before a restart; laws take 37% longer
    any_link: float = 0.7  # the chance that it then draws its link
    likelier_loss: float = 0.75
    # Under this error, long imitations crowd out a short law. So some islands pay more for size,
    # and some breed only a few plain terms.
    crowded_error: float = 0.02
    surcharge: float = 0.01
    plain_islands: float = 0.25

    # The budget at an effort of 1, which keeps the median search of a law under two seconds.
    population: float = 64
    library: float = 2048  # formulas
    first_rows: float = 256  # 128 was no better
    most_rows: float = SAMPLE_ROWS  # for all targets: 32 gained nothing from over 512 each
    generations: float = 850
    class_generations: float = 300  # 850 were no more accurate
    settled: float = 450  # generations with one champion, after which a run stops
    lawful_error: float = 3e-3  # under it a law may be within reach, which needs fewer rows
    lawful_rows: float = 1024
    lawful_generations: float = 1400
    close_error: float = 0.05  # under it, residuals that are not noise earn more generations
    structured_generations: float = 4000  # twice as many found one more law in 60


HEURISTICS = Heuristics()
