"""The settings of the default search. One record serves every problem."""

from typing import NamedTuple


class Heuristics(NamedTuple):
    rescale_all: float = 0.03
    focus: float = 0.65
    loosen: float = 0.35
    withhold: float = 0.5
    ruin: float = 0.55
    crossover: float = 0.55
    migration: float = 0.5
    isolation: float = 20
    variables: float = 0.05
    graft: float = 0.25
    plain: float = 0.4
    fresh: float = 0.25
    resum: float = 0.15
    merge: float = 0.1
    mutate_again: float = 0.3
    at_root: float = 0.35
    multiply: float = 30
    sum: float = 16
    wrap: float = 11
    shift: float = 12
    scale: float = 4
    replace: float = 10
    change_operator: float = 8
    hoist: float = 12
    edit_constant: float = 0.7
    known_variable: float = 0.65
    part_of_parent: float = 0.3
    another_variable: float = 0.25
    shifted_variables: float = 0.45
    wrapped_factor: float = 0.28
    shifted_factor: float = 0.2
    soft_quotient: float = 0.2
    sharp: float = 0.25
    loosened_by_variable: float = 0.2
    poles: float = 0.5
    pole_price: float = 0.15
    roughness_cost: float = 2.0
    nearby_pole_cost: float = 4.0
    leverage_cost: float = 1.0
    amplitude_cost: float = 1.0
    tunable_lag: float = 0.3
    optimism: float = 4.0
    patience: float = 25
    leader_patience: float = 60
    any_link: float = 0.7
    likelier_loss: float = 0.75
    surcharge: float = 0.01
    generations: float = 850
    lawful_generations: float = 1400
    lawful_rows: float = 1024
    first_rows: float = 256
    plain_islands: float = 0.25
    implicit: float = 1
    structured_generations: float = 3000
    from_logarithm: float = 0.15
    offset_function: float = 0.2
    hint: float = 0.04
    settled: float = 450


HEURISTICS = Heuristics()
