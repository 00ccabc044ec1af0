"""The twelve published configurations."""

from typing import NamedTuple

from madgp.errors import MadgpError

LEAST_SQUARES, COORDINATE_DESCENT, GRADIENT_DESCENT = range(3)
PUBLISHED_OPERATORS = frozenset({"add", "sub", "mul", "aq", "sin", "cos", "log", "exp", "abs"})


class Learner(NamedTuple):
    """The penalty is alpha·(l1_ratio·|w|₁ + (1 − l1_ratio)·|w|²/2), as in scikit-learn."""

    method: int = LEAST_SQUARES
    alpha: float = 0.0
    l1_ratio: float = 0.0
    shuffles: bool = False


SGD = Learner(GRADIENT_DESCENT, 1e-4, 0.0, shuffles=True)
LASSO = Learner(COORDINATE_DESCENT, 1.0, 1.0)
ELASTIC_NET = Learner(COORDINATE_DESCENT, 1.0, 0.5, shuffles=True)


class Configuration(NamedTuple):
    generations: int = 30
    population: int = 256
    genes: int = 128
    tournament_share: float = 0.15
    learner: Learner = Learner()
    standardises: bool = False  # divides terms by their deviations, which only rounding can feel


# Each number's candidates. Where there are several, cross-validation picks one.
_CANDIDATES = {
    1: (
        Configuration(30, 128, 128, 0.25),
        Configuration(30, 128, 128, 0.15),
        Configuration(30, 256, 128, 0.1),
        Configuration(30, 256, 256, 0.1),
        Configuration(50, 128, 128, 0.25),
        Configuration(50, 128, 128, 0.15),
    ),
    2: (Configuration(),),
    3: (Configuration(standardises=True),),
    4: (Configuration(genes=256),),
    5: (Configuration(genes=512),),
    6: (Configuration(population=512, genes=256),),
    7: (Configuration(),),  # R² ranks individuals as RMSE does
    8: (Configuration(learner=SGD),),
    9: (Configuration(learner=LASSO),),
    10: (Configuration(population=512, genes=256, learner=LASSO),),
    11: (Configuration(learner=ELASTIC_NET),),
    12: (Configuration(population=512, genes=256, learner=ELASTIC_NET),),
}
DEFAULT_CONFIGURATION = 2


def candidates(number: int) -> tuple[Configuration, ...]:
    if isinstance(number, bool) or number not in list(_CANDIDATES):
        raise MadgpError(f"unknown configuration {number!r}: choose from 1 to {len(_CANDIDATES)}")
    return _CANDIDATES[number]
