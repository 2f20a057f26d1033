"""The mean and variance of the effects, from unbiased estimates with known noise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from empbayes._core import effects
from empbayes._support.arrays import Bools, Floats
from empbayes.model.effects.figure import normals
from empbayes.model.effects.outsized import plain_moments, telling_rows
from empbayes.model.effects.overstated import overstated_bins


class Rows(NamedTuple):
    estimate: Floats
    se: Floats
    weights: Floats | None  # they sum to the number of equal rows that they are worth
    apart: Floats  # se without any part that was computed from the estimate
    skewed: bool = False  # means of skewed values, whose se rises with their noise


class Spread(NamedTuple):
    """Estimates, and draws whose quantiles are the ends of intervals."""

    mean: float
    variance: float
    mean_draws: Floats
    variance_draws: Floats
    mean_error: float  # the variance of the mean of a typical row, over their number
    gaps: Floats  # a guess at how far each effect lies above their median; none if they are normal
    overstated: Bools | None = None  # the rows whose se is, if any


def spread_of(rows: Rows) -> Spread:
    """It needs two rows."""
    whole, overstated = _as_stated(rows)
    if not overstated.any():
        return whole
    weights = np.ones(len(overstated)) if rows.weights is None else rows.weights
    share = np.average(overstated, weights=weights)
    mean = np.average(rows.estimate, weights=weights * overstated)
    most = np.average((rows.estimate - mean) ** 2, weights=weights * overstated)
    # Effects with an overstated se vary as the others do, or anywhere from 0 to as their estimates.
    unknown = (normals()[effects.OF_T] + 0.5).clip(0, 1)
    if (~overstated).sum() < 2:
        return whole._replace(variance=0.0, variance_draws=unknown * most, overstated=overstated)
    others = Rows._make(
        each[~overstated] if isinstance(each, np.ndarray) else each for each in rows
    )
    rest = _as_stated(others)[0]
    between = share * (1 - share) * (mean - rest.mean) ** 2
    # The others' se may be overstated too, unseen beneath the effects.
    hidden = share * np.average(others.se**2, weights=others.weights)
    draws = (1 - share) * (rest.variance_draws + unknown * hidden) + share * unknown * most
    return whole._replace(
        variance=(1 - share) * rest.variance + share * min(rest.variance, most) + between,
        variance_draws=draws + between,
        overstated=overstated,
    )


def _as_stated(rows: Rows) -> tuple[Spread, Bools]:
    """If every se is right; and the rows in which it is not."""
    found = effects.spread_of(
        rows.estimate, rows.se, np.log(rows.apart), rows.weights, rows.skewed, normals()
    )
    spread, (free, ratios, codes) = Spread(*found[:6]), found[6:]
    weights = np.ones(len(codes)) if rows.weights is None else rows.weights
    # Skewed means are binned by size, so their precise rows are not the ones with small effects.
    if not rows.skewed and (kept := telling_rows(rows.estimate, rows.se, weights)) is not None:
        estimate, bins = rows.estimate[kept], codes[kept].astype(np.int64)
        plain = plain_moments(estimate, rows.se[kept], weights[kept], bins)
        spread = Spread(*plain, float(plain[2].var()), estimate - np.median(estimate))
    return spread, overstated_bins(free, ratios)[codes]
