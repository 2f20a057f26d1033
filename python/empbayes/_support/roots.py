"""Many roots at once."""

from collections.abc import Callable

import numpy as np

from empbayes._support.arrays import Floats

_MAX_STEPS = 200
_MAX_WIDENINGS = 60
_BISECT_EVERY = 4  # bounds the work where the function jumps


def first_nonpositive(
    function: Callable[[Floats], Floats], low: Floats, high: Floats, tolerance: float, width: float
) -> Floats:
    """Where each decreasing function falls to 0, approached from above (the Illinois method).

    The search starts from `low` to `high`, and moves outwards if the root is not there. It stops
    at a value from −`tolerance` to 0, or once the bracket has shrunk by the factor `width`. The
    value at the result is never positive, so at a jump the result lies past the jump.
    A root that has been found is passed again unchanged, so `function` may skip it.
    """
    at_low, at_high = function(low), function(high)
    for _ in range(_MAX_WIDENINGS):
        down, up = at_low < -tolerance, at_high > 0
        if not (down | up).any():
            break
        reach = 4 * (high - low) + np.spacing(np.abs(low))
        value = function(trial := np.select([down, up], [low - reach, high + reach], high))
        low, high = np.where(down, [trial, low], np.where(up, [high, trial], [low, high]))
        at_low, at_high = np.where(
            down, [value, at_low], np.where(up, [at_high, value], [at_low, at_high])
        )
    high = np.where(at_low <= 0, low, high)
    narrow = width * (high - low)
    residual = at_high
    fell = rose = np.zeros(low.shape, dtype=bool)
    for step in range(1, _MAX_STEPS + 1):
        gap = high - low
        unsolved = (residual < -tolerance) & (gap > narrow + 2 * np.spacing(np.abs(high)))
        if not unsolved.any():
            break
        share = np.full(low.shape, 0.5)
        if step % _BISECT_EVERY:
            # Aiming inside the tolerance lands on the accepted side.
            np.divide(at_low + tolerance / 2, at_low - at_high, out=share, where=unsolved)
        middle = np.where(unsolved, low + np.minimum(share, 1) * gap, high)
        value = function(middle)
        falls, rises = unsolved & (value <= 0), unsolved & (value > 0)
        at_low = np.where(rises, value, np.where(falls & fell, at_low / 2, at_low))
        at_high = np.where(falls, value, np.where(rises & rose, at_high / 2, at_high))
        low, high = np.where(rises, middle, low), np.where(falls, middle, high)
        residual = np.where(falls, value, residual)
        fell, rose = falls, rises
    return high
