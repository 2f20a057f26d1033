"""Newton's method on many small problems at once, one for each group."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes.data import Grouped, offsets_of

# From the groups' layout, their rows' columns and their parameters, to each group's value,
# gradient and curvature.
Objective = Callable[[Grouped, tuple[Floats, ...], Floats], tuple[Floats, Floats, Floats]]

_MOST_STEPS = 300
_TOLERANCE = 1e-7  # on the step
_LONGEST_STEP = 3.0


def minimise(
    objective: Objective,
    layout: Grouped,
    columns: tuple[Floats, ...],
    start: Floats,
    lower: Floats | float = -np.inf,
    upper: Floats | float = np.inf,
) -> Floats:
    """Each group's local minimum downhill from `start`, which is (groups, parameters).

    Parameters should be scaled so that a change of 1 is large but not wild.
    """
    low, high = np.broadcast_to(lower, start.shape), np.broadcast_to(upper, start.shape)
    best = np.clip(start, low, high)
    active = np.arange(len(best))
    value, gradient, curvature = objective(layout, columns, best)
    step = _step(best, gradient, curvature, low, high)
    for _ in range(_MOST_STEPS):
        moving = np.abs(step).max(axis=1) > _TOLERANCE
        if not moving.any():
            break
        if not moving.all():
            layout, columns = take_groups(layout, columns, moving)
            active, value, step = active[moving], value[moving], step[moving]
        trial = np.clip(best[active] + step, low[active], high[active])
        reached, gradient, curvature = objective(layout, columns, trial)
        better = reached < value
        best[active[better]], value[better] = trial[better], reached[better]
        onward = _step(trial, gradient, curvature, low[active], high[active])
        step = np.where(better[:, None], onward, step / 4)
    return best


def take_groups(
    layout: Grouped, columns: tuple[Floats, ...], wanted: Bools
) -> tuple[Grouped, tuple[Floats, ...]]:
    rows = np.repeat(wanted, layout.counts)
    taken = Grouped(offsets=layout.offsets, weights=layout.weights)
    return taken.take(rows, offsets_of(layout.counts[wanted])), tuple(
        column[rows] for column in columns
    )


def _step(at: Floats, gradient: Floats, curvature: Floats, low: Floats, high: Floats) -> Floats:
    """A step downhill: negative curvature is reflected, and a parameter at its bound is held."""
    held = ((at <= low) & (gradient > 0)) | ((at >= high) & (gradient < 0))
    diagonal = np.abs(np.diagonal(curvature, axis1=1, axis2=2))
    scale = np.sqrt(np.where(held | (diagonal < 1e-280), np.inf, diagonal))
    values, vectors = np.linalg.eigh(curvature / scale[:, :, None] / scale[:, None, :])
    along = np.einsum("gij,gi->gj", vectors, gradient / scale) / np.maximum(np.abs(values), 1e-10)
    step = -np.einsum("gij,gj->gi", vectors, along) / scale
    shortened: Floats = step / np.maximum(np.abs(step).max(axis=1) / _LONGEST_STEP, 1.0)[:, None]
    return shortened
