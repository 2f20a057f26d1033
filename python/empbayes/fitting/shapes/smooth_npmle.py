"""The default shape: the NPMLE among mixtures of normals that share one scale."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from empbayes._core import solver
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_flag
from empbayes.data import Grouped, Job, Source, Standardised
from empbayes.fitting.shapes.base import FittedShape, Shape
from empbayes.fitting.shapes.passes import run_pass, solve
from empbayes.model.mixtures import Mixtures

_LEAST_SCALE = 0.003  # of the rows' spread; it bounds the search's size when they are very precise
# The faint component takes over about 6 sd beyond the data, and adds 0.1% to their variance.
_FAINT_WEIGHT = 1e-7
_FAINT_WIDTH = 100.0


@dataclass(frozen=True, kw_only=True)
class SmoothNpmle(Shape):
    """The NPMLE convolved with as wide a normal as the data allow, so intervals can be trusted.

    A faint, very wide component lets a new row far from all the data keep its own value.

    Parameters
    ----------
    zeros : bool, default=True
        Add a point mass at theta = 0 where the data call for one.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau with tau ~ G. A shape sees z = (estimate − m) / s,
    whose error has the sd nu = se / s.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> eb.fit(estimate, se, shape=eb.SmoothNpmle(zeros=False)).prior.null_mass
    0.0
    """

    zeros: bool = True

    def __post_init__(self) -> None:
        check_flag("zeros", self.zeros)

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        log_size, heavy, highest, negated_lowest = source.reduce(_sizes, _merge_sizes)
        spread = np.minimum(np.exp(log_size / job.extent.weight), highest + negated_lowest)
        least = _LEAST_SCALE * spread
        task = solver.compression(job.extent.rows.astype(np.float64), least, self.zeros)
        counted = source.map(partial(_scale_weights, job.extent.weight / heavy))
        choice = run_pass(task, counted, job, self.zeros).choose_smoothing(job.threads)
        scale, with_null, near_share, near_location, near_scale, typical_nu, doubt = choice.T

        fitted = solve(source, job, smoothing=np.hypot(scale, least), with_null=with_null > 0)
        mixtures = _join(
            fitted.mixtures,
            near_share * fitted.mixtures.null_mass,
            near_location,
            near_scale,
            null_mass=(1 - near_share) * fitted.mixtures.null_mass + doubt,
        )
        return fitted._replace(mixtures=_with_faint_component(mixtures, typical_nu))


def _sizes(rows: Standardised) -> Floats:
    log_size = rows.total(0.5 * np.log(rows.z**2 + rows.nu**2))
    heavy = rows.counts if rows.weights is None else rows.total(np.maximum(rows.weights, 1))
    highest, lowest = rows.fold(np.maximum, rows.z, -np.inf), rows.fold(np.minimum, rows.z, np.inf)
    return np.stack([log_size, heavy, highest, -lowest])


def _merge_sizes(first: Floats, second: Floats) -> Floats:
    return np.vstack([first[:2] + second[:2], np.maximum(first[2:], second[2:])])


def _scale_weights(factor: Floats, rows: Standardised) -> Standardised:
    """A row of weight w > 1 is still one row, so uneven weights count as fewer rows."""
    if rows.weights is None:
        return rows
    return replace(rows, weights=rows.weights * rows.spread(factor))


def _with_faint_component(mixtures: Mixtures, typical_nu: Floats) -> Mixtures:
    parts = Grouped(offsets=mixtures.offsets, weights=mixtures.weights)
    centre = parts.total(mixtures.locations)
    distance = np.abs(mixtures.locations - parts.spread(centre))
    variance = parts.total(distance**2 + mixtures.scales**2) + typical_nu**2
    scale = np.maximum(_FAINT_WIDTH * np.sqrt(variance), parts.fold(np.maximum, distance, 0.0))
    weight = np.full_like(scale, _FAINT_WEIGHT)
    return _join(mixtures, weight, centre, scale, null_mass=mixtures.null_mass * (1 - weight))


def _join(
    mixtures: Mixtures, mass: Floats, location: Floats, scale: Floats, *, null_mass: Floats
) -> Mixtures:
    """Add one component to each mixture. `mass` is its share of the whole, null included."""
    added = Mixtures.from_rows(np.sign(mass)[:, None], location[:, None], scale[:, None])
    return mixtures.blended(added, mass / (1 - mixtures.null_mass + mass), null_mass)
