"""Gives each formula of a front a discriminant, and chooses among them on held-out rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from madgp.data.rows import Block, summed
from madgp.estimators.finishing import Finisher, TermColumns
from madgp.estimators.gaussians import ABSENT, Gaussians, fit_gaussians, judge
from madgp.formulas.expression import Variable
from madgp.formulas.formula import Formula, front_with
from madgp.models.discriminant import Discriminant
from madgp.models.model import Model
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import all_groups, group_products
from madgp.numerics.portable import total
from madgp.search.problem import first_twins
from madgp_golden.moments import GROUPS

OWN_SHARES = (0.0, 0.5, 0.9)  # of a class's covariance; 0 gives a linear discriminant
MAX_PLAIN_COLUMNS = 100
# The search has seen the held-out rows, so they flatter what it found. As in BIC, each node must
# lower the log of the error by this over the count of observations.
NODE_PRICE = 3.0
SEARCH_NODES = 20  # charged for having searched at all
ERROR_FLOOR = 0.2  # of chance; classes that are nearly apart can be fitted to no error by noise
_QUADRATIC_PRICE = 0.01


class _Candidate(NamedTuple):
    linear: Formula  # its error is the share of rows misclassified
    own_share: float
    merit: float  # the lower the better


def _plain_size(columns: int) -> int:
    return 3 * columns + 2


def plain_columns(finisher: Finisher) -> Formula:
    """The columns as they are, which on few rows no evolved features may beat."""
    X = finisher.sample.X
    distinct = np.unique(first_twins(X)).tolist()
    terms = tuple(Variable(j) for j in distinct if X[:, j].min() < X[:, j].max())
    terms = terms or (Variable(0),)
    size = _plain_size(len(terms))
    return Formula(finisher.conditioning, terms, np.zeros(0), np.zeros(0), size, 1.0)


def _with_ones(features: Array) -> Array:
    return np.vstack([np.ones(features.shape[1]), features])


def _held_out(features: Array, sample: Block) -> list[tuple[float, float]]:
    """The error rate and Brier score of each share in `OWN_SHARES`, by stratified folds."""
    labels, columns = sample.Y.argmax(axis=1), _with_ones(features)
    weights = np.ones(len(labels)) if sample.weights is None else sample.weights
    folds, products = np.zeros(len(labels), np.int64), []
    for label in range(sample.Y.shape[1]):
        own = np.flatnonzero(labels == label)
        folds[own] = np.arange(len(own)) % GROUPS
        products.append(group_products(columns[:, own], weights[own]))
    by_fold = np.array(products)
    losses = np.zeros((len(OWN_SHARES), 2, len(labels)))
    for fold in range(GROUPS):
        others, held = all_groups(np.delete(by_fold, fold, axis=-1)), folds == fold
        for share, own_losses in zip(OWN_SHARES, losses, strict=True):
            fitted = fit_gaussians(others, share)
            own_losses[:, held] = judge(fitted, features.T[held], labels[held])
    shares = weights / total(weights)
    return [(total(wrong * shares), total(squares * shares)) for wrong, squares in losses]


def rank(finisher: Finisher, largest_plain: int) -> tuple[list[_Candidate], int]:
    """The front by error rate, and the chosen one's place in it."""
    sample, plain = finisher.sample, plain_columns(finisher)
    formulas = [linear for linear in finisher.outcome.front if linear.terms]
    if not formulas or plain.size <= largest_plain:
        terms = plain.terms[: max((largest_plain - 2) // 3, 1)]
        formulas.append(replace(plain, terms=terms, size=_plain_size(len(terms))))
    columns = TermColumns(formulas, finisher.context, sample)
    values = columns(sample.X)
    chance = max(_held_out(values[:0], sample)[0][1], 1e-9)
    # Where one class has nearly all rows, the others' rows are what counts.
    observations = len(finisher.rows) * min(2 * chance, 1.0) * max(sample.Y.shape[1] - 1, 1)
    candidates = []
    for linear, own in zip(formulas, columns.places, strict=True):
        nodes = linear.size + SEARCH_NODES if linear in finisher.outcome.front else 0
        price = NODE_PRICE * nodes / observations
        scores = zip(OWN_SHARES, _held_out(values[own], sample), strict=True)
        merit, share, error = min(
            (portable.log(brier / chance + ERROR_FLOOR) + _QUADRATIC_PRICE * (s > 0), s, error)
            for s, (error, brier) in scores
        )
        candidates.append(_Candidate(replace(linear, error=error), share, merit + price))
    best = int(np.argmin([candidate.merit for candidate in candidates]))
    front = front_with(best, [(c.linear.size, c.linear.error) for c in candidates])
    return [candidates[i] for i in front], front.index(best)


@dataclass(frozen=True)
class _ClassProducts:
    """For each formula, each class's products of ones and terms over a block."""

    columns: TermColumns

    def __call__(self, block: Block) -> list[Array]:
        places = self.columns.places
        sums = [np.zeros((block.Y.shape[1], len(own) + 1, len(own) + 1)) for own in places]
        for label, is_member in enumerate(block.Y.T):
            for strip in block.pick(is_member > 0).strips():
                values = self.columns(strip.X)
                for own, products in zip(places, sums, strict=True):
                    stack = _with_ones(values[own])
                    products[label] += all_groups(group_products(stack, strip.weights))
        return sums


def _times(matrices: Array, vectors: Array) -> Array:
    """Each class's matrix times its vector, summed in a fixed order."""
    return np.asarray(np.add.accumulate(matrices * vectors[:, None, :], axis=-1)[..., -1])


def _discriminant(
    fitted: Gaussians, is_linear: bool, centres: Array, spreads: Array
) -> Discriminant:
    """For the features themselves, where `fitted` is for (features − centres) / spreads."""
    classes, count = fitted.means.shape
    whitened = _times(fitted.whiteners, fitted.means)
    linear = np.zeros((classes, count + 1))
    if not is_linear:
        rows = fitted.whiteners / spreads
        constants = -whitened - _times(rows, np.tile(centres, (classes, 1)))
        linear[:, -1] = fitted.offsets
        return Discriminant(linear, np.concatenate([rows, constants[..., None]], axis=-1))
    linear[:, :-1] = _times(fitted.whiteners.transpose(0, 2, 1), whitened) / spreads
    for line, offset, mean in zip(linear, fitted.offsets, whitened, strict=True):
        line[-1] = offset - total(mean * mean) / 2 - total(line[:-1] * centres)
    # Against one class that has rows, each score is a log of odds.
    linear -= linear[np.argmax(fitted.offsets > ABSENT / 2)]
    short = np.array([[float(f"{number:.8g}") for number in line] for line in linear])
    return Discriminant(short, np.zeros((classes, 0, count + 1)))


def classifiers(finisher: Finisher, max_size: int | None) -> tuple[list[Model], int]:
    front, best = rank(finisher, max_size or _plain_size(MAX_PLAIN_COLUMNS))
    columns = TermColumns([c.linear for c in front], finisher.context, finisher.sample)
    measured = summed(finisher.rows.map_blocks(_ClassProducts(columns)))
    models = []
    for (linear, share, _), own, products in zip(front, columns.places, measured, strict=True):
        fitted = fit_gaussians(products, share)
        discriminant = _discriminant(fitted, share == 0, columns.centres[own], columns.spreads[own])
        priors = fit_gaussians(products[:, :1, :1], 0.0).offsets
        models.append(
            replace(finisher.features(linear), defaults=priors, discriminant=discriminant)
        )
    return models, best
