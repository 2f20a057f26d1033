"""The default's moments for proportions whose counts are too small to be normal.

The arcsine of a count near 0 is biased by up to one se, which a spline in se would take for signal.
So the mean and variance of p come from the binomial counts themselves, as for a beta prior.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes.arrays import Floats
from empbayes.batches import Batch, Job, Source
from empbayes.counts import counts_of
from empbayes.moments.base import LOG_SE, FittedMoments, Moments, Term
from empbayes.schema import Schema

_SLOPE_PRECISION = 2.0  # of its prior
_OUTLYING = 6.0  # a row this many sd out has no weight, and one sd nearer it has all
_PASSES = 8
_PIECES = 16


@dataclass(frozen=True)
class Binomial(Moments):
    """logit E p is a line in log se, and the sd of p is a constant times E p (1 − E p)."""

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        low, high = job.extent.lowest_log_se, job.extent.highest_log_se
        hits, trials = source.reduce(_totals)
        logit = np.log((hits + 0.5) / (trials - hits + 0.5))
        line = _Line((low + high) / 2, logit, np.zeros(job.groups), np.ones(job.groups))
        for _ in range(_PASSES):
            line = line.improved(source.reduce(line.sums))

        knots = np.linspace(low, high, _PIECES + 1)
        t, s_squared = _angle(_rate(line.level + line.slope * (knots - line.centre)), line.spread)
        # At this m the posterior mean cancels the estimate's bias, about se · exp(−t / se).
        se = np.exp(knots)
        m = t - s_squared / se * (np.exp(-t / se) - np.exp((t - np.pi / 2) / se))
        return FittedMoments(
            mean=(_joining(knots, m),),
            variance=(_joining(knots, np.log(s_squared)),),
            log_variance=True,
            floor=np.zeros(job.groups),
        )


@dataclass(frozen=True)
class _Line:
    centre: Floats  # of log se
    level: Floats
    slope: Floats
    spread: Floats  # Var p / (E p (1 − E p))²

    def sums(self, batch: Batch) -> Floats:
        """The quasi-likelihood's scores and information: the line's, then the spread's."""
        hits, trials = counts_of(batch.estimate, batch.se)
        x = batch.log_se - batch.spread(self.centre)
        p = _rate(batch.spread(self.level) + batch.spread(self.slope) * x)
        others, binomial = np.maximum(trials - 1, 0), p * (1 - p)
        spread = batch.spread(self.spread)
        t, variance = _angle(p, spread)
        distance = np.abs(batch.estimate - t) / np.sqrt(variance + batch.se**2)
        weight = np.clip(_OUTLYING - distance, 0, 1) / (1 + _share(p, spread) * others)
        surplus, information = hits - trials * p, weight * trials * binomial
        excess = surplus**2 - (1 - 2 * p) * surplus - trials * binomial  # mean: n (n − 1) Var p
        columns = (
            *(weight * surplus * x**power for power in range(2)),
            *(information * x**power for power in range(3)),
            weight**2 * excess,
            weight**2 * trials * others * binomial**2,
        )
        return np.stack([batch.total(column) for column in columns])

    def improved(self, sums: Floats) -> _Line:
        """A step of Fisher scoring. The spread takes in every error, and so is never 0."""
        score, tilt, zeroth, first, second, excess, pairs = sums
        # Half a success and half a failure keep the level finite.
        score, zeroth = score + 0.5 - _rate(self.level), zeroth + 0.5
        tilt, second = tilt - self.slope * _SLOPE_PRECISION, second + _SLOPE_PRECISION
        turn = np.clip((tilt - first * score / zeroth) / (second - first**2 / zeroth), -1, 1)
        rise = np.clip((score - first * turn) / zeroth, -2, 2)
        pairs = np.maximum(pairs, 1e-6)
        found = excess / pairs
        spread = (found + np.hypot(found, np.sqrt(8 / pairs))) / 2 + 1 / zeroth
        # Doubt alone goes no further than Jeffreys's prior.
        p = _rate(self.level)
        spread = np.minimum(spread, np.maximum(found, 0.5 / (p * (1 - p))))
        return _Line(self.centre, self.level + rise, self.slope + turn, spread)


def _share(p: Floats, spread: Floats) -> Floats:
    """Var p, over its largest possible value."""
    return np.minimum(spread * p * (1 - p), 0.9)


def _angle(p: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of a normal t for which sin² t is close to the beta law of mean p."""
    share = _share(p, spread)
    variance = share / (4 * (1 - share) + share / (p * (1 - p) * (1 + 1.47 * share)))
    # E cos 2t = cos 2m · exp(−2 s²) = 1 − 2 E p
    return np.arccos(np.clip((1 - 2 * p) * np.exp(2 * variance), -1, 1)) / 2, variance


def _rate(logit: Floats) -> Floats:
    rate: Floats = 1 / (1 + np.exp(-np.clip(logit, -100, 30)))
    return rate


def _totals(batch: Batch) -> Floats:
    return np.stack([batch.total(count) for count in counts_of(batch.estimate, batch.se)])


def _joining(knots: Floats, values: Floats) -> Term:
    """Straight lines between values at knots; both are (knots, groups)."""
    slope = np.diff(values, axis=0) / np.maximum(np.diff(knots, axis=0), 1e-9)
    return Term(LOG_SE, knots.T, np.stack([values[:-1].T, slope.T], axis=2))
