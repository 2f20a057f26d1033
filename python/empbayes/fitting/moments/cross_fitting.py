"""A regressor whose prediction for a row, old or new, comes from a fit that left that row out."""

from __future__ import annotations

import copy
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from empbayes._support.arrays import Floats, Ints

FEWEST_ROWS = 20  # with fewer, the prediction is their mean
_MANY_TIES = 10  # rows with equal features that are this many cannot be fitted one by one


@dataclass(frozen=True)
class Folds:
    """A fold for every point of the feature space.

    A model is shown a row's features, not which row it is, so its fold must follow from them. The
    fitted rows are put in order along one direction and dealt out in turn; another point takes the
    fold of the nearest. No unit or order of the rows changes the result.
    """

    centre: Floats
    direction: Floats
    boundaries: Floats
    count: int

    @staticmethod
    def deal(features: Floats, count: int) -> Folds:
        irrational = 1 / np.log(np.pi + np.arange(features.shape[1]))
        span = np.ptp(features, axis=0)
        centre, direction = features.min(axis=0), irrational / np.where(span > 0, span, np.inf)
        distinct = np.unique(_project(features, centre, direction))
        apart = np.diff(distinct) > 1e-12
        boundaries = ((distinct[1:] + distinct[:-1]) / 2)[apart]
        return Folds(centre, direction, boundaries, min(count, len(boundaries) + 1))

    def rank(self, features: Floats) -> Ints:
        return np.searchsorted(self.boundaries, _project(features, self.centre, self.direction))


def _project(features: Floats, centre: Floats, direction: Floats) -> Floats:
    projection: Floats = np.sum((features - centre) * direction, axis=1)
    return projection


@dataclass(frozen=True)
class CrossFit:
    folds: Folds
    fits: tuple[Any, ...]  # number k did not see fold k; none if the rows were too few
    mean: float

    @staticmethod
    def fit(
        estimator: Any, count: int, features: Floats, target: Floats, weights: Floats | None
    ) -> CrossFit:
        folds, mean = Folds.deal(features, count), float(np.average(target, weights=weights))
        if len(target) < FEWEST_ROWS:
            return CrossFit(folds, (), mean)
        rank = folds.rank(features)
        common = np.bincount(rank)[rank] >= _MANY_TIES
        fits = []
        for fold in range(folds.count):
            rows = common | (rank % folds.count != fold)
            own = None if weights is None else weights[rows]
            fits.append(_fit_copy(estimator, features[rows], target[rows], own))
        return CrossFit(folds, tuple(fits), mean)

    def predict(self, features: Floats) -> Floats:
        predicted = np.full(len(features), self.mean)
        fold = self.folds.rank(features) % self.folds.count
        for k, fit in enumerate(self.fits):
            rows = fold == k
            if rows.any():
                predicted[rows] = _checked(fit.predict(features[rows]), int(rows.sum()))
        return predicted


def _fit_copy(estimator: Any, features: Floats, target: Floats, weights: Floats | None) -> Any:
    fresh = getattr(estimator, "__sklearn_clone__", lambda: copy.deepcopy(estimator))()
    if weights is None:
        fresh.fit(features, target)
    elif "sample_weight" in inspect.signature(fresh.fit).parameters:
        fresh.fit(features, target, sample_weight=weights)
    else:
        raise ValueError(
            "weights and symmetric need a regressor whose fit takes sample_weight; "
            f"{type(estimator).__name__}'s does not"
        )
    return fresh


def _checked(predicted: Any, rows: int) -> Floats:
    values = np.asarray(predicted, dtype=np.float64).ravel()
    if len(values) != rows or not np.isfinite(values).all():
        raise ValueError("the regressor in moments must predict one finite number for each row")
    return values
