"""Gives a formula no more digits than the rows can testify to, and a person's order."""

import math
from functools import partial
from itertools import compress

import numpy as np

from madgp.formulas.algebra import add, simplify
from madgp.formulas.nodes import Node, Sum, map_numbers, negated, numbers_of, rewrite, values
from madgp.formulas.simple_numbers import SIMPLE_NUMBERS, is_simple
from madgp.numerics.arrays import Array

FEWEST_DIGITS = 4
DIGIT_COST = 2.0  # in χ²
EXACT_DIGITS = 8  # with more, the rows have no noise to speak of
FLOAT64_NOISE = 1e-14
DUST = 1e-9  # a term's share of the largest
_SIMPLE = {float(f"{value:.{EXACT_DIGITS}g}"): value for value in SIMPLE_NUMBERS}


def rounded(number: float, digits: int) -> float:
    short = number if is_simple(number) else float(f"{number:.{digits}g}")
    if digits == EXACT_DIGITS:
        short = math.copysign(_SIMPLE.get(abs(short), short), short)
    return short if math.isfinite(short) else number


def _positive_first(node: Node) -> Node:
    if not isinstance(node, Sum):
        return node
    first = next((k for k, part in enumerate(node.parts) if negated(part) is None), 0)
    return Sum((node.parts[first], *node.parts[:first], *node.parts[first + 1 :]))


def without_dust(formula: Node, X: Array, y: Array) -> Node:
    """Terms that are all dust may cancel each other's error, so they go together or not at all."""
    parts = formula.parts if isinstance(formula, Sum) else (formula,)
    sizes = np.abs(values(parts, X)).max(axis=0)
    is_dust = sizes < DUST * np.nan_to_num(sizes, posinf=0.0).max()
    if not is_dust.any():
        return formula
    swept = add(*compress(parts, ~is_dust))
    trials = [map_numbers(swept, partial(rounded, digits=n)) for n in (EXACT_DIGITS, 11, 17)]
    with np.errstate(all="ignore"):
        misses = np.abs(values([*trials, formula], X) - y[:, None])
    is_as_good = misses[:, :-1] <= misses[:, -1:] + FLOAT64_NOISE * np.abs(y)[:, None]
    return next(compress(trials, map(np.all, is_as_good.T)), formula)


def shortened(formula: Node, X: Array, noise: Array, rows: int) -> Node:
    """`noise` is each of X's rows' own, and the table has `rows` like them."""
    wanted = values([formula], X)[:, 0]

    def chi_square(other: Node) -> float:
        with np.errstate(all="ignore"):
            moves = values([other], X)[:, 0] - wanted
            moves = np.where((moves == 0) | ~np.isfinite(wanted), 0.0, moves / noise)
            return float(np.nan_to_num(rows * np.square(moves).mean(), nan=1e300, posinf=1e300))

    tried: list[tuple[float, int, Node]] = [(DIGIT_COST * 17, 17, formula)]
    digits = FEWEST_DIGITS
    while DIGIT_COST * digits < min(tried)[0]:
        short = map_numbers(formula, partial(rounded, digits=digits))
        misfit = chi_square(short)
        tried.append((misfit + DIGIT_COST * digits, digits, short))
        digits += min(max(int(math.log10(misfit + 1) / 2) - 1, 1), 4)  # each gains about 100
    score, digits, formula = min(tried)
    # One constant's many digits must not leave dust on the others, nor terms that are all dust.
    for number in numbers_of(formula) if digits > EXACT_DIGITS else ():
        for short in dict.fromkeys([0.0, rounded(number, EXACT_DIGITS)]):
            is_lone = short or (isinstance(formula, Sum) and not is_simple(number))
            trial = map_numbers(formula, lambda each: short if each == number else each)  # noqa: B023
            if short != number and is_lone and chi_square(trial) < score:
                formula = trial
                break
    return rewrite(add(simplify(formula)), _positive_first)
