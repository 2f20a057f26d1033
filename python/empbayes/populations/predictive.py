"""Widen a fitted prior by its own error, as a t prediction interval widens a normal one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from empbayes._core import LARGEST_VALUE
from empbayes._support.arrays import Floats, Ints
from empbayes.data import Job, Source, Standardised
from empbayes.fitting.moments.base import FittedMoments
from empbayes.fitting.moments.reml import Reml
from empbayes.fitting.shapes.base import FittedShape, Shape
from empbayes.fitting.shapes.gaussian import FromNormal, Gaussian, NormalFit, profile
from empbayes.fitting.shapes.smooth_npmle import SmoothNpmle
from empbayes.model.mixtures import Mixtures
from empbayes.model.restricted import LeastSquares
from empbayes.model.terms import Term

_NODES = 20
_FEWEST_NODES = 3
_REACH = 5.0  # of the nodes, in standard errors
_TAIL = 16.0  # the density of u falls as exp(−(rows − 1) u / 2); follow it down to exp(−8)
_NEGLIGIBLE = 1e-9
# Faint wide components, so that a target unlike all the others keeps its own estimate. The first
# takes over about 6 sd out. The second reaches further, and is too light for a region's quadrature
# to spend time on.
_WIDE_SCALES = np.array([[200.0], [1e12]])  # in spreads
_WIDE_WEIGHTS = np.array([[2e-5], [1e-12]])
_ATOM_SCALE = 0.7  # in typical posterior sd, which is about how far apart an NPMLE's atoms lie


@dataclass(frozen=True)
class Predictive(FromNormal):
    """The law of a new population's effect, given the rows and the uncertainty that they leave.

    For the normal shape this is its predictive distribution. Any other is smoothed by the normal
    fit's error, and gives that distribution a share 2 / (rows + 1) of its mass: the chance of
    falling outside the range of the rows.
    """

    shape: Shape

    def _fit_from(self, normal: NormalFit, source: Source[Standardised], job: Job) -> FittedShape:
        if isinstance(self.shape, Gaussian):
            return FittedShape(Mixtures.from_rows(*_predictive(source, normal, _NODES)))
        if isinstance(self.shape, FromNormal):
            fitted = self.shape._fit_from(normal, source, job)
        else:
            fitted = self.shape.fit(source, job)
        if not len(fitted.mixtures.weights):
            return fitted  # a flat prior has no error
        # A small share needs few nodes, and a region costs by the component.
        nodes = int(np.clip(_NODES**2 / normal.rows.min(), _FEWEST_NODES, _NODES))
        predictive = _predictive(source, normal, nodes)
        mixtures = fitted.mixtures
        if not isinstance(self.shape, SmoothNpmle):  # which is as smooth as the rows allow already
            mixtures = _smooth(mixtures, normal)
        return fitted._replace(mixtures=_blend(mixtures, normal, predictive))


class PredictiveReml(Reml):
    """For a target that took no part in the fit. `Predictive` adds the error in the level."""

    def _with_error(
        self,
        fitted: FittedMoments,
        error_at: Callable[[Floats], list[Term]],
        variance: Floats,
        fit: LeastSquares,
        job: Job,
    ) -> FittedMoments:
        free = np.maximum(fit.free, 0.5)
        # The slopes' error at a variance one standard error higher, as REML's is often too low.
        generous = variance + np.sqrt(2 * free) / np.maximum(fit.trace, 1e-300) * (fit.free > 0.5)
        left = free / np.maximum(job.extent.weight - 1, free)
        return fitted.replace(extra=error_at(generous)[1:], residual_share=left)


def _predictive(
    source: Source[Standardised], normal: NormalFit, nodes: int
) -> tuple[Floats, Floats, Floats]:
    """Weights, locations and scales, each (groups, nodes), by the midpoint rule in u.

    The priors are flat in the mean and in u = log(variance + noise). Without noise the result is
    the t on rows − 1 degrees of freedom of the usual prediction interval.
    """
    at = np.log1p(normal.variance / normal.noise)
    error = normal.variance_se / (normal.variance + normal.noise)
    first = np.maximum(at - _REACH * error, 0.0)
    last = at + _REACH * error + _TAIL / np.maximum(normal.rows - 1, 1.0)
    u = first + (last - first) * (np.arange(nodes)[:, None] + 0.5) / nodes
    variances = normal.noise * np.expm1(u)
    fits = profile(source, normal.mean, variances)
    restricted = fits.log_likelihood - np.log(fits.precision) / 2
    weights = np.exp(restricted - restricted.max(axis=0))
    weights[weights < _NEGLIGIBLE] = 0
    weights = np.vstack([weights, _WIDE_WEIGHTS * weights.sum(axis=0)])
    locations = np.vstack([fits.mean, normal.mean, normal.mean])
    wide = np.minimum(_WIDE_SCALES * normal.spread, LARGEST_VALUE)
    scales = np.vstack([np.sqrt(variances + 1 / fits.precision), wide])
    return (weights / weights.sum(axis=0)).T, locations.T, scales.T


def _groups(fitted: Mixtures, normal: NormalFit) -> Ints:
    """Each mixture's group, which may have several bins."""
    count = len(fitted)
    return np.arange(count) // (count // len(normal.rows))


def _smooth(fitted: Mixtures, normal: NormalFit) -> Mixtures:
    group = _groups(fitted, normal)[fitted.owners()]
    error = 2 * normal.spread**2 / normal.rows + normal.variance_se**2 / normal.variance
    posterior_sd = (1 / normal.variance + 1 / normal.noise) ** -0.5
    atom = np.maximum(_ATOM_SCALE * posterior_sd, normal.reference_bandwidth)
    scales = np.where(fitted.scales > 0, fitted.scales, atom[group])
    return fitted.replace(scales=np.sqrt(scales**2 + error[group]))


def _blend(
    fitted: Mixtures, normal: NormalFit, predictive: tuple[Floats, Floats, Floats]
) -> Mixtures:
    group = _groups(fitted, normal)
    share = 2 / (normal.rows[group] + 1)
    null_mass = (1 - share) * fitted.null_mass
    added = Mixtures.from_rows(*(each[group] for each in predictive))
    return fitted.blended(added, share / (1 - null_mass), null_mass)
