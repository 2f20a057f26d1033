"""Moments that are linear in log se, the variance on the log scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Floats
from empbayes.data import Batch, Grouped, Job, Source
from empbayes.fitting.moments.base import FittedMoments
from empbayes.fitting.moments.cells import SAME_SE, estimates_by_log_se
from empbayes.fitting.moments.constant import vanishing_variance
from empbayes.fitting.moments.curves import line, log_se_span
from empbayes.fitting.moments.residuals import ResidualMoments
from empbayes.fitting.newton import minimise

# On the level of log s², relative to the largest excess, and on its change over the range of se.
# Where the squared residuals are below se², least squares would run off to infinity.
_LIMITS = np.array([150.0, 100.0])


@dataclass(frozen=True)
class Parametric(ResidualMoments):
    """m and log s² linear in log se.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale. Here m
    = a₁ + a₂ log se and s² = exp(b₁ + b₂ log se), both by least squares.

    References
    ----------
    Chen, "Empirical Bayes When Estimation Precision Predicts Parameters". Section 4.1.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> eb.fit(estimate, se, moments=eb.Parametric()).moments([0.5, 2.0])[0].round(1)
    array([-0.6,  0.5])
    """

    ignores_own_error = True

    def fit_residuals(self, source: Source[Batch], job: Job) -> FittedMoments:
        cells = estimates_by_log_se(source, job)
        span = np.maximum(log_se_span(job), SAME_SE)
        centre, level = cells.average(cells.x), cells.average(cells.y)
        u = (cells.x - cells.spread(centre)) / cells.spread(span)
        u[np.repeat(cells.counts == 1, cells.counts)] = 0.0
        centred = cells.y - cells.spread(level)
        slope = cells.total(u * centred) / np.maximum(cells.total(u * u), 1e-300)

        squares = np.square(centred - cells.spread(slope) * u) + cells.y_variance
        excess = squares - np.exp(2 * cells.x)
        floor = vanishing_variance(job)
        unit = cells.fold(np.maximum, np.abs(excess), 0.0) + floor
        excess /= cells.spread(unit)
        start = np.log(cells.average(np.abs(excess)) + floor / unit)
        fitted = minimise(
            _squared_error, cells, (u, excess), np.outer(start, [1, 0]), -_LIMITS, _LIMITS
        )
        return FittedMoments(
            mean=(line(job, centre, level, slope / span),),
            variance=(line(job, centre, fitted[:, 0] + np.log(unit), fitted[:, 1] / span),),
            floor=floor,
            log_variance=True,
        )


def _squared_error(
    cells: Grouped, columns: tuple[Floats, ...], b: Floats
) -> tuple[Floats, Floats, Floats]:
    """Half of Σ (exp(b₁ + b₂ u) − excess)², less its value at s = 0."""
    u, excess = columns
    variance = np.exp(cells.spread(b[:, 0]) + cells.spread(b[:, 1]) * u)
    first = variance * (variance - excess)
    second = first + variance * variance
    terms = [first - variance * variance / 2, first, first * u, second, second * u, second * u * u]
    sums = np.column_stack([cells.total(term) for term in terms])
    return sums[:, 0], sums[:, 1:3], sums[:, [[3, 4], [4, 5]]]
