"""Shares, quantiles and the density of the effects: the rows' posteriors, averaged.

Their error is that of a fit of the prior's mass in each of a few dozen bins (as in Efron's
g-modelling). If the prior is tilted by exp(a) in a bin, a row's score for a is its posterior mass
there less its prior mass, whatever the likelihood. A wide prior on a stands in for what the rows
cannot tell.

Rows whose se is overstated say little of their effects, and their posteriors only repeat a guess.
So their effects are taken to lie as the other rows' do, and the intervals let them lie anywhere
from all at the mean of their estimates to as widely as those.

No data tell exact zeros from tiny effects, so the intervals also let the mass at the null lie just
above it, or just below. They hold the distributions of `rivals` too.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from empbayes._core.distributions import normal_quantile
from empbayes._core.model import Summary
from empbayes._support.arrays import Bools, Floats, Ints
from empbayes._support.results import lazy
from empbayes._support.roots import first_nonpositive
from empbayes.data import offsets_of
from empbayes.model.effects.figure import Figure, critical_value
from empbayes.model.effects.rivals import Curve, SkewedNoise
from empbayes.model.effects.tiny import Tiny
from empbayes.model.scores import Scores, subset

_SAMPLE_ROWS, _SAMPLE_SHARE = 800, 0.004  # stand in for more
_SE_STRATA = 6
_EDGES = 1 / (1 + np.exp(-np.sinh(np.linspace(-2.6, 2.6, 25))))  # as shares of the effects
_SHARES = 1 / (1 + np.exp(-np.linspace(-14, 14, 561)))  # at which the band is inverted
_OUTER, _LEAST_BINS = 3, 14  # edges in each tail; bins of equal width between the tails
_EDGE_DRAWS = 6  # for each of _SAMPLE_ROWS
# The prior on a, by the bin's normal score: the sd of each part.
_SMOOTH, _SMOOTH_LENGTH, _ROUGH, _AT_NULL = 0.55, 0.55, 0.2, 1.5
_SHIFT, _STRETCH = 1.5, 0.4
_SHIFT_BY_SE, _STRETCH_BY_SE = 0.4, 0.15
_LEAST_BANDWIDTH = 0.1
_BANDWIDTH = 0.7  # of the density, in normal scores, times rows^(−1/5)


class Distribution:
    def __init__(
        self,
        post: Scores,
        weights: Floats,
        level: float,
        overstated: Bools | None,
        skewed: SkewedNoise | None,
    ) -> None:
        """`weights` sum to the number of equal rows that they are worth."""
        self.skewed = skewed
        self.aside, self.aside_estimates, self.aside_weights = 0.0, np.empty(0), np.empty(0)
        if overstated is not None:
            self.aside = float(np.average(overstated, weights=weights))
            self.aside_estimates = post.table.estimate[overstated]
            self.aside_weights = weights[overstated] / weights[overstated].sum()
            if len(others := np.flatnonzero(~overstated)) >= 2:
                post, weights = subset(post, others), weights[others]
        self.post, self.rows, self.z = post, weights.sum(), critical_value(level)
        self.limits = post.table.schema.likelihood.limits
        chosen, self.weights = _representatives(post, weights / self.rows)
        self.sample = subset(post, chosen)
        self.tiny = Tiny(post, weights, self.z)

    def share_above(self, cut: Floats) -> Figure:
        share = np.array([self._average(Summary.sf, each) for each in cut]).clip(0, 1)
        sides = np.repeat([1, -1], len(cut))
        ends = self._band(self._moved(np.tile(1 - share, 2), np.tile(cut, 2), sides))
        lower, upper = ends[0][: len(cut)], ends[1][len(cut) :]
        return Figure(share, np.minimum(1 - upper, share), np.maximum(1 - lower, share))

    def quantile(self, q: Floats) -> Figure:
        """Its interval holds the values at which that of the share below holds q."""
        lower, upper = self._band(_SHARES)
        least = np.interp(q, np.maximum.accumulate(upper), _SHARES, left=0)
        most = np.interp(q, np.minimum.accumulate(lower[::-1])[::-1], _SHARES, right=1)
        sides = np.repeat([0, -1, 1], len(q))
        found = self._inverse(np.concatenate([q, least, most]), sides).reshape(3, -1)
        return Figure(found[0], found.min(axis=0), found.max(axis=0))

    def pdf(self, t: Floats) -> Figure:
        """The bins' mass over their width, smoothed over neighbours. The mass at 0 has none."""
        bins = 1 + np.flatnonzero(~self._at_null[1:-1] & (self._mass[1:-1] > 0))
        if len(bins) == 0:
            return Figure(0 * t, 0 * t, 0 * t)
        mass, width = self._mass[bins], np.diff(self._edges)[bins - 1]
        middle = self._edges[bins - 1] + width / 2
        below = self._mass[0] + mass.cumsum() - mass / 2
        above = self._mass[-1] + mass.sum() + self._mass[0] - below
        scores = normal_quantile((below / (below + above)).clip(1e-9, 1 - 1e-9))
        bandwidth = max(_BANDWIDTH * self.rows**-0.2, _LEAST_BANDWIDTH)
        # Bins are neighbours if they are close both in rank and in value, so a valley stays one.
        apart = np.maximum(
            np.diff(scores), np.diff(middle) * np.ptp(scores) / (np.ptp(middle) or 1)
        )
        places = np.r_[0, apart.cumsum()] / bandwidth
        kernel = np.exp(-((places[:, None] - places) ** 2) / 2)
        kernel /= (kernel @ width)[:, None]
        density = kernel @ mass
        variance = np.sum((kernel @ self._covariance[np.ix_(bins, bins)]) * kernel, axis=1)
        reach = self.z * _cubic(t, middle, np.sqrt(variance.clip(0)) / density)
        # Past the last bins it falls at the rate that leaves the right mass there.
        fall = (middle[0] - t).clip(0) * density[0] / below[0]
        fall += (t - middle[-1]).clip(0) * density[-1] / above[-1]
        value = np.exp(_cubic(t, middle, np.log(density)) - fall)
        value *= (self.limits[0] <= t) & (t <= self.limits[1])
        upper = value * (1 + reach + reach.clip(0, 2) ** 2 / 2)
        rivals = np.diff(self._rivals)[:, bins].clip(0) @ kernel.T / density
        lower = value * np.minimum(1 - reach, np.interp(t, middle, rivals.min(axis=0))).clip(0)
        upper = np.maximum(upper, value * np.interp(t, middle, rivals.max(axis=0)))
        if self.aside:
            theirs = np.interp(t, middle, kernel @ np.diff(self._aside_below[0])[bins - 1], 0, 0)
            upper += self.aside * (theirs - upper).clip(0)
        return Figure(value, lower * (1 - self.aside), upper)

    def most_at_null(self) -> float:
        """The upper end for the fitted mass at 0."""
        at = self._at_null.astype(np.float64)
        most = at @ self._mass + self.z * np.sqrt((at @ self._covariance @ at).clip(0))
        return float(most + self.aside * (1 - most))

    def _band(self, below: Floats) -> tuple[Floats, Floats]:
        """For the share below a point: the hull of the normal, logit and Wilson intervals."""
        starts = self._mass.cumsum() - self._mass
        inside = ((below[:, None] - starts) / np.maximum(self._mass, 1e-300)).clip(0, 1)
        variance = np.sum((inside @ self._covariance) * inside, axis=1).clip(0)
        half, spread = self.z * np.sqrt(variance), below * (1 - below)
        odds = np.exp(np.minimum(half / np.maximum(spread, 1e-300), 3.0))
        pull = self.z**2 / self.rows
        wilson = np.sqrt(pull * spread + pull**2 / 4) * np.array([[-1], [1]]) + below + pull / 2
        logit = [below * each / (1 - below + below * each) for each in (1 / odds, odds)]
        known = np.append(0, self._mass.cumsum())
        rivals = [np.interp(below, known, each) for each in self._rivals]
        ends = np.vstack([below - half, below + half, wilson / (1 + pull), *logit, *rivals]).clip(
            0, 1
        )
        lower, upper = ends.min(axis=0), ends.max(axis=0)
        if not self.aside:
            return lower, upper
        theirs = [np.interp(below, known, np.r_[0, each, 1]) for each in self._aside_below]
        return (
            lower - self.aside * (lower - np.min(theirs, axis=0)).clip(0),
            upper + self.aside * (np.max(theirs, axis=0) - upper).clip(0),
        )

    @lazy
    def _rivals(self) -> Floats:
        """For each, 0, the share below each edge, and 1."""
        below, spread_out = self._mass.cumsum()[:-1], self._mass * ~self._at_null
        shares = [below]
        if spread_out[1:-1].any():
            beside = (self._posterior[:-1] + self._posterior[1:]) * self.weights + 1e-300
            blur = np.exp(beside @ np.log(self.sample.sd.clip(1e-300)) / beside.sum(axis=1))
            whole = spread_out.sum()  # the mass at the null is as sharp as can be
            rest = Curve(self._edges, spread_out.cumsum()[:-1] / whole, blur)
            shares = [below + whole * (rest.sharpened() - rest.below)]
            if self.skewed is not None:
                shares.extend(Curve(self._edges, below, blur).under(self.skewed))
        return np.column_stack([np.zeros(len(shares)), shares, np.ones(len(shares))])

    @lazy
    def _aside_below(self) -> Floats:
        """At each edge, the share below of the effects set aside: at their widest and narrowest."""
        values, weights = self.aside_estimates, self.aside_weights
        edges = self.post.table.schema.likelihood.to_fitted(self._edges)
        widest = np.bincount(np.searchsorted(edges, values), weights, len(edges) + 1).cumsum()[:-1]
        return np.array([widest, edges >= weights @ values])

    def _average(self, summary: Summary, t: float) -> float:
        return float(self.weights @ self.sample._scoring.evaluate(summary, np.array([t])))

    def _moved(self, below: Floats, t: Floats, side: Ints) -> Floats:
        return self.tiny.moved(below, t, side, self._at_landmarks) if self.tiny.share else below

    @lazy
    def _at_landmarks(self) -> Floats:
        return np.array([self._average(Summary.cdf, t) for t in self.tiny.landmarks])

    def _inverse(self, shares: Floats, sides: Ints) -> Floats:
        found = np.where(shares <= 0, *self.limits)
        inside = (shares > 0) & (shares < 1)
        wanted, edges, known = shares[inside], self._edges, dict[float, float]()
        known.update(zip(edges, self._mass.cumsum(), strict=False))

        def shortfall(t: Floats) -> Floats:
            known.update({x: self._average(Summary.cdf, x) for x in t if x not in known})
            return wanted - self._moved(np.array([known[x] for x in t]), t, sides[inside])

        after = np.searchsorted(self._mass.cumsum(), wanted).clip(1, len(edges) - 1)
        tolerance = min(0.01 / np.sqrt(self.rows), 0.1 * np.min([wanted, 1 - wanted], initial=1))
        reach = sides[inside] * self._at_null[after] * (self.tiny.mean + self.tiny.sd)
        low, high = edges[after - 1] + reach.clip(None, 0), edges[after] + reach.clip(0)
        found[inside] = first_nonpositive(shortfall, low, high, tolerance, 1e-3)
        return np.asarray(found.clip(*self.limits))

    @lazy
    def _edges(self) -> Floats:
        """Quantiles of draws. The null has a bin of no width, from just below it."""
        order = np.lexsort((self.sample.se, self.sample.mean))
        evenly = np.searchsorted(
            self.weights[order].cumsum(), (np.arange(_SAMPLE_ROWS) + 0.5) / _SAMPLE_ROWS
        )
        draws = subset(self.sample, order[evenly]).sample(_EDGE_DRAWS, rng=0).ravel()
        null = self.post.table.schema.likelihood.null
        others = draws[draws != null]
        edges = _without_gaps(_quantiles(others, _EDGES)) if len(others) else others
        if len(others) < len(draws) or self.sample.lfdr.any():
            edges = np.r_[edges, null, np.nextafter(null, -np.inf)]
        edges = np.unique(edges)
        return edges if len(edges) > 1 else np.r_[np.nextafter(edges, -np.inf), edges]

    @lazy
    def _at_null(self) -> np.ndarray:
        """Of each bin; the first and last have no end."""
        return np.concatenate(
            [[False], np.nextafter(self._edges[:-1], np.inf) == self._edges[1:], [False]]
        )

    def _in_bins(self, evaluate: Callable[[Summary, Floats], Floats]) -> Floats:
        cdf = [evaluate(Summary.cdf, edge) for edge in self._edges[:, None]]
        return np.diff(cdf, axis=0, prepend=0.0, append=1.0).clip(0)

    @lazy
    def _posterior(self) -> Floats:
        return self._in_bins(self.sample._scoring.evaluate)

    @lazy
    def _mass(self) -> Floats:
        return np.asarray(self._posterior @ self.weights)

    @lazy
    def _scores(self) -> Floats:
        return normal_quantile((self._mass.cumsum() - self._mass / 2).clip(1e-4, 1 - 1e-4))

    @lazy
    def _covariance(self) -> Floats:
        """Of the bins' masses: from the tilt's posterior, and from which units were drawn."""
        prior, w, z = (
            self._in_bins(self.sample._scoring.unseen().evaluate),
            self.weights,
            self._scores,
        )
        scores = self._posterior - prior
        by_se = np.argsort(np.argsort(self.sample.se)) / len(w) - 0.5
        by_se *= np.sqrt(12) * (np.ptp(self.sample.se) > 0)
        scores = np.vstack([scores, by_se * (np.array([z, z * z]) @ scores)])
        scores -= (scores @ w)[:, None]
        information = self.rows * (scores * w) @ scores.T

        belief = np.diag(np.r_[0 * z, _SHIFT_BY_SE**2, _STRETCH_BY_SE**2])
        belief[:-2, :-2] = (
            _SMOOTH**2 * np.exp(-(((z[:, None] - z) / _SMOOTH_LENGTH) ** 2) / 2)
            + np.diag(np.where(self._at_null, _AT_NULL, _ROUGH) ** 2)
            + _SHIFT**2 * np.outer(z, z)
            + _STRETCH**2 * np.outer(z * z, z * z)
        )
        tilt = np.linalg.solve(np.eye(len(belief)) + belief @ information, belief)[:-2, :-2]
        average, products = prior @ w, (prior * w) @ prior.T
        response = np.diag(average) - products
        drawn = (products - np.outer(average, average)) / self.rows
        return np.asarray(response @ tilt @ response + drawn)


def _representatives(post: Scores, shares: Floats) -> tuple[Ints, Floats]:
    """Some rows, and the share that each stands for.

    Within strata of se, each is the middle of a run of posterior means. Runs shorten towards the
    ends, so the tails are whole.
    """
    size = max(_SAMPLE_ROWS, int(_SAMPLE_SHARE * len(post)))
    if len(post) <= size:
        return np.arange(len(post)), shares
    order = np.argsort(post.mean)
    some = post.se[order[:: len(post) // size]]
    breaks = np.unique(np.quantile(some, np.arange(1, _SE_STRATA) / _SE_STRATA))
    strata = np.add.reduce(post.se > breaks[:, None], dtype=np.int8)
    order, ends = order[np.argsort(strata[order], kind="stable")], offsets_of(np.bincount(strata))
    places = np.sin(np.linspace(0, np.pi / 2, size // (len(ends) - 1))) ** 2
    cuts = np.unique(np.rint(ends[:-1, None] + np.diff(ends)[:, None] * places).astype(np.int64))
    chosen = order[(cuts[:-1] + cuts[1:] - np.arange(len(cuts) - 1) % 2) // 2]
    return chosen, np.add.reduceat(shares[order], cuts[:-1])


def _quantiles(values: Floats, q: Floats) -> Floats:
    """As `np.quantile`, which partitions once for each q and so is slower than a sort."""
    return np.interp(q * (len(values) - 1), np.arange(len(values)), np.sort(values))


def _without_gaps(edges: Floats) -> Floats:
    """With the wide bins split, as those between two modes are. The far tails stay whole."""
    inner = edges[_OUTER:-_OUTER]
    parts = np.ceil(_LEAST_BINS * np.diff(inner) / (np.ptp(inner) or 1)).clip(1)
    ends = np.r_[0, parts.cumsum()]
    return np.append(edges, np.interp(np.setdiff1d(np.arange(ends[-1]), ends), ends, inner))


def _cubic(t: Floats, x: Floats, y: Floats) -> Floats:
    """A smooth curve through the points: cubic pieces, level beyond the ends."""
    if len(x) < 3:
        return np.asarray(np.interp(t, x, y))
    slope, held = np.gradient(y, x), t.clip(x[0], x[-1])
    k = (np.searchsorted(x, held) - 1).clip(0)
    width, rise = x[k + 1] - x[k], y[k + 1] - y[k]
    s, limit = (held - x[k]) / width, 3 * np.abs(rise)
    first, last = ((slope[at] * width).clip(-limit, limit) - rise for at in (k, k + 1))
    return np.asarray(y[k] + s * rise + s * (1 - s) * ((1 - s) * first - s * last))
