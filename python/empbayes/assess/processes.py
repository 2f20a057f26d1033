"""Data-generating processes fitted to real rows, for the calibrated simulation."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from empbayes._support.arrays import Floats, Ints
from empbayes.fitting.solver import npmle
from empbayes.model.model import Model
from empbayes.model.posterior import Posterior
from empbayes.model.prior import Prior

_BINS, _FEWEST_IN_A_BIN = 20, 25
_WEIBULL_STEP = 0.02  # the shape parameter is rounded to this
_WEIBULL_ROOTS = np.linspace(0, math.sqrt(20), 301)  # of unit exponentials; e^−20 is left out


@dataclass(frozen=True)
class Process:
    """theta = m + s × tau, where the rows `members[k]` draw tau from `priors[k]`."""

    m: Floats
    s: Floats
    se: Floats
    members: list[Ints]
    priors: list[Prior]

    @staticmethod
    def fit(post: Posterior, rows: Ints, truth: str) -> Process:
        m, s, _ = (values[rows] for values in post.moments())
        se = post.se[rows]
        if truth == "npmle":
            bins = min(_BINS, max(len(rows) // _FEWEST_IN_A_BIN, 1))
            edges = np.quantile(se, np.arange(1, bins) / bins)
            members = _members(np.searchsorted(edges, se).astype(np.float64))
            z, nu = (post.estimate[rows] - m) / s, se / s
            fits = (
                npmle(z[each], nu[each], threads=post.threads or None).prior for each in members
            )
            priors = [_standardised(fit.weights, fit.locations, fit.scales) for fit in fits]
        else:
            trend = _trend_in_se(post, rows)
            height = (trend - trend.min()) / (np.ptp(trend) or 1.0)
            shapes = np.round((1 + height) / 2 / _WEIBULL_STEP) * _WEIBULL_STEP
            members = _members(shapes)
            priors = [_weibull(shapes[each[0]]) for each in members]
        return Process(m, s, se, members, priors)

    def draw(self, random: np.random.Generator) -> tuple[Floats, Floats]:
        """(theta, estimate)."""
        tau = np.empty(len(self.se))
        for rows, prior in zip(self.members, self.priors, strict=True):
            tau[rows] = prior.sample(len(rows), rng=random)
        theta = self.m + self.s * tau
        return theta, theta + self.se * random.standard_normal(len(tau))

    def oracle(self, estimate: Floats) -> Floats:
        """Posterior means under this process's own priors."""
        z, nu, tau = (estimate - self.m) / self.s, self.se / self.s, np.empty(len(estimate))
        for rows, prior in zip(self.members, self.priors, strict=True):
            tau[rows] = Model(prior).posterior(z[rows], nu[rows], threads=1).mean
        return self.m + self.s * tau


def _members(keys: Floats) -> list[Ints]:
    return [np.flatnonzero(keys == key) for key in np.unique(keys)]


def _trend_in_se(post: Posterior, rows: Ints) -> Floats:
    """m with the covariates held at one row's values."""
    table = post.table.take(rows)
    held = replace(table, covariates=np.repeat(table.covariates[:1], len(rows), axis=0))
    return Posterior(post.model, held, post.threads).moments()[0]


def _weibull(shape: float) -> Prior:
    """A fine mixture: a Weibull draw is a unit exponential to the power 1 / shape."""
    exponential = _WEIBULL_ROOTS**2
    edges = exponential ** (1 / shape)
    weights = -np.diff(np.exp(-exponential))
    return _standardised(weights / weights.sum(), (edges[:-1] + edges[1:]) / 2, np.diff(edges) / 2)


def _standardised(weights: Floats, locations: Floats, scales: Floats) -> Prior:
    """Mean 0 and variance 1. A single atom has no shape to keep, and becomes a normal."""
    centred = locations - weights @ locations
    sd = math.sqrt(weights @ (centred**2 + scales**2))
    if len(weights) == 1 or sd == 0:
        return Prior([1.0], [0.0], 1.0)
    return Prior(weights, centred / sd, scales / sd)
