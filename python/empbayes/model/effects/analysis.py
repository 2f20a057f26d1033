"""The figures of one group's effects."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from empbayes._core.effects import NORMALS_USED
from empbayes._core.model import Scoring
from empbayes._core.noise import LINK_MISFIT
from empbayes._support.arrays import Bools, Floats
from empbayes._support.results import lazy
from empbayes.data import Table
from empbayes.data.likelihoods import NORMAL, RATIOS
from empbayes.model.effects.distribution import Distribution
from empbayes.model.effects.figure import Figure, critical_value, from_draws, normals
from empbayes.model.effects.rivals import SkewedNoise
from empbayes.model.effects.spread import Rows, Spread, spread_of
from empbayes.model.effects.tiny import Tiny
from empbayes.model.effects.unseen import unseen
from empbayes.model.scores import Scores

_NEAR_NULL, _NEAR_NULL_CHANCE = 1.0, 0.6827  # |z| within this, and its chance under the null
_MOST_DF = 1e9
_MOST_POWER_OF_COUNTS = 0.75
_LINK_BIAS = 0.55  # its sd, over h′ se²
_LEAST_SKEW = 0.1  # of the noise in a mean; below it the fit's t errors are near enough
_NEAR_ZERO = 1 / 3  # se over the mean: past it, symmetric noise would give estimates of both signs
_SKEW_BY_VARIATION = 3.0  # a lognormal's skewness is at least this times its sd over its mean
_USEFUL = 0.95  # a quantile of se
_LEAST_LEFT = 0.05  # of the residual degrees of freedom


def has_plain_errors(post: Scores) -> bool:
    """Whether each estimate is its effect, or the log of it, plus noise whose sd is about se."""
    if post.model.reported is not None or post.model.empirical_null is not None:
        return False
    return post.table.schema.likelihood in (NORMAL, RATIOS) and post.table.df is None


def _reaching(figure: Figure, step: float) -> Figure:
    """With an interval that holds the estimate plus this."""
    end = figure.estimate + step
    return Figure(figure.estimate, min(figure.lower, end), max(figure.upper, end))


class Analysis:
    """Of two or more usable rows. Ratios are analysed as logs."""

    def __init__(self, post: Scores, level: float) -> None:
        self.post, self.level, self.table = post, level, post.table
        self.likelihood = post.table.schema.likelihood
        self.group = 0 if self.table.group is None else int(self.table.group[0])
        given = self.table.weights
        self.weights = np.ones(len(post)) if given is None else given / given.max()
        self.weights *= self.weights.sum() / (self.weights @ self.weights)
        self.size = float(self.weights.sum())

    @lazy
    def mean(self) -> Figure:
        return self._as_results(self._mean)

    @lazy
    def log_sd(self) -> Figure:
        return Figure(*np.sqrt(self._variance))

    @lazy
    def sd(self) -> Figure:
        """For ratios as a posterior's is: the geometric mean times the sd of the logarithm."""
        if self.likelihood is not RATIOS:
            return self.log_sd
        mean, sd, errors = self.mean, self.log_sd, self._mean
        if sd.estimate == 0:
            return Figure(0.0, 0.0, mean.upper * sd.upper)
        with np.errstate(divide="ignore", over="ignore"):  # errors add as squares, in logs
            reach = np.hypot(np.log(np.divide(sd[1:], sd[0])), errors.upper - errors.estimate)
            return Figure(*(mean.estimate * sd.estimate * np.exp([0, -reach[0], reach[1]])))

    @lazy
    def reliability(self) -> Figure:
        variance = np.array(self._variance)
        if self._overstated is not None:
            centred = self.table.estimate - np.average(self.table.estimate, weights=self.weights)
            whole = max(np.average(centred**2, weights=self.weights), 1e-300)
            return Figure(*(variance / whole).clip(0, 1))
        return Figure(*(1 - self._noise / (variance + self._noise)))

    @lazy
    def explained(self) -> Figure:
        if not self.table.schema.predictors or self._is_flat:
            return Figure(0.0, 0.0, 0.0)
        total, left, z = self._spread, self._residual, normals()[NORMALS_USED:]
        # As a noncentral χ² on the slopes' degrees of freedom, in units of the mean's error.
        error, slopes = left.mean_error, max(self._slopes, 1.0)
        gained = max(total.variance - left.variance, 0.0)
        sampling = gained * np.sqrt(2 / self.size) * z[1]
        root = np.sqrt(gained + error * slopes / 2) + np.sqrt(error) * z[0]
        draws = (root.clip(0) ** 2 - error * slopes / 2 + sampling).clip(0)
        whole = draws + left.variance_draws
        unknown = np.arange(len(draws)) % 2  # where nothing varies, any share is possible
        shares = np.where(whole > 0, draws / np.maximum(whole, 1e-300), unknown)
        return from_draws(gained / max(total.variance, 1e-300), shares, self.level)

    @lazy
    def residual_sd(self) -> Figure:
        if not self.table.schema.predictors or self._is_flat:
            return self.log_sd
        return Figure(*np.sqrt(self._variance_of(self._residual)))

    @lazy
    def null_share(self) -> Figure:
        """No data tell zeros from tiny effects, so the least is 0. The most is Storey's bound."""
        fitted = float(np.average(self.post.lfdr, weights=self.weights))
        null = self.likelihood.to_fitted(np.array([self.likelihood.null]))
        near = self.weights @ (np.abs(self.table.estimate - null) <= _NEAR_NULL * self.table.se)
        chance, counted = _NEAR_NULL_CHANCE, self.table.counted
        if counted is not None and self.table.tallies is not None and not counted.two_arms:
            near, chance = self.weights @ (self.table.tallies[:, 0] == 0), 1.0
        z = critical_value(self.level)
        root = np.sqrt(near * max(1 - near / self.size, 0.0) + z * z / 4)
        most = (near + z * z / 2 + z * root) / (self.size + z * z) / chance
        if fitted > 0:
            most = max(most, fitted, self._distribution.most_at_null())
        return Figure(fitted, 0.0, min(most, 1.0))

    def share_above(self, cut: Floats) -> Figure:
        return self._distribution.share_above(cut)

    def quantile(self, q: Floats) -> Figure:
        return self._distribution.quantile(q)

    def pdf(self, t: Floats) -> Figure:
        return self._distribution.pdf(t)

    @lazy
    def _is_flat(self) -> bool:
        return len(self.post.model.handle.parameters.priors.weights) == 0

    @lazy
    def _distribution(self) -> Distribution:
        skewed = SkewedNoise(self._skew, self.mean, self.sd) if self._are_skewed_means else None
        return Distribution(self.post, self.weights, self.level, self._overstated, skewed)

    @property
    def _overstated(self) -> Bools | None:
        return self._spread.overstated if has_plain_errors(self.post) else None

    @lazy
    def _is_linked(self) -> bool:
        return self.likelihood is NORMAL and len(self.post.model.handle.parameters.se_links) > 0

    @lazy
    def _link_slopes(self) -> Floats:
        """h′, the slope of log se in the estimate, at each row."""
        estimate, se = self.table.estimate, self.table.se
        beside = np.stack([estimate - se / 2, estimate + se / 2])
        factors = self.post.model.handle.parameters.se_factor(self.group, beside)
        return np.asarray(np.log(factors[1] / factors[0]) / se)

    @lazy
    def _has_one_sign(self) -> bool:
        return bool(self.table.estimate.min() >= 0 or self.table.estimate.max() <= 0)

    @lazy
    def _skew(self) -> float:
        """The size of the skewness of the noise in a sample's mean.

        It moves se with the mean, and is 2 h′ se. Values of one sign are skewed too if se is near
        the size of their mean, which shows it where the fit found no link.
        """
        if self.table.df is None or self.likelihood is not NORMAL:
            return 0.0
        se, shares = self.table.se, self.weights / self.size
        by_link = 2 * abs(shares @ (self._link_slopes * se)) if self._is_linked else 0.0
        mean = max(abs(shares @ self.table.estimate), 1e-300)
        variation = shares @ np.minimum(se, mean) / mean
        is_near_zero = self._has_one_sign and variation > _NEAR_ZERO
        return float(max(by_link, _SKEW_BY_VARIATION * variation if is_near_zero else 0.0))

    @property
    def _are_skewed_means(self) -> bool:
        return self._skew > _LEAST_SKEW

    @lazy
    def _mean(self) -> Figure:
        hidden = np.hypot(_LINK_BIAS * self._most_bias, self._trend_error)
        draws = self._spread.mean_draws + hidden * normals()[NORMALS_USED]
        mean = from_draws(self._spread.mean, draws, self.level)
        gaps = self._spread.gaps
        side = gaps.sum() / max(np.abs(gaps).sum(), 1e-300)  # of the long tail, from −1 to 1
        mean = _reaching(mean, side * unseen(gaps, 1, critical_value(self.level)))
        if self.table.df is None or self._are_skewed_means:
            return mean
        # These rows come from the posteriors, which lack what the fit took for a bias.
        tiny = Tiny(self.post, self.weights, critical_value(self.level))
        bias = tiny.share * tiny.bias
        return Figure(mean.estimate, mean.lower + min(bias, 0), mean.upper + max(bias, 0))

    @lazy
    def _trend_error(self) -> float:
        """The sd that a line in log se adds to the mean of two arms; stand-in rows hide it."""
        counted, se = self.table.counted, self.table.se
        if counted is not self.likelihood or not counted.two_arms:
            return 0.0
        x, precision = np.log(se), self.weights / (self._spread.variance + se**2)
        x -= np.average(x, weights=precision)
        # The slope is taken to be within about one typical se.
        information = precision @ x**2 + 1 / np.median(se) ** 2
        return float(abs(np.average(x, weights=self.weights)) / np.sqrt(information))

    @lazy
    def _most_bias(self) -> float:
        """Ratios and logs have up to h′ se². Means have none, nor counts, whose se is a root."""
        if not self._is_linked or self._are_skewed_means:
            return 0.0
        estimate, se, slopes = self.table.estimate, self.table.se, self._link_slopes
        weights = self.weights / (self._spread.variance + se**2)
        power = np.average(slopes * estimate, weights=weights)
        if self._has_one_sign and power < _MOST_POWER_OF_COUNTS:
            return 0.0
        # A trend in se would follow the bias, so noisy rows count in full, but for useless ones.
        noise = np.minimum(se, np.quantile(se, _USEFUL)) ** 2
        return float(np.average(slopes * noise, weights=self.weights))

    @lazy
    def _variance(self) -> Figure:
        return self._variance_of(self._spread)

    def _variance_of(self, spread: Spread) -> Figure:
        """Effects within limits vary most when half lie at each."""
        found = from_draws(spread.variance, spread.variance_draws, self.level)
        found = _reaching(found, unseen(spread.gaps, 2, critical_value(self.level)))
        return Figure(*np.minimum(found, np.ptp(self.likelihood.limits) ** 2 / 4))

    @lazy
    def _spread(self) -> Spread:
        return spread_of(self._rows)

    @lazy
    def _noise(self) -> float:
        """The mean square of the estimates' errors."""
        if has_plain_errors(self.post):
            return float(np.average(self.table.se**2, weights=self.weights))
        mean, sd = self._as_analysed(self.post.mean, self.post.sd)
        raw = self.table.estimate
        raw = raw if self.likelihood is RATIOS else self.likelihood.to_results(raw)
        known = np.isfinite(raw)
        return float(np.average(((raw - mean) ** 2 + sd**2)[known], weights=self.weights[known]))

    @lazy
    def _rows(self) -> Rows:
        """Unbiased estimates with known noise.

        Other likelihoods are replaced by the normal rows that are as reliable, and that would give
        these posterior means.
        """
        weights = None if self.table.weights is None else self.weights
        handle, estimate, se = self.post.model.handle, self.table.estimate, self.table.se
        if self.table.df is not None and self._are_skewed_means:
            # They and their se² are unbiased, and only the samples' sizes hold no noise.
            by_size = 1 / np.sqrt(1 + self.table.df.clip(0, _MOST_DF))
            return Rows(estimate, se, weights, by_size * np.median(se / by_size), skewed=True)
        if has_plain_errors(self.post):
            apart = handle.se_at_centre(estimate, se, self.group) if self._is_linked else se
            if self._is_linked and np.log(apart).std() < LINK_MISFIT:
                apart = np.full(len(se), np.median(apart))
            return Rows(estimate, se, weights, apart)
        mean, sd = self._as_analysed(self.post.mean, self.post.sd)
        if self._is_flat:
            return Rows(mean, sd, weights, sd)
        share = self.weights / self.size
        moved = mean - self._prior[0]
        moved -= share @ moved
        learnt, left = share @ moved**2, max(share @ sd**2, 1e-300)
        least = (learnt + left) / (learnt + left + self._noise) / 4
        reliability = max(learnt / (learnt + left), least)
        se = np.full(len(mean), np.sqrt(left / reliability))
        return Rows(mean + moved * (1 / reliability - 1), se, weights, se)

    @lazy
    def _prior(self) -> tuple[Floats, Floats]:
        return self._as_analysed(*self.post._scoring.unseen().mean_and_sd())

    @lazy
    def _slopes(self) -> float:
        """The degrees of freedom that fitting the covariates took: the sum of the leverages."""
        handle = self.post.model.handle
        if handle.parameters.moments.error:
            _, s, extra = self._scored_as_fitted(self.table).prior_moments()
            error = self.post.moments()[2] - extra
            sd = self._as_analysed(self.post.mean, self.post.sd)[1]
            # The posterior keeps 1 − reliability of the variance s² + error / (1 − leverage).
            reliability = (1 - (sd / np.maximum(self._prior[1], 1e-300)) ** 2).clip(0)
            whole = s * s + error
            root = np.sqrt((whole**2 - 4 * s * s * reliability * error).clip(0))
            return float(self.weights @ (2 * reliability * error / (whole + root)))
        slopes = np.reshape(handle.description.fit.slopes, (handle.parameters.groups, -1))
        return float(np.isfinite(slopes[self.group]).sum())

    def _scored_as_fitted(self, table: Table) -> Scoring:
        scoring: Scoring = self.post.model._as_fitted._bind(table, self.post.threads).unseen()
        return scoring

    @lazy
    def _residual(self) -> Spread:
        """Of the rows less the covariates' part of their prior mean."""
        expected = self._as_analysed(*self._scored_as_fitted(self.table).mean_and_sd())[0]
        held, count = self.table.covariates.copy(), len(self.table.schema.predictors)
        held[:, :count] = held[np.argpartition(expected, len(held) // 2)[len(held) // 2], :count]
        typical = self._scored_as_fitted(replace(self.table, covariates=held))
        part = expected - self._as_analysed(*typical.mean_and_sd())[0]
        left = self._rows.estimate - part
        centre = np.average(
            left, weights=self.weights / (self._spread.variance + self._rows.apart**2)
        )
        kept = max(1 - self._slopes / max(self.size - 1, 1.0), _LEAST_LEFT)
        return spread_of(self._rows._replace(estimate=(left - centre) / np.sqrt(kept)))

    def _as_analysed(self, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        return (np.log(mean), sd / mean) if self.likelihood is RATIOS else (mean, sd)

    def _as_results(self, figure: Figure) -> Figure:
        values = np.array(figure)
        if self.likelihood is RATIOS:
            return Figure(*self.likelihood.to_results(values))
        return Figure(*values.clip(*self.likelihood.limits))
