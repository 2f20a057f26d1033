"""Moments that do not depend on se."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np

from empbayes._support.arrays import Floats
from empbayes.data import Batch, Job, Source
from empbayes.fitting.moments.base import FittedMoments
from empbayes.fitting.moments.residuals import ResidualMoments, RowValues, precision
from empbayes.model.terms import Term

# The least s², as a share of the smallest se². It keeps s positive, and moves a normal prior's
# posterior mean by at most this share of the residual.
VANISHING = 1e-8


def vanishing_variance(job: Job) -> Floats:
    return VANISHING * np.exp(2 * job.extent.lowest_log_se)


@dataclass(frozen=True)
class Constant(ResidualMoments):
    """One m and one s for all the rows, whatever their se.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale. Here m
    is the mean of the estimates, and s² that of (estimate − m)² − se², kept positive. Both are
    weighted by 1/se².

    References
    ----------
    Chen, "Empirical Bayes When Estimation Precision Predicts Parameters". Section 4.1.

    Examples
    --------
    >>> import empbayes as eb
    >>> eb.fit([-2.0, 0.0, 4.0, 6.0], 1.0, moments=eb.Constant()).moments(1.0)
    (array([2.]), array([3.]))
    """

    def fit_residuals(self, source: Source[Batch], job: Job) -> FittedMoments:
        mean = precision_weighted_mean(source, job)
        variance, floor = excess_variance(source, job, mean), vanishing_variance(job)
        notes = []
        if floored := np.count_nonzero(variance <= floor):
            where = f" in {floored:,} of {job.groups:,} groups" * (job.groups > 1)
            notes.append(f"The estimates spread no more than their noise{where}: s is all but 0")
        return FittedMoments(
            mean=(Term.constant(mean),),
            variance=(Term.constant(variance),),
            floor=floor,
            notes=tuple(notes),
        )


def weighted_mean(source: Source[Batch], job: Job, values: RowValues) -> Floats:
    """Each group's mean of `values`, with weights 1/se²."""
    mean: Floats = np.divide(*source.reduce(partial(_sums, precision(job), values)))
    return mean


def precision_weighted_mean(source: Source[Batch], job: Job) -> Floats:
    mean = weighted_mean(source, job, attrgetter("estimate"))
    return mean.clip(job.extent.lowest_estimate, job.extent.highest_estimate)


def excess_variance(source: Source[Batch], job: Job, mean: Floats) -> Floats:
    """The mean of (estimate − mean)² − se², weighted by 1/se². It may be negative."""
    return weighted_mean(source, job, partial(_excess, mean))


def _excess(mean: Floats, batch: Batch) -> Floats:
    return np.square(batch.estimate - batch.spread(mean)) - np.square(batch.se)


def _sums(weigh: RowValues, values: RowValues, batch: Batch) -> Floats:
    weights = weigh(batch)
    return np.stack([batch.total(weights * values(batch)), batch.total(weights)])
