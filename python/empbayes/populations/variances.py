"""The residual variances behind the default errors of `ols_by_group`.

A fit takes a small se for precision, so none may be small by the chance that moved its estimate.
That rules out a group's own residuals where events are rare, and its own sandwich where an arm is
small. What one group cannot show is taken from them all.
"""

from __future__ import annotations

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes.data import Grouped

# Of a row's influence over its group's root mean square. Arms in simple ratios lie on no edge.
_EDGES = np.array([-2.47, -1.53, -0.77, -0.13, 0.13, 0.77, 1.53, 2.47])
_UNEQUAL = 20.0  # the upper 1% of χ² on as many df as there are edges
_MANY_EVENTS, _FAR, _POOLINGS = 20, 4.0, 4
_SWEEPS = 30
_LEAST_DF = 1e-6  # any less is rounding


def ties(rows: Grouped, y: Floats) -> Bools:
    """The groups of several rows that all have one value."""
    same = rows.fold(np.minimum, y, np.nan) == rows.fold(np.maximum, y, np.nan)
    return np.asarray(same & (rows.counts > 1))


def of_groups(rows: Grouped, y: Floats, squares: Floats, df: Floats, *, level: bool) -> Floats:
    """Each group's residual variance: its own, unless groups that tie show events to be rare.

    `level` says that the estimates are intercepts.
    """
    pooled = np.full(rows.groups, squares.sum() / max(np.round(df.sum()), 1))
    tied = ties(rows, y)
    varied = ~tied & (df > 0)
    if tied.any() and varied.any():
        if not level and ((y == y.min()) | (y == y.max())).all():
            return _of_rare_events(squares, df, float(np.ptp(y)) ** 2)
        usual = max(squares[varied].min(), np.median(squares[varied] / df[varied]))
        squares = squares + tied * usual / 2  # as in `means_by_group`
    return np.asarray(np.divide(squares, df, out=pooled, where=df > 0))


def _of_rare_events(squares: Floats, df: Floats, event: float) -> Floats:
    """A few events more in one arm would move both the slope and its se. So groups that expect few
    share one variance, unless they have far more. `event` is one event's sum of squares."""
    shared = squares.sum() / df.sum()
    for _ in range(_POOLINGS):
        expected = shared * df / event
        alike = squares / event <= expected + _FAR * np.sqrt(expected + 1)
        shared = (squares[alike].sum() + event / 2) / max(df[alike].sum(), 1)
    own = np.maximum(squares, event / 2) / df.clip(1)
    return np.asarray(np.where(alike & (expected < _MANY_EVENTS), shared, own))


def of_rows(rows: Grouped, influence: Floats, squares: Floats, free: Floats) -> Floats | None:
    """Each row's variance over its group's, or None if nothing shows that they differ.

    Rows are put in bands by their `influence`, which has length 1 in each group, so that arms fall
    in different bands. The model is E squares = free × σ²[group] × v[band], where `free` is 1 less
    the leverage, and it is fitted by turns as for scaled χ² variables.
    """
    bands = len(_EDGES) + 1
    band = np.searchsorted(_EDGES, influence * rows.spread(np.sqrt(rows.counts)))
    cell = rows.group_of_rows() * bands + band
    sums, df = (
        np.bincount(cell, each, rows.groups * bands).reshape(-1, bands) for each in (squares, free)
    )
    own_df = np.maximum(df.sum(axis=1), _LEAST_DF)
    used = (sums.sum(axis=1) > 0) & (own_df > _LEAST_DF)
    if not used.any():
        return None
    noise = np.where(used, sums.sum(axis=1) / own_df, np.inf)
    shares, seen = sums[used] / noise[used, None], df[used]
    total = seen.sum(axis=0)
    excess = squares / rows.spread(noise) - free * rows.spread(used)
    spread = max(excess @ excess / total.sum(), 2.0)  # 2 for normal errors
    if np.sum((shares.sum(axis=0) - total) ** 2 / (total + 1)) < _UNEQUAL * spread:
        return None

    variance = np.ones(bands)
    for _ in range(_SWEEPS):
        scale = shares @ (1 / variance) / seen.sum(axis=1)
        variance = ((1 / scale) @ shares + 1) / (total + 1)  # one df more, for an empty band
    mean = np.where(own_df > _LEAST_DF, df @ variance / own_df, 1.0)
    return np.asarray(variance[band] / rows.spread(mean))
