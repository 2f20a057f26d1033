"""The default's moments for proportions whose counts are too small to be normal.

The arcsine of a count near 0 is biased by up to one se, which a spline in se would take for signal.
So the mean and variance of p come from the binomial counts themselves, as for a beta prior.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from empbayes.arrays import Bools, Floats
from empbayes.batches import Batch, Job, Source, larger
from empbayes.counts import counts_of
from empbayes.moments.base import INDEX, LOG_SE, FittedMoments, Moments, Term
from empbayes.moments.design import Design
from empbayes.moments.products import independent, invert
from empbayes.schema import Schema

# The precisions of the slopes' priors: per unit of log se, and per category or sd of a number.
_SE_PRECISION, _COVARIATE_PRECISION = 2.0, 0.5
_LONGEST_STEP = 1.5  # of any coefficient, in those units
_OUTLYING = 6.0  # a row this many sd out has no weight, and one sd nearer it has all
_PASSES = 8
_PIECES = 32
_REACH = 12.0  # in logits from the level; further out, the moments are held


@dataclass(frozen=True)
class Binomial(Moments):
    """logit E p is linear in log se and the covariates, and the sd of p is a constant times
    E p (1 − E p)."""

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        low, high = job.extent.lowest_log_se, job.extent.highest_log_se
        design = Design.fit(source, job, schema)
        line = _Line.flat(source, design, (low + high) / 2)
        # Until the slopes are near, a category with a high rate would pass for outliers.
        for _ in range(_PASSES if design.width else 0):
            rough = line.improved(*source.reduce(partial(line.sums, np.inf), _add))
            line = replace(rough, spread=line.spread)
        for _ in range(_PASSES):
            line = line.improved(*source.reduce(partial(line.sums, _OUTLYING), _add))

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


def _in_logit(line: _Line, log_se: Floats, source: Source[Batch], job: Job) -> FittedMoments:
    """Curves in a row's logit at the typical se; m adds the little that se itself changes."""
    design, slopes, kept = line.design, line.coefficients[:, 2:], line.kept[:, 2:]
    typical, ends = source.reduce(_log_se) / job.extent.weight, log_se[[0, -1]]
    level = line.at_means(typical)
    highest, negated_lowest = source.reduce(line.extremes, larger)
    logit = np.linspace(
        np.maximum(-negated_lowest, level - _REACH),
        np.minimum(highest, level + _REACH),
        _PIECES + 1,
    )
    m, log_variance = _moments(logit, typical, line.spread)
    own, usual = (_moments(line.at_means(log_se), at, line.spread)[0] for at in (log_se, typical))
    gain = np.sqrt(_rate(level) * (1 - _rate(level)))[:, None] / 2  # of the arcsine, per logit
    return FittedMoments(
        index=(_joining(LOG_SE, ends, line.at_means(ends)), *design.terms(slopes)),
        mean=(_joining(INDEX, logit, m), _joining(LOG_SE, log_se, own - usual)),
        variance=(_joining(INDEX, logit, log_variance),),
        log_variance=True,
        floor=np.zeros(job.groups),
        slopes=design.slopes(gain * slopes, gain**2 * line.variances[:, 2:], kept),
        notes=design.notes(kept),
    )


@dataclass(frozen=True)
class _Line:
    """A logit for each group, on the columns 1, log se less `centre`, and the design's."""

    design: Design
    centre: Floats
    kept: Bools  # (groups, columns), as are the next three
    units: Floats  # a typical change in each column
    coefficients: Floats
    variances: Floats
    spread: Floats  # Var p / (E p (1 − E p))², for each group

    @staticmethod
    def flat(source: Source[Batch], design: Design, centre: Floats) -> _Line:
        (hits, trials), products = source.reduce(partial(_totals, design), _add)
        units = np.sqrt(np.diagonal(products, axis1=1, axis2=2) / products[:, :1, 0])
        for covariate, span in zip(design.covariates, design.spans, strict=True):
            if covariate.levels is not None:
                units[:, 1:][:, span] = 1
        # log se is always kept, since its prior holds it where it does not vary.
        kept, units = np.insert(independent(products), 1, True, 1), np.insert(units, 1, 1, 1)
        coefficients = np.zeros(kept.shape)
        coefficients[:, 0] = np.log((hits + 0.5) / (trials - hits + 0.5))
        return _Line(
            design, centre, kept, units, coefficients, np.zeros(kept.shape), np.ones(len(centre))
        )

    def at_means(self, log_se: Floats) -> Floats:
        """The logit at the covariates' means; `log_se` has the groups on its last axis."""
        return self.coefficients[:, 0] + self.coefficients[:, 1] * (log_se - self.centre)

    def logit(self, batch: Batch) -> Floats:
        level, slope = map(batch.spread, self.coefficients[:, :2].T)
        logit: Floats = level + slope * (batch.log_se - batch.spread(self.centre))
        return logit + self.design.predict(batch, self.coefficients[:, 2:])

    def extremes(self, batch: Batch) -> Floats:
        logit = self.logit(batch)
        return np.stack([batch.fold(np.maximum, side, -np.inf) for side in (logit, -logit)])

    def sums(self, outlying: float, batch: Batch) -> tuple[Floats, Floats]:
        """The quasi-likelihood's scores and information: the line's, then the spread's."""
        hits, trials = counts_of(batch.estimate, batch.se)
        p = _rate(self.logit(batch))
        others, binomial = np.maximum(trials - 1, 0), p * (1 - p)
        spread = batch.spread(self.spread)
        t, variance = _angle(p, spread)
        distance = np.abs(batch.estimate - t) / np.sqrt(variance + batch.se**2)
        weight = np.clip(outlying - distance, 0, 1) / (1 + _share(p, spread) * others)
        surplus, noise = hits - trials * p, trials * binomial
        excess = surplus**2 - (1 - 2 * p) * surplus - noise  # mean: n (n − 1) Var p
        x = batch.log_se - batch.spread(self.centre)
        leading = np.column_stack([surplus / noise, np.ones(len(x)), x])
        columns = (weight**2 * excess, weight**2 * trials * others * binomial**2)
        return self.design.products(batch, weight * noise, leading), np.stack(
            [batch.total(column) for column in columns]
        )

    def improved(self, products: Floats, for_spread: Floats) -> _Line:
        """A step of Fisher scoring. The spread takes in every error, and so is never 0."""
        p, prior = _rate(self.coefficients[:, 0]), _COVARIATE_PRECISION * self.units**2
        prior[:, :2] = 0.5, _SE_PRECISION
        pull = prior * self.coefficients
        pull[:, 0] = p - 0.5  # half a success and half a failure keep the level finite
        information = products[:, 1:, 1:] + prior[:, :, None] * np.eye(prior.shape[1])
        inverse = invert(information, self.kept)
        step = (inverse @ (products[:, 1:, 0] - pull)[:, :, None])[:, :, 0]
        step /= np.maximum(np.abs(step * self.units).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)

        pairs = np.maximum(for_spread[1], 1e-6)
        # A covariate adds its own error, and fitting it hides as much again of the spread.
        error = (1 + 2 * self.kept[:, 2:].sum(axis=1)) / information[:, 0, 0]
        found = for_spread[0] / pairs
        spread = (found + np.hypot(found, np.sqrt(8 / pairs))) / 2 + error
        # Doubt alone goes no further than Jeffreys's prior.
        spread = np.minimum(spread, np.maximum(found, 0.5 / (p * (1 - p))))
        variances = np.diagonal(inverse, axis1=1, axis2=2)
        return replace(
            self, coefficients=self.coefficients + step, variances=variances, spread=spread
        )


def _moments(logit: Floats, log_se: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """m and log s². At this m the posterior mean cancels the estimate's bias, se · exp(−t / se)."""
    (t, variance), se = _angle(_rate(logit), spread), np.exp(log_se)
    return t - variance / se * (np.exp(-t / se) - np.exp((t - np.pi / 2) / se)), np.log(variance)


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


def _totals(design: Design, batch: Batch) -> tuple[Floats, Floats]:
    """The successes and trials, and the cross-products of 1 and the design."""
    ones = np.ones(len(batch.se))
    counts = np.stack([batch.total(count) for count in counts_of(batch.estimate, batch.se)])
    return counts, design.products(batch, ones, ones[:, None])


def _log_se(batch: Batch) -> Floats:
    return batch.total(batch.log_se)


def _add(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return first[0] + second[0], first[1] + second[1]


def _joining(input: int, knots: Floats, values: Floats) -> Term:
    """Straight lines between values at knots; both are (knots, groups)."""
    slope = np.diff(values, axis=0) / np.maximum(np.diff(knots, axis=0), 1e-9)
    return Term(input, knots.T, np.stack([values[:-1].T, slope.T], axis=2))
