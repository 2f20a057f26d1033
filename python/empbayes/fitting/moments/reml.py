"""The moments of random-effects meta-analysis and meta-regression."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes.data import Batch, Job, Schema, Source
from empbayes.fitting.moments.base import FittedMoments, Moments
from empbayes.fitting.moments.constant import VANISHING, vanishing_variance
from empbayes.fitting.moments.design import Design
from empbayes.fitting.moments.products import independent
from empbayes.model.restricted import LeastSquares, Restricted
from empbayes.model.terms import Term

_ABSENT = 1e-8  # the share of the weight that a level without rows is taken to have


@dataclass(frozen=True)
class Reml(Moments):
    """m linear in the covariates and one s, by restricted maximum likelihood.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale. Rows
    are weighted by 1 / (s² + se²). With a standard normal shape this is `method="random-effects"`,
    whose posteriors are the best linear unbiased predictions, widened by the error in m. Rows that
    leave no residual degree of freedom are not shrunk.

    Examples
    --------
    >>> import empbayes as eb
    >>> m, s = eb.fit([-2.0, 0.0, 5.0], 2.0, moments=eb.Reml()).moments(1.0)
    >>> m.round(6), s.round(6)
    (array([1.]), array([3.]))
    """

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        design = Design.fit(source, job, schema)
        kept = independent(source.reduce(partial(_unweighted, design)))[:, 1:]
        likelihood = Restricted(source, job.extent, partial(_products, design, kept))
        variance = likelihood.maximum()
        fit = likelihood.at(variance)
        slopes, intercept = fit.coefficients[:, 1:] * kept, fit.coefficients[:, 0]
        errors = np.diagonal(fit.covariance, axis1=1, axis2=2)[:, 1:]
        unshrunk = np.exp(2 * job.extent.highest_log_se).clip(max=1e280) / VANISHING
        fitted = FittedMoments(
            mean=(Term.constant(intercept), *design.terms(slopes)),
            variance=(Term.constant(np.where(fit.free > 0.5, variance, unshrunk)),),
            floor=vanishing_variance(job),
            slopes=design.slopes(slopes, errors, kept),
            notes=design.notes(kept),
        )
        return self._with_error(
            fitted, partial(_error_of_m, source, design, kept), variance, fit, job
        )

    def _with_error(
        self,
        fitted: FittedMoments,
        error_at: Callable[[Floats], list[Term]],
        variance: Floats,
        fit: LeastSquares,
        job: Job,
    ) -> FittedMoments:
        return fitted.replace(error=error_at(variance))


def _unweighted(design: Design, batch: Batch) -> Floats:
    ones = np.ones(len(batch.se))
    return design.products(batch, ones, ones[:, None])


def _products(design: Design, kept: Bools, batch: Batch, w: Floats, leading: Floats) -> Floats:
    used = np.pad(kept, ((0, 0), (leading.shape[1], 0)), constant_values=True)
    return design.products(batch, w, leading) * used[:, :, None] * used[:, None, :]


def _error_of_m(source: Source[Batch], design: Design, kept: Bools, variance: Floats) -> list[Term]:
    """The variance of the weighted mean, plus what each covariate would add were it the only one.

    That is exact for one covariate. For several it is right on average over the rows.
    """
    sums = source.reduce(partial(_weighted_sums, design, variance))
    total, first, second = sums[:, 0, :1], sums[:, 0, 1:], sums[:, 1, 1:]
    terms = [Term.constant(1 / total[:, 0])]
    for position, span in enumerate(design.spans):
        centre, used = design.centre[:, span] + first[:, span] / total, kept[:, span]
        if category := design.categories.get(position):
            shares = category.by_level(centre)
            shares[:, 0] = 1 - centre.sum(axis=1)
            terms.append(Term.levels(position, (1 / shares.clip(_ABSENT, 1) - 1) / total))
        else:
            squares = second[:, span] - first[:, span] ** 2 / total
            curvature = 1 / np.where(used & (squares > 0), squares, np.inf)
            parabola = np.pad(curvature, ((0, 0), (2, 0)))
            terms.append(Term.polynomial(position, centre[:, 0], parabola))
    return terms


def _weighted_sums(design: Design, variance: Floats, batch: Batch) -> Floats:
    """(groups, 2, 1 + columns): the sums of w times 1 and each column, and times their squares."""
    w = 1 / (batch.spread(variance) + batch.se**2)
    products = design.products(batch, w, np.ones((len(w), 1)))
    return np.stack([products[:, 0], np.diagonal(products, axis1=1, axis2=2)], axis=1)
