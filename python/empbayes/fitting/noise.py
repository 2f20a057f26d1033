"""Estimated standard errors: fit a prior for the true ones, and moderate each row's towards it.

The prior is Smyth's (2004), fitted by the moments of log se². The C++ core applies it to a row.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from empbayes._core.noise import moderated_df, moderated_scale, moderated_se
from empbayes._support.arrays import Floats
from empbayes.data import Batch, Job, Source

_NEGLIGIBLE = 20.0  # a log variance this far below the mean is rounding error from a perfect fit
_TREND_PRIOR = 4.0  # the precision of a prior on the trend at −1, where se² falls as 1 / n
_NORMAL_DF = 50.0  # from here on an error is taken for normal when the shape is fitted
_SCORES = np.linspace(-2.4, 4.8, 7)  # the normal scores of the true se that a row is split over
_LEAST_SHARE = 2e-3
# The chance that an effect lies outside the bulk, and its squared scale in the bulk's variances.
_OUTLYING = 0.002
_OUTLYING_VARIANCE = 25.0
_BULK_PASSES = 6
_BULK_CLIP = 2.0  # residuals count up to this many sd
_CLIPPED_VARIANCE = 0.9205  # of a standard normal clipped there

_Prior = tuple[Floats, Floats, Floats]  # the first three fields of Noise


class Noise(NamedTuple):
    """The fields of the core's NoisePrior, one value per group."""

    prior_df: Floats
    prior_variance: Floats
    trend: Floats  # a row's prior variance is prior_variance * (1 + df) ** trend
    centre: Floats  # of the bulk of the effects
    spread: Floats  # their variance; negative if unknown


def fit_noise(source: Source[Batch], job: Job) -> tuple[Noise, Source[Batch]]:
    """The prior, and the rows with moderated standard errors."""
    prior = fit_variances(source, job.groups)
    centre, spread = _fit_bulk(source.map(partial(_as_clipped, prior), keep=True), job)
    return Noise(*prior, centre, spread), source.map(partial(_moderate, prior), keep=True)


def _arguments(prior: _Prior, batch: Batch) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Those of the core's functions, one per row."""
    assert batch.df is not None
    prior_df, variance, trend = map(batch.spread, prior)
    return prior_df, variance, trend, batch.se, batch.df


def _moderate(prior: _Prior, batch: Batch) -> Batch:
    return replace(batch, se=moderated_se(*_arguments(prior, batch)), df=None)


def _as_clipped(prior: _Prior, batch: Batch) -> Batch:
    """Clipping takes more from a t than from a normal: this se gives both about the same square."""
    given = _arguments(prior, batch)
    se = np.cbrt(moderated_scale(*given) * moderated_se(*given) ** 2)
    return replace(batch, se=se, df=None)


def split_errors(noise: Noise, source: Source[Batch]) -> Source[Batch]:
    """The rows as a shape needs them: each as weighted copies, one for each true se it may have.

    The copies' errors are normal, so the t's peak and tails are not mistaken for the effects'.
    """
    with_t_errors = source.map(partial(_with_t_errors, noise[:3]), keep=True)
    return with_t_errors.map_to_copies(partial(_split, noise))


def _with_t_errors(prior: _Prior, batch: Batch) -> Batch:
    """With the moderated se and df. Until the split, `widening` holds the t's scale."""
    given = _arguments(prior, batch)
    df, scale = moderated_df(*given), moderated_scale(*given)
    return replace(batch, se=moderated_se(*given), df=df, widening=scale)


def _split(noise: Noise, with_t: Batch) -> Batch:
    df, scale, batch = with_t.df, with_t.widening, replace(with_t, df=None, widening=None)
    assert df is not None
    assert scale is not None
    heavy = df < _NORMAL_DF
    if not heavy.any():
        return batch

    residual = batch.estimate - batch.spread(noise.centre)
    given = (scale, np.minimum(df, _NORMAL_DF), residual, batch.spread(noise.spread))
    se, shares = _true_errors(*given)
    se[0, ~heavy], shares[:, ~heavy] = batch.se[~heavy], np.eye(len(_SCORES), 1)
    kept = np.ascontiguousarray(shares.T > 0)
    rows = np.repeat(np.arange(len(df)), (shares > 0).sum(axis=0))
    copies = batch.take(rows, np.searchsorted(rows, batch.offsets))
    weights = shares.T[kept] if copies.weights is None else shares.T[kept] * copies.weights
    return replace(copies, weights=weights, widening=se.T[kept] / copies.se)


def _true_errors(
    scale: Floats, df: Floats, residual: Floats, spread: Floats
) -> tuple[Floats, Floats]:
    """Nodes for the true se, and their chances given the row's se and its distance from the bulk.

    u = log(true se² / scale²) has density exp(−df (u + e⁻ᵘ) / 2), which is nearly normal in x.
    Both results are (nodes, rows).
    """
    df, position = np.unique(np.maximum(df, 1.0), return_inverse=True)
    x = _SCORES[:, None] * np.sqrt(2 / df)
    u = x * (1 + x / 6 + x * x / 36)
    ratio = np.exp(u)
    shares = np.exp(-df * (u + 1 / ratio - 1) / 2) * (1 + x / 3 + x * x / 12)
    ratio, shares = ratio.take(position, axis=1), shares.take(position, axis=1)

    bulk = spread + scale**2 * ratio
    outlying = _OUTLYING_VARIANCE * (spread + scale**2)  # a Cauchy's squared scale
    near = np.exp(-(residual**2) / (2 * bulk)) / np.sqrt(bulk)
    shares *= near + _OUTLYING * np.sqrt(outlying) / (np.sqrt(np.pi / 2) * (outlying + residual**2))
    shares[shares < _LEAST_SHARE * shares.max(axis=0)] = 0
    return scale * np.sqrt(ratio), shares / shares.sum(axis=0)


def fit_variances(source: Source[Batch], groups: int) -> _Prior:
    """The prior's df, variance and trend, by regressing log se² on log(1 + df).

    The variance that sampling leaves unexplained is trigamma(prior df / 2).
    """
    from scipy.special import digamma

    # The first pass finds rough values, by which the second weights its rows.
    level, excess = np.full(groups, -np.inf), np.ones(groups)
    for _ in range(2):
        sums = source.reduce(partial(_log_variance_sums, level - _NEGLIGIBLE, excess)).T
        rows, total = sums[0], np.where(sums[0] > 0, sums[1], 1.0)
        x, level, xx, xy, yy, sampling = sums[2:] / total
        xx, xy, yy = xx - x * x, xy - x * level, yy - level * level
        trend = np.clip((xy + xx) / (xx + _TREND_PRIOR / total) - 1, -2.0, 0.0)
        others = np.maximum(rows - 1, 1)
        unexplained = (yy - 2 * trend * xy + trend**2 * xx) * rows / others
        excess = np.maximum(unexplained - sampling, 0.0)

    # One standard error more, and the error in the level, so that few rows moderate little.
    excess += (excess + sampling) * (np.sqrt(3 / others) + 1 / others)
    half_df = _inverse_trigamma(np.maximum(excess, 1e-12))
    variance = np.exp(level - trend * x + digamma(half_df) - np.log(half_df))
    return np.where(rows > 1, 2 * half_df, 0.0), np.where(rows > 1, variance, 0.0), trend


def _log_variance_sums(lowest: Floats, excess: Floats, batch: Batch) -> Floats:
    from scipy.special import digamma, zeta

    assert batch.df is not None
    estimated = np.isfinite(batch.df)
    df, position = np.unique(np.where(estimated, batch.df, 1.0), return_inverse=True)
    y = 2 * batch.log_se - (digamma(df / 2) - np.log(df / 2))[position]
    x, sampling = np.log1p(df)[position], zeta(2, df / 2)[position]
    used = estimated & (y > batch.spread(lowest))
    w = used / (sampling + batch.spread(excess))
    terms = [used, w, w * x, w * y, w * x * x, w * x * y, w * y * y, w * sampling]
    return batch.fold(np.add, np.stack(terms, axis=1), 0.0)


def _inverse_trigamma(value: Floats) -> Floats:
    """Newton's method on 1 / trigamma, which is nearly linear."""
    from scipy.special import zeta

    x = np.where(value > 1, value**-0.5, 0.5 + 1 / value)
    for _ in range(8):
        trigamma = zeta(2, x)
        x = x + trigamma * (trigamma / value - 1) / (2 * zeta(3, x))
    return x


def _fit_bulk(source: Source[Batch], job: Job) -> tuple[Floats, Floats]:
    """The effects' centre and variance with bounded influence, so a few large ones do not count."""
    extent = job.extent
    centre = (extent.lowest_estimate + extent.highest_estimate) / 2
    spread = (extent.highest_estimate - centre) ** 2
    for _ in range(_BULK_PASSES):
        total, shift, squares, excess = source.reduce(partial(_bulk_sums, centre, spread)).T
        centre = centre + shift / total
        spread = np.maximum(excess / squares - (shift / total) ** 2, 0.0)
    return centre, spread


def _bulk_sums(centre: Floats, spread: Floats, batch: Batch) -> Floats:
    variance = batch.spread(spread) + batch.se**2
    reach = _BULK_CLIP * np.sqrt(variance)
    residual = np.clip(batch.estimate - batch.spread(centre), -reach, reach)
    excess = residual**2 / _CLIPPED_VARIANCE - batch.se**2
    w = 1 / variance
    return batch.total(np.stack([w, w * residual, w * w, w * w * excess], axis=1))
