"""`Figure`: a number with its interval, and the fixed draws from which intervals are read."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from empbayes._core.distributions import normal_quantile
from empbayes._support.arrays import Floats
from empbayes._support.results import read_only

DRAWS, DIMENSIONS = 1000, 96


class Figure(NamedTuple):
    """An estimate and the ends of its interval: numbers, or arrays of one shape."""

    estimate: Any
    lower: Any
    upper: Any

    def __repr__(self) -> str:
        """Such as 0.423 (0.317 to 0.842), with more digits only if the interval is narrow."""
        values = np.array(np.broadcast_arrays(*self), dtype=np.float64)
        texts = [_in_words(*each) for each in values.reshape(3, -1).T]
        places = np.arange(len(texts)).reshape(values.shape[1:])
        return np.array2string(places, separator=", ", formatter={"int": texts.__getitem__})


def _in_words(estimate: float, lower: float, upper: float) -> str:
    with np.errstate(all="ignore"):
        narrowness = np.log10(abs(estimate) / (upper - lower))
    digits = int(np.clip(narrowness + 3, 3, 15)) if np.isfinite(narrowness) else 3
    return "{:,.15g} ({:,.15g} to {:,.15g})".format(
        *(float(f"{each:.{digits}g}") for each in (estimate, lower, upper))
    )


def from_draws(estimate: Floats | float, draws: Floats, level: float) -> Figure:
    """With equal tails over the last axis, and always holding the estimate."""
    ordered, last = np.sort(draws), draws.shape[-1] - 1
    cut = round((1 - level) / 2 * last)
    lower, upper = ordered[..., cut], ordered[..., last - cut]
    return Figure(estimate, np.minimum(lower, estimate), np.maximum(upper, estimate))


def critical_value(level: float) -> float:
    return -float(normal_quantile((1 - level) / 2))


@cache
def normals() -> Floats:
    """(DIMENSIONS, DRAWS): the same on every call, stratified, and in opposite pairs."""
    half = normal_quantile(0.5 + (np.arange(DRAWS // 2) + 0.5) / DRAWS)
    random = np.random.default_rng(0)
    shuffled = random.permuted(np.tile(half, (DIMENSIONS, 1)), axis=1)
    shuffled *= random.choice([-1.0, 1.0], shuffled.shape)
    return read_only(np.hstack([shuffled, -shuffled]))
