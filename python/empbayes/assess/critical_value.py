"""The robust critical value of Armstrong, Kolesár and Plagborg-Møller (2022).

cva(m2, kappa) is the c at which the largest mean of Φ(−c − b) + Φ(b − c), over laws of the bias b
with E b² = m2 and E b⁴ <= kappa m2², equals alpha.
"""

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.roots import first_nonpositive

_LOG_M2_LIMIT = 40.0  # beyond ± this, cva / √(1 + m2) is constant to 8 digits
_REACH = 8.0  # the worst law's larger bias is within this of c
_ZOOMS, _ZOOM_POINTS = 6, 17
_DIRECT_ROWS = 200
_TABLE_SPACING, _TABLE_TOLERANCE, _TABLE_REFINEMENTS = 0.25, 1e-7, 12


def relative_critical_value(log_m2: Floats, kappa: float, alpha: float) -> Floats:
    """cva / √(1 + m2), which is bounded: the half-length in root mean squared errors."""
    log_m2 = np.clip(log_m2, -_LOG_M2_LIMIT, _LOG_M2_LIMIT)
    if len(log_m2) <= _DIRECT_ROWS:
        return _solve(log_m2, kappa, alpha)
    return _interpolate(log_m2, kappa, alpha)


def _interpolate(log_m2: Floats, kappa: float, alpha: float) -> Floats:
    """A cubic spline whose pieces are halved until it predicts their midpoints."""
    from scipy.interpolate import CubicSpline

    first, last = np.floor(log_m2.min()) - 0.5, np.ceil(log_m2.max()) + 0.5
    nodes = np.arange(first, last + _TABLE_SPACING / 2, _TABLE_SPACING)
    spline = CubicSpline(nodes, values := _solve(nodes, kappa, alpha))
    step = _TABLE_SPACING / 2
    trial = nodes[:-1] + step
    for _ in range(_TABLE_REFINEMENTS):
        exact = _solve(trial, kappa, alpha)
        missed = trial[np.abs(spline(trial) / exact - 1) > _TABLE_TOLERANCE]
        nodes, order = np.unique(np.concatenate([nodes, trial]), return_index=True)
        values = np.concatenate([values, exact])[order]
        spline = CubicSpline(nodes, values)
        if not len(missed):
            break
        step /= 2
        trial = np.concatenate([missed - step, missed + step])
    return np.asarray(spline(log_m2), dtype=np.float64)


def _solve(log_m2: Floats, kappa: float, alpha: float) -> Floats:
    m2 = np.exp(log_m2)
    rmse = np.sqrt(1 + m2)

    def excess(relative: Floats) -> Floats:
        ratio = _worst_miss(m2, kappa, relative * rmse) / alpha
        return np.asarray(np.log((ratio + 1e-3) / (1 + 1e-3)))  # nearly linear, and finite at 0

    chebyshev = np.full_like(m2, 1 / np.sqrt(alpha))
    return first_nonpositive(excess, np.zeros_like(m2), chebyshev, 1e-10, 1e-14)


def _worst_miss(m2: Floats, kappa: float, c: Floats) -> Floats:
    """The worst law has two values of |b|: search for the larger, on ever finer grids."""
    m2, c = m2[:, None], c[:, None]
    least = np.sqrt(m2)
    low, high = np.maximum(c - _REACH, least), np.maximum(c + _REACH, least)
    # The search has a corner where the bound on kurtosis starts to bind.
    worst = _miss(np.minimum(np.sqrt(kappa) * least, high), m2, kappa, c)[:, 0]
    for _ in range(_ZOOMS):
        step = (high - low) / (_ZOOM_POINTS - 1)
        misses = _miss(low + step * np.arange(_ZOOM_POINTS), m2, kappa, c)
        best = low + step * misses.argmax(axis=1, keepdims=True)
        low, high = np.maximum(best - step, least), best + step
    return np.asarray(np.maximum(worst, misses.max(axis=1)))


def _miss(larger: Floats, m2: Floats, kappa: float, c: Floats) -> Floats:
    """Non-coverage when b² has mean m2 on `larger`² and the smallest value that kappa allows."""
    from scipy.special import ndtr

    above = np.maximum(larger**2 - m2, 1e-16 * m2)
    below = np.minimum(m2, (kappa - 1) * m2**2 / above)
    smaller = np.sqrt(m2 - below)
    at_smaller = ndtr(smaller - c) + ndtr(-smaller - c)
    at_larger = ndtr(larger - c) + ndtr(-larger - c)
    return np.asarray((above * at_smaller + below * at_larger) / (above + below))
