"""Counts or raw values, split at random into two independent sets."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes.data.count_likelihoods import LIFTS, POISSON, CountLikelihood
from empbayes.data.samples import Samples

_MOST_IN_AN_URN = 10**9 - 1  # NumPy's limit


class Split(NamedTuple):
    training: Floats  # tallies
    test: Floats  # unbiased for theta
    noise: Floats  # what must come off its square to leave that unbiased for theta²


def thin(
    likelihood: CountLikelihood, tallies: Floats, share: float, random: np.random.Generator
) -> Split:
    """`share` of each row's trials or exposure is held out, and at least one trial.

    A lift has no unbiased estimate, so its test is of the difference over the pooled rate.
    """
    present = ~np.isnan(tallies).any(axis=1, keepdims=True)
    whole = np.where(present, tallies, 0.0)
    hits, size = whole[:, ::2], whole[:, 1::2]
    if likelihood is POISSON:
        held, held_size = (
            random.binomial(hits.astype(np.int64), share).astype(np.float64),
            share * size,
        )
        squares = _ratio(hits * (hits - 1), size**2)
    else:
        held, held_size = _trials_held_out(hits, size, share, random)
        pooled = _ratio(hits.sum(axis=0), size.sum(axis=0))  # one trial says nothing of the square
        squares = np.where(size > 1, _ratio(hits * (hits - 1), size * (size - 1)), hits * pooled)
    training = tallies - np.stack([held, held_size], axis=2).reshape(tallies.shape)
    rates, test, square = _ratio(hits, size), _ratio(held, held_size), squares.sum(axis=1)
    if not likelihood.two_arms:
        return Split(training, test[:, 0], test[:, 0] ** 2 - square)
    gap, square = test[:, 0] - test[:, 1], square - 2 * rates.prod(axis=1)
    unit = likelihood.sizes(training) if likelihood is LIFTS else 1.0
    return Split(training, gap / unit, (gap**2 - square) / unit**2)


def hold_out(samples: Samples, share: float, random: np.random.Generator) -> Bools:
    """`share` of each group's values: at least one, and never all."""
    counts, group = samples.counts, samples.group_of_rows()
    held = np.minimum(np.maximum(np.rint(share * counts), 1), counts - 1)
    places = np.empty(len(group))
    places[np.argsort(group + random.random(len(group)) / 2)] = np.arange(len(group))
    return places < samples.spread(samples.offsets[:-1] + held)


def as_tested(likelihood: CountLikelihood, tallies: Floats, mean: Floats) -> Floats:
    """Posterior means on the scale of `Split.test`."""
    if likelihood is not LIFTS:
        return mean
    return mean / (1 + mean * _ratio(tallies[:, 1], tallies[:, 1] + tallies[:, 3]))


def _trials_held_out(
    hits: Floats, size: Floats, share: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Successes and trials. In a vast row each trial is held out on its own."""
    urn = np.stack([hits, size - hits]).astype(np.int64)
    drawn = np.maximum(np.rint(share * size), size > 0).astype(np.int64)
    vast, held = size > _MOST_IN_AN_URN, np.zeros_like(drawn)
    held[~vast] = random.hypergeometric(urn[0][~vast], urn[1][~vast], drawn[~vast])
    both = random.binomial(urn[:, vast], share)
    held[vast], drawn[vast] = both[0], both.sum(axis=0)
    return held.astype(np.float64), drawn.astype(np.float64)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(above / np.where(below > 0, below, np.inf))
