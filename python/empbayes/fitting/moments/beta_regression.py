"""The mean and spread of the rates behind binomial counts, by quasi-likelihood."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes.data import Batch, Source
from empbayes.data.counts import counts_of
from empbayes.fitting.moments.design import Design
from empbayes.fitting.moments.products import independent, invert

# The precisions of the slopes' priors: per unit of log se, and per category or sd of a number.
_SE_PRECISION, _COVARIATE_PRECISION = 2.0, 0.5
_SHORTEST_RADIUS, _LONGEST_RADIUS = 0.05, 1.5  # the limit on a coefficient's step, in those units
_SETTLED_STEP = 0.01
_OUTLYING = 6.0  # a row this many sd out has no weight, and one sd nearer it has all
_PASSES, _MOST_ROUGH_PASSES = 8, 40
_HALF_TRUSTED = 20.0  # the information at which the far rows' own spread, good to ±0.3, counts half


@dataclass(frozen=True)
class Spread:
    """Var p / (E p (1 − E p))² in each group.

    The rows with the largest counts decide `near`. Rarer ones may vary more, which `far` allows.
    """

    near: Floats
    far: Floats
    pivot: Floats  # the |logit| from which `far` takes over, within one logit more

    def farness(self, logit: Floats) -> Floats:
        return np.clip(np.abs(logit) - self.pivot, 0, 1)

    def at(self, logit: Floats) -> Floats:
        """`logit` has the groups on its last axis."""
        return self.near + (self.far - self.near) * self.farness(logit)

    def of_rows(self, batch: Batch) -> Spread:
        return Spread(*map(batch.spread, (self.near, self.far, self.pivot)))


@dataclass(frozen=True)
class BetaRegression:
    """logit E p for each group, on the columns 1, log se less `centre`, and the design's."""

    design: Design
    centre: Floats
    kept: Bools  # (groups, columns), as are the next four
    units: Floats  # a typical change in each column
    coefficients: Floats
    variances: Floats
    step: Floats  # the latest, in units
    radius: Floats  # (groups, 1)
    spread: Spread

    @staticmethod
    def fit(source: Source[Batch], design: Design, centre: Floats) -> BetaRegression:
        line = BetaRegression._flat(source, design, centre)
        # Until the slopes are near, a category with a high rate would pass for outliers.
        for _ in range(_MOST_ROUGH_PASSES if design.width else 0):
            rough = line._improved(*source.reduce(partial(line._sums, np.inf), _add))
            line = replace(rough, spread=line.spread)
            if np.abs(line.step).max() < _SETTLED_STEP:
                break
        for _ in range(_PASSES):
            line = line._improved(*source.reduce(partial(line._sums, _OUTLYING), _add))
        return line

    def at_means(self, log_se: Floats) -> Floats:
        """The logit at the covariates' means; `log_se` has the groups on its last axis."""
        return self.coefficients[:, 0] + self.coefficients[:, 1] * (log_se - self.centre)

    def logit(self, batch: Batch) -> Floats:
        level, slope = map(batch.spread, self.coefficients[:, :2].T)
        logit: Floats = level + slope * (batch.log_se - batch.spread(self.centre))
        return logit + self.design.predict(batch, self.coefficients[:, 2:])

    @staticmethod
    def _flat(source: Source[Batch], design: Design, centre: Floats) -> BetaRegression:
        (hits, trials), products = source.reduce(partial(_totals, design), _add)
        units = np.sqrt(np.diagonal(products, axis1=1, axis2=2) / products[:, :1, 0])
        for span in _categories(design):
            units[:, 1:][:, span] = 1
        # log se is always kept, since its prior holds it where it does not vary.
        kept, units = np.insert(independent(products), 1, True, 1), np.insert(units, 1, 1, 1)
        zeros, ones = np.zeros(kept.shape), np.ones(len(centre))
        coefficients = zeros.copy()
        coefficients[:, 0] = np.log((hits + 0.5) / (trials - hits + 0.5))
        radius, spread = _LONGEST_RADIUS * ones[:, None], Spread(ones, ones, ones)
        return BetaRegression(
            design, centre, kept, units, coefficients, zeros, zeros, radius, spread
        )

    def _sums(self, outlying: float, batch: Batch) -> tuple[Floats, Floats]:
        """The scores and information: the line's, then the spread's."""
        hits, trials = counts_of(batch.estimate, batch.se)
        logit, spreads = self.logit(batch), self.spread.of_rows(batch)
        p, spread, far = rate(logit), spreads.at(logit), spreads.farness(logit)
        others, binomial = np.maximum(trials - 1, 0), p * (1 - p)
        t, variance = angle(p, spread)
        distance = np.abs(batch.estimate - t) / np.sqrt(variance + batch.se**2)
        weight = np.clip(outlying - distance, 0, 1) / (1 + _share(p, spread) * others)
        surplus, noise = hits - trials * p, trials * binomial
        x = batch.log_se - batch.spread(self.centre)
        leading = np.column_stack([surplus / noise, np.ones(len(x)), x])
        # The mean of `excess` is `pairs` times the spread.
        excess = weight**2 * (surplus**2 - (1 - 2 * p) * surplus - noise)
        pairs = weight**2 * trials * others * binomial**2
        columns = (excess, pairs, excess * far, pairs * far, pairs * np.abs(logit))
        for_spread = np.stack([batch.total(column) for column in columns])
        return self.design.products(batch, weight * noise, leading), for_spread

    def _prior(self) -> Floats:
        """The slopes' precision. Categories vary about their own mean, whichever comes first."""
        diagonal = _COVARIATE_PRECISION * self.units**2
        diagonal[:, :2] = 0, _SE_PRECISION
        prior: Floats = diagonal[:, :, None] * np.eye(diagonal.shape[1])
        for span in _categories(self.design):
            present = self.kept[:, 2:][:, span].sum(axis=1) + 1
            prior[:, 2:, 2:][:, span, span] -= _COVARIATE_PRECISION / present[:, None, None]
        return prior

    def _improved(self, products: Floats, for_spread: Floats) -> BetaRegression:
        """A step of Fisher scoring, held shorter each time that it turns back."""
        p, prior = rate(self.coefficients[:, 0]), self._prior()
        score = products[:, 1:, :1] - prior @ self.coefficients[:, :, None]
        information = products[:, 1:, 1:] + prior
        score[:, 0, 0] += 0.5 - p  # half a success and half a failure keep the level finite
        information[:, 0, 0] += 0.5
        inverse = invert(information, self.kept)
        step = (inverse @ score)[:, :, 0]

        turned = np.sum(step * self.units * self.step, axis=1, keepdims=True) < 0
        radius = np.where(turned, _longest(self.step) / 2, 1.5 * self.radius)
        radius = radius.clip(_SHORTEST_RADIUS, _LONGEST_RADIUS)
        step /= np.maximum(_longest(step * self.units) / radius, 1)
        # A covariate adds its own error, and fitting it hides as much again of the spread.
        error = (1 + 2 * self.kept[:, 2:].sum(axis=1)) / information[:, 0, 0]
        return replace(
            self,
            coefficients=self.coefficients + step,
            variances=np.diagonal(inverse, axis1=1, axis2=2),
            step=step * self.units,
            radius=radius,
            spread=_spread(for_spread, error, p),
        )


def rate(logit: Floats) -> Floats:
    p: Floats = 1 / (1 + np.exp(-np.clip(logit, -100, 30)))
    return p


def angle(p: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of a normal t for which sin² t is close to the beta law of mean p."""
    share = _share(p, spread)
    variance = share / (4 * (1 - share) + share / (p * (1 - p) * (1 + 1.47 * share)))
    # E cos 2t = cos 2m · exp(−2 s²) = 1 − 2 E p
    return np.arccos(np.clip((1 - 2 * p) * np.exp(2 * variance), -1, 1)) / 2, variance


def _share(p: Floats, spread: Floats) -> Floats:
    """Var p, over its largest possible value."""
    return np.minimum(spread * p * (1 - p), 0.9)


def _spread(sums: Floats, error: Floats, p: Floats) -> Spread:
    """It takes in every error, and so is never 0."""
    excess, pairs, far_excess, far_pairs, logits = sums
    pairs = np.maximum(pairs, 1e-6)
    found = excess / pairs
    near = (found + np.hypot(found, np.sqrt(8 / pairs))) / 2 + error
    # Doubt alone goes no further than Jeffreys's prior.
    near = np.minimum(near, np.maximum(found, 0.5 / (p * (1 - p))))
    more = np.maximum(far_excess - near * far_pairs, 0) / (far_pairs + _HALF_TRUSTED)
    return Spread(near, near + more, logits / pairs + 0.5)


def _categories(design: Design) -> list[slice]:
    return [design.spans[position] for position in design.categories]


def _longest(steps: Floats) -> Floats:
    longest: Floats = np.abs(steps).max(axis=1, keepdims=True)
    return longest


def _totals(design: Design, batch: Batch) -> tuple[Floats, Floats]:
    """The successes and trials, and the cross-products of 1 and the design."""
    ones = np.ones(len(batch.se))
    counts = np.stack([batch.total(count) for count in counts_of(batch.estimate, batch.se)])
    return counts, design.products(batch, ones, ones[:, None])


def _add(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return first[0] + second[0], first[1] + second[1]
