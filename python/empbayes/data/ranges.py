"""The values that each column may hold. Clean columns cost one pass and no mask."""

from __future__ import annotations

import numpy as np

from empbayes._core import LARGEST_VALUE, SMALLEST_SE
from empbayes._support.arrays import Floats
from empbayes._support.faults import refuse

_BLOCK = 1 << 15  # stays in cache between its minimum and its maximum


def all_within(values: Floats, lowest: float, highest: float) -> bool:
    """False if any value is NaN."""
    if len(values) == 1:
        return lowest <= values.item() <= highest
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


def check_se(se: Floats, name: str = "se") -> Floats:
    """Standard errors beyond the core's limits become 0 or infinite."""
    if all_within(se, SMALLEST_SE, LARGEST_VALUE):
        return se
    refuse(se < 0, se, name, "must not be negative")
    return np.where(se < SMALLEST_SE, 0.0, np.where(se > LARGEST_VALUE, np.inf, se))


def check_weights(weights: Floats, name: str = "weights") -> Floats:
    if not all_within(weights, 0.0, LARGEST_VALUE):
        refuse(weights < 0, weights, name, "must not be negative")
        check_finite(weights, name)
    return weights
