"""The restricted likelihood of estimate ~ N(Xβ, variance + se²), in every group at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.roots import first_nonpositive
from empbayes.data import Batch, Extent, Source

# (batch, w, leading) to each group's Σ w a a', where a is `leading` and then the row's covariates.
Products = Callable[[Batch, Floats, Floats], Floats]

_SEARCH_POINTS = 12  # the likelihood can have several peaks when the errors are very unequal
_TOLERANCE = 1e-10
_COLLINEAR = 1e-11


class LeastSquares(NamedTuple):
    """At one variance for each group, with w = 1 / (variance + se²) and residuals r."""

    coefficients: Floats  # (groups, columns), the intercept first
    covariance: Floats
    free: Floats  # the residual degrees of freedom
    q: Floats  # Σ w r²
    log_likelihood: Floats
    score: Floats  # its slope in the variance, relative to the size of its terms
    trace: Floats  # of the matrix that takes the estimates to w r


class Restricted:
    def __init__(self, source: Source[Batch], extent: Extent, products: Products) -> None:
        self.source, self.products, self.rows = source, products, extent.weight
        self.least = np.exp(2 * extent.lowest_log_se)
        self.reach = np.log1p((extent.highest_estimate - extent.lowest_estimate) ** 2 / self.least)
        self.centre = extent.lowest_estimate
        self.centre = self.at(0 * self.least).coefficients[:, 0]  # so that sums keep their digits

    def at(self, variance: Floats) -> LeastSquares:
        unit = variance + self.least
        sums = partial(_sums, self.products, self.centre, variance, unit)
        first, second, log_w = self.source.reduce(sums, _add)
        inverse, log_determinant, rank = _inverse(first[:, 1:, 1:])
        beta = (inverse @ first[:, 1:, :1])[..., 0]
        c = np.column_stack([np.ones(len(beta)), -beta])
        q, squares = (np.einsum("gi,gij,gj->g", c, each, c).clip(0) for each in (first, second))
        trace = np.maximum(first[:, 1, 1] - np.sum(inverse * second[:, 1:, 1:], axis=(1, 2)), 0)
        free, root = self.rows - rank, np.sqrt(unit)[:, None]
        beta *= root
        beta[:, 0] += self.centre
        log_likelihood = (log_w - free * np.log(unit) - log_determinant - q) / 2
        score = (squares - trace) / (squares + trace + 1e-300)
        covariance = inverse * unit[:, None, None]
        return LeastSquares(beta, covariance, free, q, log_likelihood, score, trace / unit)

    def maximum(self) -> Floats:
        """The REML variance: the best of a grid in u = log(1 + variance / least), refined."""
        grid = np.linspace(0, self.reach + 1, _SEARCH_POINTS)
        best = np.argmax([self.at(self._variance(u)).log_likelihood for u in grid], axis=0)
        return self._root(lambda fit: fit.score, grid[1] * (best - 1).clip(0), grid[1] * (best + 1))

    def variance_at_q(self, q: Floats | float) -> Floats:
        """Where Σ w r² falls to q, or 0 if it starts below: an end of the Q-profile interval."""
        return self._root(lambda fit: (fit.q - q) / (fit.q + q), 0 * self.reach, self.reach + 1)

    def _root(self, value: Callable[[LeastSquares], Floats], low: Floats, high: Floats) -> Floats:
        def falling(u: Floats) -> Floats:
            return np.where(u < 0, 1.0, value(self.at(self._variance(u))))

        at_zero = (low == 0) & (value(self.at(0 * low)) <= 0)
        roots = first_nonpositive(
            lambda u: np.where(at_zero, 0.0, falling(u)), low, high, _TOLERANCE, _TOLERANCE
        )
        return self._variance(roots)

    def _variance(self, u: Floats) -> Floats:
        return np.asarray(self.least * np.expm1(u.clip(0, self.reach + 50)))


def _sums(
    products: Products, centre: Floats, variance: Floats, unit: Floats, batch: Batch
) -> tuple[Floats, ...]:
    """In units in which the greatest weight is 1."""
    scale = batch.spread(unit)
    w = scale / (batch.spread(variance) + batch.se**2)
    y = (batch.estimate - batch.spread(centre)) / np.sqrt(scale)
    leading = np.column_stack([y, np.ones(len(y))])
    log_w = batch.total(np.log(w + 1e-300))
    return products(batch, w, leading), products(batch, w * w, leading), log_w


def _add(one: tuple[Floats, ...], other: tuple[Floats, ...]) -> tuple[Floats, ...]:
    return tuple(map(np.add, one, other))


def _inverse(products: Floats) -> tuple[Floats, Floats, Floats]:
    """A generalised inverse, with the log determinant and the rank."""
    diagonal = np.diagonal(products, axis1=1, axis2=2)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    outer = scale[:, :, None] * scale[:, None, :]
    values, vectors = np.linalg.eigh(products / outer)
    kept = values > _COLLINEAR
    values = np.where(kept, values, 1.0)
    inverse = (vectors * (kept / values)[:, None, :]) @ vectors.transpose(0, 2, 1) / outer
    return inverse, np.sum(np.log(values) + 2 * np.log(scale), axis=1), kept.sum(axis=1)
