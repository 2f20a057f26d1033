"""Distributions that the effects may have, which more rows would not tell from the fitted one.

The error of a fit is not all chance: it rounds off what the noise hides, and it takes skewed noise
for a spread of the effects. Both biases are of the size of the blur, which is the posterior sd of
the rows near a value.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from empbayes._core.distributions import normal_cdf, normal_quantile
from empbayes._support.arrays import Floats
from empbayes.model.effects.figure import Figure

_ROUNDING = 1.5  # in blurs: the sd of the smoothing that a fit may give a jump or a peak
_FARTHEST = 3.0  # in blurs, times the noise's skewness: how far that may move a quantile
_MOST_NARROWING = 100.0
_FAR_SCORE = 8.0
# Gauss and Hermite's rule for a normal mean.
_NODES, _WEIGHTS = np.sqrt(3) * np.array([[-1], [0], [1]]), np.array([1, 4, 1]) / 6


class SkewedNoise(NamedTuple):
    """The size of its skewness, and the effects' mean and sd, which do not rest on its shape."""

    skew: float
    mean: Figure
    sd: Figure


class Curve:
    """The share of the effects below each of some increasing values, and the blur there."""

    def __init__(self, values: Floats, below: Floats, blur: Floats) -> None:
        self.values, self.below, self.blur = values, below, blur
        mass, places = np.diff(below, prepend=0, append=1), np.r_[values[0], values, values[-1]]
        middles = (places[:-1] + places[1:]) / 2
        self.mean, unit = mass @ middles, values[-1] - values[0]
        self.sd = unit * np.sqrt(mass @ ((middles - self.mean) / unit) ** 2)

    def sharpened(self) -> Floats:
        """The shares less what smoothing them once more would add, at the same mean and sd.

        That leaves a normal distribution as it is, and gives a rounded edge its corner back.
        """
        step = _ROUNDING * self.blur
        widened = self.mean + (self.values - self.mean) * np.hypot(1, step / self.sd)
        return np.asarray(2 * self.below - _WEIGHTS @ self._at(widened + _NODES * step))

    def under(self, noise: SkewedNoise) -> Floats:
        """The shares when centred on either end for the mean, at this sd and at the least."""
        least = np.clip(noise.sd.lower, self.sd / _MOST_NARROWING, self.sd)
        gaps = self.values - np.array([[noise.mean.lower], [noise.mean.upper]])
        steps = self.mean + np.vstack([gaps, gaps * (self.sd / least)]) - self.values
        most = _FARTHEST * noise.skew * self.blur
        return self._at(self.values + steps.clip(-most, most))

    def _at(self, points: Floats) -> Floats:
        """The shares below any points. Their normal scores are taken for piecewise linear."""
        x, scores = self.values, normal_quantile(self.below.clip(1e-9, 1 - 1e-9))
        far = _FAR_SCORE * (x[-1] - x[0]) / max(scores[-1] - scores[0], 1.0)
        x = np.concatenate([x[:1] - far, x, x[-1:] + far])
        scores = np.concatenate([scores[:1] - _FAR_SCORE, scores, scores[-1:] + _FAR_SCORE])
        return normal_cdf(np.interp(points, x, scores))
