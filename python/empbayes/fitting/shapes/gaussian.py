"""A normal prior by maximum likelihood, with unequal errors (Law, Bühlmann and Ritov, §5.1)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from empbayes._support.arrays import Floats
from empbayes.data import Job, Source, Standardised
from empbayes.fitting.shapes.base import FittedShape, Shape
from empbayes.model.mixtures import Mixtures

_SEARCH_POINTS = 12  # the likelihood can have several peaks when the errors are very unequal
_MOST_STEPS = 60
_TOLERANCE = 1e-9  # in the log of the variance


class FromNormal(Shape):
    """A shape that starts from the normal fit, which a caller may have made already."""

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        return self._fit_from(fit_normal(source), source, job)

    def _fit_from(self, normal: NormalFit, source: Source[Standardised], job: Job) -> FittedShape:
        raise NotImplementedError


@dataclass(frozen=True)
class Gaussian(FromNormal):
    """G = N(μ, σ²), by maximum likelihood.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau with tau ~ G. A shape sees z = (estimate − m) / s,
    whose error has the sd nu = se / s. σ² is kept at or above √(2 / Σ nu⁻⁴), its own standard error
    when the truth is 0, so that the prior is never a point.

    References
    ----------
    Law, Bühlmann and Ritov, "Distributional Robustness and Transfer Learning Through Empirical
    Bayes". Section 5.1.

    Examples
    --------
    >>> import empbayes as eb
    >>> prior = eb.fit([-2.0, 0.0, 4.0, 6.0], 1.0, moments="none", shape=eb.Gaussian()).prior
    >>> round(prior.mean, 6), round(prior.sd, 6)
    (2.0, 3.0)
    """

    def _fit_from(self, normal: NormalFit, source: Source[Standardised], job: Job) -> FittedShape:
        sd = np.sqrt(normal.variance)[:, None]
        return FittedShape(Mixtures.from_rows(np.ones_like(sd), normal.mean[:, None], sd))


@dataclass(frozen=True)
class NormalFit:
    """One value per group. Below, w = 1 / (variance + nu²)."""

    mean: Floats
    variance: Floats
    variance_se: Floats  # √(2 / Σw²)
    noise: Floats  # the typical nu², weighted by w²
    spread: Floats  # √(rows / Σw): the sd of z, were the errors equal
    rows: Floats

    @property
    def reference_bandwidth(self) -> Floats:
        """Silverman's rule of thumb."""
        return 0.9 * self.spread * self.rows**-0.2


@dataclass(frozen=True)
class Profile:
    """The likelihood with the mean maximised out; arrays are (variances, groups)."""

    log_likelihood: Floats
    mean: Floats
    precision: Floats  # of the mean


def profile(source: Source[Standardised], centre: Floats, variances: Floats) -> Profile:
    """One pass for all `variances`. Sums are taken about `centre`, to keep their digits."""
    w, wr, wrr, log_w = source.reduce(partial(_profile_sums, centre, variances))
    return Profile((log_w - wrr + wr * (wr / w)) / 2, centre + wr / w, w)


def fit_normal(source: Source[Standardised]) -> NormalFit:
    """Search a grid in log variance, then refine by Newton's method within a bracket."""
    (rows, precision, weighted, squares), lowest, highest = source.reduce(_outline, _merge_outlines)
    least = np.log(2 / squares) / 2
    most = np.log(np.exp(least) + (highest - lowest) ** 2)
    grid = np.linspace(least, most, _SEARCH_POINTS)
    search = profile(source, weighted / precision, np.exp(grid))
    best, group = search.log_likelihood.argmax(axis=0), np.arange(len(rows))
    at, mean = grid[best, group], search.mean[best, group]
    below = grid[np.maximum(best - 1, 0), group]
    above = grid[np.minimum(best + 1, _SEARCH_POINTS - 1), group]

    for _ in range(_MOST_STEPS):
        variance = np.exp(at)
        sums = source.reduce(partial(_newton_sums, mean, variance))
        shift, score, curvature = _derivatives(sums)
        mean = mean + shift * np.sqrt(variance)
        below, above = np.where(score > 0, at, below), np.where(score > 0, above, at)
        newton = at + score / np.maximum(curvature, 1e-300)
        step = np.where((below <= newton) & (newton <= above), newton, (below + above) / 2) - at
        moving = np.abs(step) > _TOLERANCE
        if not moving.any():
            break
        at = at + step * moving

    b, bb, noise = sums[0], sums[2], sums[-1]
    variance_se, spread = variance * np.sqrt(2 / bb), np.sqrt(variance * rows / b)
    return NormalFit(mean, variance, variance_se, noise / bb, spread, rows)


_Outline = tuple[Floats, Floats, Floats]


def _outline(batch: Standardised) -> _Outline:
    w = batch.nu**-2
    return (
        np.array([batch.total(term) for term in (np.ones_like(w), w, w * batch.z, w * w)]),
        batch.fold(np.minimum, batch.z, np.inf),
        batch.fold(np.maximum, batch.z, -np.inf),
    )


def _merge_outlines(one: _Outline, other: _Outline) -> _Outline:
    return one[0] + other[0], np.minimum(one[1], other[1]), np.maximum(one[2], other[2])


def _profile_sums(centre: Floats, variances: Floats, batch: Standardised) -> Floats:
    r, noise = batch.z - batch.spread(centre), batch.nu**2

    def sums(variance: Floats) -> Floats:
        w = 1 / (batch.spread(variance) + noise)
        wr = w * r
        return np.array([batch.total(term) for term in (w, wr, wr * r, np.log(w))])

    return np.stack([sums(variance) for variance in variances], axis=1)


def _newton_sums(mean: Floats, variance: Floats, batch: Standardised) -> Floats:
    """In terms of b = variance / (variance + nu²), and residuals r in prior sd."""
    each, noise = batch.spread(variance), batch.nu**2
    b = each / (each + noise)
    br = b * (batch.z - batch.spread(mean)) / np.sqrt(each)
    bb, bbrr = b * b, br * br
    terms = [b, br, bb, b * br, bbrr, b * bb, bb * br, b * bbrr, bb * noise]
    return np.array([batch.total(term) for term in terms])


def _derivatives(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean's step, and the profile's slope and downward curvature in log variance."""
    b, br, bb, bbr, bbrr, bbb, bbbr, bbbrr, _ = sums
    shift = br / b
    score = (bbrr - 2 * shift * bbr + shift**2 * bb - b) / 2
    cubes = bbbrr - 2 * shift * bbbr + shift**2 * bbb
    return shift, score, cubes - bb / 2 - (bbr - shift * bb) ** 2 / b - score
