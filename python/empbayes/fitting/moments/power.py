"""Moments in which theta is in proportion to a power of se."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._core import LARGEST_VALUE
from empbayes._support.arrays import Bools, Floats
from empbayes._support.checks import check_within
from empbayes.data import Batch, Grouped, Job, Source
from empbayes.fitting.moments.base import FittedMoments
from empbayes.fitting.moments.cells import estimates_by_log_se
from empbayes.fitting.moments.constant import VANISHING, precision_weighted_mean, vanishing_variance
from empbayes.fitting.moments.curves import exponential, line, log_se_span
from empbayes.fitting.moments.residuals import ResidualMoments
from empbayes.fitting.newton import minimise
from empbayes.model.terms import LOG_SE, Term

_LARGEST_EXPONENT = 10.0
_LARGEST_CHANGE = 60.0  # in log s, over the range of se


@dataclass(frozen=True, kw_only=True)
class Power(ResidualMoments):
    """m and s in proportion to a power of se.

    Parameters
    ----------
    exponent : float, optional
        β, between −10 and 10; by default it is estimated.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale. Here m
    = c₁ se^β and s = c₂ se^β (Kline, Rose and Walters), fitted by normal maximum likelihood.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> m, s = eb.fit(estimate, se, moments=eb.Power(exponent=1)).moments([1.0, 2.0])
    >>> (s / s[0]).round(2)
    array([1., 2.])
    """

    exponent: float | None = None

    def __post_init__(self) -> None:
        if self.exponent is not None:
            check_within("exponent", self.exponent, _LARGEST_EXPONENT)

    def fit_residuals(self, source: Source[Batch], job: Job) -> FittedMoments:
        cells = estimates_by_log_se(source, job)
        centre = cells.average(cells.x)
        u, noise = cells.x - cells.spread(centre), np.exp(2 * cells.x)
        # The unit is a geometric mean, which rows with a huge se cannot swamp.
        unit = np.exp(cells.average(np.log(cells.y**2 + cells.y_variance + noise)) / 2)
        units = cells.spread(unit)
        columns = (u, cells.y / units, cells.y_variance / units**2, noise / units**2)

        lower, upper = np.full((job.groups, 3), -np.inf), np.full((job.groups, 3), np.inf)
        lower[:, 1] = np.log(VANISHING) + 2 * (centre - np.log(unit))
        lower[:, 2], upper[:, 2] = self._exponent_limits(job, cells.counts > 1)
        c1, log_c2_squared, exponent = minimise(
            _deviance, cells, columns, np.zeros((job.groups, 3)), lower, upper
        ).T
        shown = "Exponent" if job.groups == 1 else "Median exponent"
        return FittedMoments(
            mean=(exponential(job, centre, c1 * unit, exponent),),
            variance=(line(job, centre, log_c2_squared + 2 * np.log(unit), 2 * exponent),),
            floor=vanishing_variance(job),
            log_variance=True,
            notes=(f"{shown} of se: {np.median(exponent):.4g}",),
        )

    def _exponent_limits(self, job: Job, varies: Bools) -> tuple[Floats | float, Floats | float]:
        largest = _LARGEST_CHANGE / np.maximum(
            log_se_span(job), _LARGEST_CHANGE / _LARGEST_EXPONENT
        )
        if self.exponent is None:
            return -largest * varies, largest * varies
        if abs(self.exponent) > largest.min():
            raise ValueError(
                f"exponent must be at most {largest.min():.3g} in size for standard errors of so "
                f"wide a range; got {self.exponent!r}"
            )
        return self.exponent, self.exponent


def _deviance(
    cells: Grouped, columns: tuple[Floats, ...], parameters: Floats
) -> tuple[Floats, Floats, Floats]:
    """Σ log V + (estimate − m)² / V, with V = s² + se², and its expected curvature."""
    u, y, scatter, noise = columns
    c1, log_c2_squared, exponent = cells.spread(parameters).T
    power = np.exp(exponent * u)
    mean, signal = c1 * power, np.exp(log_c2_squared) * power**2
    total = signal + noise
    root, share = np.sqrt(total), signal / total
    residual = (y - mean) / root
    squares = residual**2 + scatter / total
    zero = np.zeros(len(u))
    of_mean = np.column_stack([power / root, zero, u * mean / root])  # derivatives of m, over √V
    of_variance = np.column_stack([zero, share, 2 * u * share])  # derivatives of log V
    gradient = of_variance * (1 - squares)[:, None] - 2 * of_mean * residual[:, None]
    curvature = 2 * _outer(of_mean) + _outer(of_variance)
    return cells.total(np.log(total) + squares), cells.total(gradient), cells.total(curvature)


def _outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]


@dataclass(frozen=True, kw_only=True)
class TRatio(ResidualMoments):
    """A constant m and s = se, so that the shape is fitted to t-ratios.

    Parameters
    ----------
    mean : float or None, default=0.0
        m. None estimates it, with weights 1/se².

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale.

    References
    ----------
    Chen, "Empirical Bayes When Estimation Precision Predicts Parameters". Remark 2.

    Examples
    --------
    >>> import empbayes as eb
    >>> eb.fit([1.0, 2.0, 6.0], [1.0, 1.0, 2.0], moments=eb.TRatio()).moments([0.5, 3.0])[1]
    array([0.5, 3. ])
    """

    mean: float | None = 0.0

    def __post_init__(self) -> None:
        if self.mean is not None:
            check_within("mean", self.mean, LARGEST_VALUE)

    @property
    def centred_at_zero(self) -> bool:
        return not self.mean

    def fit_residuals(self, source: Source[Batch], job: Job) -> FittedMoments:
        zero = np.zeros(job.groups)
        mean = precision_weighted_mean(source, job) if self.mean is None else zero + self.mean
        return FittedMoments(
            mean=(Term.constant(mean),),
            variance=(Term.polynomial(LOG_SE, zero, np.column_stack([zero, zero + 2])),),
            floor=zero,
            log_variance=True,
        )
