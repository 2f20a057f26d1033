"""Moments from any scikit-learn-style regressor."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from empbayes._support.arrays import Floats, Ints
from empbayes._support.checks import check_flag
from empbayes.data.batches import Batch, Grouped, Job, MemorySource, Source, by_group
from empbayes.data.schema import Covariate, Schema
from empbayes.fitting.moments.base import FittedMoments, Moments, Term
from empbayes.fitting.moments.constant import excess_variance, vanishing_variance
from empbayes.fitting.moments.cross_fitting import FEWEST_ROWS, CrossFit
from empbayes.fitting.moments.local_linear import LocalLinear
from empbayes.fitting.moments.options import check_count_up_to

MOST_VALUES = 200_000_000  # rows × features, all held in memory
_MOST_FOLDS = 100
_LEAST_SHARE = 0.1  # of the constant s², below which a regressor's s² is truncated


@dataclass(frozen=True)
class Regressor(Moments):
    """m from any object with `fit(X, y)` and `predict(X)`, cross-fitted so that it cannot overfit.

    X holds log se and then the covariates, a category as a 0/1 column for each level. The object
    is copied, never changed. The model holds Python objects, so it pickles but cannot be saved.

    Args:
        estimator: The regressor for m.
        scale: How s² is found from the held-out residuals: "local-linear" in log se, "constant",
            or by a second regressor.
        folds: The number of copies fitted, each without one part of the rows.
        use_se: False leaves log se out of X.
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
        check_count_up_to("folds", self.folds, 2, _MOST_FOLDS)
        check_flag("use_se", self.use_se)

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        ends = np.exp([job.extent.lowest_log_se, job.extent.highest_log_se])
        features = _Features(schema.covariates, ends if self.use_se else None)
        features.check_size(int(job.extent.rows.sum()))
        batch = _gather(source)
        group = batch.group_of_rows()
        matrix = features.of(batch.se, batch.covariates, group)

        means, fitted = self._cross_fit(self.estimator, batch, matrix, batch.estimate)
        residuals = MemorySource(replace(batch, estimate=batch.estimate - fitted))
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
            (variance,) = LocalLinear().fit_residuals(residuals, job, centred=True).variance

        notes = [f"Regressor: {type(self.estimator).__name__}, in {self.folds} folds"]
        if batch.counts.min() < FEWEST_ROWS:
            notes.append(f"With fewer than {FEWEST_ROWS} rows, their mean replaces the regressor")
        return FittedMoments(
            mean=(Term.polynomial(column, zero, identity),),
            variance=(variance,),
            floor=floor,
            notes=tuple(notes),
            derive=_Predictions(features, tuple(zip(*fits, strict=True))),
        )

    def _cross_fit(
        self, estimator: Any, batch: Grouped, matrix: Floats, target: Floats
    ) -> tuple[list[CrossFit], Floats]:
        """Each group's fit, and the held-out predictions."""
        fits, predicted = [], np.empty(len(target))
        for start, stop in pairwise(batch.offsets):
            rows = slice(start, stop)
            weights = None if batch.weights is None else batch.weights[rows]
            fits.append(CrossFit.fit(estimator, self.folds, matrix[rows], target[rows], weights))
            predicted[rows] = fits[-1].predict(matrix[rows])
        return fits, predicted


@dataclass(frozen=True)
class _Features:
    covariates: tuple[Covariate, ...]
    se_ends: Floats | None  # (2, groups): a new se is held within them

    def check_size(self, rows: int) -> None:
        width = sum(1 if c.levels is None else len(c.levels) for c in self.covariates)
        if width == 0 and self.se_ends is None:
            raise ValueError("use_se=False needs covariates: the regressor has nothing to fit on")
        if rows * (width + 2) > MOST_VALUES:
            raise ValueError(
                f"a regressor needs its rows in memory, and {rows:,} rows of {width + 2:,} columns "
                f"pass the limit of {MOST_VALUES:,} values: fit on a sample, or use other moments"
            )

    def of(self, se: Floats, covariates: Floats, group: Ints) -> Floats:
        columns: list[Any] = []
        if self.se_ends is not None:
            columns.append(np.log(np.clip(se, *self.se_ends[:, group])))
        for values, covariate in zip(covariates.T, self.covariates, strict=True):
            levels = covariate.levels
            columns.append(values if levels is None else values[:, None] == np.arange(len(levels)))
        return np.column_stack(columns).astype(np.float64, copy=False)


@dataclass(frozen=True)
class _Predictions:
    """The derived columns: m and, where a regressor fits it, s². An incomplete row gets NaN."""

    features: _Features
    fits: tuple[tuple[CrossFit, ...], ...]  # by group, then by column

    def __call__(self, se: Floats, covariates: Floats, group: Ints) -> Floats:
        derived = np.full((len(se), len(self.fits[0])), np.nan)
        complete = np.flatnonzero(~np.isnan(se) & np.isfinite(covariates).all(axis=1))
        order = complete[np.argsort(group[complete], kind="stable")]
        offsets = np.searchsorted(group[order], np.arange(len(self.fits) + 1))
        for g in np.flatnonzero(np.diff(offsets)):
            rows = order[offsets[g] : offsets[g + 1]]
            matrix = self.features.of(se[rows], covariates[rows], group[rows])
            derived[rows] = np.column_stack([fit.predict(matrix) for fit in self.fits[g]])
        return derived


def _is_regressor(given: object) -> bool:
    return hasattr(given, "fit") and hasattr(given, "predict") and not isinstance(given, type)


def _gather(source: Source[Batch]) -> Batch:
    """All the rows as one batch."""
    batches = source.reduce(_listed)
    if len(batches) == 1:
        return batches[0]
    groups = np.concatenate([batch.group_of_rows() for batch in batches])
    order = by_group(groups)

    def joined(field: str) -> Floats:
        values: Floats = np.concatenate([getattr(batch, field) for batch in batches])[order]
        return values

    return Batch(
        offsets=np.sum([batch.offsets for batch in batches], axis=0),
        weights=None if batches[0].weights is None else joined("weights"),
        estimate=joined("estimate"),
        se=joined("se"),
        covariates=joined("covariates"),
    )


def _listed(batch: Batch) -> list[Batch]:
    return [batch]
