"""Moments from any scikit-learn-style regressor."""

from __future__ import annotations

import copy
import inspect
from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes._support.checks import check_count, check_flag
from empbayes.data import Batch, Grouped, Job, Schema, Source, by_group
from empbayes.fitting.moments.base import FittedMoments, Moments
from empbayes.fitting.moments.constant import excess_variance, vanishing_variance
from empbayes.fitting.moments.local_linear import LocalLinear
from empbayes.model.predictions import CrossFit, Predictions
from empbayes.model.terms import Term

MOST_VALUES = 200_000_000  # rows × features, all held in memory
FEWEST_ROWS = 20  # with fewer, the prediction is their mean
_MANY_TIES = 10  # rows with equal features that are this many cannot be fitted one by one
_MOST_FOLDS = 100
_LEAST_SHARE = 0.1  # of the constant s², below which a regressor's s² is truncated


@dataclass(frozen=True)
class Regressor(Moments):
    """m from any regressor, cross-fitted so that it cannot overfit.

    The model holds Python objects, so it can be pickled but not saved.

    Parameters
    ----------
    estimator : object with fit(X, y) and predict(X)
        The regressor for m. It is copied, never changed. X holds log se and then the covariates, a
        category as a 0/1 column for each level.
    scale : {"local-linear", "constant"} or regressor, default="local-linear"
        How s² is found from the held-out residuals: smoothed in log se, constant, or by a second
        regressor.
    folds : int, default=5
        The number of copies fitted, each without one part of the rows.
    use_se : bool, default=True
        False leaves log se out of X.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> model = eb.fit(estimate, se, moments=eb.Regressor(LinearRegression(), scale="constant"))
    >>> m, s = model.moments([0.5, 2.0])
    >>> bool(m[0] < 0 < m[1])
    True
    """

    ignores_own_error = True

    estimator: Any
    _: KW_ONLY
    scale: Any = "local-linear"
    folds: int = 5
    use_se: bool = True

    def __post_init__(self) -> None:
        if not _is_regressor(self.estimator):
            raise ValueError(
                f"estimator must be an object with fit and predict; got {self.estimator!r}"
            )
        named = isinstance(self.scale, str) and self.scale in ("local-linear", "constant")
        if not named and not _is_regressor(self.scale):
            raise ValueError(
                f"scale must be 'local-linear', 'constant' or a regressor; got {self.scale!r}"
            )
        check_count("folds", self.folds, 2, _MOST_FOLDS)
        check_flag("use_se", self.use_se)

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        ends = np.exp([job.extent.lowest_log_se, job.extent.highest_log_se])
        levels = [len(covariate.levels or ()) for covariate in schema.covariates]
        self._check_size(int(job.extent.rows.sum()), sum(max(count, 1) for count in levels))
        inputs, batch = Predictions(levels, ends if self.use_se else None, []), _gather(source)
        matrix = inputs.features(batch.se, batch.covariates, batch.group_of_rows())

        means, fitted = self._cross_fit(self.estimator, batch, matrix, batch.estimate)
        residuals: Source[Batch] = Source([replace(batch, estimate=batch.estimate - fitted)])
        column, fits = len(schema.covariates), [means]
        zero, floor = np.zeros(job.groups), vanishing_variance(job)
        identity = np.column_stack([zero, zero + 1])
        if not isinstance(self.scale, str):
            excess = np.square(batch.estimate - fitted) - np.square(batch.se)
            fits.append(self._cross_fit(self.scale, batch, matrix, excess)[0])
            variance = Term.polynomial(column + 1, zero, identity)
            floor = np.maximum(floor, _LEAST_SHARE * excess_variance(residuals, job, zero))
        elif self.scale == "constant":
            variance = Term.constant(excess_variance(residuals, job, zero))
        else:
            smoothed = LocalLinear()._fit(residuals, job, centred=True)
            variance = Term(*smoothed.variance[0].fields())

        notes = [f"Regressor: {type(self.estimator).__name__}, in {self.folds} folds"]
        if batch.counts.min() < FEWEST_ROWS:
            notes.append(f"With fewer than {FEWEST_ROWS} rows, their mean replaces the regressor")
        return FittedMoments(
            mean=(Term.polynomial(column, zero, identity),),
            variance=(variance,),
            floor=floor,
            notes=tuple(notes),
            predictions=inputs._replace(fits=list(map(list, zip(*fits, strict=True)))),
        )

    def _cross_fit(
        self, estimator: Any, batch: Grouped, matrix: Floats, target: Floats
    ) -> tuple[list[CrossFit], Floats]:
        """Each group's fit, and the held-out predictions."""
        fits, predicted = [], np.empty(len(target))
        for start, stop in pairwise(batch.offsets):
            rows = slice(start, stop)
            weights = None if batch.weights is None else batch.weights[rows]
            fits.append(_fit_folds(estimator, self.folds, matrix[rows], target[rows], weights))
            predicted[rows] = fits[-1].predict(matrix[rows])
        return fits, predicted

    def _check_size(self, rows: int, width: int) -> None:
        if width == 0 and not self.use_se:
            raise ValueError("use_se=False needs covariates: the regressor has nothing to fit on")
        if rows * (width + 2) > MOST_VALUES:
            raise ValueError(
                f"a regressor needs its rows in memory, and {rows:,} rows of {width + 2:,} columns "
                f"pass the limit of {MOST_VALUES:,} values: fit on a sample, or use other moments"
            )


def _fit_folds(
    estimator: Any, count: int, features: Floats, target: Floats, weights: Floats | None
) -> CrossFit:
    span, mean = np.ptp(features, axis=0), float(np.average(target, weights=weights))
    irrational = 1 / np.log(np.pi + np.arange(features.shape[1]))
    direction = irrational / np.where(span > 0, span, np.inf)
    folds = CrossFit(features.min(axis=0), direction, np.empty(0), (), mean)
    if len(target) < FEWEST_ROWS:
        return folds
    distinct = np.unique(folds.place(features))
    folds = folds._replace(
        boundaries=((distinct[1:] + distinct[:-1]) / 2)[np.diff(distinct) > 1e-12]
    )
    rank, count = folds.rank(features), min(count, len(folds.boundaries) + 1)
    common = np.bincount(rank)[rank] >= _MANY_TIES
    kept = (common | (rank % count != fold) for fold in range(count))
    fits = (_fit_copy(estimator, features, target, weights, rows) for rows in kept)
    return folds._replace(fits=tuple(fits))


def _fit_copy(estimator: Any, x: Floats, y: Floats, weights: Floats | None, rows: Bools) -> Any:
    fresh = getattr(estimator, "__sklearn_clone__", lambda: copy.deepcopy(estimator))()
    if weights is None:
        fresh.fit(x[rows], y[rows])
    elif "sample_weight" in inspect.signature(fresh.fit).parameters:
        fresh.fit(x[rows], y[rows], sample_weight=weights[rows])
    else:
        raise ValueError(
            "weights and symmetric need a regressor whose fit takes sample_weight; "
            f"{type(estimator).__name__}'s does not"
        )
    return fresh


def _is_regressor(given: object) -> bool:
    return hasattr(given, "fit") and hasattr(given, "predict") and not isinstance(given, type)


def _gather(source: Source[Batch]) -> Batch:
    """All the rows as one batch."""
    batches = source.reduce(_listed)
    if len(batches) == 1:
        return batches[0]
    order = by_group(np.concatenate([batch.group_of_rows() for batch in batches]))
    names = ["estimate", "se", "covariates", *["weights"] * (batches[0].weights is not None)]
    columns = {name: np.concatenate([getattr(b, name) for b in batches])[order] for name in names}
    return Batch(offsets=np.sum([batch.offsets for batch in batches], axis=0), **columns)


def _listed(batch: Batch) -> list[Batch]:
    return [batch]
