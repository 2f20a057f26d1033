"""The mean and variance of the effects, from unbiased estimates with known noise.

Rows are gathered in bins of log se. The bins' means, and then their excess variances, are smoothed
by a line with bends that may be absent, so that noisy rows borrow from precise ones as far as the
data allow. Nothing is assumed of the effects' shape but a fourth moment.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes.model.effects.figure import DRAWS, normals
from empbayes.model.effects.overstated import overstated_bins
from empbayes.model.effects.trend import COLUMNS, KNOTS, Trend, smooth

_BIN_WIDTH, _MOST_BINS = 0.2, 60
_LARGEST = 1e30  # in typical se; a fourth power must not overflow
_LEAST_SD = 0.1  # of log se; below it trends fade
# The evidence for no trend in the mean grows as the root of the rows even where a slight one
# matters to the interval. Past a few rows, this power of them is taken back.
_SCEPTICISM, _FEW_ROWS = 0.25, 20
_WEIGHTS_ERROR = 0.06  # lengthens the mean's interval, as the bins' weights were themselves fitted
_VARIANCE_TREND = 0.55  # its size in the variance of the effects, beside that of the mean's
_VARIANCE_BY_SE = 0.15
_USUAL, _NOISIEST = (
    0.9,
    9.0,
)  # the part in proportion stops at this times that quantile of the noise
_UNSEEN_KURTOSIS = 9.0  # over the root of the rows: the excess that so few would not show
_KURTOSIS_MARGIN = 1.0  # in its standard errors
_LOWER_MARGIN = 0.3  # the power of the upper end's margin that the lower end gets

_ONE_SD = (DRAWS * np.array([0.1587, 0.5, 0.8413])).astype(int)
_OF_MEAN, _OF_VARIANCE = slice(0, COLUMNS), slice(COLUMNS, 2 * COLUMNS)
_OF_T, _FIRST_SHARE = 2 * COLUMNS, 2 * COLUMNS + 1
SPARE = _FIRST_SHARE + _MOST_BINS + 1  # the first of `normals` that nothing here uses


class Rows(NamedTuple):
    estimate: Floats
    se: Floats
    weights: Floats | None  # they sum to the number of equal rows that they are worth
    apart: Floats  # se without any part that was computed from the estimate


class Spread(NamedTuple):
    """Estimates, and draws whose quantiles are the ends of intervals."""

    mean: float
    variance: float
    mean_draws: Floats
    variance_draws: Floats
    mean_error: float  # the variance of the mean of a typical row, over their number
    overstated: Bools | None = None  # the rows whose se is, if any


class _Bins(NamedTuple):
    rows: Floats
    noise: Floats
    mean: Floats
    squares: Floats  # about `mean`, per row
    of_mean: Floats  # each trend's basis, as (bins, columns)
    of_variance: Floats


def spread_of(rows: Rows) -> Spread:
    """It needs two rows."""
    whole, overstated = _as_stated(rows)
    if not overstated.any():
        return whole
    weights = np.ones(len(overstated)) if rows.weights is None else rows.weights
    share = np.average(overstated, weights=weights)
    mean = np.average(rows.estimate, weights=weights * overstated)
    most = np.average((rows.estimate - mean) ** 2, weights=weights * overstated)
    # Effects with an overstated se vary as the others do, or anywhere from 0 to as their estimates.
    unknown = (normals()[_OF_T] + 0.5).clip(0, 1)
    if (~overstated).sum() < 2:
        return whole._replace(variance=0.0, variance_draws=unknown * most, overstated=overstated)
    others = Rows._make(None if each is None else each[~overstated] for each in rows)
    rest = _as_stated(others)[0]
    between = share * (1 - share) * (mean - rest.mean) ** 2
    # The others' se may be overstated too, unseen beneath the effects.
    hidden = share * np.average(others.se**2, weights=others.weights)
    draws = (1 - share) * (rest.variance_draws + unknown * hidden) + share * unknown * most
    return whole._replace(
        variance=(1 - share) * rest.variance + share * min(rest.variance, most) + between,
        variance_draws=draws + between,
        overstated=overstated,
    )


def _as_stated(rows: Rows) -> tuple[Spread, Bools]:
    """If every se is right; and the rows in which it is not."""
    log_se = np.log(rows.apart)
    unit = max(np.exp(log_se.mean()), np.ptp(rows.estimate) / _LARGEST**0.5)
    origin = rows.estimate[log_se.argmin()]
    y = (rows.estimate - origin) / unit
    noise = (rows.se / unit).clip(1 / _LARGEST, _LARGEST) ** 2
    width = max(_BIN_WIDTH, np.ptp(log_se) / _MOST_BINS)
    codes = ((log_se - log_se.min()) / width).astype(np.intp)
    codes = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    bins = _gather(codes, y, noise, log_se, rows.weights)

    variance, generous = _without_trends(bins)
    total = variance + bins.noise
    odds = max(bins.rows.sum() / _FEW_ROWS, 1.0) ** _SCEPTICISM  # multiply those of a trend
    for _ in range(2):
        mean_trend = smooth(bins.of_mean, bins.rows, bins.mean, total, np.sqrt(generous), odds)
        mean, error = mean_trend.at(bins.of_mean)
        excess = bins.squares + (bins.mean - mean) ** 2 + error - bins.noise
        squares = (y - mean[codes]) ** 2
        doubt, margin = _variance_of_squares(bins, codes, squares, total, rows.weights)
        scale = _VARIANCE_TREND * generous
        variance_trend = smooth(bins.of_variance, bins.rows, excess, doubt, scale, 1.0)
        within = variance_trend.at(bins.of_variance)[0]
        typical = np.average(within, weights=bins.rows / total**2).clip(0)
        total = np.maximum(within, typical / 3) + bins.noise
    found = _draw(bins, total, mean_trend, variance_trend, margin)
    spread = Spread(
        origin + unit * found.mean,
        unit**2 * found.variance,
        origin + unit * found.mean_draws,
        unit**2 * found.variance_draws,
        unit**2 * found.mean_error,
    )
    worth = bins.rows  # in equal rows
    if rows.weights is not None:
        worth = bins.rows**2 / _sum(codes, rows.weights, rows.weights).clip(1e-300)
    ratios = bins.squares / bins.noise * worth / np.maximum(worth - 1, 1e-9)
    return spread, overstated_bins((worth - 1).clip(0), ratios)[codes]


def _sum(codes: np.ndarray, values: Floats, weights: Floats | None) -> Floats:
    return np.asarray(np.bincount(codes, values if weights is None else weights * values), float)


def _gather(
    codes: np.ndarray, y: Floats, noise: Floats, log_se: Floats, weights: Floats | None
) -> _Bins:
    rows = np.bincount(codes, weights).astype(np.float64)
    mean, noise, x = (_sum(codes, each, weights) / rows for each in (y, noise, log_se))
    squares = _sum(codes, (y - mean[codes]) ** 2, weights) / rows
    x -= rows @ x / rows.sum()
    sd = max(np.sqrt(rows @ x**2 / rows.sum()), _LEAST_SD)
    x = (x / sd).clip(-3.5, 3.5)[:, None]
    bends = np.maximum(np.where(KNOTS < 0, KNOTS - x, x - KNOTS), 0)  # each points outwards
    usual = noise[np.searchsorted(rows.cumsum(), _USUAL * rows.sum())]
    rising = np.minimum(noise, _NOISIEST * usual)
    curves = np.column_stack([np.ones_like(x), x, bends])
    return _Bins(
        rows,
        noise,
        mean,
        squares,
        np.c_[curves, np.sqrt(rising)],
        np.c_[curves, _VARIANCE_BY_SE * rising],
    )


def _without_trends(bins: _Bins) -> tuple[float, float]:
    """The variance by REML's iteration, and that plus what the rows cannot rule out."""
    variance = 1.0  # the typical noise
    for _ in range(4):
        w = 1 / (variance + bins.noise)
        precision, w2 = bins.rows @ w, bins.rows * w * w
        mean = bins.rows * w @ bins.mean / precision
        excess = bins.squares + (bins.mean - mean) ** 2 + 1 / precision - bins.noise
        variance = max(w2 @ excess / w2.sum(), 0.0)
    return variance, variance + np.sqrt(2 / np.sum(bins.rows / (variance + bins.noise) ** 2))


def _variance_of_squares(
    bins: _Bins, codes: np.ndarray, squares: Floats, total: Floats, weights: Floats | None
) -> tuple[Floats, float]:
    """Of a row's squared residual in each bin, and the factor by which its root may be greater.

    Rows that miss a heavy tail understate both the variance and this, so upper ends need it most.
    """
    ratios, weight = squares / total[codes], bins.rows / total**2
    size = weight @ (_sum(codes, ratios, weights) / bins.rows) / weight.sum()
    terms = (ratios / max(size, 1.0) - 1) ** 2
    first, second = (_sum(codes, each, weights) / bins.rows for each in (terms, terms * terms))
    rows = weight.sum() ** 2 / np.sum(weight**2 / bins.rows)
    seen = weight @ first / weight.sum()
    error = np.sqrt(max(weight @ second / weight.sum() - seen**2, 0.0) / rows)
    usual = max(seen, 2 - rows / (rows + 200))
    signal = weight @ (1 - bins.noise / total) ** 2 / weight.sum()
    most = max(seen + _KURTOSIS_MARGIN * error, usual) + _UNSEEN_KURTOSIS * signal / np.sqrt(
        rows + 100
    )
    return usual * total**2, np.sqrt(most / usual)


def _draw(
    bins: _Bins, total: Floats, mean_trend: Trend, variance_trend: Trend, margin: float
) -> Spread:
    z, share = normals(), bins.rows / bins.rows.sum()
    # Other units would fall in the bins in other shares.
    shares = z[_FIRST_SHARE : _FIRST_SHARE + len(share)] * np.log1p(1 / bins.rows[:, None]) ** 0.5
    shares = np.exp(shares) * (share / np.sqrt(1 + 1 / bins.rows))[:, None]
    shares /= shares.sum(axis=0)

    weight = bins.rows / total**2
    noise = weight @ bins.noise / weight.sum()
    within = np.sum(shares * (bins.of_variance @ variance_trend.draws(z[_OF_VARIANCE])), axis=0)
    low, excess, high = np.sort(within)[_ONE_SD]
    errors = within - excess
    errors *= np.where(errors > 0, margin, margin**_LOWER_MARGIN)
    within = _skewed(excess, errors, (high - low) / 2, noise)

    means = bins.of_mean @ mean_trend.draws(z[_OF_MEAN])
    centre = np.median(share @ means)
    centres = np.sum(shares * means, axis=0)
    between = np.sum(shares * (means - centres) ** 2, axis=0)
    # Student's factor, to a lesser power where much of the variance is known noise.
    free = max(weight.sum() ** 2 / np.sum(weight**2 / bins.rows) - 1, 1.0)
    t = np.maximum(1 - 2 / (9 * free) + z[_OF_T] * np.sqrt(2 / (9 * free)), 0.1) ** -1.5
    t **= 1 - noise / (max(excess, 0.0) + 2 * noise)
    t *= 1 + _WEIGHTS_ERROR * free / (free + 2 * _FEW_ROWS)
    return Spread(
        centre,
        max(excess + np.median(between), 0.0),
        centre + (centres - centre) * t,
        (within + between).clip(0),
        1 / np.sum(bins.rows / total),
    )


def _skewed(excess: float, errors: Floats, sd: float, noise: float) -> Floats:
    """Draws of the variance, as excess + noise is a multiple of a χ² (Wilson and Hilferty)."""
    held = max(excess, 0.0) + noise
    cube_root = np.maximum(1 - (errors / 3 + sd**2 / held / 9) / held, 0.1)
    return np.asarray((max(excess, -sd / 2) + noise) / cube_root**3 - noise)
