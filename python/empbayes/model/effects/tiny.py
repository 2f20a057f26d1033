"""Where the effects fitted at the null could lie: no data tell zeros from tiny effects."""

from __future__ import annotations

import numpy as np

from empbayes._core.distributions import normal_cdf
from empbayes._support.arrays import Floats, Ints
from empbayes.model.scores import Scores

_MOST_BIAS = 0.5  # in se: more than a fit takes for a bias
# Mass within this many of their sd may be zeros too, up to that share of the zeros on each side.
_NEAR, _MOST_NEAR = 4.0, 0.25


class Tiny:
    """The mean and sd that such effects could have unseen.

    In se, the mean is that of their rows' z, which the fit may have taken for a bias, plus its
    error. The variance is the error in that of z.
    """

    def __init__(self, post: Scores, weights: Floats, z: float) -> None:
        """`weights` sum to the number of equal rows that they are worth."""
        self.likelihood = post.table.schema.likelihood
        nulls = post.lfdr * weights
        self.share = float(nulls.sum() / weights.sum())
        self.bias = self.mean = self.sd = 0.0
        if self.share > 0 and self.likelihood.null > self.likelihood.limits[0]:
            estimate, se, rows = post.table.estimate, post.table.se, max(nulls.sum(), 1.0)
            typical = np.exp(np.average(np.log(se), weights=nulls))
            self.bias = typical * np.clip(nulls @ (estimate / se) / rows, -_MOST_BIAS, _MOST_BIAS)
            self.mean = abs(self.bias) + typical * z / np.sqrt(rows)
            self.sd = typical * np.sqrt(z * np.sqrt(2 / rows))

    @property
    def landmarks(self) -> Floats:
        """The null, between the ends of what is near it."""
        return self.likelihood.to_results((self.mean + _NEAR * self.sd) * np.array([-1.0, 0, 1]))

    def moved(self, below: Floats, t: Floats, side: Ints, at_landmarks: Floats) -> Floats:
        """The share `below` or at t, were the tiny effects all above the null (1) or below (−1)."""
        top, bottom = at_landmarks[1], at_landmarks[1] - self.share
        least = max(at_landmarks[0], bottom - _MOST_NEAR * self.share)
        most = min(at_landmarks[2], top + _MOST_NEAR * self.share)
        gap, above = np.abs(self.likelihood.to_fitted(t)), t >= self.likelihood.null
        tail = normal_cdf((self.mean - gap) / self.sd) if self.sd else 0.0
        reaching = np.where(gap <= self.mean, 1.0, tail)  # the most, for any lesser sd
        up = np.where(above, below - (top - least) * reaching, np.minimum(below, least))
        down = np.where(above, np.maximum(below, most), below + (most - bottom) * reaching)
        chosen = np.where(side > 0, up, np.where(side < 0, down, below))
        return np.asarray(chosen.clip(0, 1))
