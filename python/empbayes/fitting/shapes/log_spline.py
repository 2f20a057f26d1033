"""Efron's log-spline prior (2016), with the exact likelihood for unequal errors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from empbayes._core import LARGEST_VALUE
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_count, check_positive
from empbayes._support.faults import refuse
from empbayes.data import Grouped, Job, Source, Standardised
from empbayes.data.columns import numbers
from empbayes.data.ranges import check_finite
from empbayes.fitting.moments.pieces import Pieces
from empbayes.fitting.moments.products import gram
from empbayes.fitting.newton import minimise, take_groups
from empbayes.fitting.shapes.base import FittedShape, Shape
from empbayes.fitting.shapes.points import compress, reach
from empbayes.model.mixtures import Mixtures

_POINTS = 50
_SMOOTHING = 0.6  # a component's sd, in grid steps: their sum then ripples by under 0.2%
_MOST_POINTS, _MOST_DF = 2000, 30
_BLOCK_VALUES = 1 << 20  # of the likelihood matrix; groups are fitted a few at a time
_ROUNDED_TIP = 1e-6  # the penalty is √(‖a‖² + this²), which has a derivative at 0


@dataclass(frozen=True, kw_only=True)
class LogSpline(Shape):
    """G with a log density that is a penalised spline (Efron, 2016).

    Parameters
    ----------
    df : int, default=5
        The number of columns of Q.
    penalty : float, default=1.0
        Efron's c₀. A larger one pulls the prior towards the uniform.
    grid : array-like of shape (points,), optional
        Increasing values of tau, which get point masses. The default is 50 points over the range of
        the data, blurred into a density.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau with tau ~ G. A shape sees z = (estimate − m) / s,
    whose error has the sd nu = se / s. Here G has the weights softmax(Qa) on the grid. The columns
    of Q are natural cubic splines, centred and of unit length, and a maximises the log-likelihood
    less penalty × ‖a‖.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> len(eb.fit(estimate, se, shape=eb.LogSpline(df=4)).prior.weights)
    50
    """

    df: int = 5
    penalty: float = 1.0
    grid: Any = None

    def __post_init__(self) -> None:
        check_count("df", self.df, 1, _MOST_DF)
        check_positive("penalty", self.penalty)
        if self.grid is not None:
            grid = check_finite(numbers(self.grid, "grid"), "grid")
            if not self.df < len(grid) <= _MOST_POINTS:
                raise ValueError(
                    f"grid must have from df + 1 to {_MOST_POINTS} points; got {len(grid)}"
                )
            refuse(~(np.diff(grid, prepend=-np.inf) > 0), grid, "grid", "must be increasing")
            object.__setattr__(self, "grid", tuple(grid.tolist()))

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        points = compress(source, job)
        if self.grid is None:
            low, high = np.clip(_support(points), -LARGEST_VALUE, LARGEST_VALUE)
            locations = np.linspace(low, high, _POINTS, axis=1)
            scales = _SMOOTHING * (locations[:, -1] - locations[:, 0]) / (_POINTS - 1)
            basis = _even_splines(self.df)
        else:
            locations, scales = np.tile(self.grid, (job.groups, 1)), np.zeros(job.groups)
            basis = natural_splines(locations[0], self.df)

        # In these units, a change of 1 in a coefficient moves a log weight by about 3.
        unit = 3 * np.sqrt(len(basis))
        objective = partial(_penalised, basis * unit, self.penalty * unit)
        coefficients = np.empty((job.groups, self.df))
        block_of = points.offsets[:-1] * len(basis) // _BLOCK_VALUES
        for block in np.unique(block_of):
            own = block_of == block
            layout, (z, nu) = take_groups(points, (points.z, points.nu), own)
            likelihood = _likelihood(layout, z, nu, locations[own], scales[own])
            # The start is the spline nearest the log of the rows' smoothed histogram.
            histogram = layout.total(likelihood) + 1 / len(basis)
            start = np.linalg.lstsq(unit * basis, np.log(histogram).T, rcond=None)[0].T
            coefficients[own] = minimise(objective, layout, (likelihood,), start)
        weights = _softmax(unit * coefficients @ basis.T)
        return FittedShape(Mixtures.from_rows(weights, locations, scales[:, None]))


def natural_splines(grid: Floats, df: int) -> Floats:
    """Q. The penalty depends on the basis, so this is the customary one, that of S's `ns`.

    It is the B-splines but the first, with knots at the grid's quantiles, rotated by a QR
    decomposition to have no curvature at the ends.
    """
    breaks = np.quantile(grid, np.linspace(0, 1, df + 1))
    pieces = Pieces.cubic(0, breaks[None]).coefficients[0]
    piece = np.searchsorted(breaks[1:-1], grid, side="right")
    splines = np.einsum("id,idk->ik", np.vander(grid - breaks[piece], 4, True), pieces[piece])
    curvature = [pieces[0, 2], pieces[-1, 2] + 3 * pieces[-1, 3] * (breaks[-1] - breaks[-2])]
    basis = splines @ np.linalg.qr(np.transpose(curvature), mode="complete")[0][:, 2:]
    basis -= basis.mean(axis=0)
    normalised: Floats = basis / np.linalg.norm(basis, axis=0)
    return normalised


@cache
def _even_splines(df: int) -> Floats:
    return natural_splines(np.linspace(0, 1, _POINTS), df)


def _support(points: Standardised) -> tuple[Floats, Floats]:
    """The ends of the default grid."""
    rows = points.total(np.ones(len(points.z)))
    typical = np.exp(points.total(np.log(points.nu)) / rows)
    precision = np.square(1 / np.hypot(1, points.nu / points.spread(typical)))
    centre = points.total(precision * points.z) / points.total(precision)
    least = np.maximum(points.fold(np.minimum, points.nu, np.inf), 1e-12 * np.abs(centre))
    below, above = np.maximum(reach(centre, typical, points), least)
    return centre - below, centre + above


def _likelihood(
    layout: Grouped, z: Floats, nu: Floats, locations: Floats, scales: Floats
) -> Floats:
    """(points, grid), with each row scaled to sum to 1."""
    sd = np.hypot(nu, layout.spread(scales))[:, None]
    squares = np.square((z[:, None] - layout.spread(locations)) / sd)
    return _softmax(-squares / 2)


def _softmax(logs: Floats) -> Floats:
    """Along each row. No product of two results underflows."""
    weights = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -340.0))
    normalised: Floats = weights / weights.sum(axis=1, keepdims=True)
    return normalised


def _penalised(
    basis: Floats, penalty: float, points: Grouped, columns: tuple[Floats, ...], a: Floats
) -> tuple[Floats, Floats, Floats]:
    """The penalty less the log-likelihood.

    A row's score is Q's mean under its posterior less that under the prior, and the score's
    derivative is the same difference of covariances.
    """
    weights = np.ones(points.offsets[-1]) if points.weights is None else points.weights
    prior = _softmax(a @ basis.T)
    joint = columns[0] * points.spread(prior)
    marginal = joint.sum(axis=1)
    posterior_means, prior_means = joint @ basis / marginal[:, None], prior @ basis
    rows = points.fold(np.add, weights, 0.0)[:, None]
    excess = rows * prior - points.fold(np.add, joint * (weights / marginal)[:, None], 0.0)
    curvature = (
        (basis.T * excess[:, None, :]) @ basis
        - rows[:, :, None] * prior_means[:, :, None] * prior_means[:, None, :]
        + gram(points, posterior_means * np.sqrt(weights)[:, None])
    )

    norm = np.sqrt(np.sum(a * a, axis=1) + _ROUNDED_TIP**2)
    along = a / norm[:, None]
    across = np.eye(a.shape[1]) - along[:, :, None] * along[:, None, :]
    return (
        penalty * norm - points.total(np.log(marginal)),
        penalty * along + excess @ basis,
        penalty * across / norm[:, None, None] + curvature,
    )
