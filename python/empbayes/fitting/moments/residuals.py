"""Least squares on the covariates, and the estimators that work on what it leaves (Chen, §4)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes.data import Batch, Job, Schema, Source
from empbayes.fitting.moments.base import FittedMoments, Moments
from empbayes.fitting.moments.design import Columns, Design
from empbayes.fitting.moments.products import independent, invert
from empbayes.model.terms import Term

RowValues = Callable[[Batch], Floats]


def precision(job: Job) -> RowValues:
    """1/se², relative to the group's largest so that it cannot overflow."""
    return partial(_precision, np.exp(job.extent.lowest_log_se))


def _precision(smallest_se: Floats, batch: Batch) -> Floats:
    return np.square(batch.spread(smallest_se) / batch.se)


@dataclass(frozen=True)
class Regression:
    """Each group's weighted least squares of the estimates on an intercept and `columns`."""

    columns: Columns
    weigh: RowValues
    intercept: Floats
    coefficients: Floats  # (groups, width); 0 where dropped
    kept: Bools  # (groups, width)
    inverse: Floats  # of the cross-products, intercept first

    @staticmethod
    def fit(source: Source[Batch], columns: Columns, weigh: RowValues) -> Regression:
        products = source.reduce(partial(_products, columns, weigh))
        kept = independent(products[:, 1:, 1:])
        inverse = invert(products[:, 1:, 1:], kept)
        solution = (inverse @ products[:, 1:, :1])[..., 0]
        return Regression(columns, weigh, solution[:, 0], solution[:, 1:], kept[:, 1:], inverse)

    def residuals(self, batch: Batch) -> Floats:
        centred = batch.estimate - batch.spread(self.intercept)
        return centred - self.columns.predict(batch, self.coefficients)

    def subtract(self, batch: Batch) -> Batch:
        return replace(batch, estimate=self.residuals(batch))

    def variances(self, residuals: Source[Batch], job: Job) -> Floats:
        """The coefficients' sandwich variances (HC1); NaN where no residual is free."""
        covariance = self.inverse @ residuals.reduce(self._score_products) @ self.inverse
        rows = job.extent.weight
        free = np.rint(rows) - 1 - self.kept.sum(axis=1)
        inflation = rows / np.where(free > 0, free, np.nan)
        variances: Floats = np.diagonal(covariance, axis1=1, axis2=2)[:, 1:] * inflation[:, None]
        return variances

    def _score_products(self, residuals: Batch) -> Floats:
        squares = np.square(self.weigh(residuals) * residuals.estimate)
        if residuals.weights is not None:
            squares *= residuals.weights
        return self.columns.products(residuals, squares, np.ones((len(squares), 1)))


def _products(columns: Columns, weigh: RowValues, batch: Batch) -> Floats:
    leading = np.column_stack([batch.estimate, np.ones(len(batch.se))])
    return columns.products(batch, weigh(batch), leading)


class ResidualMoments(Moments):
    """Moments in se alone, of what is left after a regression on covariates weighted by 1/se²."""

    def fit_residuals(self, source: Source[Batch], job: Job) -> FittedMoments:
        """Estimate m and s from what the covariates leave. `fit` calls this.

        Parameters
        ----------
        source : Source
            The rows in batches, sorted by group. `source.reduce(f)` makes one pass, and adds up
            `f(batch)`.
        job : Job
            The number of `groups`, each one's `extent`, and the `threads` to use.

        Returns
        -------
        FittedMoments
            Functions of se alone.

        Examples
        --------
        >>> import empbayes as eb
        >>> class Noted(eb.Constant):
        ...     def fit_residuals(self, source, job):
        ...         return super().fit_residuals(source, job).replace(notes=("Fitted by me",))
        >>> eb.fit([1.0, 2.0, 6.0], 1.0, moments=Noted()).summary().tables[1].notes
        ['Fitted by me']
        """
        raise NotImplementedError

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        if not schema.predictors:
            return self.fit_residuals(source, job)
        weigh = precision(job)
        design = Design.fit(source, job, schema, weigh)
        regression = Regression.fit(source, design, weigh)
        residuals = source.map(regression.subtract, keep=True)
        fitted = self.fit_residuals(residuals, job.over(residuals))
        coefficients, kept = regression.coefficients, regression.kept
        return fitted.replace(
            mean=(Term.constant(regression.intercept), *design.terms(coefficients), *fitted.mean),
            slopes=design.slopes(coefficients, regression.variances(residuals, job), kept),
            notes=design.notes(kept) + fitted.notes,
        )
