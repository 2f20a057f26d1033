"""What larger units than any seen could add to a mean, where its terms span orders of magnitude.

Most samples of such units hold too few of the largest, so they understate both the mean and its
error. The tail is taken to be no heavier than a lognormal's.
"""

from __future__ import annotations

import numpy as np

from empbayes._core.distributions import normal_cdf, normal_quantile
from empbayes._support.arrays import Floats

_DEPTHS = np.array([1.5, 4])  # the tail's rows, over the root of all. The lighter tail is used
_FEWEST = 10  # rows in the tail; fewer do not tell a long one from a normal one
_LIGHT, _HEAVIEST = 0.55, 2.5  # the sd of the logs: about a normal sample's, and the most allowed
_MARGIN = (
    2.0  # the error of that sd, over its excess over _LIGHT, times the root of the tail's rows
)


def unseen(gaps: Floats, power: int, z: float) -> float:
    """The most, z errors out, by which the population's mean of |gap|^power exceeds the rows'."""
    rows = len(gaps)
    most = min(int(_DEPTHS[-1] * rows**0.5), int(np.count_nonzero(gaps)) // 2)
    if most < _FEWEST:
        return 0.0
    top = -np.sort(np.partition(-np.abs(gaps), most)[: most + 1])
    logs, scores = np.log(top), -normal_quantile((np.arange(most + 1) + 0.625) / (rows + 0.25))
    k = np.minimum(_DEPTHS * rows**0.5, most).astype(np.int64)
    # As Hill's estimator, but against Blom's normal scores: log gap = log top[k] + sd × (s − s[k]).
    sd = (logs.cumsum()[k] - (k + 1) * logs[k]) / (scores.cumsum()[k] - (k + 1) * scores[k])
    sd += _MARGIN * z / np.sqrt(k) * (sd - _LIGHT).clip(0)
    slope = power * np.minimum(sd, _HEAVIEST)
    tail = top[k] ** power * np.exp(slope * (slope / 2 - scores[k])) * normal_cdf(slope - scores[k])
    return max(float(np.min(tail - (top**power).cumsum()[k - 1] / rows)), 0.0)
