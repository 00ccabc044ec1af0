"""Gives each formula of a front a discriminant, and chooses among them on held-out rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from madgp.data.products import products_over
from madgp.data.rows import Block
from madgp.finishing.discriminant import Discriminant
from madgp.finishing.formula import Finished
from madgp.finishing.front import front_with
from madgp.finishing.gaussians import ABSENT, Covariance, Gaussians, fit_gaussians, judge
from madgp.finishing.writing import Writer, bare, spans
from madgp.formulas.nodes import Column, Node
from madgp.numerics import portable
from madgp.numerics.arrays import Array
from madgp.numerics.linear_algebra import all_groups, group_products
from madgp.numerics.portable import total
from madgp.search.linear import LinearModel
from madgp.search.problem import first_twins
from madgp_golden.moments import GROUPS

COVARIANCES = [Covariance(own, diagonal) for own in (0.0, 0.5, 0.9) for diagonal in (0.0, 0.1)]
MAX_PLAIN_COLUMNS = 100
# The search has seen the held-out rows, so they flatter what it found. As in BIC, each node must
# lower the log of the error by this over the count of observations.
NODE_PRICE = 3.0
SEARCH_NODES = 20  # charged for having searched at all
ERROR_FLOOR = 0.2  # of chance; classes that are nearly apart can be fitted to no error by noise
READING_PRICE = 0.03  # for each factor of e in the nodes printed; 0.02 to 0.04 cost no accuracy
SIZE_STEP = 1.15  # between the models that are judged; so few cost no accuracy


class _Candidate(NamedTuple):
    linear: LinearModel  # its error is the share of rows misclassified
    covariance: Covariance
    merit: float  # the lower the better


def _plain_size(columns: int) -> int:
    return 3 * columns + 2


def _plain_columns(writer: Writer) -> LinearModel:
    """The columns as they are, which on few rows no evolved features may beat."""
    X, shifts = writer.sample.X, writer.problem.conditioning.shifts.tolist()
    varying = [j for j in np.unique(first_twins(X)).tolist() if X[:, j].min() < X[:, j].max()]
    terms = tuple(Column(j, shifts[j]) for j in varying or [0])
    return LinearModel(terms, error=1.0, size=_plain_size(len(terms)))


class _Features:
    """The terms of several models as they are deployed, each computed once and standardised."""

    def __init__(self, models: Sequence[LinearModel], writer: Writer) -> None:
        places: dict[Node, int] = {}
        self.places = [[places.setdefault(t, len(places)) for t in bare(m).terms] for m in models]
        self._raw = writer.as_deployed(list(places))
        self.centres, self.spreads = spans(self._raw(writer.sample.X))

    def __call__(self, X: Array) -> Array:
        """Terms × rows."""
        with np.errstate(all="ignore"):
            standard = (self._raw(X) - self.centres[:, None]) / self.spreads[:, None]
        return np.clip(np.nan_to_num(standard, copy=False), -1e100, 1e100)

    def stacks(self, block: Block) -> Iterator[tuple[Array, Array | None]]:
        """Ones and terms, for each class of each model in turn."""
        values, members = self(block.X), block.Y.T > 0
        for own in self.places:
            stack = _with_ones(values[own])
            for rows in members:
                yield stack[:, rows], None if block.weights is None else block.weights[rows]


def _with_ones(features: Array) -> Array:
    return np.vstack([np.ones(features.shape[1]), features])


def _held_out(features: Array, sample: Block) -> list[tuple[float, float]]:
    """The error rate and Brier score of each of `COVARIANCES`, by stratified folds."""
    labels, columns = sample.Y.argmax(axis=1), _with_ones(features)
    weights = np.ones(len(labels)) if sample.weights is None else sample.weights
    folds, products = np.zeros(len(labels), np.int64), []
    for label in range(sample.Y.shape[1]):
        own = np.flatnonzero(labels == label)
        folds[own] = np.arange(len(own)) % GROUPS
        products.append(group_products(columns[:, own], weights[own]))
    by_fold = np.ascontiguousarray(np.moveaxis(np.array(products), -1, 0))
    losses = np.zeros((len(COVARIANCES), 2, len(labels)))
    for fold in range(GROUPS):
        others = reduce(np.add, (own for k, own in enumerate(by_fold) if k != fold))
        held = folds == fold
        tested = np.ascontiguousarray(features[:, held]), labels[held]
        losses[..., held] = [judge(each, *tested) for each in fit_gaussians(others, COVARIANCES)]
    shares = weights / total(weights)
    return [(total(wrong * shares), total(squares * shares)) for wrong, squares in losses]


def _reading(linear: LinearModel, covariance: Covariance, classes: int) -> float:
    count = len(linear.terms)
    scores = classes * count * (count + 1) / 2 if covariance.own else (classes - 1) * count
    return READING_PRICE * portable.log(linear.size + 3 * scores)


def _spaced(models: list[LinearModel]) -> list[LinearModel]:
    """Of long formulas that are nearly alike in size, the best."""
    kept: list[LinearModel] = []
    for model in reversed(models):
        if not kept or model.size * SIZE_STEP <= kept[-1].size:
            kept.append(model)
    return kept[::-1]


def _rank(writer: Writer, largest_plain: int) -> tuple[list[_Candidate], int]:
    """The front by error rate, and the chosen one's place in it."""
    sample, plain = writer.sample, _plain_columns(writer)
    formulas = _spaced([linear for linear in writer.front.models if linear.terms])
    evolved = len(formulas)
    if not formulas or plain.size <= largest_plain:
        terms = plain.terms[: max((largest_plain - 2) // 3, 1)]
        formulas.append(plain._replace(terms=terms, size=_plain_size(len(terms))))
    columns = _Features(formulas, writer)
    values, classes = columns(sample.X), sample.Y.shape[1]
    chance = max(_held_out(values[:0], sample)[0][1], 1e-9)
    # Where one class has nearly all rows, the others' rows are what counts.
    observations = len(writer.problem.rows) * min(2 * chance, 1.0) * max(classes - 1, 1)
    candidates: list[_Candidate] = []
    for linear, own in zip(formulas, columns.places, strict=True):
        nodes = linear.size + SEARCH_NODES if len(candidates) < evolved else 0
        price = NODE_PRICE * nodes / observations
        scores = zip(COVARIANCES, _held_out(values[own], sample), strict=True)
        merit, covariance, error = min(
            (portable.log(brier / chance + ERROR_FLOOR) + _reading(linear, c, classes), c, error)
            for c, (error, brier) in scores
        )
        candidates.append(_Candidate(linear._replace(error=error), covariance, merit + price))
    best = int(np.argmin([candidate.merit for candidate in candidates]))
    front = front_with(best, [c.linear for c in candidates])
    return [candidates[i] for i in front], front.index(best)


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


def classifiers(writer: Writer, max_size: int | None) -> tuple[list[Finished], int]:
    """The front, and the chosen model's place in it."""
    front, best = _rank(writer, max_size or _plain_size(MAX_PLAIN_COLUMNS))
    columns = _Features([c.linear for c in front], writer)
    measured = map(all_groups, products_over(writer.problem.rows, columns.stacks))
    models = []
    for (linear, covariance, _), own in zip(front, columns.places, strict=True):
        products = np.array([next(measured) for _ in writer.sample.Y.T])
        (fitted,) = fit_gaussians(products, [covariance])
        discriminant = _discriminant(
            fitted, covariance.own == 0, columns.centres[own], columns.spreads[own]
        )
        priors = next(fit_gaussians(products[:, :1, :1], [Covariance()])).offsets
        models.append(replace(writer.features(linear), defaults=priors, discriminant=discriminant))
    return models, best


def transformers(writer: Writer, has_classes: bool) -> tuple[list[Finished], int]:
    """Likewise, with the features alone."""
    front, best = writer.front.models, writer.front.best
    if not front[best].terms:
        front, best = [_plain_columns(writer)], 0
    elif has_classes:
        ranked, best = _rank(writer, largest_plain=0)
        front = [candidate.linear for candidate in ranked]
    useful = [k for k, linear in enumerate(front) if linear.terms]
    return [writer.features(front[k]) for k in useful], useful.index(best)
