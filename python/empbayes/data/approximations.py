"""Normal rows that stand in for counts, where no exact likelihood serves: for the papers' methods,
and for models that release 0.1 fitted, whose scores depend on these very formulas.

Each takes the columns of counts, and gives the estimates and their standard errors.
"""

from __future__ import annotations

import numpy as np

from empbayes._support.arrays import Floats

_PLAIN_DIFFERENCE = 3.0  # in pooled standard errors


def arcsines(successes: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """Nearly unbiased for arcsin √p, with an se that is free of p (Brown, 2008)."""
    with np.errstate(divide="ignore"):
        return np.arcsin(np.sqrt((successes + 0.25) / (trials + 0.5))), 0.5 / np.sqrt(trials)


def roots(events: Floats, exposure: Floats) -> tuple[Floats, Floats]:
    """Likewise for the square root of a rate."""
    with np.errstate(divide="ignore"):
        root = np.sqrt((events + 0.25) / np.where(exposure == 0, np.inf, exposure))
        return root, 0.5 / np.sqrt(exposure)


def log_ratios(*counts: Floats) -> tuple[Floats, Floats]:
    """Each arm gains its share of one success and one failure. The se is at the pooled rate."""
    hits, size = np.stack(counts[::2]), np.stack(counts[1::2])
    empty, total = (size == 0).any(axis=0), size.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        rates, pooled = hits / size + 1 / total, (hits.sum(axis=0) + 1) / (total + 2)
        se = np.sqrt((1 - pooled) / pooled * (1 / size).sum(axis=0))
        return np.where(empty, 0 * hits.sum(axis=0), np.log(rates[0] / rates[1])), se


def differences(*counts: Floats) -> tuple[Floats, Floats]:
    hits, size = np.stack(counts[::2]), np.stack(counts[1::2])
    rates = hits / np.where(size == 0, 1.0, size)
    return rates[0] - rates[1], np.sqrt(_variance_of_difference(rates, size))


def _variance_of_difference(rates: Floats, size: Floats) -> Floats:
    """Both arguments are (arms, rows).

    At the arms' own rates the variance would rise and fall with the estimate's own noise, which a
    prior that depends on se takes for signal. At the pooled rate, with N/(N − 1), it is the exact
    variance given the total count if the arms do not differ. Where they are z > 3 of those errors
    apart, each rate moves from the pooled one to its own by the share 1 − 9/z².
    """
    total = size.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        least = 0.5 / np.clip(total, 2, 1e15)  # 1 − least must not round to 1
        pooled = np.clip((rates * size).sum(axis=0) / total, least, 1 - least)

        def at(rate: Floats) -> Floats:
            variance: Floats = (rate * (1 - rate) / size).sum(axis=0) / (1 - 2 * least)
            return variance

        excess = np.square((rates[0] - rates[1]) / _PLAIN_DIFFERENCE) / at(pooled)
        variance = at(pooled + (1 - 1 / np.maximum(excess, 1)) * (rates - pooled))
    return np.where((size == 0).any(axis=0), np.inf, variance)
