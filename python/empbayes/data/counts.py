"""Estimates and standard errors from counts of successes and trials."""

from __future__ import annotations

from typing import Any

import numpy as np

from empbayes._support.arrays import Bools, Floats, Ints
from empbayes._support.faults import refuse
from empbayes.data.columns import look_up, numbers, origin_of
from empbayes.data.estimates import Estimates
from empbayes.data.frames import Origin
from empbayes.data.likelihoods import PROPORTIONS
from empbayes.data.ranges import check_weights

# The arguments, as messages name them.
ONE_ARM = ("successes", "trials")
TWO_ARMS = ("successes_a", "trials_a", "successes_b", "trials_b")

_PLAIN_DIFFERENCE = 3.0  # in pooled standard errors
# Past this share of rows with nothing to count, 95% intervals cover under 90%.
_MOST_BLANK = 0.25
_FEWEST_BLANK = 10  # fewer say too little about the rest


def proportions(successes: Any, trials: Any, *, data: Any = None) -> Estimates:
    """Turn counts into proportions to shrink. The results are then proportions too.

    Parameters
    ----------
    successes, trials : float, array-like of shape (rows,) or str
        The counts. A row with no trials gets the prior.
    data : data frame or dict, optional
        Holds the columns that other arguments name.

    Returns
    -------
    Estimates
        To pass alone to `shrink`, `fit` or `Model.posterior`.

    Notes
    -----
    With k successes in n trials, the estimate is arcsin √((k + 1/4) / (n + 1/2)). It is nearly
    unbiased for arcsin √p, and has the standard error 1 / (2 √n) whatever the rate p (Brown, 2008).

    Examples
    --------
    >>> import empbayes as eb
    >>> post = eb.shrink(eb.proportions([3, 30, 52, 9], [10, 100, 100, 40]))
    >>> bool(0.25 < post.mean[0] < 0.4)
    True
    """
    (hits, size), origin = _read(ONE_ARM, [successes, trials], data)
    with np.errstate(divide="ignore"):
        se = 0.5 / np.sqrt(size)
    angle = np.arcsin(np.sqrt((hits + 0.25) / (size + 0.5)))
    return _estimates(angle, se, origin=origin, transform=PROPORTIONS.transform)


def counts_of(angle: Floats, se: Floats) -> tuple[Floats, Floats]:
    """The successes and trials from which `proportions` gives these estimates."""
    trials = 0.25 / np.square(se)
    return np.clip(np.square(np.sin(angle)) * (trials + 0.5) - 0.25, 0, trials), trials


def differences(
    successes_a: Any, trials_a: Any, successes_b: Any, trials_b: Any, *, data: Any = None
) -> Estimates:
    """Turn two arms' counts into the rate in arm a less the rate in arm b, to shrink.

    Parameters
    ----------
    successes_a, trials_a, successes_b, trials_b : float, array-like of shape (rows,) or str
        The counts. A row with an empty arm gets the prior.
    data : data frame or dict, optional
        Holds the columns that other arguments name.

    Returns
    -------
    Estimates
        To pass alone to `shrink`, `fit` or `Model.posterior`.

    Notes
    -----
    The standard error is the binomial one at the arms' pooled rate, or nearer their own rates where
    these plainly differ. It is never 0.

    Examples
    --------
    >>> import empbayes as eb
    >>> found = eb.differences([30, 12], 100, [20, 15], 100)
    >>> found.estimate.round(2)
    array([ 0.1 , -0.03])
    """
    counts, origin = _read(TWO_ARMS, [successes_a, trials_a, successes_b, trials_b], data)
    hits, size = np.stack(counts[::2]), np.stack(counts[1::2])
    rates = hits / np.where(size == 0, 1.0, size)
    se = np.sqrt(_variance_of_difference(rates, size))
    return _estimates(rates[0] - rates[1], se, origin=origin, caveat=caveat(*count_blank(*counts)))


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


def count_blank(hits_a: Floats, size_a: Floats, hits_b: Floats, size_b: Floats) -> Ints:
    """The rows with no success or no failure in both arms together, and all that have trials."""
    hits, size = hits_a + hits_b, size_a + size_b
    counted: Bools = (size > 0) & ~np.isnan(hits)
    blank = np.count_nonzero(counted & (np.minimum(hits, size - hits) < 1))
    return np.array([blank, np.count_nonzero(counted)])


def caveat(blank: int, rows: int) -> str | None:
    if blank < _FEWEST_BLANK or blank <= _MOST_BLANK * rows:
        return None
    return (
        f"{blank:,} of {rows:,} rows have no success, or no failure in both arms together. Counts "
        "this small are far from normal, so the intervals are too short: pool the rows into "
        "larger units, or use a binomial model"
    )


def _read(names: tuple[str, ...], arguments: list[Any], data: Any) -> tuple[list[Floats], Origin]:
    """The columns, which alternate between successes and their trials, and their frame."""
    given = {
        name: look_up(values, name, data) for name, values in zip(names, arguments, strict=True)
    }
    columns = [check_weights(numbers(values, name), name) for name, values in given.items()]
    origin = origin_of(given, data)
    columns = list(np.broadcast_arrays(*columns))
    for k in range(0, len(columns), 2):
        refuse(columns[k] > columns[k + 1], columns[k], names[k], f"must not exceed {names[k + 1]}")
    return columns, origin


def _estimates(estimate: Floats, se: Floats, **options: Any) -> Estimates:
    estimate.flags.writeable = se.flags.writeable = False
    return Estimates(estimate=estimate, se=se, **options)
