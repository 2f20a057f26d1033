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
    while True:
        counts = over_runs(np.where(found, 0, free))
        scores = chi_square_scores(counts, over_runs(np.where(found, 0, free * ratios)))
        first, last = divmod(int(np.where(counts >= 1, scores, np.inf).argmin()), len(free))
        if counts[first, last] < 1 or not scores[first, last] < least:
            return found
        found[first : last + 1] = True


def over_runs(values: Floats) -> Floats:
    """At [first, last], the sum over that run of bins."""
    places = np.arange(len(values))
    return np.cumsum(np.where(places[:, None] <= places, values, 0.0), axis=1)


def chi_square_scores(counts: Floats, squares: Floats) -> Floats:
    """Wilson and Hilferty's normal scores."""
    free = np.maximum(counts, 1)
    spread = 2 / (9 * free)
    return np.asarray((np.cbrt(squares / free) - 1 + spread) / np.sqrt(spread))
