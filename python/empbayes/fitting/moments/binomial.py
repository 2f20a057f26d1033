"""The default's moments for proportions whose counts are too small to be normal.

The arcsine of a count near 0 is biased by up to one se, which a spline in se would take for signal.
So the mean and variance of p come from the binomial counts themselves, as for a beta prior.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from empbayes._support.arrays import Floats
from empbayes.data import Batch, Job, Schema, Source, larger
from empbayes.fitting.moments.base import FittedMoments, Moments
from empbayes.fitting.moments.beta_regression import BetaRegression, Spread, angle, rate
from empbayes.fitting.moments.design import Design
from empbayes.model.terms import INDEX, LOG_SE, Term

_PIECES = 32
_REACH = 12.0  # in logits from the level; further out, the moments are held


@dataclass(frozen=True)
class Binomial(Moments):
    """The arcsine's m and s, from a beta regression on log se and the covariates."""

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        low, high = job.extent.lowest_log_se, job.extent.highest_log_se
        design = Design.fit(source, job, schema)
        line = BetaRegression.fit(source, design, (low + high) / 2)
        log_se = np.linspace(low, high, _PIECES + 1)
        if design.width:
            return _in_logit(line, log_se, source, job)
        m, log_variance = _moments(line.at_means(log_se), log_se, line.spread)
        return FittedMoments(
            mean=(_joining(LOG_SE, log_se, m),),
            variance=(_joining(LOG_SE, log_se, log_variance),),
            log_variance=True,
            floor=np.zeros(job.groups),
        )


def _in_logit(
    line: BetaRegression, log_se: Floats, source: Source[Batch], job: Job
) -> FittedMoments:
    """Curves in a row's logit at the typical se; m adds the little that se itself changes."""
    design, slopes, kept = line.design, line.coefficients[:, 2:], line.kept[:, 2:]
    typical, ends = source.reduce(_log_se) / job.extent.weight, log_se[[0, -1]]
    level = line.at_means(typical)
    highest, negated_lowest = source.reduce(partial(_extremes, line), larger)
    logit = np.linspace(
        np.maximum(-negated_lowest, level - _REACH),
        np.minimum(highest, level + _REACH),
        _PIECES + 1,
    )
    m, log_variance = _moments(logit, typical, line.spread)
    own, usual = (_moments(line.at_means(log_se), at, line.spread)[0] for at in (log_se, typical))
    gain = np.sqrt(rate(level) * (1 - rate(level)))[:, None] / 2  # of the arcsine, per logit
    return FittedMoments(
        index=(_joining(LOG_SE, ends, line.at_means(ends)), *design.terms(slopes)),
        mean=(_joining(INDEX, logit, m), _joining(LOG_SE, log_se, own - usual)),
        variance=(_joining(INDEX, logit, log_variance),),
        log_variance=True,
        floor=np.zeros(job.groups),
        slopes=design.slopes(gain * slopes, gain**2 * line.variances[:, 2:], kept),
        notes=design.notes(kept),
    )


def _moments(logit: Floats, log_se: Floats, spread: Spread) -> tuple[Floats, Floats]:
    """m and log s². At this m the posterior mean cancels the estimate's bias, se · exp(−t / se)."""
    (t, variance), se = angle(rate(logit), spread.at(logit)), np.exp(log_se)
    return t - variance / se * (np.exp(-t / se) - np.exp((t - np.pi / 2) / se)), np.log(variance)


def _extremes(line: BetaRegression, batch: Batch) -> Floats:
    logit = line.logit(batch)
    return np.stack([batch.fold(np.maximum, side, -np.inf) for side in (logit, -logit)])


def _log_se(batch: Batch) -> Floats:
    return batch.total(batch.log_se)


def _joining(input: int, knots: Floats, values: Floats) -> Term:
    """Straight lines between values at knots; both are (knots, groups)."""
    slope = np.diff(values, axis=0) / np.maximum(np.diff(knots, axis=0), 1e-9)
    return Term(input, knots.T, np.stack([values[:-1].T, slope.T], axis=2))
