"""Finds the rows that vary less than their se allow, and so say little of the effects' spread."""

from __future__ import annotations

import numpy as np

from empbayes._core.distributions import normal_quantile
from empbayes._support.arrays import Bools, Floats

_CHANCE = 0.002  # shared among the bins: about that of finding any where no effects vary


def overstated_bins(free: Floats, ratios: Floats) -> Bools:
    """From each bin's degrees of freedom, and its estimates' variance over its noise.

    Where se is right, free × ratio is at least a χ². The run of bins that is least like one is set
    aside, and then the next, while any is too small for chance.
    """
    found = np.zeros(len(free), dtype=bool)
    least = normal_quantile(_CHANCE / len(free))
    runs = np.triu(np.ones((len(free), len(free))))
    while True:
        counts = np.cumsum(runs * np.where(found, 0, free), axis=1)
        squares = np.cumsum(runs * np.where(found, 0, free * ratios), axis=1)
        spread = 2 / (9 * np.maximum(counts, 1))  # Wilson and Hilferty
        scores = (np.cbrt(squares / np.maximum(counts, 1)) - 1 + spread) / np.sqrt(spread)
        first, last = divmod(int(np.where(counts >= 1, scores, np.inf).argmin()), len(free))
        if counts[first, last] < 1 or not scores[first, last] < least:
            return found
        found[first : last + 1] = True
