"""The figures of random-effects meta-analysis, which take the effects to be normal."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from empbayes._core.distributions import chi_square_tail, normal_cdf, normal_quantile, t_quantile
from empbayes._support.arrays import Floats
from empbayes._support.results import lazy
from empbayes._support.roots import first_nonpositive
from empbayes.data import Batch, Extent, Source
from empbayes.data.likelihoods import RATIOS
from empbayes.model.effects.analysis import Analysis
from empbayes.model.effects.figure import Figure, critical_value, from_draws, normals
from empbayes.model.effects.spread import Rows, Spread
from empbayes.model.restricted import LeastSquares, Restricted

_PROFILE_POINTS = 24


class _Fit:
    """REML on an intercept and `columns`."""

    def __init__(self, rows: Rows, columns: Floats, level: float) -> None:
        weights = None if rows.weights is None else rows.weights / rows.weights.mean()
        batch = Batch(
            offsets=np.array([0, len(columns)]),
            weights=weights,
            estimate=rows.estimate,
            se=rows.se,
            covariates=columns,
        )
        self.level, self.likelihood = (
            level,
            Restricted(Source([batch]), Extent.of(batch), _products),
        )
        self.variance = float(self.likelihood.maximum()[0])
        self.best = self.at(self.variance)
        self.free = max(float(self.best.free[0]), 1e-3)

    def at(self, variance: float) -> LeastSquares:
        return self.likelihood.at(np.array([variance]))

    def at_chance(self, chance: float) -> float:
        """The variance at which a greater Q has this chance."""
        low, high = (self.free + 6 * np.sqrt(self.free) * np.array([[-1.0], [1.0]])).clip(0)
        q = first_nonpositive(
            lambda x: chi_square_tail(self.free, x) / chance - 1, low, high, 1e-11, 1e-14
        )
        return float(self.likelihood.variance_at_q(q)[0])

    @lazy
    def q_profile(self) -> Figure:
        if self.free < 0.5:
            return Figure(np.nan, 0.0, np.inf)
        ends = map(self.at_chance, ((1 - self.level) / 2, (1 + self.level) / 2))
        return Figure(self.variance, *ends)

    @lazy
    def spread(self) -> Spread:
        """Draws of the variance from Q's profile, and of the mean given each."""
        z, least = normals(), self.likelihood.least[0]
        ends = np.log1p(np.array([self.at_chance(0.001), self.at_chance(0.999)]) / least)
        grid = least * np.expm1(np.linspace(ends[0], ends[1], _PROFILE_POINTS))
        fits = [self.at(each) for each in grid]
        chances = chi_square_tail(self.free, np.array([each.q[0] for each in fits]))
        scores = normal_quantile(chances.clip(1e-9, 1 - 1e-9))
        variance = np.interp(z[0], scores, grid)
        error = np.interp(z[0], scores, [each.covariance[0, 0, 0] for each in fits])
        mean, typical = self.best.coefficients[0, 0], self.best.covariance[0, 0, 0]
        means = mean + np.sqrt(error) * z[1]
        return Spread(mean, self.variance, means, variance, typical, gaps=np.empty(0))


class MetaAnalysis(Analysis):
    """The mean and variance are over all the studies, whatever their moderators."""

    @lazy
    def prediction(self) -> Figure:
        """For a new study's effect, with Knapp and Hartung's error for the mean."""
        fit = self._plain
        variance = fit.variance + fit.best.covariance[0, 0, 0] * fit.best.q[0] / fit.free
        half = t_quantile(fit.free, (1 + self.level) / 2) * np.sqrt(variance)
        return self._as_results(Figure(*(self._mean.estimate + np.array([0, -half, half]))))

    @lazy
    def i_squared(self) -> Figure:
        """With Higgins and Thompson's typical noise."""
        noise = self._plain.free / max(self._plain.at(0.0).trace[0], 1e-300)
        return Figure(*(1 - noise / (np.array(self._variance) + noise)))

    @lazy
    def residual_sd(self) -> Figure:
        return Figure(*np.sqrt(self._moderated.q_profile))

    def share_above(self, cut: Floats) -> Figure:
        return self._at_each(lambda z, _: normal_cdf(-z), cut)

    def quantile(self, q: Floats) -> Figure:
        spread, z = self._spread, normal_quantile(q)
        draws = spread.mean_draws + z[:, None] * np.sqrt(spread.variance_draws)
        estimate = spread.mean + z * np.sqrt(spread.variance)
        return self._as_results(from_draws(estimate, draws, self.level))

    def pdf(self, t: Floats) -> Figure:
        found = self._at_each(lambda z, sd: np.exp(-z * z / 2) / (np.sqrt(2 * np.pi) * sd), t)
        stretch = np.where(t > 0, t, np.inf) if self.likelihood is RATIOS else 1.0
        return Figure(*(each / stretch for each in found))

    def _at_each(self, value: Callable[[Floats, Floats], Floats], t: Floats) -> Figure:
        """`value` of t's normal score and the sd. Where the sd is 0 the score is vast."""
        spread, fitted = self._spread, self.likelihood.to_fitted(t)[:, None]
        least = 1e-30 * spread.mean_error
        sd = np.sqrt(np.maximum(np.r_[spread.variance, spread.variance_draws], least))
        values = value(((fitted - np.r_[spread.mean, spread.mean_draws]) / sd).clip(-40, 40), sd)
        return from_draws(values[:, 0], values[:, 1:], self.level)

    @lazy
    def _plain(self) -> _Fit:
        return _Fit(self._rows, np.empty((len(self.table), 0)), self.level)

    @lazy
    def _moderated(self) -> _Fit:
        columns = [
            x[:, None] == np.unique(x)[1:] if each.levels else (x - x.mean())[:, None]
            for each, x in zip(self.table.schema.predictors, self.table.covariates.T, strict=False)
        ]
        if not columns:
            return self._plain
        return _Fit(self._rows, np.hstack(columns, dtype=np.float64), self.level)

    @lazy
    def _mean(self) -> Figure:
        best = self._plain.best
        half = critical_value(self.level) * np.sqrt(best.covariance[0, 0, 0])
        return Figure(*(best.coefficients[0, 0] + np.array([0, -half, half])))

    @lazy
    def _variance(self) -> Figure:
        return self._plain.q_profile

    @lazy
    def _spread(self) -> Spread:
        return self._plain.spread

    @lazy
    def _residual(self) -> Spread:
        return self._moderated.spread if self._moderated.free > 0.5 else self._spread

    @lazy
    def _slopes(self) -> float:
        return self._plain.free - self._moderated.free


def _products(batch: Batch, w: Floats, leading: Floats) -> Floats:
    columns = np.hstack([leading, batch.covariates])
    return ((columns.T * (w if batch.weights is None else w * batch.weights)) @ columns)[None]
