"""The values that columns other than the rows of a fit may hold. Clean ones cost no mask."""

from __future__ import annotations

import numpy as np

from empbayes._core import LARGEST_VALUE
from empbayes._support.arrays import Floats
from empbayes._support.faults import refuse

_BLOCK = 1 << 15  # stays in cache between its minimum and its maximum


def all_within(values: Floats, lowest: float, highest: float) -> bool:
    """False if any value is NaN."""
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        if not (lowest <= np.minimum.reduce(block) and np.maximum.reduce(block) <= highest):
            return False
    return True


def check_finite(values: Floats, name: str) -> Floats:
    if not all_within(values, -LARGEST_VALUE, LARGEST_VALUE):
        rule = f"must be finite, and at most {LARGEST_VALUE:g} in size"
        refuse(np.abs(values) > LARGEST_VALUE, values, name, rule)
    return values


def check_weights(weights: Floats, name: str = "weights") -> Floats:
    if not all_within(weights, 0.0, LARGEST_VALUE):
        refuse(weights < 0, weights, name, "must not be negative")
        check_finite(weights, name)
    return weights
