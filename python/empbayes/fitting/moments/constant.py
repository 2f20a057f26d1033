"""Moments that do not depend on se."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from empbayes._support.arrays import Floats
from empbayes.data.batches import Batch, Job, Source
from empbayes.fitting.moments.base import FittedMoments, Term
from empbayes.fitting.moments.residuals import ResidualMoments, RowValues, precision

# The least s², as a share of the smallest se². It keeps s positive, and moves a normal prior's
# posterior mean by at most this share of the residual.
VANISHING = 1e-8


def vanishing_variance(job: Job) -> Floats:
    return VANISHING * np.exp(2 * job.extent.lowest_log_se)


@dataclass(frozen=True)
class Constant(ResidualMoments):
    """One mean and one variance, both weighted by 1/se² (Chen, §4.1).

    m is the mean of the estimates, and s² that of (estimate − m)² − se², kept positive.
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


def precision_weighted_mean(source: Source[Batch], job: Job) -> Floats:
    sums = source.reduce(partial(_estimate_sums, precision(job)))
    mean: Floats = np.clip(
        sums[1] / sums[0], job.extent.lowest_estimate, job.extent.highest_estimate
    )
    return mean


def excess_variance(source: Source[Batch], job: Job, mean: Floats) -> Floats:
    """The mean of (estimate − mean)² − se², weighted by 1/se². It may be negative."""
    sums = source.reduce(partial(_excess_sums, precision(job), mean))
    variance: Floats = sums[1] / sums[0]
    return variance


def _estimate_sums(weigh: RowValues, batch: Batch) -> Floats:
    weights = weigh(batch)
    return np.stack([batch.total(weights), batch.total(weights * batch.estimate)])


def _excess_sums(weigh: RowValues, mean: Floats, batch: Batch) -> Floats:
    weights = weigh(batch)
    excess = np.square(batch.estimate - batch.spread(mean)) - np.square(batch.se)
    return np.stack([batch.total(weights), batch.total(weights * excess)])
