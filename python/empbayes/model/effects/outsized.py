"""Effects that are of another order of size among the noisier rows.

Those rows then make the mean and the variance, and the precise rows have nothing to lend them. So
no curve is fitted: the figures are plain averages, unbiased however the effects follow se.
"""

from __future__ import annotations

import numpy as np

from empbayes._core.distributions import normal_quantile
from empbayes._support.arrays import Bools, Floats, Ints
from empbayes.model.effects.figure import normals
from empbayes.model.effects.overstated import chi_square_scores, over_runs

_BIN_WIDTH, _MOST_BINS = 0.2, 60  # in log se
_NOISIER = 5  # bins past the median's, so an se about e times as large
_OUTSIZED = 3.0  # times the sd of the estimates in the more precise half
_CHANCE = 0.005  # shared among the bins
_REACH = 30.0  # times the se at which outsized effects were last seen
_UNSEEN = 1.6  # times the skewness, towards the long tail


def telling_rows(estimate: Floats, se: Floats, weights: Floats) -> Bools | None:
    """If a run of the noisier bins has outsized effects, all rows but those far noisier still.

    These, such as a placeholder with se 9999, say nothing and would swamp an average.
    """
    logs = np.log(se) - np.log(se.min())
    codes = (logs / max(_BIN_WIDTH, logs.max() / _MOST_BINS)).astype(np.int64)
    rows = np.bincount(codes, weights)
    half = np.searchsorted(rows.cumsum(), rows.sum() / 2)
    precise = weights * (codes <= half)
    precise /= precise.sum()
    gaps = estimate - precise @ estimate
    allowed = _OUTSIZED * np.sqrt(precise @ gaps**2)
    sd = np.hypot(se, allowed)
    counts, sums, squares, slack = (
        over_runs(np.bincount(codes, weights * each).astype(np.float64))
        for each in (1.0, gaps / sd, (gaps / sd) ** 2, allowed / sd)
    )
    shifts = (np.abs(sums) - slack) / np.sqrt(np.maximum(counts, 1))
    scores = np.maximum(shifts, chi_square_scores(counts, squares))
    least = -normal_quantile(_CHANCE / np.count_nonzero(rows))
    starts = np.flatnonzero((scores > least).any(axis=1))
    if len(starts) == 0 or starts[-1] < half + _NOISIER:
        return None
    return np.asarray(se <= _REACH * se[codes == starts[-1]].max())


def plain_moments(
    estimate: Floats, se: Floats, weights: Floats, codes: Ints
) -> tuple[float, float, Floats, Floats]:
    """The effects' mean and variance, and draws of each. The bins must not follow the noise."""
    shares, z = weights / weights.sum(), normals()
    mean, unit = float(shares @ estimate), max(np.ptp(estimate), se.max())
    gaps, noise = (estimate - mean) / unit, (se / unit) ** 2
    mean_draws = mean + unit * _errors(gaps, noise, shares, codes, z)[-1]
    excess = gaps**2 / (1 - shares @ shares) - noise
    # No bin adds less than nothing, so the variance is at least what the first few add up to.
    sums = np.bincount(codes, shares * excess).cumsum()
    errors = _errors(excess - sums[-1], (4 * gaps**2 + 2 * noise) * noise, shares, codes, z[2:])
    draws = (sums[:, None] + errors).max(axis=0).clip(0)
    return mean, unit**2 * max(float(sums.max()), 0.0), mean_draws, unit**2 * draws


def _errors(gaps: Floats, noise: Floats, shares: Floats, codes: Ints, z: Floats) -> Floats:
    """Draws of the error in Σ shares × gaps, up to each bin.

    The noise's part is normal. That of which units were drawn is skewed as the sum is, since rows
    that miss a long tail understate both the sum and its error.
    """
    terms = shares * gaps
    second, third, known = (
        np.bincount(codes, each).cumsum()[:, None]
        for each in (terms**2, terms**2 * terms, shares**2 * noise)
    )
    skew = third / np.maximum(second**1.5, 1e-300)
    skew = np.copysign(np.abs(skew).clip(1e-6), skew) * np.where(skew * z[0] > 0, _UNSEEN, 1)
    drawn = np.sqrt((second - known).clip(0)) * np.expm1(skew * z[0]) / skew
    return np.asarray(drawn + np.sqrt(known) * z[1])
